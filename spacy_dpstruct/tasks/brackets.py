"""N-ary constituency trees.

The chart decides only which spans are brackets. A bracket's label is a whole unary chain, such as "S::VP".
"""

import abc
import itertools
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy
import torch
from spacy.attrs import TAG
from torch import Tensor

from ..annotations.constraints import Constraints, Note
from ..annotations.marginals import SoftLabels
from ..annotations.parts import PART, Parts, covered, in_order, make_parts
from ..annotations.sentences import fill_starts
from ..annotations.targets import Target
from ..annotations.words import Words
from ..models.batch import PairScores, SentenceBatch
from ..models.rows import Bools, Ints, offsets_of, ranges
from ..structures import ConstituencyTree
from .chunks import ChunkedDocs, Chunks
from .distillation import MIN_MARGINAL, Distillation, sum_by_row
from .labels import Labels
from .losses import mbr_decode
from .parents import Parents, Phrase, parent_child_pairs
from .parsing import (
    BRACKET,
    FIRST_CHAIN,
    NULL,
    Cells,
    bracket_cells,
    chart_cells,
    labelled_marginals,
    labelled_scores,
    marginals_at,
    warn_of_cuts,
    with_labels,
)
from .settings import Settings
from .task import S, ScoredBatch, Task
from .well_formed import decode_well_formed

LINK = "::"
_JOINER = "X"  # the Penn Treebank's label for a bracket of no known category
Cell = tuple[int, int, int]


