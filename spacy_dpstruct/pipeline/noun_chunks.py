"""English `noun_chunks` for Universal Dependencies. spaCy's own look for labels such as dobj."""

import itertools
from collections.abc import Callable, Iterator

from spacy.errors import Errors
from spacy.language import Language
from spacy.tokens import Doc, Span
from spacy.util import registry

_NOMINAL = {"NOUN", "PROPN", "PRON"}
_BEFORE_THE_HEAD = {"det", "det:predet", "amod", "compound", "nummod", "nmod:poss", "nmod:desc"}
_AFTER_THE_HEAD = {"flat", "goeswith"}


@registry.callbacks("spacy_dpstruct.ud_noun_chunks.v1")
def make_callback() -> Callable[[Language], Language]:
    """For `[nlp.after_creation]`. Other languages keep their own rules."""
    return _install


def _install(nlp: Language) -> Language:
    if nlp.lang == "en":
        nlp.vocab.get_noun_chunks = _noun_chunks  # type: ignore[assignment]
    return nlp


def _noun_chunks(text: Doc | Span) -> Iterator[tuple[int, int, int]]:
    if not text.doc.has_annotation("DEP"):
        raise ValueError(Errors.E029)
    label, taken = text.doc.vocab.strings.add("NP"), 0
    for word in text:
        if word.pos_ not in _NOMINAL or word.dep_ in _BEFORE_THE_HEAD or word.dep_ in _AFTER_THE_HEAD:
            continue
        first = next((child.left_edge for child in word.lefts if child.dep_ in _BEFORE_THE_HEAD), word)
        names = itertools.takewhile(lambda child: child.dep_ in _AFTER_THE_HEAD, word.rights)
        if first.i >= taken:
            taken = max(token.i for token in (word, *names)) + 1
            yield first.i, taken, label
