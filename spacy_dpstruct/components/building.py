"""Which class a factory builds for its target and scorer."""

from collections.abc import Callable
from typing import Any

from spacy.language import Language
from thinc.api import Model

from .. import roles, trees
from ..annotations.targets import make_target
from ..models.structured import offered_by
from ..tasks.settings import Settings
from .dependency_parsers import EisnerParser, MSTParser
from .parsers import CKYParser, NestedSpanParser, RuleParser
from .pipe import StructuredPipe
from .role_labeller import RoleLabeller
from .taggers import CRFTagger, SemiCRFSegmenter
from .word_segmenter import WordSegmenter

# By factory and target. A factory without the setting `target` has its first.
_CLASSES: dict[str, dict[str, type[StructuredPipe]]] = {
    "crf_tagger": {
        **dict.fromkeys(("tag", "pos", "morph", "sents", "ents", "spans"), CRFTagger),
        "roles": RoleLabeller,
    },
    "semicrf_segmenter": {"ents": SemiCRFSegmenter, "spans": SemiCRFSegmenter, "words": WordSegmenter},
    "eisner_parser": {"heads": EisnerParser},
    "mst_parser": {"heads": MSTParser},
    "cky_parser": {"trees": CKYParser, "spans": NestedSpanParser},
}


def build(
    factory: str,
    *,
    nlp: Language,
    name: str,
    model: Model,
    scorer: Callable[..., dict[str, Any]] | None,
    target: str | None = None,
    spans_key: str | None = None,
    word_labels: str | None = None,
    **settings: Any,
) -> StructuredPipe:
    """Build a component from the arguments of its factory, and register the getters for its annotation."""
    classes = _CLASSES[factory]
    target = next(iter(classes)) if target is None else target
    if target not in classes:
        raise ValueError(f"The target of {name!r} must be one of {', '.join(classes)}, not {target!r}.")
    spans_key = spans_key or ("constituents" if target == "trees" else "sc")
    if target == "trees" and settings.get("max_width") is not None:
        raise ValueError("max_width does not apply to the target trees.")
    if target != "heads" and model.has_ref("sentence_scorer"):
        raise ValueError("sentence_scorer applies only to eisner_parser and mst_parser.")
    kind = RuleParser if target == "trees" and offered_by(model) == "rules" else classes[target]
    pipe = kind(
        nlp.vocab, model, name, make_target(target, spans_key, word_labels), Settings(**settings), scorer, nlp
    )
    if target == "trees":
        trees.register_getters(spans_key)
    roles.register_getter()  # in any pipeline, since it says how to get the roles that a Doc lacks
    return pipe