class ConstituencyTask(Task[S]):
    """A task whose labels are unary chains, and whose parts are a span for each link of a chain."""

    def __init__(self, target: Target, labels: Labels, settings: Settings) -> None:
        super().__init__(target, labels, settings)
        self._chains = chains = [label.split(LINK) for label in labels.names]
        self._categories = Labels(labels.vocab, sorted({_JOINER, *itertools.chain.from_iterable(chains)}))
        keys = [tuple(labels.vocab.strings[name] for name in chain) for chain in chains]
        self._chain_numbers = {chain: number for number, chain in enumerate(keys)}
        # The categories of all chains, end to end, and whether each chain holds each category.
        self._links = self._categories.numbers(numpy.array([*itertools.chain(*keys)], dtype="uint64"))
        self._chain_offsets = offsets_of([len(chain) for chain in chains])
        self._holds = numpy.zeros((len(chains), len(self._categories) + 1), dtype=bool)  # the last: any other
        self._holds[numpy.arange(len(chains)).repeat(numpy.diff(self._chain_offsets)), self._links] = True

    @abc.abstractmethod
    def brackets(self, scored: ScoredBatch[S], result: Tensor) -> tuple[Cells, Ints, Any, Any]:
        """Return a result's brackets, their chains, P(chain | bracket), and their marginals if wanted."""

    def labels_in(self, gold: Constraints) -> set[str]:
        names = self.labels.vocab.strings
        if linked := [label for label in super().labels_in(gold) if LINK in label]:
            raise ValueError(f"The constituent label {linked[0]!r} holds {LINK!r}, which joins unary chains.")
        chains = {LINK.join(names[key] for key in chain) for _, chain in unary_chains(gold.parts) if chain}
        return chains or ({_JOINER} if gold.complete.any() and not len(self.labels) else set())

    def cells(self, length: int) -> int:
        return chart_cells(length)

    def sentence_starts(self, words: Words, constraints: Constraints) -> Bools:
        return fill_starts(words, self.target.extent(constraints.parts))

    def drop_unrepresentable(self, constraints: Constraints, chunks: Chunks, *, is_gold: bool) -> None:
        chunks.drop_crossing(constraints, self.target, spans=True)
        constraints.notes[Note.NEW_LABEL] += sum(
            constraints.complete[first] and bool(chain) and chain not in self._chain_numbers
            for (_, first, _), chain in unary_chains(constraints.parts)
        )

    def allowed(self, batch: SentenceBatch, constraints: Constraints) -> tuple[Bools, Bools, Cells, Bools]:
        """Turn constraints into masks.

        Return which spans may be no bracket, which may be one, the brackets whose labels are constrained,
        and the chains that each of those brackets may have.
        """
        parts = constraints.parts
        given = parts["row"], parts["first"], parts["second"]
        # A span may be a bracket that is not listed only if none of its words is complete.
        complete = numpy.pad(constraints.complete.cumsum(1), [(0, 0), (1, 0)])
        is_open = complete[:, :, None] == complete[:, None, :]
        null = uncrossed(parts, batch)
        bracket = null & is_open
        bracket[given], null[given] = null[given], False
        labels = self._allowed_chains(constraints, is_open)
        cells = numpy.array(list(labels), dtype=numpy.int64).reshape(-1, 3)
        chains = numpy.array(list(labels.values()), dtype=bool).reshape(-1, len(self.labels))
        has = chains.any(1)
        ruled_out = tuple(cells[~has].T)
        bracket[ruled_out] &= ~null[ruled_out]
        rows, starts, ends = cells[has].T
        return null, bracket, (rows, starts, ends), chains[has]

    def _allowed_chains(self, constraints: Constraints, is_open: Bools) -> dict[Cell, Bools]:
        """Return the chains that each annotated span may have. In a partial tree, a chain may be partial."""
        numbers = numpy.arange(len(self.labels))
        allowed: dict[Cell, Any] = {}
        for cell, chain in unary_chains(constraints.parts):
            if is_open[cell]:
                categories = self._categories.numbers(numpy.array(chain, dtype="uint64"))
                allowed[cell] = self._holds[:, categories].all(1)
            else:
                allowed[cell] = numbers == self._chain_numbers.get(chain, -1)
        wrong = constraints.wrong
        categories = self._categories.numbers(wrong["label"])
        for cell, category in zip(wrong[["row", "first", "second"]].tolist(), categories, strict=True):
            allowed[cell] = allowed.get(cell, True) & ~self._holds[:, category]
        return allowed

    def parts(self, scored: ScoredBatch[S], result: Tensor) -> Parts:
        cells, chains, chain_probs, of_bracket = self.brackets(scored, result)
        sizes = numpy.diff(self._chain_offsets)[chains]
        bracket = numpy.repeat(numpy.arange(len(chains)), sizes)
        categories = self._links[ranges(self._chain_offsets[chains], sizes)]
        parts = make_parts(cells[1][bracket], cells[2][bracket], self._categories.keys[categories])
        parts["row"] = cells[0][bracket]
        parts["unlabelled_confidence"] = parts["confidence"] = numpy.nan
        if self.settings.confidence:
            parts["unlabelled_confidence"] = of_bracket[bracket]
            in_chain = (chain_probs[bracket] * self._holds.T[categories]).sum(1)
            parts["confidence"] = of_bracket[bracket] * in_chain.clip(max=1.0)
        return parts

    def join(self, chunked: ChunkedDocs, parts: Parts, component: str) -> Parts:
        if not chunked.chunks.cut_sentences:
            return in_order(parts)
        presets = set(chunked.presets[["first", "second"]].tolist())
        loose = [sentence for sentence in chunked.chunks.cut_sentences if sentence not in presets]
        warn_of_cuts(chunked, loose, component, self.settings.max_length)
        # A preset bracket across a cut was no constraint, so it wins over the brackets that it crosses.
        for start, end in presets:
            if chunked.chunks.of_word[start] != chunked.chunks.of_word[end - 1]:
                left, right = parts["first"], parts["second"]
                crosses = ((left < start) & (start < right) & (right < end)) | (
                    (start < left) & (left < end) & (end < right)
                )
                parts = parts[~crosses | parts["preset"]]
        starts, ends = numpy.array(loose, dtype=numpy.int64).reshape(-1, 2).T
        nil = 0.0 if self.settings.confidence else numpy.nan
        joiners = make_parts(
            starts, ends, self.labels.vocab.strings[_JOINER], confidence=nil, unlabelled_confidence=nil
        )
        return in_order(numpy.concatenate([joiners, parts], dtype=PART))


