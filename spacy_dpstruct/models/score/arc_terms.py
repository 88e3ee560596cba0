"""Neural terms of an arc's score.

A term maps nodes [B, T + 1, inputs], of which 0 is the root, to [B, T + 1, T + 1] by dependent and head.
One that is built with a number of `labels` is asked for its `labeller`, which scores the labels of some arcs.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch
from spacy.util import registry
from torch import Tensor, nn
from torch.nn.functional import embedding

from ..batch import SentenceBatch
from ..linear import output_layer
from .pairs import BUCKETS, Labeller, distance_buckets

Term = Callable[..., nn.Module]  # takes `inputs`, and perhaps `labels`
Cells = tuple[Tensor, ...]  # an index for each dimension; they broadcast
_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu,
    "tanh": torch.tanh,
    "tanh_cube": lambda x: torch.addcmul(x, x * x, x).tanh_(),
}
_STRETCHES = (None, "differences", "averages")


@registry.misc("spacy_dpstruct.ArcMLP.v1")
def make_arc_mlp(
    hidden: int = 64, activation: str = "tanh", window: int = 0, stretches: str | None = None
) -> Term:
    """Score an arc by an MLP over its two ends, their neighbours and their distance.

    Args:
        hidden: The hidden size of the MLP.
        activation: `"tanh"`, `"relu"` or `"tanh_cube"`.
        window: The number of neighbours that are read on each side of both ends.
        stretches: Also read the words before, between and after the ends, as `"differences"` of states or as
            `"averages"`.

    Examples:
        ```ini
        [components.parser.model.scorer.terms.neural]
        @misc = "spacy_dpstruct.ArcMLP.v1"
        window = 1
        stretches = "averages"
        ```
    """
    if activation not in _ACTIVATIONS or stretches not in _STRETCHES:
        raise ValueError(
            f"activation is one of {list(_ACTIVATIONS)}, and stretches one of {list(_STRETCHES)}."
        )
    return functools.partial(ArcMLP, hidden=hidden, activation=activation, window=window, stretches=stretches)


class ArcMLP(nn.Module):
    """An MLP over both ends of an arc, their neighbours and their distance.

    Its hidden layer is linear in every input, so each word is projected once and not once for each arc.
    """

    def __init__(
        self,
        *,
        inputs: int,
        hidden: int,
        activation: str,
        window: int,
        stretches: str | None,
        labels: int = 1,
    ) -> None:
        super().__init__()
        self.activation, self.window, self.reads = activation, window, stretches
        self.ends = nn.Linear((2 * window + 1) * inputs, 2 * hidden)
        self.distances = nn.Parameter(torch.zeros(BUCKETS, hidden))
        self.stretches = nn.Linear(inputs, 3 * hidden, bias=False) if stretches else None
        self.output = output_layer(hidden, labels, bias=False)

    def forward(self, nodes: Tensor, batch: SentenceBatch) -> Tensor:
        size = batch.size + 1
        buckets = batch.tensor(distance_buckets(size))

        def score(cells: Cells, output: Tensor, *tables: Tensor) -> Tensor:
            return self._hidden(buckets, cells, *tables) @ output

        tables = self.output.weight[0], *self._tables(nodes, batch)
        return score_all_pairs(score, (len(nodes), size, size), *tables)

    def labeller(self, nodes: Tensor, batch: SentenceBatch) -> Labeller:
        buckets, tables = batch.tensor(distance_buckets(batch.size + 1)), self._tables(nodes, batch)
        return lambda *cells: self.output(self._hidden(buckets, tuple(map(batch.tensor, cells)), *tables))

    def _tables(self, nodes: Tensor, batch: SentenceBatch) -> list[Tensor]:
        """The rows that an arc's hidden layer sums."""
        size = batch.size + 1
        nodes = nodes * batch.tensor(batch.node_mask())[..., None]
        padded = nn.functional.pad(nodes, (0, 0, self.window, self.window))
        windows = torch.cat([padded[:, shift : shift + size] for shift in range(2 * self.window + 1)], -1)
        dependents, heads = self.ends(windows).chunk(2, -1)
        tables = [dependents.flatten(0, 1), heads.flatten(0, 1), self.distances]
        if self.stretches is not None:
            tables += self._stretches(self.stretches(nodes), batch)
        return tables

    def _hidden(self, buckets: Tensor, cells: Cells, *tables: Tensor) -> Tensor:
        (sentence, dependent, head), (dependents, heads, distances, *stretches) = cells, tables
        first = sentence * len(buckets)
        hidden = embedding(first + dependent, dependents) + embedding(first + head, heads)
        hidden += embedding(buckets[dependent, head], distances)
        if stretches:
            before, after, opening, closing = stretches
            i, j = torch.minimum(dependent, head), torch.maximum(dependent, head)
            between = embedding(first + j, closing).sub_(embedding(first + i, opening))
            hidden += (
                between.div_((j - i - 1).clamp(min=1)[..., None]) if self.reads == "averages" else between
            )
            hidden += embedding(first + i, before).add_(embedding(first + j, after))
        return _ACTIVATIONS[self.activation](hidden)

    def _stretches(self, projected: Tensor, batch: SentenceBatch) -> list[Tensor]:
        """For ends i < j: the words before i and after j, and two terms that differ by the words between."""
        averages = self.reads == "averages"
        # The words a + 1 to b are a difference at b and a: of the states, or of their running sums.
        before, between, after = (projected.cumsum(1) if averages else projected).chunk(3, -1)
        places = torch.arange(batch.size + 1, device=batch.device)
        lengths, previous = batch.tensor(batch.lengths), (places - 1).clamp(min=0)
        last = after[torch.arange(len(after), device=batch.device), lengths]
        before, after = before[:, previous] - before[:, :1], last[:, None] - after
        if averages:
            before = before / previous.clamp(min=1)[:, None]
            after = after / (lengths[:, None] - places).clamp(min=1)[..., None]
        return [each.flatten(0, 1) for each in (before, after, between, between[:, previous])]


def score_all_pairs(score: Callable[..., Tensor], shape: tuple[int, int, int], *tables: Tensor) -> Tensor:
    """Score every cell of `shape`, and differentiate only those whose gradient is not zero.

    A margin loss touches two trees' arcs, a few in a hundred; no loss touches padding.
    `score(cells, *tables)` must read no other tensor that needs a gradient.
    """
    return _Recomputed.apply(score, shape, *tables)


class _Recomputed(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, score: Callable[..., Tensor], shape: tuple[int, int, int], *tables: Tensor
    ) -> Tensor:
        ctx.score = score
        ctx.save_for_backward(*tables)
        sentence, first, second = (torch.arange(size, device=tables[0].device) for size in shape)
        return score((sentence[:, None, None], first[:, None], second), *tables)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        cells = gradient.nonzero(as_tuple=True)
        tables = [table.detach().requires_grad_() for table in ctx.saved_tensors]
        with torch.enable_grad():
            return None, None, *torch.autograd.grad(ctx.score(cells, *tables), tables, gradient[cells])
