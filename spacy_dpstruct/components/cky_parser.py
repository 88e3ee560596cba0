"""`cky_parser`: n-ary constituency trees.

The chart decides only which spans are brackets. A bracket's label is a whole unary chain, such as "S::VP".
"""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy
import torch
from torch import Tensor

from ..annotations.parts import PART, Known, Note, Parts, covered, make_parts
from ..models.batch import PairScores, SentenceBatch
from ..models.rows import Bools, offsets_of, ranges
from ..structures import ConstituencyTree
from ..tasks.chunks import Evidence, Pieces
from ..tasks.labels import Labels
from ..trees import register_getters
from .base import Decoded
from .charted import Batch
from .parser import Cells, ParserPipe

LINK = "::"
_JOINER = "X"  # the Penn Treebank's label for a bracket of no known category
_NULL, _BRACKET = 0, 1
Cell = tuple[int, int, int]


class CKYParser(ParserPipe):
    targets = ("trees",)
    _has_null = True

    def __init__(self, *args: Any, spans_key: str, **kwargs: Any) -> None:
        super().__init__(*args, spans_key=spans_key, **kwargs)
        register_getters(spans_key)

    def _labels_in(self, gold: Known) -> set[str]:
        names = self.vocab.strings
        if linked := [label for label in super()._labels_in(gold) if LINK in label]:
            raise ValueError(f"The constituent label {linked[0]!r} holds {LINK!r}, which joins unary chains.")
        chains = {LINK.join(names[key] for key in chain) for _, chain in unary_chains(gold.parts) if chain}
        return chains or ({_JOINER} if gold.complete.any() and not self.labels else set())

    def _index_labels(self) -> None:
        super()._index_labels()
        chains = [label.split(LINK) for label in self.labels]
        self._categories = Labels(self.vocab, sorted({_JOINER, *itertools.chain.from_iterable(chains)}))
        keys = [tuple(self.vocab.strings[name] for name in chain) for chain in chains]
        self._chain_numbers = {chain: number for number, chain in enumerate(keys)}
        # The categories of all chains, end to end, and whether each chain holds each category.
        self._links = self._categories.numbers(
            numpy.array([key for chain in keys for key in chain], dtype="uint64")
        )
        self._chain_offsets = offsets_of([len(chain) for chain in chains])
        self._holds = numpy.zeros((len(chains), len(self._categories) + 1), dtype=bool)  # the last: any other
        self._holds[numpy.repeat(numpy.arange(len(chains)), numpy.diff(self._chain_offsets)), self._links] = (
            True
        )

    def _fit(self, known: Known, pieces: Pieces) -> None:
        super()._fit(known, pieces)
        known.notes[Note.NEW_LABEL] += sum(
            known.complete[first] and bool(chain) and chain not in self._chain_numbers
            for (_, first, _), chain in unary_chains(known.parts)
        )

    def _structure(self, scores: PairScores, chart: SentenceBatch) -> ConstituencyTree:
        return bracket_trees(scores.parts, chart)

    def _given(self, scores: PairScores, chart: SentenceBatch, evidence: Evidence) -> ConstituencyTree:
        null, bracket, cells, chains = self._allowed(chart, evidence)
        scores = self._with_labels(scores, chart, cells, chains)
        return self._structure(scores, chart).restrict(chart.tensor(numpy.stack([null, bracket], -1)))

    def _allowed(self, chart: SentenceBatch, evidence: Evidence) -> tuple[Bools, Bools, Cells, Bools]:
        """Which spans may be no bracket and which may be one; and some brackets, with their chains."""
        parts = evidence.parts
        given = parts["sentence"], parts["first"], parts["second"]
        # A span may be a bracket that is not listed only if none of its words is complete.
        complete = numpy.pad(evidence.complete.cumsum(1), [(0, 0), (1, 0)])
        is_open = complete[:, :, None] == complete[:, None, :]
        null = _uncrossed(parts, chart)
        bracket = null & is_open
        bracket[given], null[given] = null[given], False
        labels = self._allowed_chains(evidence, is_open)
        cells = numpy.array(list(labels), dtype=numpy.int64).reshape(-1, 3)
        chains = numpy.array(list(labels.values()), dtype=bool).reshape(-1, len(self._labels))
        has = chains.any(1)
        ruled_out = tuple(cells[~has].T)
        bracket[ruled_out] &= ~null[ruled_out]
        sentences, starts, ends = cells[has].T
        return null, bracket, (sentences, starts, ends), chains[has]

    def _allowed_chains(self, evidence: Evidence, is_open: Bools) -> dict[Cell, Bools]:
        """The chains that each annotated span may have. Where a tree is incomplete, so may a chain be."""
        numbers = numpy.arange(len(self._labels))
        allowed: dict[Cell, Any] = {}
        for cell, chain in unary_chains(evidence.parts):
            if is_open[cell]:
                allowed[cell] = self._holds[
                    :, self._categories.numbers(numpy.array(chain, dtype="uint64"))
                ].all(1)
            else:
                allowed[cell] = numbers == self._chain_numbers.get(chain, -1)
        categories = self._categories.numbers(evidence.wrong["label"])
        for cell, category in zip(
            evidence.wrong[["sentence", "first", "second"]].tolist(), categories, strict=True
        ):
            allowed[cell] = allowed.get(cell, True) & ~self._holds[:, category]
        return allowed

    def _brackets(self, decoded: Decoded, result: Tensor) -> tuple[Cells, Any, Any, Any]:
        """A result's brackets, their chains, P(chain | bracket), and their marginals if those are wanted."""
        rows = result.cpu().numpy()
        sentences, ranks = numpy.nonzero(rows[..., 2] == _BRACKET)
        cells = sentences, rows[sentences, ranks, 0], rows[sentences, ranks, 1]
        chain_probs, sure = decoded.scores.labels(*cells).softmax(1).cpu().numpy(), None
        if self._settings.confidence:
            sure = self._marginals_at(decoded.marginals[..., _BRACKET], decoded.chart, cells)
        return cells, chain_probs.argmax(1), chain_probs, sure

    def _parts(self, decoded: Decoded, result: Tensor) -> Parts:
        cells, chains, chain_probs, sure = self._brackets(decoded, result)
        sizes = numpy.diff(self._chain_offsets)[chains]
        bracket = numpy.repeat(numpy.arange(len(chains)), sizes)
        categories = self._links[ranges(self._chain_offsets[chains], sizes)]
        parts = make_parts(cells[1][bracket], cells[2][bracket], self._categories.keys[categories])
        parts["sentence"], parts["unlabelled"], parts["labelled"] = cells[0][bracket], numpy.nan, numpy.nan
        if self._settings.confidence:
            parts["unlabelled"] = sure[bracket]
            in_chain = (chain_probs[bracket] * self._holds.T[categories]).sum(1)
            parts["labelled"] = parts["unlabelled"] * in_chain.clip(max=1.0)
        return parts

    def _join(self, batch: Batch, parts: Parts) -> Parts:
        if not batch.pieces.cut_sentences:
            return parts
        held = set(batch.held[["first", "second"]].tolist())
        loose = [sentence for sentence in batch.pieces.cut_sentences if sentence not in held]
        self._warn_of_cuts(batch, loose)
        # A held bracket across a cut was no constraint, so it wins over the brackets that it crosses.
        for start, end in held:
            if batch.pieces.of_word[start] != batch.pieces.of_word[end - 1]:
                left, right = parts["first"], parts["second"]
                crosses = ((left < start) & (start < right) & (right < end)) | (
                    (start < left) & (left < end) & (end < right)
                )
                parts = parts[~crosses | parts["held"]]
        edges = numpy.array(loose, dtype=numpy.int64).reshape(-1, 2)
        certainty = 0.0 if self._settings.confidence else numpy.nan
        joiners = make_parts(
            edges[:, 0], edges[:, 1], self.vocab.strings[_JOINER], labelled=certainty, unlabelled=certainty
        )
        return numpy.concatenate([joiners, parts], dtype=PART)


