"""`nn.CRF` against pytorch-crf, which it replaces, and its additions against enumeration."""

from itertools import pairwise, product

import pytest
import safetensors.torch
import torch
import torchcrf
from torch.testing import assert_close

from spacy_dpstruct.nn import CRF

pytestmark = pytest.mark.filterwarnings("ignore:where received a uint8")
TAGS = 4


def layers(batch_first=False):
    torch.manual_seed(0)
    theirs, ours = torchcrf.CRF(TAGS, batch_first), CRF(TAGS, batch_first)
    for parameter in theirs.parameters():
        torch.nn.init.normal_(parameter)
    ours.load_state_dict(theirs.state_dict())
    return ours, theirs


def batch(batch_first=False, mask_type=torch.bool):
    torch.manual_seed(1)
    mask = torch.arange(6) < torch.tensor([[6], [1], [3]])
    tensors = torch.randn(3, 6, TAGS), torch.randint(TAGS, (3, 6)), mask.to(mask_type or torch.bool)
    emissions, tags, mask = (each if batch_first else each.transpose(0, 1) for each in tensors)
    return emissions.requires_grad_(), tags, mask if mask_type else None


@pytest.mark.parametrize("reduction", ["none", "sum", "mean", "token_mean"])
@pytest.mark.parametrize("mask_type", [None, torch.bool, torch.uint8], ids=str)
@pytest.mark.parametrize("batch_first", [False, True])
def test_same_likelihood_gradients_and_paths(batch_first, mask_type, reduction):
    emissions, tags, mask = batch(batch_first, mask_type)
    results = []
    for layer in layers(batch_first):
        likelihood = layer(emissions, tags, mask, reduction)
        gradients = torch.autograd.grad(likelihood.sum(), [emissions, *layer.parameters()])
        results.append((likelihood, gradients, layer.decode(emissions, mask)))
    assert_close(*results)


def test_same_initial_state_and_repr():
    torch.manual_seed(0)
    theirs = torchcrf.CRF(TAGS)
    torch.manual_seed(0)
    ours = CRF(TAGS)
    assert_close(ours.state_dict(), theirs.state_dict())
    assert repr(ours) == repr(theirs)
    theirs.load_state_dict(ours.state_dict())


@pytest.mark.parametrize(
    "call",
    [
        lambda layer, emissions, tags, mask: type(layer)(0),
        lambda layer, emissions, tags, mask: layer(emissions[0], tags),
        lambda layer, emissions, tags, mask: layer(emissions[:, :, 1:], tags),
        lambda layer, emissions, tags, mask: layer(emissions, tags[1:]),
        lambda layer, emissions, tags, mask: layer(emissions, tags, mask[:, 1:]),
        lambda layer, emissions, tags, mask: layer(emissions, tags, ~mask),
        lambda layer, emissions, tags, mask: layer(emissions, tags, reduction="median"),
        lambda layer, emissions, tags, mask: layer.decode(emissions, ~mask),
    ],
)
def test_same_refusals(call):
    messages = []
    for layer in layers():
        with pytest.raises(ValueError) as refusal:
            call(layer, *batch())
        messages.append(str(refusal.value))
    assert messages[0] == messages[1]


def test_unknown_tags_are_refused_unless_masked():
    layer, (emissions, tags, mask) = layers()[0], batch()
    assert_close(layer(emissions, tags.where(mask, -100), mask), layer(emissions, tags, mask))
    with pytest.raises(IndexError, match="got -100"):
        layer(emissions, tags.where(mask, -100))


@pytest.mark.parametrize(("dtype", "count"), [(torch.uint8, 300), (torch.int8, 200)], ids=str)
def test_tags_of_a_type_too_narrow_for_the_number_of_tags(dtype, count):
    layer, emissions, tags = CRF(count), torch.randn(3, 1, count), torch.tensor([[1], [0], [60]])
    assert layer(emissions, tags.to(dtype)) == layer(emissions, tags)


@pytest.mark.parametrize("poison", [torch.inf, torch.nan])
def test_decoding_refuses_a_counted_emission_that_is_no_score(poison):
    layer, (emissions, _, mask) = layers()[0], batch()
    spoilt = emissions.detach().masked_fill(~mask[:, :, None], poison)
    assert layer.decode(spoilt, mask) == layer.decode(emissions, mask)
    spoilt[1, 2, 0] = poison
    for call in layer.decode, layer.argmax, lambda emissions, mask: layer.kbest(emissions, 2, mask):
        with pytest.raises(ValueError, match=r"sentence 2 .* NaN or \+inf"):
            call(spoilt, mask)


