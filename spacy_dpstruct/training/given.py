"""A corpus's own annotations as input to the pipeline."""

from collections.abc import Sequence

import numpy
from spacy.tokens import Doc, Span

from ..annotations.layers import checked_layers
from ..annotations.words import Words
from ..models.features.columns import ANNOTATIONS

_NAMES = [name for name in ANNOTATIONS if name != "dep"]  # labels without heads are no parse


def checked_given(names: Sequence[str]) -> list[str]:
    return checked_layers(names, _NAMES, "`given`")


def copy_given(names: Sequence[str], reference: Doc, doc: Doc) -> None:
    if not names:
        return
    theirs, ours = Words([reference]), Words([doc])
    if not numpy.array_equal(theirs.of_words("ORTH"), ours.of_words("ORTH")):
        raise ValueError("`given` annotations need the corpus's own tokens: ask for gold words.")

    def moved(span: Span) -> list[Span]:
        tokens = ours.tokens[theirs.before[span.start] : theirs.before[span.end]]
        return [Span(doc, tokens[0], tokens[-1] + 1, span.label)] if len(tokens) else []

    for name in names:
        if name == "ents":
            doc.set_ents([own for span in reference.ents for own in moved(span)])
        elif not name.startswith("spans:"):
            values = numpy.zeros(len(doc), dtype=numpy.uint64)
            values[ours.tokens] = theirs.of_words(name.upper())
            ours.write([name.upper()], values)
        elif (key := name.removeprefix("spans:")) in reference.spans:
            doc.spans[key] = [own for span in reference.spans[key] for own in moved(span)]
