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

_WITH_KEY: dict[str, Callable[[str], Target]] = {"spans": SpanGroup, "trees": Trees, "words": Segmentation}
_ON_TOKENS: dict[str, Callable[[], Target]] = {
    "tag": Tags,
    "pos": PartsOfSpeech,
    "morph": Morphs,
    "sents": SentenceStarts,
    "ents": Entities,
    "heads": Heads,
    "roles": Roles,
}


def make_target(name: str, key: str) -> Target:
    """key: names the span group or, for words, the attribute that labels them."""
    return _WITH_KEY[name](key) if name in _WITH_KEY else _ON_TOKENS[name]()
