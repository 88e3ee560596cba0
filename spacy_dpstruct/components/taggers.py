"""`crf_tagger` and `semicrf_segmenter`."""

from ..tasks.chain import ChainTask
from ..tasks.labels import Labels
from ..tasks.segments import SegmentTask
from .pipe import StructuredPipe


class CRFTagger(StructuredPipe):
    """A linear-chain CRF: a tag for each word, or flat spans as BILUO tags."""

    task: ChainTask

    def make_task(self, labels: Labels) -> ChainTask:
        return ChainTask(self.target, labels, self.settings)


class SemiCRFSegmenter(StructuredPipe):
    """A semi-Markov CRF: flat spans, each scored as a whole."""

    @property
    def max_width(self) -> int | None:
        """The widest span that can be predicted, in words. None until the training data has settled it."""
        return self.shim.cfg.get("max_width", self.settings.max_width)

    def make_task(self, labels: Labels) -> SegmentTask:
        return SegmentTask(self.target, labels, self.settings, self.max_width)
