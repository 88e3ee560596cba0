"""Gradients through marginals and entropy, and the divergences, against autograd over all structures."""

import pytest
import torch
from torch.testing import assert_close

from spacy_dpstruct.structures import DependencyTree, SpanningTree

from . import cases
from .test_long_inputs import semi_markov_total


def leaves(case, mask_value=None, **options):
    """Random scores; with `mask_value`, in the same tenth of the cells whatever the seed."""
    generator, found = torch.Generator().manual_seed(1), case.scores(**options)
    for value in found.values() if mask_value else ():
        value[torch.rand(value.shape, generator=generator) < 0.1] = mask_value
    return {name: value.requires_grad_() for name, value in found.items()}


def log_probs(case, scores):
    """For each sentence, those of its legal structures, with autograd's own gradients, and their parts."""
    for truth in case.truth(scores):
        legal = truth.scores > -1e20
        counts = {name: count[legal].flatten(1) for name, count in truth.counts.items()}
        totals = sum(
            count @ scores[name].double().nan_to_num(neginf=0).flatten() for name, count in counts.items()
        )
        yield totals.log_softmax(0), counts["first"]


def assert_same_with_gradients(found, expected, inputs, tolerance):
    weights = torch.randn(expected.shape, generator=torch.Generator().manual_seed(2), dtype=torch.float64)
    close = {"rtol": tolerance, "atol": tolerance, "check_dtype": False, "check_device": False}
    assert_close(found, expected, **close)
    gradients = [torch.autograd.grad(each, inputs, weights.to(each)) for each in (found, expected)]
    assert_close(*gradients, **close)


@pytest.mark.parametrize(
    ("scale", "dtype", "tolerance"), [(1.0, torch.float32, 1e-5), (10.0, torch.float64, 1e-7)], ids=str
)
def test_marginals_and_entropy(case, device, scale, dtype, tolerance):
    scores = leaves(case, -torch.inf, scale=scale, dtype=dtype)
    structure, inputs = case.build(scores, device=device), list(scores.values())
    expected = sum(logs.exp() @ parts for logs, parts in log_probs(case, scores)).view_as(inputs[0])
    assert_same_with_gradients(structure.marginals(), expected, inputs, tolerance)
    expected = torch.stack([-logs.exp() @ logs for logs, _ in log_probs(case, scores)])
    assert_same_with_gradients(structure.entropy(), expected, inputs, tolerance)
    for operation in structure.marginals, structure.entropy:
        assert not operation(differentiable=False).requires_grad


def test_the_log_of_tiny_marginals(case):
    scores = leaves(case, scale=12.0)
    gold = case.build(case.scores(scale=1e4, seed=8)).marginals() > 0.5
    expected = sum(logs.exp() @ parts for logs, parts in log_probs(case, scores)).view_as(gold)
    if case.kind is SpanningTree:
        gold &= expected > 1e-11  # its marginals are no more exact than that allows
    found = case.build(scores).marginals()
    tolerance = 1e-3 if case.kind is SpanningTree else 1e-5
    assert_same_with_gradients(found[gold].log(), expected[gold].log(), list(scores.values()), tolerance)


def test_the_scores_of_the_k_best(case):
    scores = leaves(case, -torch.inf)
    structures, found = case.build(scores).kbest(4)
    assert torch.equal(found, case.build({name: each.detach() for name, each in scores.items()}).kbest(4)[1])
    weights = torch.randn(found.shape, generator=torch.Generator().manual_seed(2), dtype=torch.float64)
    found.backward(weights)
    truths = case.truth(scores)
    for name, value in scores.items():
        expected = sum(
            weights[rank, row] * truths[row].counts[name][truths[row].number(structures[rank, row])]
            for rank, row in found.isfinite().nonzero().tolist()
        )
        assert_close(value.grad, expected)


@pytest.mark.parametrize("by_position", [False, True])
def test_conditionals(by_position):
    case = cases.chain(3, (4, 1, 5, 0, 2), by_position)
    scores = leaves(case, -torch.inf)
    with torch.no_grad():
        scores["transitions"][..., 1, :] = -torch.inf  # a tag that nothing can follow
    is_word = torch.arange(5) < torch.tensor(case.lengths)[:, None]
    padded = scores | {"first": scores["first"].where(is_word[:, :, None], torch.nan)}
    if by_position:
        padded["transitions"] = scores["transitions"].where(is_word[:, 1:, None, None], torch.nan)
    chain, expected = case.build(padded), []
    tags = chain.argmax()
    for row, (logs, parts) in enumerate(log_probs(case, scores)):
        matches = parts.view(-1, *scores["first"].shape)[:, row, range(5), tags[row]] > 0
        for word in range(case.lengths[row]):
            before = matches[:, word - 1] if word else torch.ones_like(matches[:, 0])
            expected.append(logs[before & matches[:, word]].logsumexp(0) - logs[before].logsumexp(0))
    expected = torch.stack(expected)
    assert expected.isfinite().sum() > 6
    assert_same_with_gradients(chain.conditionals(tags)[is_word], expected, list(scores.values()), 1e-10)


