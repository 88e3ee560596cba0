"""Wrong arguments get a clear error before any kernel sees them."""

import pytest
import torch
from torch import zeros
from torch.autograd import forward_ad

from spacy_dpstruct.nn import CRF
from spacy_dpstruct.structures import ConstituencyTree, DependencyTree, LinearChain, SemiMarkov, SpanningTree


def chain(**options):
    return LinearChain(zeros(2, 3, 4), **{"transitions": zeros(4, 4), **options})


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: LinearChain(zeros(3, 4), zeros(4, 4)), ValueError, r"emissions must have shape \[B, T, C\]"),
        (lambda: LinearChain(zeros(2, 3, 0), zeros(0, 0)), ValueError, "emissions must have shape"),
        (lambda: LinearChain(zeros(2, 3, 4).long(), zeros(4, 4)), TypeError, "floating-point"),
        (lambda: chain(transitions=zeros(2, 3, 4, 4)), ValueError, r"\[4, 4\] or \[2, 2, 4, 4\]"),
        (lambda: chain(start=zeros(5)), ValueError, r"start must have shape \[4\]"),
        (lambda: chain(end=zeros(4, device="meta")), ValueError, "end is on meta"),
        (lambda: chain(lengths=[3, 4]), ValueError, "between 0 and 3.*got 4"),
        (lambda: chain(lengths=[3, -1]), ValueError, "got -1"),
        (lambda: chain(lengths=[3]), ValueError, r"lengths must have shape \[2\]"),
        (lambda: chain(lengths=[3.0, 2.0]), TypeError, "lengths must hold integers"),
        (lambda: chain().score(zeros(2, 4).long()), ValueError, r"must have shape \[2, 3\]"),
        (lambda: chain().log_prob(zeros(2, 3)), TypeError, "must hold integers"),
        (lambda: chain().restrict(zeros(2, 3, 4)), TypeError, "boolean"),
        (lambda: chain().restrict(zeros(2, 3, 5).bool()), ValueError, r"allowed must have shape \[2, 3, 4\]"),
        (lambda: chain().kbest(0), ValueError, "k must be at least 1"),
        (lambda: chain().sample(-1), ValueError, "n must be at least 1"),
        (lambda: SemiMarkov(zeros(2, 3, 0, 4)), ValueError, "segments must have shape"),
        (lambda: SemiMarkov(zeros(2, 3, 2, 4), zeros(3, 3)), ValueError, "transitions must have shape"),
        (lambda: SemiMarkov(zeros(2, 3, 2, 4)).score(zeros(2, 3, 2).long()), ValueError, r"\[2, 3, 3\]"),
        (lambda: DependencyTree(zeros(2, 3, 4)), ValueError, "arcs must have shape"),
        (lambda: DependencyTree(zeros(2, 4, 4), [4, 1]), ValueError, "between 0 and 3"),
        (lambda: ConstituencyTree(zeros(2, 3, 4, 1)), ValueError, "spans must have shape"),
        (lambda: ConstituencyTree(zeros(2, 4, 4, 2), null_label=2), ValueError, "null_label"),
        (lambda: SpanningTree(zeros(2, 3, 4)), ValueError, "arcs must have shape"),
        (lambda: SpanningTree(zeros(1).expand(1, 2050, 2050)), ValueError, "at most 2,048 words.*2,049"),
        (lambda: DependencyTree(zeros(1).expand(1, 10**6, 10**6)), ValueError, "at most 2,048 words"),
        (lambda: ConstituencyTree(zeros(1).expand(1, 10**6, 10**6, 1)), ValueError, "at most 2,048 words"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_lengths_changed_afterwards_do_not_reach_the_kernels():
    lengths = torch.tensor([3, 1])
    structure = chain(lengths=lengths)
    lengths += 10**6
    assert (structure.argmax() >= 0).sum(1).tolist() == [3, 1]


def test_scores_changed_in_place_before_backward_are_noticed():
    scores = zeros(1, 3, 3, 2, requires_grad=True) + 1
    log_partition = ConstituencyTree(scores).log_partition()
    scores += 1
    with pytest.raises(RuntimeError, match="inplace"):
        log_partition.backward()


def test_second_derivatives_are_refused():
    arcs = zeros(1, 3, 3, requires_grad=True)
    with pytest.raises(RuntimeError, match="first derivatives only"):
        torch.autograd.grad(DependencyTree(arcs).log_partition(), arcs, create_graph=True)


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore:.*torch.jit.*deprecated")
def test_forward_mode_is_refused():
    emissions, transitions = zeros(1, 3, 2), zeros(2, 2)

    def total(transitions):
        return LinearChain(emissions, transitions).log_partition()

    for function in total, torch.jit.trace(total, transitions):
        with forward_ad.dual_level(), pytest.raises(RuntimeError, match="forward-mode"):
            function(forward_ad.make_dual(transitions, transitions + 1))


@pytest.mark.parametrize(
    "call",
    [
        lambda arcs, _: torch.func.grad(lambda each: SpanningTree(each, [2]).log_partition().sum())(arcs),
        lambda arcs, _: torch.func.jvp(lambda each: DependencyTree(each).marginals(), (arcs,), (arcs,)),
        lambda arcs, _: torch.vmap(lambda each: DependencyTree(each).argmax())(arcs[None]),
        lambda _, trees: torch.vmap(trees.log_prob)(trees.sample(2)),
        lambda arcs, trees: torch.vmap(lambda each: trees.restrict(each).entropy())(arcs[None] == 0),
        lambda arcs, _: torch.vmap(CRF(3).marginals)(arcs[None], arcs[None, :, 0] == 0),
    ],
)
def test_function_transforms_are_refused(call):
    arcs = zeros(1, 3, 3)
    with pytest.raises(NotImplementedError, match=r"torch\.func transforms"):
        call(arcs, DependencyTree(arcs))


def test_samples_follow_the_seed():
    first, again, other = (chain().sample(5, torch.Generator().manual_seed(seed)) for seed in (0, 0, 1))
    assert torch.equal(first, again) and not torch.equal(first, other)
