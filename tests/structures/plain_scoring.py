"""The verbs `score` and `count` in plain torch, as a second opinion on the kernels."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from spacy_dpstruct.kernels import Problem

# For each score tensor, flat indices [B, N] and which of them are used; then which structures are legal.
Located = tuple[list[tuple[Tensor, Tensor]], Tensor]


@dataclass(frozen=True)
class Parts:
    locate: Callable[[Problem, Tensor], Located]

    def score(self, problem: Problem, structure: Tensor) -> Tensor:
        places, legal = self.locate(problem, structure)
        total = problem.scores[0].new_zeros(legal.shape, dtype=torch.float64)
        for scores, (index, used) in zip(problem.scores, places, strict=True):
            if scores.numel():
                used = used & legal[:, None]
                total += scores.view(-1)[index * used].where(used, 0).sum(1, dtype=torch.float64)
        return total.where(legal, -torch.inf)

    def count(
        self, problem: Problem, structure: Tensor, weights: Tensor, gradients: tuple[Tensor, ...]
    ) -> None:
        places, legal = self.locate(problem, structure)
        for gradient, (index, used) in zip(gradients, places, strict=True):
            if gradient.numel():
                used = used & legal[:, None]
                amounts = weights[:, None].where(used, 0)
                gradient.view(-1).index_add_(0, (index * used).flatten(), amounts.flatten())


def _grid(structure: Tensor) -> tuple[Tensor, Tensor]:
    """Sentence numbers [B, 1] and row numbers [1, N]."""
    sentences, rows = (torch.arange(size, device=structure.device) for size in structure.shape[:2])
    return sentences[:, None], rows[None]


def _crossing(starts: Tensor, ends: Tensor, used: Tensor) -> Tensor:
    """Whether any two of a sentence's intervals cross."""
    start, end = starts[:, :, None], ends[:, :, None]
    pairs = (start < starts[:, None]) & (starts[:, None] < end) & (end < ends[:, None])
    return (pairs & used[:, :, None] & used[:, None]).flatten(1).any(1)


def _chain(problem: Problem, tags: Tensor) -> Located:
    _, size, labels = problem.scores[0].shape
    sentence, position = _grid(tags)
    lengths = problem.lengths[:, None]
    used = position < lengths
    steps = tags[:, :-1] * labels + tags[:, 1:]
    if problem.scores[1].dim() == 4:
        steps = steps + (sentence * (size - 1) + position[:, :-1]) * labels**2
    places = [
        ((sentence * size + position) * labels + tags, used),
        (steps, used[:, 1:]),
        (tags[:, :1], used[:, :1]),
        (tags, position == lengths - 1),
    ]
    return places, ((tags >= 0) & (tags < labels) | ~used).all(1)


def _semimarkov(problem: Problem, rows: Tensor) -> Located:
    _, size, widest, labels = problem.scores[0].shape
    sentence, _ = _grid(rows)
    start, end, label = rows.unbind(2)
    used = (start >= 0).cumprod(1).bool()
    width = (end - start) * used
    fits = (width > 0) & (width <= widest) & (label >= 0) & (label < labels) & (end == width.cumsum(1))
    places = [
        (((sentence * size + start) * widest + width - 1) * labels + label, used),
        (label[:, :-1] * labels + label[:, 1:], used[:, 1:]),
        (label[:, :1], used[:, :1]),
        (label, used & (end == problem.lengths[:, None])),
    ]
    return places, (fits | ~used).all(1) & (width.sum(1) == problem.lengths)


def _eisner(problem: Problem, heads: Tensor) -> Located:
    size = problem.scores[0].shape[1]
    sentence, position = _grid(heads)
    word, lengths = position + 1, problem.lengths[:, None]
    used = word <= lengths
    fits = (heads >= 0) & (heads <= lengths)
    # Squaring the head function takes every word to the root, unless there is a cycle.
    ancestors = torch.nn.functional.pad(heads * (used & fits), (1, 0))
    for _ in range(size.bit_length()):
        ancestors = ancestors.gather(1, ancestors)
    legal = (fits | ~used).all(1) & (ancestors == 0).all(1)
    legal &= ~_crossing(heads.minimum(word), heads.maximum(word), used)
    if problem.single_root:
        legal &= ((heads == 0) & used).sum(1) <= 1
    return [((sentence * size + word) * size + heads, used)], legal


def _cky(problem: Problem, rows: Tensor) -> Located:
    _, size, _, labels = problem.scores[0].shape
    sentence, _ = _grid(rows)
    start, end, label = rows.unbind(2)
    used = (start >= 0).cumprod(1).bool()
    fits = (start < end) & (end <= problem.lengths[:, None]) & (label >= 0) & (label < labels)
    left_child = start[:, 1:] == start[:, :-1]
    in_order = (start[:, 1:] > start[:, :-1]) | left_child & (end[:, 1:] < end[:, :-1])
    barred = left_child & ((end - start > 1) & (label == problem.null_label))[:, 1:]
    fits[:, 1:] &= in_order & ~barred
    # Only a binary tree has 2n - 1 distinct spans of which none cross.
    legal = (fits | ~used).all(1) & (used.sum(1) == (2 * problem.lengths - 1).clamp(min=0))
    legal &= ~_crossing(start, end, used)
    return [(((sentence * size + start) * size + end) * labels + label, used)], legal


CHAIN, SEMIMARKOV, EISNER, CKY = Parts(_chain), Parts(_semimarkov), Parts(_eisner), Parts(_cky)
