"""The annotations on a Doc that a component can learn and write, each as labelled parts."""

from collections.abc import Callable

from .base import Target
from .heads import Heads
from .spans import Entities, SpanGroup
from .tokens import Morphs, PartsOfSpeech, SentenceStarts, Tags
from .trees import Trees

__all__ = ["Target", "make_target"]

_IN_GROUPS = {"spans": SpanGroup, "trees": Trees}
_ON_TOKENS: dict[str, Callable[[], Target]] = {
    "tag": Tags,
    "pos": PartsOfSpeech,
    "morph": Morphs,
    "sents": SentenceStarts,
    "ents": Entities,
    "heads": Heads,
}


def make_target(name: str, spans_key: str) -> Target:
    return _IN_GROUPS[name](spans_key) if name in _IN_GROUPS else _ON_TOKENS[name]()
