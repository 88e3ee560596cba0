"""`semicrf_segmenter` with the target "words"."""

import itertools
from collections.abc import Iterable, Iterator

import numpy
from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import minibatch

from ..annotations import confidences
from ..annotations.constraints import Constraints
from ..annotations.merging import merged
from ..annotations.parts import Parts, covered, in_order, make_parts
from ..annotations.targets.words import Segmentation
from ..annotations.words import Words
from ..models.features.phrases import Phrases, read_phrases
from ..models.rows import cut_evenly
from ..tasks.chunks import ChunkedDocs, Chunks
from ..tasks.labels import Labels
from ..tasks.segments import WordTask
from ..tasks.word_boundaries import known_boundaries
from .decoding import Prediction
from .pipe import GetExamples
from .taggers import SemiCRFSegmenter


class WordSegmenter(SemiCRFSegmenter):
    """A semi-Markov CRF that divides characters into words. Calling it returns a new Doc."""

    target: Segmentation

    def make_task(self, labels: Labels) -> WordTask:
        return WordTask(self.target, labels, self.settings, self.max_width)

    def refresh_task(self) -> None:
        super().refresh_task()
        self._dictionary = Phrases(self.cfg.get("dictionary", ()))

    def add_words(self, words: Iterable[str]) -> None:
        """Add to the dictionary, whose entries are kept whole.

        Args:
            words: The new entries. They are saved with the component.

        Examples:
            >>> import spacy
            >>> segmenter = spacy.blank("zh").add_pipe("semicrf_segmenter", config={"target": "words"})
            >>> segmenter.add_words(["北京大学"])
        """
        if isinstance(words, str):
            raise TypeError("add_words takes a list of words, not one string.")
        self._dictionary = Phrases([*self._dictionary.sorted, *words])
        self.cfg["dictionary"] = self._dictionary.sorted

    def initialize(
        self,
        get_examples: GetExamples,
        *,
        nlp: Language | None = None,
        labels: list[str] | None = None,
        dictionary: str | None = None,
    ) -> None:
        """Initialise as every component does. dictionary: a file with a word on each line."""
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

    def read_presets(self, docs: list[Doc]) -> ChunkedDocs:
        if any(confidences.has_layer(doc, self.target.layer) for doc in docs):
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
        constraints = Constraints(make_parts(starts, ends), numpy.zeros_like(breaks), boundaries=breaks)
        chunks = Chunks(self.task.sentence_starts(words, constraints), self.settings.max_length)
        self.task.drop_unrepresentable(constraints, chunks, is_gold=False)
        return ChunkedDocs(words, chunks, constraints, runs)

    def assemble(self, chunked: ChunkedDocs, parts: Parts) -> Parts:
        parts = in_order(parts)
        loose = numpy.isin(parts["first"], covered(chunked.presets["first"] + 1, chunked.presets["second"]))
        parts = parts[~loose]
        parts["second"] = numpy.append(parts["first"], len(chunked.words))[1:]
        return parts

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]), doc)

    def pipe(self, stream: Iterable[Doc], *, batch_size: int = 128) -> Iterator[Doc]:
        for docs in minibatch(stream, size=batch_size):
            try:
                # The model reads characters, so a Doc that it has divided already stays as it is.
                is_raw = [not confidences.has_layer(doc, self.target.layer) for doc in docs]
                raw = [doc for doc, wanted in zip(docs, is_raw, strict=True) if wanted]
                done = iter(self.annotated(raw, self.predict(raw)))
                yield from [next(done) if wanted else doc for doc, wanted in zip(docs, is_raw, strict=True)]
            except Exception as error:
                self.get_error_handler()(self.name, self, docs, error)

    def set_annotations(self, docs: Iterable[Doc], prediction: Prediction | None) -> None:
        """Merge the tokens in place. On a long Doc this is far slower than calling the component."""
        docs = list(docs)
        super().set_annotations(docs, prediction)
        if prediction is not None:
            self._write_tags(docs, prediction.parts)

    def annotated(self, docs: list[Doc], prediction: Prediction | None) -> list[Doc]:
        if prediction is None:
            return docs
        words = Words(docs)
        new = merged(words, prediction.parts)
        parts = prediction.parts.copy()
        parts["first"] = numpy.arange(len(parts))
        parts["second"] = parts["first"] + 1
        confidences.record(self.name, self.target, Words(new), parts)
        self._write_tags(new, parts)
        return new

    def _write_tags(self, docs: list[Doc], parts: Parts) -> None:
        if (tags := self.target.tags) is not None:
            words, parts = Words(docs), parts.copy()
            parts["first"] = parts["second"] = numpy.arange(len(parts))
            confidences.record(self.name, tags, words, parts)
            tags.write(words, parts, numpy.zeros(0, dtype=bool), overwrite=True)