class BracketTask(ConstituencyTask[PairScores], Distillation[PairScores]):
    """Brackets that do not cross, from scores [B, T + 1, T + 1] by start and end; then a chain for each."""

    marginals_kind = "brackets"
    decodings: ClassVar[tuple[str, ...]] = ("best", "min_risk", "well_formed")

    def __init__(self, target: Target, labels: Labels, settings: Settings, parents: Parents | None) -> None:
        """parents: those of each category and tag in the training data, if that was read for them."""
        super().__init__(target, labels, settings)
        self._parents = parents

    def pairs_in(self, words: Words) -> Iterator[tuple[str, str]]:
        """Yield the parent of each phrase and tag of the complete gold trees."""
        gold, names = self.target.read(words), self.labels.vocab.strings
        phrases = [
            Phrase(start, end, [names[key] for key in chain])
            for (_, start, end), chain in unary_chains(gold.parts)
            if chain and gold.complete[start:end].all()
        ]
        tags = words.of_words(TAG) * gold.complete
        yield from parent_child_pairs(phrases, [names[key] for key in tags.tolist()])
        yield from (pair for phrase in phrases for pair in itertools.pairwise(phrase.chain))

    @property
    def outputs(self) -> int:
        return len(self.labels)

    def structure(self, scores: PairScores, batch: SentenceBatch) -> ConstituencyTree:
        return bracket_trees(scores.potentials, batch)

    def constrain(
        self, scores: PairScores, batch: SentenceBatch, constraints: Constraints
    ) -> ConstituencyTree:
        null, bracket, cells, chains = self.allowed(batch, constraints)
        scores = with_labels(scores, batch, cells, chains)
        return self.structure(scores, batch).restrict(batch.tensor(numpy.stack([null, bracket], -1)))

    def decode_min_risk(self, scored: ScoredBatch[PairScores]) -> Tensor:
        if self.settings.decoding != "well_formed":
            return mbr_decode(scored.structure, scored.marginals, slice(BRACKET, None))
        if self._parents is None:
            raise ValueError("well_formed decoding needs a parser that was trained with that setting.")
        return decode_well_formed(scored, self._parents, self._chains, self._holds)

    def brackets(self, scored: ScoredBatch[PairScores], result: Tensor) -> tuple[Cells, Ints, Any, Any]:
        cells, spans = bracket_cells(result), result.cpu().numpy()
        settled = spans[spans[..., 2] >= BRACKET][:, 2] - FIRST_CHAIN
        chain_probs, marginals = scored.scores.labels(*cells).softmax(1).cpu().numpy(), None
        if self.settings.confidence:
            marginals = marginals_at(scored.marginals[..., BRACKET], scored.batch, cells)
        return cells, numpy.where(settled < 0, chain_probs.argmax(1), settled), chain_probs, marginals

    def soft_labels(self, scored: ScoredBatch[PairScores], result: Tensor) -> SoftLabels | None:
        kept = (scored.marginals >= MIN_MARGINAL).cpu().numpy()
        kept[..., NULL] = kept[(*bracket_cells(result), BRACKET)] = True
        marginals = scored.structure.restrict(scored.batch.tensor(kept)).marginals()
        soft = labelled_marginals(scored.scores, marginals[..., BRACKET], self.labels.keys)
        soft["last"] -= 1
        return soft

    def expected_score(self, scores: PairScores, batch: SentenceBatch, soft: SoftLabels) -> Tensor | None:
        cells = soft["row"], soft["first"], soft["last"] + 1
        return sum_by_row(
            batch, soft, labelled_scores(scores, batch, cells, self.labels.numbers(soft["label"]))
        )


def bracket_trees(brackets: Tensor, batch: SentenceBatch) -> ConstituencyTree:
    spans = torch.stack([torch.zeros_like(brackets), brackets], -1)
    return ConstituencyTree(spans, batch.lengths_tensor, null_label=NULL)


def unary_chains(parts: Parts) -> Iterator[tuple[Cell, tuple[int, ...]]]:
    """Yield each span of the parts with its known labels, outermost first. The parts must be in order."""
    rows = parts[["row", "first", "second", "label"]].tolist()
    for cell, chain in itertools.groupby(rows, key=lambda row: row[:3]):
        yield cell, tuple(row[3] for row in chain if row[3])


def uncrossed(parts: Parts, batch: SentenceBatch) -> Bools:
    """Tell for each span [B, T + 1, T + 1] whether it crosses none of the parts."""
    sizes = parts["second"] - parts["first"] - 1
    inside = numpy.repeat(parts["row"], sizes), covered(parts["first"] + 1, parts["second"])
    last_end = numpy.full((len(batch.lengths), batch.size + 1), batch.size)
    first_start = numpy.zeros_like(last_end)
    numpy.minimum.at(last_end, inside, numpy.repeat(parts["second"], sizes))
    numpy.maximum.at(first_start, inside, numpy.repeat(parts["first"], sizes))
    gaps = numpy.arange(batch.size + 1)
    return (gaps <= last_end[:, :, None]) & (gaps[:, None] >= first_start[:, None, :])
