"""`crf_tagger` and `semicrf_segmenter`."""

from collections.abc import Iterator

import torch
from spacy.util import minibatch

from ..tasks.chain import ChainTask
from ..tasks.labels import Labels
from ..tasks.segments import SegmentTask
from .batches import batches, sentence_batch
from .pipe import GetExamples, StructuredPipe


class CRFTagger(StructuredPipe):
    """A linear-chain CRF: a tag for each word, or flat spans as BILUO tags."""

    task: ChainTask

    def make_task(self, labels: Labels) -> ChainTask:
        return ChainTask(self.target, labels, self.settings)

    def prepare_part_scorer(self, get_examples: GetExamples) -> None:
        super().prepare_part_scorer(get_examples)
        self.shim.module.estimate(self._tagged_sentences(get_examples))

    def _tagged_sentences(self, get_examples: GetExamples) -> Iterator[tuple[list[str], list[int]]]:
        for examples in minibatch(get_examples(), 256):
            chunked, annotated, *_ = self.read_gold(examples)
            for chosen in batches(self.task, self.part_scorer, chunked.chunks, annotated, tight=True):
                batch = sentence_batch(chunked, chosen, torch.device("cpu"))
                gold = chunked.chunks.constraints_in(chunked.constraints, chosen, batch)
                yield from self.task.tagged_sentences(batch, gold)


class SemiCRFSegmenter(StructuredPipe):
    """A semi-Markov CRF: flat spans, each scored as a whole."""

    @property
    def max_width(self) -> int | None:
        """The widest span that can be predicted, in words. None until the training data has settled it."""
        return self.shim.cfg.get("max_width", self.settings.max_width)

    def make_task(self, labels: Labels) -> SegmentTask:
        return SegmentTask(self.target, labels, self.settings, self.max_width)
