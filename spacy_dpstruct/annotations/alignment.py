"""Carrying gold from the reference's words to the words that the pipeline sees."""

import numpy
from spacy.attrs import ORTH

from ..models.rows import Bools, Ints, offsets_of
from ..multiwords import is_word
from .constraints import Constraints, Note
from .parts import Parts, count_within
from .words import Words


class Alignment:
    """Both sets of words are placed on one line of letters: the batch's text without its whitespace."""

    def __init__(self, predicted: Words, reference: Words) -> None:
        self.same = numpy.array_equal(predicted.offsets, reference.offsets) and numpy.array_equal(
            predicted.of_words(ORTH), reference.of_words(ORTH)
        )
        if self.same:
            self.predicted = self.reference = numpy.arange(len(predicted) + 1)
            return
        ours, theirs = _letters(predicted), _letters(reference)
        self.predicted, self.reference = _line(ours), _line(theirs)
        for doc, our_words, their_words in zip(reference.docs, ours, theirs, strict=True):
            if "".join(our_words) != "".join(their_words):
                raise ValueError(
                    "An example's text differs from its reference's in more than case and whitespace: "
                    f"{doc[:20].text!r}"
                )

    def containing(self, reference_words: Ints) -> Ints:
        """Return the predicted word in which each reference word starts."""
        return numpy.searchsorted(self.predicted, self.reference[reference_words], side="right") - 1

    def under(self, starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
        """Return the range of reference words that each range of predicted words touches."""
        firsts = numpy.searchsorted(self.reference, self.predicted[starts], side="right") - 1
        return firsts, numpy.searchsorted(self.reference, self.predicted[ends])

    def project_starts(self, starts: Bools) -> Bools:
        projected = numpy.zeros(len(self.predicted) - 1, dtype=bool)
        projected[self.containing(numpy.flatnonzero(starts))] = True
        return projected

    def project(self, known: Constraints, *, spans: bool) -> Constraints:
        """A span needs both its edges in the predicted words; a tag or an arc needs its words whole."""
        if self.same:
            return known
        known.drop(~self.fits(known.parts, spans=spans), Note.MISALIGNED, spans=spans)
        words = numpy.arange(len(self.predicted) - 1)
        complete = count_within(~known.complete, *self.under(words, words + 1)) == 0
        parts, wrong = known.parts.copy(), known.wrong[self.fits(known.wrong, spans=spans)]
        for moved in (parts, wrong):
            moved["first"] = self.containing(moved["first"])
            moved["second"] = self.containing(moved["second"])
        return Constraints(parts, complete, wrong, known.notes)

    def is_whole(self, reference_words: Ints) -> Bools:
        return self._is_edge(reference_words) & (
            self.predicted[self.containing(reference_words) + 1] == self.reference[reference_words + 1]
        )

    def _is_edge(self, boundaries: Ints) -> Bools:
        return self.predicted[self.containing(boundaries)] == self.reference[boundaries]

    def fits(self, parts: Parts, *, spans: bool) -> Bools:
        fits = self._is_edge if spans else self.is_whole
        return fits(parts["first"]) & fits(parts["second"])


def _line(letters: list[list[str]]) -> Ints:
    """Return where each word starts on the line, and where the last one ends.

    A letter is two units wide, so that a word without letters can take the second half of the one before.
    """
    lengths = numpy.array([len(word) for doc in letters for word in doc], dtype=numpy.int64)
    line = 2 * offsets_of(lengths)
    line[:-1] -= (lengths == 0) & (line[:-1] > 0)
    return line


def _letters(words: Words) -> list[list[str]]:
    # Upper case, because lower-casing a final sigma depends on where the word ends.
    return [["".join(t.text.split()).lower().upper() for t in doc if is_word(t)] for doc in words.docs]
