"""Sizes beyond enumeration, which cross the edges of vectors and tiles, against textbook recurrences."""

import functools

import pytest
import torch
from torch.testing import assert_close

from spacy_dpstruct.structures import ConstituencyTree, DependencyTree, LinearChain, SemiMarkov

from . import cases


def semi_markov_total(scores, sentence, length, combine):
    segments, transitions = scores["first"][sentence], scores["transitions"]
    segments = segments if segments.dim() == 3 else segments[:, None]
    entering = [scores["start"]]
    for end in range(1, length + 1):
        starts = range(max(0, end - segments.shape[1]), end)
        leaving = combine(
            torch.stack([entering[start] + segments[start, end - start - 1] for start in starts]), 0
        )
        if end < length:
            table = transitions if transitions.dim() == 2 else transitions[sentence, end - 1]
            entering.append(combine(leaving[:, None] + table, 0))
    return combine(leaving + scores["end"], 0)


def dependency_total(scores, sentence, length, combine):
    arcs = scores["first"][sentence]

    @functools.cache
    def subtrees(head, start, end):
        """Words start..end - 1 as a row of subtrees that all hang from `head`."""
        if start == end:
            return arcs.new_zeros(())
        options = [
            one(head, start, middle) + subtrees(head, middle, end) for middle in range(start + 1, end + 1)
        ]
        return combine(torch.stack(options), 0)

    @functools.cache
    def one(head, start, end):
        return combine(arcs[start:end, head] + topped(start, end), 0)

    @functools.cache
    def topped(start, end):
        return torch.stack(
            [subtrees(top, start, top) + subtrees(top, top + 1, end) for top in range(start, end)]
        )

    return one(0, 1, length + 1)


def siblings_total(scores, sentence, length, combine):
    arcs, siblings = scores["first"][sentence], scores["siblings"][sentence]

    @functools.cache
    def side(head, inner, near, far):
        """The words from `near` outwards to before `far`, as subtrees of children that follow `inner`."""
        if near == far:
            return arcs.new_zeros(())
        step = 1 if near > head else -1
        options = [
            arcs[child, head]
            + (siblings[child, head, inner] if inner else 0)
            + side(child, 0, child - step, near - step)
            + side(child, 0, child + step, stop)
            + side(head, child, stop, far)
            for child in range(near, far, step)
            for stop in range(child + step, far + step, step)
        ]
        return combine(torch.stack(options), 0)

    roots = range(1, length + 1)
    return combine(
        torch.stack([arcs[r, 0] + side(r, 0, r - 1, 0) + side(r, 0, r + 1, length + 1) for r in roots]), 0
    )


def constituency_total(scores, sentence, length, combine):
    @functools.cache
    def tree(start, end, is_left):
        labels = scores["first"][sentence, start, end]
        if end - start == 1:
            return combine(labels, 0)
        below = [tree(start, middle, True) + tree(middle, end, False) for middle in range(start + 1, end)]
        return combine(labels[1:] if is_left else labels, 0) + combine(torch.stack(below), 0)

    return tree(0, length, False)


LONG = [
    *((cases.chain(tags, (35, 66, 2)), semi_markov_total) for tags in (8, 17, 50)),
    *((cases.chain(tags, (5, 3)), semi_markov_total) for tags in (16, 40, 137)),
    (cases.chain(17, (9, 4), by_position=True), semi_markov_total),
    (cases.semi_markov(17, 5, (18, 7)), semi_markov_total),
    (cases.dependency(True, (17, 8)), dependency_total),
    (cases.dependency(True, (10, 3), siblings=True), siblings_total),
    (cases.constituency(3, 0, (18, 8, 9)), constituency_total),
]


@pytest.mark.parametrize("scale", [1.0, 20.0])
@pytest.mark.parametrize(("case", "total"), LONG, ids=[case.name for case, _ in LONG])
def test_against_autograd_through_a_plain_recurrence(case, total, scale, device):
    rounded = case.scores(scale=scale, dtype=torch.float32)
    scores = {name: value.double().requires_grad_() for name, value in rounded.items()}
    expected, highest = (
        torch.stack([total(scores, *pair, combine) for pair in enumerate(case.lengths)])
        for combine in (torch.logsumexp, torch.amax)
    )
    weights = torch.linspace(0.5, 2, len(expected)).double()
    gradients = torch.autograd.grad(expected, list(scores.values()), weights)
    for dtype, tolerance in (torch.float64, 1e-10), (torch.float32, 1e-4):
        close = {"rtol": tolerance, "atol": tolerance, "check_dtype": False, "check_device": False}
        structure = case.build({name: value.to(dtype) for name, value in scores.items()}, device=device)
        found = structure.log_partition()
        assert_close(found, expected, **close)
        assert_close(torch.autograd.grad(found, list(scores.values()), weights.to(found)), gradients, **close)
        assert_close(structure.score(structure.argmax()), highest, **close)
        assert_close(structure.kbest(2)[1][0], highest, **close)


@pytest.mark.parametrize(
    ("shape", "build"),
    [
        ((1, 100_000, 5), lambda scores: LinearChain(scores, scores[0, :5])),
        ((1, 100_000, 2, 3), lambda scores: SemiMarkov(scores, scores[0, :3, 0])),
        ((1, 501, 501), DependencyTree),
        ((1, 501, 501, 2), lambda scores: ConstituencyTree(scores, null_label=0)),
    ],
    ids=["chain", "semi-markov", "eisner", "cky"],
)
def test_float32_keeps_its_accuracy_on_very_long_input(shape, build):
    scores = 3 * torch.randn(shape, generator=torch.Generator().manual_seed(0))
    single, double = build(scores), build(scores.double())
    assert_close(single.log_partition().double(), double.log_partition(), rtol=1e-6, atol=0)
    assert_close(single.marginals().double(), double.marginals(), rtol=0, atol=1e-4)
    assert_close(double.score(single.argmax()), double.score(double.argmax()), rtol=1e-7, atol=0)


@pytest.mark.parametrize("single_root", [True, False])
def test_eisner_across_strips_against_the_second_order_kernels(single_root):
    arcs, lengths = cases.dependency(True, (140, 33, 128)).scores(scale=3.0)["first"], (140, 33, 128)
    first, second = (
        DependencyTree(arcs, lengths, siblings=siblings, single_root=single_root)
        for siblings in (None, arcs.new_zeros(3, 141, 141, 141))
    )
    assert_close(first.marginals(), second.marginals())
    assert_close(first.log_partition(), second.log_partition())
    assert torch.equal(first.argmax(), second.argmax())
