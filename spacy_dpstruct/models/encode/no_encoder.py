"""The `tok2vec` for a scorer that reads the words itself."""

from collections.abc import Callable

from spacy.tokens import Doc
from spacy.util import registry
from thinc.api import Model
from thinc.types import Floats2d


@registry.architectures("spacy_dpstruct.NoEncoder.v1")
def build_no_encoder() -> Model[list[Doc], list[Floats2d]]:
    return Model("no_encoder", _nothing, dims={"nO": 1}, attrs={"may_give_zeros": True})


def _nothing(model: Model, docs: list[Doc], is_train: bool) -> tuple[list[Floats2d], Callable]:
    return [model.ops.alloc2f(len(doc), 1) for doc in docs], lambda _: []