@pytest.mark.parametrize("operation", ["cross_entropy", "kl"])
def test_divergences(case, device, operation):
    own, theirs = (leaves(case, -torch.inf, seed=seed) for seed in (0, 3))
    pairs = zip(log_probs(case, own), log_probs(case, theirs), strict=True)
    expected = torch.stack([p.exp() @ (p * (operation == "kl") - q) for (p, _), (q, _) in pairs])
    found = getattr(case.build(own, device=device), operation)(case.build(theirs, device=device))
    assert_same_with_gradients(found, expected, [*own.values(), *theirs.values()], 1e-8)


def test_gradcheck(case):
    scores, other = leaves(case), case.build(case.scores(seed=3))

    def function(*values):
        own = case.build(dict(zip(scores, values, strict=True)))
        asked = own.marginals(), own.entropy()
        return *asked, own.kl(other), other.cross_entropy(own)

    assert torch.autograd.gradcheck(function, list(scores.values()), fast_mode=True)


def test_a_divergence_is_infinite_where_the_other_forbids_even_the_least_likely_structure(case):
    scores = leaves(case, scale=3000.0)
    free = case.build(scores)
    narrow = free.restrict(free.marginals() > 0.5)
    rivals = torch.tensor([len(truth.counts["first"].unique(dim=0)) > 1 for truth in case.truth(scores)])
    for value in free.kl(narrow), free.cross_entropy(narrow):
        assert torch.equal(value.isposinf(), rivals)
        gradients = torch.autograd.grad(value[rivals].sum(), list(scores.values()), retain_graph=True)
        assert all((each == 0).all() for each in gradients)
    assert_close(narrow.kl(free), free.log_partition() - narrow.log_partition(), atol=1e-7, rtol=0)


def test_masks_padding_and_a_sentence_left_out_do_not_spoil_the_gradient(case):
    def gradient(first):
        scores = {**case.scores(), "first": first.requires_grad_()}
        structure, others = case.build(scores), torch.arange(len(first)) != 2
        marginals, entropy = structure.marginals(), structure.entropy()
        return torch.autograd.grad(marginals[others].square().sum() + entropy[others].sum(), first)[0]

    first = case.scores()["first"]
    allowed = torch.rand(first.shape, generator=torch.Generator().manual_seed(7)) < 0.7
    allowed |= case.build(case.scores(scale=1e4, seed=8)).marginals() > 0.5
    spoilt = first.where(allowed, -1e30)
    spoilt[2], spoilt[1, 2:] = torch.nan, torch.nan  # the second sentence has one word
    assert_close(gradient(spoilt), gradient(first.where(allowed, -torch.inf)))


def test_the_error_on_a_long_sentence():
    case = cases.chain(5, (300,))
    scores = leaves(case, scale=3.0)
    inputs, total = list(scores.values()), semi_markov_total(scores, 0, 300, torch.logsumexp)
    counts = torch.autograd.grad(total, inputs, create_graph=True)
    expected = total - sum((count * each).sum() for count, each in zip(counts, inputs, strict=True))
    assert_same_with_gradients(case.build(scores).entropy()[0], expected, inputs, 1e-8)


@pytest.mark.parametrize(
    ("other", "error", "message"),
    [
        (SpanningTree(torch.zeros(1, 3, 3)), TypeError, "must be a DependencyTree, not SpanningTree"),
        (DependencyTree(torch.zeros(1, 4, 4)), ValueError, r"shapes \[\[1, 3, 3\]\]"),
        (DependencyTree(torch.zeros(1, 3, 3), [1]), ValueError, "same lengths"),
        (DependencyTree(torch.zeros(1, 3, 3), single_root=False), ValueError, "same single_root"),
    ],
)
def test_only_like_is_compared_with_like(other, error, message):
    with pytest.raises(error, match=message):
        DependencyTree(torch.zeros(1, 3, 3)).kl(other)
