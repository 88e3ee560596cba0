"""Dependency arcs."""

from types import MappingProxyType

import numpy
from spacy.attrs import DEP, HEAD
from spacy.strings import get_string_id
from spacy.tokens import Doc

from ...models.rows import Bools, Ints
from ..constraints import Constraints
from ..parts import Parts, make_parts
from ..sentences import token_starts
from ..words import Words
from .base import Target

ROOT, UNSPECIFIED, _UNKNOWN = (numpy.uint64(get_string_id(label)) for label in ("ROOT", "dep", "_"))


class Heads(Target):
    """Each word's head and relation."""

    name = layer = "heads"
    assigns = ("token.head", "token.dep", "token.is_sent_start", "doc.sents")
    score_weights = MappingProxyType({"dep_uas": 0.5, "dep_las": 0.5})
    description = "words"
    fixed_labels = ("ROOT", "dep")

    def is_on(self, doc: Doc) -> bool:
        return bool(numpy.count_nonzero(doc.to_array([HEAD, DEP])))

    def read(self, words: Words) -> Constraints:
        offsets, labels = words.of_words([HEAD, DEP]).T
        heads = words.tokens + offsets.view(numpy.int64)
        dependents = numpy.flatnonzero(((labels != 0) | (offsets != 0)) & words.is_word[heads])
        parts = make_parts(dependents, words.before[heads[dependents]], labels[dependents])
        roots = parts["first"] == parts["second"]
        parts["label"][(parts["label"] == _UNKNOWN) | (parts["label"] == ROOT)] = 0
        parts["label"][roots] = ROOT
        refuse_cycles(words, parts)
        complete = numpy.zeros(len(words), dtype=bool)
        complete[dependents] = True
        return Constraints(parts, complete)

    def extent(self, parts: Parts) -> tuple[Ints, Ints]:
        ends = parts["first"], parts["second"]
        return numpy.minimum(*ends), numpy.maximum(*ends) + 1

    def kept(self, preset: Parts) -> Parts:
        return preset[preset["label"] != 0]

    def write(self, words: Words, parts: Parts, sentence_starts: Bools, *, overwrite: bool) -> None:
        heads, labels = parts["second"], parts["label"]
        if words.has_spaces:
            heads = numpy.zeros(len(words.is_word), dtype=numpy.int64)
            labels = numpy.full(len(heads), UNSPECIFIED)
            heads[words.tokens], labels[words.tokens] = words.tokens[parts["second"]], parts["label"]
            spaces = numpy.flatnonzero(~words.is_word)
            heads[spaces] = _hosts(words, spaces, token_starts(words, sentence_starts))
            labels[spaces[heads[spaces] == spaces]] = ROOT
        # One call for both, or spaCy works out neither children nor sentences.
        values = numpy.empty((len(heads), 2), dtype=numpy.uint64)
        values[:, 0], values[:, 1] = heads - numpy.arange(len(heads)), labels
        words.write([HEAD, DEP], values)


def _hosts(words: Words, spaces: Ints, starts: Bools) -> Ints:
    """Whitespace hangs on its sentence's word before it, or else after it, or else on its first token."""
    sentence = numpy.append(numpy.cumsum(starts), -1)
    tokens = numpy.append(words.tokens, -1)
    previous, following = tokens[words.before[spaces] - 1], tokens[words.before[spaces]]
    first = numpy.flatnonzero(starts)[sentence[spaces] - 1]
    hosts = numpy.where(sentence[following] == sentence[spaces], following, first)
    return numpy.where(sentence[previous] == sentence[spaces], previous, hosts)


def refuse_cycles(words: Words, parts: Parts) -> None:
    if not len(parts):
        return
    heads = numpy.arange(len(words))
    heads[parts["first"]] = parts["second"]
    ancestors = heads
    for _ in range(len(words).bit_length()):
        ancestors = ancestors[ancestors]
    looping = ancestors[heads[ancestors] != ancestors]
    if len(looping):
        word = int(looping.min())
        number = numpy.searchsorted(words.offsets, word, side="right")
        around = words.quote(max(word - 10, words.offsets[number - 1]), words.offsets[number])
        raise ValueError(
            f"The heads form a cycle through {words.quote(word, word + 1)} in the sentence {around}."
        )
