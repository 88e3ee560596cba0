"""The annotations on a Doc that a component can learn and write, each as labelled parts."""

from collections.abc import Callable

from .base import Target
from .heads import Heads
from .roles import Roles
from .spans import Entities, SpanGroup
from .tokens import Morphs, PartsOfSpeech, SentenceStarts, Tags
from .trees import Trees
from .words import Segmentation

__all__ = ["Target", "make_target"]

_WITH_KEY: dict[str, Callable[[str], Target]] = {kind.name: kind for kind in (SpanGroup, Trees)}
_ON_TOKENS: dict[str, Callable[[], Target]] = {
    kind.name: kind for kind in (Tags, PartsOfSpeech, Morphs, SentenceStarts, Entities, Heads, Roles)
}


def make_target(target: str, spans_key: str = "", word_labels: str | None = None) -> Target:
    """The target that these settings of a component name."""
    if target == "words":
        return Segmentation(word_labels or None)
    if word_labels is not None:
        raise ValueError("word_labels applies only to the target words.")
    return _WITH_KEY[target](spans_key) if target in _WITH_KEY else _ON_TOKENS[target]()
