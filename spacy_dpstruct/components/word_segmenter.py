"""`semicrf_segmenter` with the target "words". It has no "outside", and returns new Docs.

Here `Known.complete` marks the tokens that start a word, and a part is a run that no word boundary cuts.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator

import numpy
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example
from spacy.util import minibatch

from ..annotations import records
from ..annotations.merging import merged
from ..annotations.parts import PART, Known, Note, Parts, covered, in_order, make_parts
from ..annotations.targets.words import Segmentation
from ..annotations.words import Words
from ..models.batch import SentenceBatch, SequenceScores
from ..models.features.phrases import Phrases, read_phrases
from ..models.rows import Bools, cut_evenly
from ..structures import SemiMarkov
from ..tasks.boundaries import known_boundaries
from ..tasks.chunks import Evidence, Pieces
from .base import Prediction
from .charted import Batch
from .semicrf_segmenter import SemiCRFSegmenter


class WordSegmenter(SemiCRFSegmenter):
    targets = ("words",)
    _first_label, _has_null = 0, False
    _target: Segmentation
    _dictionary: Phrases

    def add_words(self, words: Iterable[str]) -> None:
        """Add to the dictionary, whose entries are kept whole. It is saved with the component."""
        if isinstance(words, str):
            raise TypeError("add_words takes a list of words, not one string.")
        self._dictionary = Phrases([*self._dictionary.sorted, *words])
        self.cfg["dictionary"] = self._dictionary.sorted

    def initialize(
        self,
        get_examples: Callable[[], Iterable[Example]],
        *,
        nlp: Language | None = None,
        labels: list[str] | None = None,
        dictionary: str | None = None,
    ) -> None:
        """dictionary: a file with an entry on each line."""
        if dictionary is not None:
            self.add_words(read_phrases(dictionary))
        super().initialize(get_examples, nlp=nlp, labels=labels)
        examples = list(itertools.islice(get_examples(), 100))
        is_divided = all(len(example.predicted) == len(example.reference) for example in examples)
        if is_divided and any(len(token) > 1 for example in examples for token in example.predicted):
            raise ValueError(
                f"{self.name!r} has nothing to learn, as its examples are in words already. It needs a "
                "tokenizer of characters, gold_words = false in the reader, and a corpus with known spaces."
            )

    def _index_labels(self) -> None:
        super()._index_labels()
        self._dictionary = Phrases(self.cfg.get("dictionary", ()))

    def _widest_in(self, words: Words, gold: Known) -> int:
        return int(words.of_words("LENGTH").max(initial=0))

    def _fit(self, known: Known, pieces: Pieces) -> None:
        known.complete[:] = False
        edges = numpy.concatenate([known.parts["first"], known.parts["second"]])
        known.complete[edges[edges < len(known.complete)]] = True
        self._fit_presets(known, pieces)

    def _fit_presets(self, known: Known, pieces: Pieces) -> None:
        widths = known.parts["second"] - known.parts["first"]
        known.drop(widths > (self.max_width or numpy.inf), Note.TOO_WIDE, spans=False)
        known.drop(pieces.crossed_by(*self._target.extent(known.parts)), Note.CROSSES_SENTENCE, spans=False)

    def _presets(self, docs: list[Doc]) -> Batch:
        if any(records.has_layer(doc, self._target.layer) for doc in docs):
            raise ValueError(
                f"{self.name!r} reads characters, but this Doc is in words: pass nlp.make_doc(text)."
            )
        words = Words(docs)
        breaks, glued = known_boundaries(words, self._dictionary)
        firsts = numpy.flatnonzero(~glued)
        runs = make_parts(firsts, numpy.append(firsts, len(words))[1:])
        runs = runs[runs["second"] - runs["first"] > 1]
        # A run that no segment can hold is one word: it is read in fixed parts, and joined afterwards.
        widths = runs["second"] - runs["first"]
        starts, ends, source = cut_evenly(runs["first"], widths, self.max_width or 1)
        edges = numpy.stack([starts, ends])[:, (ends - starts) < widths[source]]
        breaks[edges[edges < len(words)]] = True
        known = Known(make_parts(starts, ends), breaks)
        pieces = Pieces(self._sentence_starts(words, known), self._settings.max_length)
        self._fit_presets(known, pieces)
        return Batch(words, pieces, known, runs)

    def _structure(self, scores: SequenceScores, chart: SentenceBatch) -> SemiMarkov:
        segments, transitions, start, end = scores
        return SemiMarkov(segments, transitions, chart.lengths_tensor, start=start, end=end)

    def _given(self, scores: SequenceScores, chart: SentenceBatch, evidence: Evidence) -> SemiMarkov:
        width, parts = scores.parts.shape[2], evidence.parts

        def ahead(flags: Bools) -> Bools:
            """[B, T, W]: the flag of the token after each segment."""
            padded = numpy.pad(flags[:, 1:], [(0, 0), (0, width)])
            return numpy.lib.stride_tricks.sliding_window_view(padded, width, axis=1)

        glued = numpy.zeros_like(evidence.complete)
        inner = covered(parts["first"] + 1, parts["second"])
        glued[parts["sentence"].repeat(parts["second"] - parts["first"] - 1), inner] = True
        allowed = ~glued[..., None] & ~ahead(glued)
        allowed[..., 1:] &= ~numpy.logical_or.accumulate(ahead(evidence.complete), axis=2)[..., :-1]
        allowed = allowed[..., None].repeat(len(self._labels), axis=3)
        *cells, labels = self._cells_of(parts[self._labels.numbers(parts["label"]) >= 0])
        allowed[tuple(cells)] &= labels[:, None] == numpy.arange(len(self._labels))
        return self._structure(scores, chart).restrict(chart.tensor(allowed))

    def _prediction(self, batch: Batch, found: list[Parts]) -> Prediction:
        parts = in_order(numpy.concatenate([make_parts(), *found], dtype=PART))
        loose = numpy.isin(parts["first"], covered(batch.held["first"] + 1, batch.held["second"]))
        parts = parts[~loose]
        parts["second"] = numpy.append(parts["first"], len(batch.words))[1:]
        return Prediction(batch.words, parts, batch.pieces.sentence_starts)

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]), doc)

    def pipe(self, stream: Iterable[Doc], *, batch_size: int = 128) -> Iterator[Doc]:
        for docs in minibatch(stream, size=batch_size):
            try:
                # The model reads characters, so a Doc that it has divided already stays as it is.
                is_raw = [not records.has_layer(doc, self._target.layer) for doc in docs]
                raw = [doc for doc, wanted in zip(docs, is_raw, strict=True) if wanted]
                done = iter(self._annotated(raw, self.predict(raw)))
                yield from [next(done) if wanted else doc for doc, wanted in zip(docs, is_raw, strict=True)]
            except Exception as error:
                self.get_error_handler()(self.name, self, docs, error)

    def set_annotations(self, docs: Iterable[Doc], prediction: Prediction | None) -> None:
        """Merge in place, which is slow on a long Doc. Calling the component is not."""
        docs = list(docs)
        super().set_annotations(docs, prediction)
        if prediction is not None:
            self._write_tags(docs, prediction.parts)

    def _annotated(self, docs: list[Doc], prediction: Prediction | None) -> list[Doc]:
        if prediction is None:
            return docs
        words = Words(docs)
        new = merged(words, prediction.parts)
        parts = prediction.parts.copy()
        parts["first"] = numpy.arange(len(parts))
        parts["second"] = parts["first"] + 1
        records.record(self.name, self._target, Words(new), parts)
        self._write_tags(new, parts)
        return new

    def _write_tags(self, docs: list[Doc], parts: Parts) -> None:
        if (tags := self._target.tags) is not None:
            words, parts = Words(docs), parts.copy()
            parts["first"] = parts["second"] = numpy.arange(len(parts))
            records.record(self.name, tags, words, parts)
            tags.write(words, parts, numpy.zeros(0, dtype=bool), overwrite=True)
