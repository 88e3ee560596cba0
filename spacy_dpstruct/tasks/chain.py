"""A linear-chain CRF over tags, or over the BILUO tags of spans."""

from collections.abc import Iterator
from typing import Any

import numpy
import torch
from torch import Tensor

from ..annotations.constraints import Constraints
from ..annotations.marginals import SoftLabels
from ..annotations.parts import Parts, covered, make_parts
from ..annotations.sentences import after_hard_breaks
from ..annotations.targets import Target
from ..annotations.targets.tokens import SentenceStarts
from ..annotations.words import Words
from ..models.batch import SentenceBatch, SequenceScores
from ..models.rows import Bools, Ints, as_array, split_rows
from ..structures import LinearChain
from . import biluo
from .chain_spans import likely_spans, run_marginals
from .chunks import Chunks
from .distillation import MIN_MARGINAL, Distillation
from .independent_tags import IndependentTags
from .labels import Labels
from .lattice import pair_marginals
from .losses import mbr_decode
from .sequence import OUTSIDE, entity_rate_loss, expected_sequence_score
from .settings import Settings
from .tag_pairs import TagPairs, tag_pairs
from .task import ScoredBatch, Task
from .thresholds import Thresholding

Scored = ScoredBatch[SequenceScores]


class ChainTask(Task[SequenceScores], Thresholding[SequenceScores], Distillation[SequenceScores]):
    """A tag for each word, from emissions [B, T, C]. For spans, only legal BILUO sequences count."""

    losses = ("likelihood", "margin", "local")

    def __init__(self, target: Target, labels: Labels, settings: Settings) -> None:
        super().__init__(target, labels, settings)
        self.marginals_kind = None if target.has_predicates else "chain"
        self.tags = labels  # the names of the outputs
        if target.spans:
            self.tags = Labels(
                labels.vocab, [OUTSIDE, *(f"{role}-{name}" for name in labels.names for role in "BILU")]
            )

    @property
    def outputs(self) -> int:
        return len(self.tags)

    def sentence_starts(self, words: Words, constraints: Constraints) -> Bools:
        if self.target.name != "sents":
            return super().sentence_starts(words, constraints)
        starts = numpy.zeros(len(words), dtype=bool)
        starts[words.firsts] = True
        if self.settings.hard_breaks:  # `mask_forbidden` makes the first word after each a sentence's first
            inside = constraints.parts["first"][constraints.parts["label"] == SentenceStarts.INSIDE]
            starts |= after_hard_breaks(words, (inside - 1, inside + 1))
        return starts

    def structure(self, scores: SequenceScores, batch: SentenceBatch) -> LinearChain:
        if (pairs := self._pairs(scores)) is not None:
            return pairs.chain(scores, batch)
        emissions, transitions, start, end = self._legal(scores)
        if transitions is None:
            return IndependentTags(emissions, batch.lengths_tensor)
        return LinearChain(emissions, transitions, batch.lengths_tensor, start=start, end=end)

    def _pairs(self, scores: SequenceScores) -> TagPairs | None:
        """Return the states of a second-order chain, or None if the states are the tags themselves."""
        if scores.transitions is None or scores.transitions.ndim != 3:
            return None
        return tag_pairs(self.outputs, len(self.labels) if self.target.spans else None)

    def _legal(self, scores: SequenceScores) -> SequenceScores:
        """Return first-order scores with -inf for the steps that BILUO forbids."""
        if not self.target.spans:
            return scores
        penalties = biluo.penalties(len(self.labels), scores.potentials.device)
        if scores.transitions is None:
            return SequenceScores(scores.potentials, *penalties)
        return SequenceScores(scores.potentials, *(a + b for a, b in zip(scores[1:], penalties, strict=True)))

    def mask_forbidden(self, scores: SequenceScores, chunks: Chunks, chosen: Ints) -> SequenceScores:
        if self.target.name == "sents":  # the first word of a Doc or a paragraph continues no sentence
            as_array(scores.potentials)[chunks.sentence_starts[chunks.starts[chosen]], 0, 0] = -numpy.inf
        return scores

    def constrain(
        self, scores: SequenceScores, batch: SentenceBatch, constraints: Constraints
    ) -> LinearChain:
        return self.structure(scores, batch).restrict(batch.tensor(self._allowed(scores, constraints)))

    def _allowed(self, scores: SequenceScores, constraints: Constraints) -> Bools:
        tags, pairs = self._known_tags(constraints)[..., None], self._pairs(scores)
        allowed = (tags == numpy.arange(self.outputs)) | (tags < 0)
        if constraints.unlabelled is not None:
            allowed[..., 1:] |= (tags == 0) & constraints.unlabelled.repeat(4, -1)
        return allowed if pairs is None else allowed[..., pairs.tags]

    def _known_tags(self, constraints: Constraints) -> Ints:
        """Return the tag [B, T] that the constraints give each word, or -1 where they leave it open."""
        parts = constraints.parts
        tags = numpy.where(constraints.complete & self.target.spans, 0, -1)
        labels = self.labels.numbers(parts["label"])
        if self.target.spans:
            widths = parts["second"] - parts["first"]
            words = covered(parts["first"], parts["second"])
            tags[numpy.repeat(parts["row"], widths), words] = biluo.encode(widths, labels)
        else:
            tags[parts["row"], parts["first"]] = labels
        return tags

    def decode_min_risk(self, scored: Scored) -> Tensor:
        return mbr_decode(scored.structure, self._tag_marginals(scored))

    def _tag_marginals(self, scored: Scored) -> Tensor:
        """Return, for each state of the chain, the marginal of the state's tag."""
        pairs = self._pairs(scored.scores)
        return scored.marginals if pairs is None else pairs.pooled(scored.marginals)

    def parts(self, scored: Scored, result: Tensor) -> Parts:
        pairs, states = self._pairs(scored.scores), result.cpu().numpy()
        tags = states if pairs is None else pairs.tags_of(states)
        if self.target.spans:
            rows, firsts, seconds, labels = biluo.decode(tags)
        else:
            rows, firsts = scored.batch.positions()
            seconds, labels = firsts, tags[rows, firsts]
        confidence: Any = numpy.nan
        if self.settings.confidence and len(firsts):
            wide, of_wide = (seconds - firsts > 1).nonzero()[0], numpy.zeros(0)
            if len(wide):  # first, because it gets the marginals on the way
                # In a second-order chain, a span's second state holds its first two tags.
                runs = rows[wide], firsts[wide] + (pairs is not None), seconds[wide]
                of_wide = run_marginals(scored, states, *runs)
            confidence = scored.batch.pick(self._tag_marginals(scored), rows, firsts, states[rows, firsts])
            confidence[wide] = of_wide
            confidence = numpy.minimum(confidence, 1.0)
        keys = self.labels.keys[labels]
        return make_parts(
            firsts, seconds, keys, row=rows, confidence=confidence, unlabelled_confidence=confidence
        )

    def candidates(self, scored: Scored, min_probability: float) -> Parts:
        assert isinstance(scored.structure, LinearChain)
        pairs, marginals = self._pairs(scored.scores), scored.marginals.cpu().numpy()
        tags = numpy.arange(self.outputs) if pairs is None else pairs.tags
        rows, starts, ends, labels, found = likely_spans(
            scored.structure, marginals, tags, scored.batch.lengths, min_probability
        )
        found = found.clip(max=1.0)
        return make_parts(
            starts, ends, self.labels.keys[labels], row=rows, confidence=found, unlabelled_confidence=found
        )

    def loss(self, scores: SequenceScores, batch: SentenceBatch, gold: Constraints) -> Tensor:
        terms = [self._tag_loss(scores, batch, gold)]
        if (rate := self.settings.entity_rate) is not None:
            in_entity = (torch.arange(self.outputs, device=batch.device) > 0).float()
            terms.append(entity_rate_loss(self.structure, scores, batch, in_entity, rate))
        if len(gold.wrong):
            terms.append(self._wrong_span_loss(scores, batch, gold))
        return torch.cat(terms)

    def _tag_loss(self, scores: SequenceScores, batch: SentenceBatch, gold: Constraints) -> Tensor:
        tags = numpy.where(batch.mask, self._known_tags(gold), -1)
        if self.settings.loss == "local":
            by_word = scores._replace(transitions=None)  # type: ignore[arg-type]
            allowed = self._allowed(by_word, gold) | ~batch.mask[..., None]
            return (
                -scores.potentials.log_softmax(2).where(batch.tensor(allowed), -torch.inf).logsumexp(2).sum(1)
            )
        is_first_order = scores.transitions is not None and not self._pairs(scores)
        is_known = gold.unlabelled is None and (tags[batch.mask] >= 0).all()
        if self.settings.loss == "likelihood" and is_first_order and is_known:
            return -self.structure(scores, batch).log_prob(batch.tensor(tags))
        return super().loss(scores, batch, gold)

    def _wrong_span_loss(self, scores: SequenceScores, batch: SentenceBatch, gold: Constraints) -> Tensor:
        """Return -log(1 - p) for each wrong span's probability p, since no mask of tags forbids one span."""
        # One copy of its sentence for each span, in float64, because 1 - p is tiny when the model is sure.
        rows, wrong = gold.wrong["row"].copy(), gold.wrong.copy()
        wrong["row"] = numpy.arange(len(wrong))
        copies = SentenceBatch(batch.lengths[rows], batch.device)
        scores = scores._replace(
            potentials=scores.potentials[:, : copies.size].index_select(0, batch.tensor(rows))
        )
        if scores.transitions is None:
            scores = self._legal(scores)
        elif scores.transitions.ndim == 4:
            scores = scores._replace(transitions=scores.transitions[batch.tensor(rows), : copies.size - 1])
        chain = self.structure(SequenceScores(*(each.double() for each in scores)), copies)
        allowed = self._allowed(scores, gold)[rows, : copies.size]
        span = self._allowed(scores, Constraints(wrong, numpy.zeros_like(copies.mask)))
        with_span, either = (
            chain.restrict(batch.tensor(mask)).log_partition() for mask in (allowed & span, allowed)
        )
        return -torch.log(-torch.expm1((with_span - either).clamp(max=-1e-12))).float()

    def tagged_sentences(
        self, batch: SentenceBatch, gold: Constraints
    ) -> Iterator[tuple[list[str], list[int]]]:
        """Yield each row's words and known tags, for a model that learns by counting."""
        sentences = split_rows(batch.column("word"), batch.lengths)
        for words, tags in zip(sentences, self._known_tags(gold), strict=True):
            yield words.tolist(), tags[: len(words)].tolist()

    def soft_labels(self, scored: Scored, result: Tensor) -> SoftLabels | None:
        if self._pairs(scored.scores) is not None:
            return None
        batch, best = scored.batch, result.cpu().numpy()
        kept = (scored.marginals >= MIN_MARGINAL).cpu().numpy()
        kept[(*batch.positions(), best[batch.mask])] = True
        rows, words, tags = kept.nonzero()
        own = batch.pick(scored.scores.potentials, rows, words, tags)
        return pair_marginals(
            self._legal(scored.scores), batch, (rows, words, words + 1, tags), own, self.tags.keys
        )

    def expected_score(self, scores: SequenceScores, batch: SentenceBatch, soft: SoftLabels) -> Tensor | None:
        if self._pairs(scores) is not None or self.settings.loss == "local":
            return None
        tags, previous = self.tags.numbers(soft["label"]), self.tags.numbers(soft["previous"])
        own = scores.potentials[tuple(batch.tensor(numpy.stack([soft["row"], soft["first"], tags])))]
        return expected_sequence_score(self._legal(scores), batch, soft, own, tags, previous)

    def weighted_partition(
        self, scores: SequenceScores, batch: SentenceBatch, soft: SoftLabels, unlabelled: Bools
    ) -> Tensor | None:
        if self._pairs(scores) is not None or self.settings.loss == "local":
            return None
        weights = numpy.zeros(scores.potentials.shape, dtype=numpy.float32)
        numpy.add.at(
            weights, (soft["row"], soft["first"], self.tags.numbers(soft["label"])), soft["probability"]
        )
        weights[..., 1:] += weights[..., :1] * unlabelled.repeat(4, -1)
        weighted = scores._replace(potentials=scores.potentials + batch.tensor(weights).log())
        return self.structure(weighted, batch).log_partition()

    def label_of(self, soft_label: str) -> str | None:
        if not self.target.spans:
            return soft_label
        return None if soft_label == OUTSIDE else soft_label[2:]
