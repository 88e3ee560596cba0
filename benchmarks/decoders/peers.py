"""The same jobs in pytorch-crf, SuPar and torch-struct.

Each peer gets its scores and its gold structures in its own layout, prepared before the clock starts.
"""

import supar
import torch
import torch_struct
import torchcrf
from torch import Tensor
from torch.nn.functional import one_hot, pad

from .workloads import WIDTH, Calls, Workload, with_gradient

IMPOSSIBLE = -1e9


def peers(work: Workload) -> dict[str, Calls]:
    if work.kind == "chain":
        found = {"pytorch-crf": _torchcrf(work), "SuPar": _supar_chain(work)}
        # Its scan is cubic in the tags: with 50, a call takes gigabytes and many seconds.
        return found | ({"torch-struct": _struct_chain(work)} if work.labels < 50 else {})
    if work.kind == "semimarkov":
        return {"torch-struct": _struct_semimarkov(work)}
    if work.kind == "eisner":
        return {"SuPar": _supar_arcs(work, supar.DependencyCRF), "torch-struct": _struct_eisner(work)}
    if work.kind == "spanning":
        return {"SuPar": _supar_arcs(work, supar.MatrixTree), "torch-struct": _struct_spanning(work)}
    if work.kind == "siblings":
        return {"SuPar": _supar_siblings(work)}
    return {"SuPar": _supar_cky(work), "torch-struct": _struct_cky(work)}


def _mask(work: Workload) -> Tensor:
    return torch.arange(int(work.lengths.max())) < work.lengths[:, None]


def _padded(work: Workload, structures: list[list]) -> Tensor:
    result = torch.full_like(work.gold, -1)
    for row, structure in zip(result, structures, strict=True):
        row[: len(structure)] = torch.tensor(structure)
    return result


def _gold_parts(work: Workload) -> Tensor:
    """One for each of the gold structure's cells in the first score tensor."""
    return torch.autograd.grad(work.build(work.scores).score(work.gold).sum(), work.scores[0])[0]


def _torchcrf(work: Workload) -> Calls:
    layer, emissions = torchcrf.CRF(work.labels, batch_first=True), work.scores[0]
    layer.transitions.data, layer.start_transitions.data, layer.end_transitions.data = work.scores[1:]
    mask, tags = _mask(work), work.gold.clamp(min=0)
    return Calls(
        lambda: with_gradient(-layer(emissions, tags, mask), [emissions, *layer.parameters()]),
        torch.no_grad()(lambda: layer.decode(emissions, mask)),
        lambda paths: _padded(work, paths),
    )


def _supar_chain(work: Workload) -> Calls:
    emissions, transitions, start, end = work.scores
    table = torch.cat([torch.cat([transitions, end[:, None]], 1), pad(start, (0, 1))[None]]).detach()
    tags, leaves = work.gold.clamp(min=0), [emissions, table.clone().requires_grad_()]
    return Calls(
        lambda: with_gradient(-supar.LinearChainCRF(*leaves, work.lengths).log_prob(tags).sum(), leaves),
        lambda: supar.LinearChainCRF(emissions, table, work.lengths).argmax,
        lambda found: found.where(_mask(work), -1),
    )


def _supar_arcs(work: Workload, kind: type) -> Calls:
    arcs, heads = work.scores[0], pad(work.gold.clamp(min=0), (1, 0))
    return Calls(
        lambda: with_gradient(-kind(arcs, work.lengths).log_prob(heads).sum(), [arcs]),
        lambda: kind(arcs, work.lengths).argmax,
        lambda found: found[:, 1:].where(_mask(work), -1),
    )


def _supar_siblings(work: Workload) -> Calls:
    counts = torch.autograd.grad(work.build(work.scores).score(work.gold).sum(), work.scores[1])[0]
    gold = pad(work.gold.clamp(min=0), (1, 0)), counts.argmax(3)
    return Calls(
        lambda: with_gradient(
            -supar.Dependency2oCRF(work.scores, work.lengths).log_prob(gold).sum(), work.scores
        ),
        lambda: supar.Dependency2oCRF(work.scores, work.lengths).argmax,
        lambda found: found[:, 1:].where(_mask(work), -1),
    )


def _supar_cky(work: Workload) -> Calls:
    spans, gold = work.scores[0][..., 0].detach().requires_grad_(), _gold_parts(work)[..., 0].bool()
    return Calls(
        lambda: with_gradient(-supar.ConstituencyCRF(spans, work.lengths).log_prob(gold).sum(), [spans]),
        lambda: supar.ConstituencyCRF(spans, work.lengths).argmax,
        lambda trees: _padded(work, [[[*span, 0] for span in tree] for tree in trees]),
        lambda gradient: gradient[..., None],
    )


def _struct_loss(distribution: torch_struct.StructDistribution, gold: Tensor) -> Tensor:
    return -distribution.log_prob(gold).sum()