def bracket_trees(brackets: Tensor, chart: SentenceBatch) -> ConstituencyTree:
    spans = torch.stack([torch.zeros_like(brackets), brackets], -1)
    return ConstituencyTree(spans, chart.lengths_tensor, null_label=_NULL)


def unary_chains(parts: Parts) -> Iterator[tuple[Cell, tuple[int, ...]]]:
    """Each span of the parts, which are in order, with its known labels, outermost first."""
    rows = parts[["sentence", "first", "second", "label"]].tolist()
    for cell, chain in itertools.groupby(rows, key=lambda row: row[:3]):
        yield cell, tuple(row[3] for row in chain if row[3])


def _uncrossed(parts: Parts, chart: SentenceBatch) -> Bools:
    """[B, T + 1, T + 1]: the span crosses none of the parts. A tree of such spans holds them all."""
    sizes = parts["second"] - parts["first"] - 1
    inside = numpy.repeat(parts["sentence"], sizes), covered(parts["first"] + 1, parts["second"])
    last_end = numpy.full((len(chart.lengths), chart.size + 1), chart.size)
    first_start = numpy.zeros_like(last_end)
    numpy.minimum.at(last_end, inside, numpy.repeat(parts["second"], sizes))
    numpy.maximum.at(first_start, inside, numpy.repeat(parts["first"], sizes))
    gaps = numpy.arange(chart.size + 1)
    return (gaps <= last_end[:, :, None]) & (gaps[:, None] >= first_start[:, None, :])
