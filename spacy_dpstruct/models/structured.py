"""The model of every component: an encoder, and a scorer that the component calls for each batch."""

import functools
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, Literal

import torch
from spacy.tokens import Doc
from spacy.util import registry
from thinc.api import Model
from thinc.types import Floats2d
from torch import nn

from .rows import join_rows, split_rows
from .shim import ModuleShim, running, shim_of, torch_layer


@registry.architectures("spacy_dpstruct.StructuredModel.v1")
def build_structured_model(
    tok2vec: Model[list[Doc], list[Floats2d]],
    scorer: Model,
    rate_scale: float = 1.0,
    sentence_scorer: Model | None = None,
) -> Model[list[Doc], Floats2d]:
    """Build a component's model from an encoder and a scorer.

    The forward pass gives the vectors of all tokens in one array. The component then calls the scorer a batch
    at a time, because the scores of many Docs need not fit in memory at once.

    The weights of this package's layers are saved as safetensors with a checksum: loading runs no code, and a
    damaged file is refused. A saved model holds the words of its training data, and any gazetteer or lexicon,
    whose files are read only when training starts. `spacy dpstruct compact` makes it smaller.

    Args:
        tok2vec: The encoder: a `WordEncoder`, a transformer, any `tok2vec` of spaCy's, or a listener such as
            `spacy.Tok2VecListener.v1`. A listener runs its encoder on a Doc that lacks the encoder's vectors.
        scorer: The layer that scores the component's tags, segments, arcs or brackets.
        rate_scale: The learning rate of both scorers, as a multiple of the optimiser's.
        sentence_scorer: A scorer of tags, such as a `TagScorer` with `order = 0`, with which a dependency
            parser finds its own sentences.

    Examples:
        ```ini
        [components.tagger.model]
        @architectures = "spacy_dpstruct.StructuredModel.v1"

        [components.tagger.model.tok2vec]
        @architectures = "spacy.Tok2VecListener.v1"
        width = 256

        [components.tagger.model.scorer]
        @architectures = "spacy_dpstruct.TagScorer.v1"
        ```
    """
    layers = {"tok2vec": tok2vec, "scorer": scorer}
    if sentence_scorer is not None:
        layers["sentence_scorer"] = sentence_scorer
    for layer in list(layers.values())[1:]:
        shim_of(layer).rate_scale = rate_scale
    return Model("structured_model", _forward, init=_init, layers=[*layers.values()], refs={**layers})


class PartScorer(nn.Module):
    """A module from word vectors [words, inputs] and their `SentenceBatch` to the scores of parts."""

    # "rules" are `RuleScores`; "roles" are tags' scores that depend on `SentenceBatch.predicates`.
    offers: ClassVar[Literal["parts", "rules", "roles"]] = "parts"

    def cells(self, length: int) -> int | None:
        """Return the memory that a sentence takes, counted in scores, if it is far more than its scores."""
        return None

    def estimate(self, sentences: Iterable[tuple[list[str], list[int]]]) -> None:
        """Learn by counting, before training, from each sentence's words and tags."""


def scorer_layer(module: type[PartScorer], **options: Any) -> Model:
    """Wrap a `PartScorer` in a Thinc layer. It takes `inputs`, `outputs` and the options as keywords."""
    layer = torch_layer(module.__name__, _score, ModuleShim(functools.partial(module, **options)))
    layer.attrs["offers"] = module.offers
    return layer


def offered_by(model: Model) -> str:
    """Return the `offers` of a model's `PartScorer`."""
    return model.get_ref("scorer").attrs["offers"]


def _score(model: Model, inputs: tuple[Any, ...], is_train: bool) -> tuple[Any, None]:
    # Autograd carries the gradient from the loss to the module and the word vectors.
    if not is_train and not torch.is_grad_enabled():
        return shim_of(model).module.forward(*inputs), None
    with running(model, is_train) as module:
        return module(*inputs), None


def _init(model: Model, X: list[Doc] | None = None, Y: None = None) -> None:
    model.layers[0].initialize(X=X)


def _forward(model: Model, docs: list[Doc], is_train: bool) -> tuple[Floats2d, Callable]:
    arrays, backprop_tok2vec = model.layers[0](docs, is_train)

    def backprop(gradient: Floats2d) -> list[Doc]:
        pieces = split_rows(gradient, map(len, docs))
        return backprop_tok2vec(
            [piece if len(piece) else array for piece, array in zip(pieces, arrays, strict=True)]
        )

    return join_docs(arrays), backprop


def join_docs(arrays: list[Floats2d]) -> Floats2d:
    """Put the token vectors of some Docs end to end. At least one Doc must have a token."""
    # A transformer listener gives an empty Doc an array of no width.
    filled = [array for array in arrays if len(array)]
    return join_rows(filled)
