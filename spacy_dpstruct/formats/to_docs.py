"""Sentences to Docs."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import accumulate

import numpy
from spacy.tokens import Doc, Span
from spacy.vocab import Vocab

from ..roles import set_frames
from ..trees.storage import TREE_KEY, incomplete_key, set_tree
from .sentence import ORIGIN_KEY, SOURCE_KEY, Sentence, SpanLayer, checksum

_STRING_LAYERS = {"LEMMA": "lemmas", "TAG": "tags", "POS": "pos", "MORPH": "morphs", "DEP": "deps"}


def group_sentences(sentences: Iterable[Sentence], limit: int) -> Iterator[list[Sentence]]:
    """Runs of at most `limit` sentences that one Doc can hold."""
    run: list[Sentence] = []
    for sentence in sentences:
        if run and (len(run) == limit or sentence.starts_document or _kind(sentence) != _kind(run[-1])):
            yield run
            run = []
        run.append(sentence)
    if run:
        yield run


def _kind(sentence: Sentence) -> Hashable:
    """What the sentences of a Doc must have in common."""
    known_heads = sum(map(bool, sentence.deps or ()))
    if 0 < known_heads < len(sentence.words):
        # spaCy derives sentence starts from roots, and would run this sentence into its neighbours.
        return id(sentence)
    return known_heads > 0, sentence.spaces is None, sentence.tree is None, sentence.frames is None


def build_doc(vocab: Vocab, sentences: Sequence[Sentence]) -> Doc:
    words = [word for sentence in sentences for word in sentence.words]
    spaces = [space for sentence in sentences for space in sentence.spaces or ()]
    doc = Doc(vocab, words=words, spaces=spaces or None)
    _set_token_layers(doc, sentences)
    if any(sentence.ents is not None for sentence in sentences):
        set_entities(doc, _join(sentences, [sentence.ents for sentence in sentences]))
    for key in sentences[0].groups:
        set_group(doc, key, _join(sentences, [sentence.groups[key] for sentence in sentences]))
    if sentences[0].tree is not None:
        trees = _join(sentences, [sentence.tree for sentence in sentences])
        set_tree(doc, TREE_KEY, [Span(doc, *bracket) for bracket in trees.spans])
        _set_unknown(doc, TREE_KEY, trees)
    if sentences[0].frames is not None:
        offsets = accumulate((len(sentence.words) for sentence in sentences), initial=0)
        frames = (
            [Span(doc, offset + start, offset + end, label) for start, end, label in frame]
            for sentence, offset in zip(sentences, offsets, strict=False)
            for frame in sentence.frames or ()
        )
        set_frames(doc, frames)
    doc.user_data[SOURCE_KEY] = {"starts_document": sentences[0].starts_document}
    if sentences[0].conllu is not None:
        doc.user_data[SOURCE_KEY].update(checksum=checksum(words), conllu=[each.conllu for each in sentences])
    if sentences[0].origin is not None:
        doc.user_data[ORIGIN_KEY] = sentences[0].origin
    return doc


def set_entities(doc: Doc, layer: SpanLayer) -> None:
    doc.set_ents([], missing=[doc[start:end] for start, end in layer.unknown], default="outside")
    doc.set_ents([Span(doc, *span) for span in layer.spans], default="unmodified")


def set_group(doc: Doc, key: str, layer: SpanLayer) -> None:
    doc.spans[key] = [Span(doc, *span) for span in layer.spans]
    _set_unknown(doc, key, layer)


def _set_unknown(doc: Doc, key: str, layer: SpanLayer) -> None:
    if layer.unknown:
        doc.spans[incomplete_key(key)] = [doc[start:end] for start, end in layer.unknown]


def _set_token_layers(doc: Doc, sentences: Sequence[Sentence]) -> None:
    starts: list[int] = []
    heads: list[int] = []
    for sentence in sentences:
        starts += [1] + [-1] * (len(sentence.words) - 1)
        heads += [head - index for index, head in enumerate(sentence.heads or range(len(sentence.words)))]
    columns = {
        "SENT_START": numpy.array(starts).astype("uint64"),
        "HEAD": numpy.array(heads).astype("uint64"),
    }
    for attribute, name in _STRING_LAYERS.items():
        values = [value for each in sentences for value in getattr(each, name) or [""] * len(each.words)]
        add = doc.vocab.morphology.add if attribute == "MORPH" else doc.vocab.strings.add
        ids = {value: add(value) if value else 0 for value in set(values)}
        columns[attribute] = numpy.array([ids[value] for value in values], dtype="uint64")
    # One call, because spaCy links children to heads only when HEAD and DEP arrive together.
    doc.from_array(list(columns), numpy.stack(list(columns.values()), axis=1))  # type: ignore[arg-type]


def _join(sentences: Sequence[Sentence], layers: Sequence[SpanLayer | None]) -> SpanLayer:
    joined = SpanLayer()
    offset = 0
    for sentence, layer in zip(sentences, layers, strict=True):
        layer = layer or SpanLayer(unknown=[(0, len(sentence.words))])
        joined.spans += [(start + offset, end + offset, label) for start, end, label in layer.spans]
        joined.unknown += [(start + offset, end + offset) for start, end in layer.unknown]
        offset += len(sentence.words)
    return joined