def _struct_chain(work: Workload) -> Calls:
    emissions, transitions, start, end = work.scores
    mask, last = _mask(work), one_hot(work.lengths - 1)[:, :, None]
    tags = one_hot(work.gold.clamp(min=0), work.labels) * mask[:, :, None]
    gold = (tags[:, 1:, :, None] * tags[:, :-1, None]).float()

    def build() -> torch_struct.LinearChainCRF:
        words = emissions + last * end
        edges = words[:, 1:, :, None] + transitions.T.contiguous()
        edges[:, 0] += (words[:, 0] + start)[:, None]
        return torch_struct.LinearChainCRF(edges, work.lengths)

    return Calls(
        lambda: with_gradient(_struct_loss(build(), gold), work.scores),
        lambda: build().argmax,
        lambda edges: torch.cat([edges[:, :1].sum(2), edges.sum(3)], 1).argmax(2).where(mask, -1),
    )


def _struct_semimarkov(work: Workload) -> Calls:
    segments, transitions = work.scores
    opening = torch.full_like(transitions, IMPOSSIBLE).index_fill(1, torch.tensor(0), 0)
    gold = torch.zeros(*segments.shape[:2], WIDTH + 1, work.labels, work.labels)
    for sentence, rows in enumerate(work.gold.tolist()):
        for (start, end, label), (_, _, previous) in zip(rows, [[0, 0, 0], *rows], strict=False):
            gold[sentence, start, end - start, label, previous] += start >= 0
    # It is wrong on sentences of mixed lengths, so each length is a batch of its own.
    groups = {n: (work.lengths == n).nonzero()[:, 0] for n in work.lengths.unique().tolist()}

    def build(n: int) -> torch_struct.SemiMarkovCRF:
        steps = torch.cat([opening[None], transitions.T.expand(n - 1, -1, -1)])
        return torch_struct.SemiMarkovCRF(
            pad(segments[groups[n], :n], (0, 0, 1, 0))[..., None] + steps[:, None]
        )

    def read(results: list[Tensor]) -> Tensor:
        found = {}
        for sentences, charts in zip(groups.values(), results, strict=True):
            for sentence, chart in zip(sentences.tolist(), charts, strict=True):
                found[sentence] = [
                    [at, at + width, label] for at, width, label, _ in chart.nonzero().tolist()
                ]
        return _padded(work, [found[sentence] for sentence in sorted(found)])

    return Calls(
        lambda: with_gradient(sum(_struct_loss(build(n), gold[groups[n], :n]) for n in groups), work.scores),
        lambda: [build(n).argmax for n in groups],
        read,
    )


def _their_arcs(arcs: Tensor) -> Tensor:
    """torch-struct's layout: head, then dependent, with the root's arcs on the diagonal."""
    return arcs[:, 1:, 1:].mT.diagonal_scatter(arcs[:, 1:, 0], 0, 1, 2).contiguous()


def _our_arcs(arcs: Tensor) -> Tensor:
    roots = arcs.diagonal(0, 1, 2)
    return pad(torch.cat([roots[:, :, None], arcs.mT - roots.diag_embed()], 2), (0, 0, 1, 0))


def _struct_spanning(work: Workload) -> Calls:
    arcs, gold = _their_arcs(work.scores[0].detach()).requires_grad_(), _their_arcs(_gold_parts(work))

    def loss() -> tuple[Tensor, Tensor]:
        trees = torch_struct.NonProjectiveDependencyCRF(arcs, work.lengths, multiroot=False)
        return with_gradient(trees.partition.sum() - (arcs * gold).sum(), [arcs])

    return Calls(loss, None, read_gradient=_our_arcs)


def _struct_eisner(work: Workload) -> Calls:
    arcs, gold = _their_arcs(work.scores[0].detach()).requires_grad_(), _their_arcs(_gold_parts(work))

    def build() -> torch_struct.DependencyCRF:
        return torch_struct.DependencyCRF(arcs, work.lengths, multiroot=False)

    return Calls(
        lambda: with_gradient(_struct_loss(build(), gold), [arcs]),
        lambda: build().argmax,
        lambda chart: _our_arcs(chart)[:, 1:].argmax(2).where(_mask(work), -1),
        _our_arcs,
    )


def _struct_cky(work: Workload) -> Calls:
    spans, gold = work.scores[0].detach()[:, :-1, 1:].clone().requires_grad_(), _gold_parts(work)[:, :-1, 1:]

    def read(charts: Tensor) -> Tensor:
        trees = [
            [[start, last + 1, label] for start, last, label in chart.nonzero().tolist()] for chart in charts
        ]
        return _padded(work, [sorted(tree, key=lambda row: (row[0], -row[1])) for tree in trees])

    return Calls(
        lambda: with_gradient(_struct_loss(torch_struct.TreeCRF(spans, work.lengths), gold), [spans]),
        lambda: torch_struct.TreeCRF(spans, work.lengths).argmax,
        read,
        lambda gradient: pad(gradient, (0, 0, 1, 0, 0, 1)),
    )
