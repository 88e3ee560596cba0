"""`crf_tagger`: a linear-chain CRF over tags, or over the BILUO tags of spans."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, ClassVar

import numpy
import torch
from spacy.training import Example
from spacy.util import minibatch
from torch import Tensor
from torch.nn.functional import cross_entropy

from ..annotations.parts import Known, Parts, covered, make_parts
from ..annotations.words import Words
from ..models.batch import SentenceBatch, SequenceScores
from ..models.rows import Bools, Ints, as_array, split_rows
from ..structures import LinearChain
from ..tasks import biluo
from ..tasks.chunks import Evidence
from ..tasks.tag_pairs import TagPairs, tag_pairs
from .base import Decoded
from .charted import Batch
from .sequence import SequencePipe


class CRFTagger(SequencePipe):
    targets: ClassVar[tuple[str, ...]] = ("tag", "pos", "morph", "sents", "ents", "spans")
    losses = ("likelihood", "margin", "local")

    def _outputs(self) -> int:
        return biluo.tag_count(len(self._labels)) if self._target.spans else len(self._labels)

    def _cells(self, length: int) -> int:
        return length * self._outputs()

    def _sentence_starts(self, words: Words, known: Known) -> Bools:
        if self._target.layer != "sents":
            return super()._sentence_starts(words, known)
        starts = numpy.zeros(len(words), dtype=bool)
        starts[words.firsts] = True
        return starts

    def _pairs(self, scores: SequenceScores) -> TagPairs | None:
        """The chain's states, unless they are the tags themselves."""
        if scores.transitions.ndim != 3:
            return None
        return tag_pairs(self._outputs(), len(self._labels) if self._target.spans else None)

    def _prepare(self, get_examples: Callable[[], Iterable[Example]]) -> None:
        super()._prepare(get_examples)
        if hasattr(module := self._shim.module, "estimate"):
            module.estimate(self._tagged_sentences(get_examples()))

    def _tagged_sentences(self, examples: Iterable[Example]) -> Iterator[tuple[list[str], list[int]]]:
        for some in minibatch(examples, 256):
            batch, informed = self._gold(some)
            for pieces in self._charts(batch, informed, tight=True):
                chart = self._chart(batch, pieces, torch.device("cpu"))
                tags = self._known_tags(batch.pieces.evidence(batch.known, pieces, chart))
                for words, own in zip(split_rows(chart.column("word"), chart.lengths), tags, strict=True):
                    yield words.tolist(), own[: len(words)].tolist()

    def _structure(self, scores: SequenceScores, chart: SentenceBatch) -> LinearChain:
        if (pairs := self._pairs(scores)) is not None:
            return pairs.chain(scores, chart)
        emissions, *steps = scores
        if self._target.spans:
            steps = [
                a + b for a, b in zip(steps, biluo.penalties(len(self._labels), chart.device), strict=True)
            ]
        return LinearChain(emissions, steps[0], chart.lengths_tensor, start=steps[1], end=steps[2])

    def _with_certainties(self, scores: SequenceScores, batch: Batch, pieces: Ints) -> SequenceScores:
        if self._target.layer == "sents":  # a Doc's first word does not continue a sentence
            opens = batch.pieces.sentence_starts[batch.pieces.starts[pieces]]
            as_array(scores.parts)[opens, 0, 0] = -numpy.inf
        return scores

    def _given(self, scores: SequenceScores, chart: SentenceBatch, evidence: Evidence) -> LinearChain:
        return self._structure(scores, chart).restrict(chart.tensor(self._allowed(scores, evidence)))

    def _loss(self, scores: SequenceScores, chart: SentenceBatch, evidence: Evidence) -> Tensor:
        tags = self._known_tags(evidence)
        if self._settings.loss == "local":
            known = chart.tensor(numpy.where(chart.mask, tags, -1))
            return cross_entropy(scores.parts.mT, known, ignore_index=-1, reduction="none").sum(1)
        if self._settings.loss == "margin" or self._pairs(scores) or (tags[chart.mask] < 0).any():
            return super()._loss(scores, chart, evidence)
        return -self._structure(scores, chart).log_prob(chart.tensor(numpy.where(chart.mask, tags, -1)))

    def _allowed(self, scores: SequenceScores, evidence: Evidence) -> Bools:
        tags, pairs = self._known_tags(evidence)[..., None], self._pairs(scores)
        return (tags == (numpy.arange(self._outputs()) if pairs is None else pairs.tags)) | (tags < 0)

    def _known_tags(self, evidence: Evidence) -> Ints:
        """[B, T]; -1 where the tag is open."""
        parts = evidence.parts
        tags = numpy.where(evidence.complete & self._target.spans, 0, -1)
        labels = self._labels.numbers(parts["label"])
        if self._target.spans:
            widths = parts["second"] - parts["first"]
            words = covered(parts["first"], parts["second"])
            tags[numpy.repeat(parts["sentence"], widths), words] = biluo.encode(widths, labels)
        else:
            tags[parts["sentence"], parts["first"]] = labels
        return tags

    def _marginals(self, decoded: Decoded) -> Tensor:
        pairs, marginals = self._pairs(decoded.scores), decoded.marginals
        return marginals if pairs is None else pairs.pooled(marginals)

    def _parts(self, decoded: Decoded, result: Tensor) -> Parts:
        pairs, states = self._pairs(decoded.scores), result.cpu().numpy()
        tags = states if pairs is None else pairs.tags_of(states)
        if self._target.spans:
            sentences, firsts, seconds, labels = biluo.decode(tags)
        else:
            sentences, firsts = decoded.chart.positions()
            seconds, labels = firsts, tags[sentences, firsts]
        sure: Any = numpy.nan
        if self._settings.confidence and len(firsts):
            sure = decoded.chart.pick(self._marginals(decoded), sentences, firsts, states[sentences, firsts])
            if self._target.spans and (wide := seconds - firsts > 1).any():
                sure[wide] = self._of_runs(
                    decoded, result, sure[wide], sentences[wide], firsts[wide], seconds[wide]
                )
            sure = numpy.minimum(sure, 1.0)
        keys = self._labels.keys[labels]
        return make_parts(firsts, seconds, keys, sentence=sentences, labelled=sure, unlabelled=sure)

    def _of_runs(
        self, decoded: Decoded, result: Tensor, sure: Any, sentences: Ints, firsts: Ints, ends: Ints
    ) -> Any:
        """The marginal of a run of states is that of its first, times each later one given the one before."""
        if self._pairs(decoded.scores) is not None:  # the second state holds the first two tags
            firsts = firsts + 1
            states = result.cpu().numpy()[sentences, firsts]
            sure = decoded.chart.pick(decoded.marginals, sentences, firsts, states)
        steps = decoded.structure.conditionals(result).cpu().numpy().cumsum(1, dtype=numpy.float64)
        return sure * numpy.exp(steps[sentences, ends - 1] - steps[sentences, firsts])

    def _entity_words(self, scores: SequenceScores) -> Tensor:
        return (torch.arange(self._outputs(), device=scores.parts.device) > 0).float()

    def _further_loss(
        self, scores: SequenceScores, chart: SentenceBatch, evidence: Evidence
    ) -> Tensor | float:
        loss = super()._further_loss(scores, chart, evidence)
        return loss + self._wrong_span_loss(scores, chart, evidence) if len(evidence.wrong) else loss

    def _wrong_span_loss(self, scores: SequenceScores, chart: SentenceBatch, evidence: Evidence) -> Tensor:
        """-log(1 - p) for each wrong span's probability p given the gold. No tag mask forbids one span."""
        # One copy of its sentence for each span, in float64, because 1 - p is tiny when the model is sure.
        sentences, wrong = evidence.wrong["sentence"].copy(), evidence.wrong.copy()
        wrong["sentence"] = numpy.arange(len(wrong))
        copies = SentenceBatch(chart.lengths[sentences], chart.device)
        emissions = scores.parts[:, : copies.size].index_select(0, chart.tensor(sentences))
        scores = scores._replace(parts=emissions)
        if scores.transitions.ndim == 4:
            scores = scores._replace(
                transitions=scores.transitions[chart.tensor(sentences), : copies.size - 1]
            )
        chain = self._structure(SequenceScores(*(each.double() for each in scores)), copies)
        gold = self._allowed(scores, evidence)[sentences, : copies.size]
        span = self._allowed(scores, Evidence(wrong, numpy.zeros_like(copies.mask), make_parts()))
        with_span, either = (
            chain.restrict(chart.tensor(mask)).log_partition() for mask in (gold & span, gold)
        )
        return -torch.log(-torch.expm1((with_span - either).clamp(max=-1e-12))).sum().float()