@pytest.mark.parametrize("assign", [False, True])
def test_saved_masks_are_loaded(assign):
    def model(**masks):
        return torch.nn.ModuleDict({"crf": CRF(TAGS, **masks)})

    steps, first = torch.eye(TAGS, dtype=torch.bool), torch.arange(TAGS) == 2
    saved = model(allowed_transitions=steps, allowed_start=first)
    state = safetensors.torch.load(safetensors.torch.save(saved.state_dict()))
    with torch.device("meta"):
        valueless = model(allowed_transitions=torch.ones(TAGS, TAGS, dtype=torch.bool))
    for loaded in model(), model(allowed_start=~first), valueless.to_empty(device="cpu"):
        loaded.load_state_dict(state, assign=assign)
        assert loaded.crf.decode(batch()[0]) == [[2] * 6] * 3
        assert_close(loaded.state_dict(), state)
        assert loaded.crf.allowed_end is None
    with pytest.raises(RuntimeError, match="size mismatch"):
        CRF(TAGS + 1).load_state_dict(saved.crf.state_dict())


def test_a_state_without_masks_leaves_the_layers_own():
    layer, state = CRF(TAGS, allowed_end=torch.arange(TAGS) == 1), layers()[1].state_dict()
    layer.load_state_dict(state)
    assert [path[-1] for path in layer.decode(batch()[0])] == [1] * 3
    assert len(state) == 3


def test_masks_survive_the_meta_device_or_say_why_not():
    allowed, (emissions, _, mask) = torch.eye(TAGS, dtype=torch.bool), batch()
    expected = CRF(TAGS, allowed_transitions=allowed)
    with torch.device("meta"):
        given = allowed, allowed.tolist(), allowed.numpy(), torch.eye(TAGS, dtype=torch.bool)
        *built, valueless = (CRF(TAGS, allowed_transitions=each) for each in given)
    for layer in *built, CRF(TAGS, allowed_transitions=allowed):
        layer.to_empty(device="cpu").load_state_dict(dict(expected.named_parameters()))
        assert_close(layer.marginals(emissions, mask), expected.marginals(emissions, mask))
    with pytest.raises(ValueError, match="allowed_transitions has no values"):
        valueless.to_empty(device="cpu").decode(emissions)


@pytest.mark.parametrize("first", [True, False])
def test_masked_words_inside_a_sentence_are_skipped(first):
    layer, (emissions, tags, _) = layers()[0], batch()
    kept = torch.tensor([first, False, True, True, False, True])
    mask = kept[:, None].expand(-1, 3)
    assert_close(layer(emissions, tags, mask), layer(emissions[kept], tags[kept]))
    assert layer.decode(emissions, mask) == layer.decode(emissions[kept])
    best = layer.argmax(emissions, mask)
    assert best[kept].T.tolist() == layer.decode(emissions, mask) and (best[~kept] == -1).all()
    marginals = layer.marginals(emissions, mask)
    assert_close(marginals[kept], layer.marginals(emissions[kept]))
    assert (marginals[~kept] == 0).all()


def test_forbidden_transitions_hold_in_likelihoods_marginals_and_kbest():
    torch.manual_seed(2)
    allowed = torch.ones(TAGS, TAGS, dtype=torch.bool).triu()
    first, last = torch.arange(TAGS) < 2, torch.arange(TAGS) > 0
    layer = CRF(TAGS, allowed_transitions=allowed, allowed_start=first, allowed_end=last)
    emissions = torch.randn(3, 1, TAGS)
    paths = [
        list(path)
        for path in product(range(TAGS), repeat=3)
        if first[path[0]] and last[path[-1]] and all(allowed[pair] for pair in pairwise(path))
    ]

    def score(path):
        ends = layer.start_transitions[path[0]] + layer.end_transitions[path[-1]]
        return ends + emissions[range(3), 0, path].sum() + layer.transitions[path[:-1], path[1:]].sum()

    log_probs = torch.stack([score(path) for path in paths]).detach().log_softmax(0)
    ranked = [
        (paths[at], pytest.approx(log_probs[at].item(), abs=1e-5)) for at in log_probs.argsort().flip(0)
    ]
    assert layer.kbest(emissions, 100) == [ranked]
    assert layer.decode(emissions) == [ranked[0][0]]
    expected = torch.tensordot(log_probs.exp(), torch.eye(TAGS)[torch.tensor(paths)], 1)
    assert_close(layer.marginals(emissions)[:, 0], expected)
    assert layer(emissions, torch.tensor([[1], [0], [2]])) == -torch.inf
    layer(emissions, torch.tensor(paths[0])[:, None]).backward()
    assert torch.equal(layer.transitions.grad != 0, allowed)


def test_marginals_train_the_layer():
    layer, (emissions, _, _) = layers()[0], batch()
    emissions, paths = emissions[:3, :1], torch.tensor(list(product(range(TAGS), repeat=3)))
    scores = layer.start_transitions[paths[:, 0]] + layer.end_transitions[paths[:, -1]]
    scores = scores + emissions[range(3), 0, paths].sum(1)
    scores = scores + layer.transitions[paths[:, :-1], paths[:, 1:]].sum(1)
    both = layer.marginals(emissions)[1, 0, 2], scores.softmax(0)[paths[:, 1] == 2].sum()
    assert_close(*(torch.autograd.grad(each, [emissions, *layer.parameters()]) for each in both))
