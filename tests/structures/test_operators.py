"""The structures under `torch.compile`, `torch.export` and `torch.jit.trace`, against eager calls."""

import io

import pytest
import torch
from torch.testing import assert_close

from spacy_dpstruct.nn import CRF
from spacy_dpstruct.structures import DependencyTree, LinearChain

from .cases import CASES

NAMES = "chain-3", "semi-markov-2x3", "siblings-many-roots", "spanning", "cky-2-null-0"
KINDS = pytest.mark.parametrize(
    "case", [each for each in CASES if each.name in NAMES], ids=lambda each: each.name
)
pytestmark = pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore:.*torch.jit.*deprecated")


class Model(torch.nn.Module):
    def __init__(self, case):
        super().__init__()
        self.kind, self.options, self.names = case.kind, case.options, list(case.scores())[1:]

    def forward(self, lengths, first, others):
        named = dict(zip(self.names, others, strict=True))
        structure = self.kind(first, lengths=lengths, **named, **self.options)
        best, marginals = structure.argmax(), structure.marginals()
        loss = structure.log_prob(best) + structure.restrict(first > -1.5).log_partition().clamp(min=-99)
        return loss.sum() + marginals.square().sum(), best, marginals


def inputs(case, lengths):
    first, *others = (each.requires_grad_() for each in case.scores(lengths).values())
    return torch.tensor(lengths), first, tuple(others)


def assert_same(recorded, model, arguments):
    found, expected = recorded(*arguments), model(*arguments)
    assert_close(found, expected)
    scores = [arguments[1], *arguments[2]]
    assert_close(torch.autograd.grad(found[0], scores), torch.autograd.grad(expected[0], scores))


@KINDS
def test_one_compiled_graph_serves_every_length(case):
    torch.compiler.reset()
    model = Model(case)
    compiled = torch.compile(model, fullgraph=True, dynamic=True, backend="aot_eager")
    assert_same(compiled, model, inputs(case, (7, 2, 0, 4, 1)))
    with torch.compiler.set_stance("fail_on_recompile"):
        for lengths in (3, 9), (12, 12, 5):
            assert_same(compiled, model, inputs(case, lengths))


@KINDS
def test_an_exported_program_is_saved_and_serves_other_lengths(case):
    model, arguments, file = Model(case), inputs(case, (7, 2, 0, 4, 1)), io.BytesIO()
    free = [
        dict.fromkeys(range(each.dim()), torch.export.Dim.AUTO) for each in (*arguments[:2], *arguments[2])
    ]
    torch.export.save(
        torch.export.export(model, arguments, dynamic_shapes=(*free[:2], tuple(free[2:]))), file
    )
    assert_same(torch.export.load(file).module(), model, inputs(case, (3, 9)))


def test_a_trace_is_right_on_new_input(case):
    def decode(first):
        return case.kind(first, **rest, **case.options).argmax()

    first, rest = case.scores(scale=5.0, seed=1)["first"], case.scores()
    assert torch.equal(torch.jit.trace(decode, rest.pop("first"), check_trace=False)(first), decode(first))


def test_a_trace_follows_new_sizes_and_checks_them():
    traced = torch.jit.trace(lambda arcs: DependencyTree(arcs).argmax(), torch.zeros(1, 3, 3))
    arcs = torch.randn(3, 6, 6, generator=torch.Generator().manual_seed(0))
    assert torch.equal(traced(arcs), DependencyTree(arcs).argmax())
    with pytest.raises(RuntimeError, match="arcs must have shape"):
        traced(arcs[:, 1:])
    traced = torch.jit.trace(
        lambda arcs, n: DependencyTree(arcs, n).argmax(), (arcs, torch.tensor([5, 1, 2]))
    )
    with pytest.raises(RuntimeError, match="between 0 and 5"):
        traced(arcs, torch.tensor([5, 600, 2]))


@pytest.mark.parametrize(
    "call",
    [
        lambda chain: chain.kbest(2)[1],
        lambda chain: chain.sample(2, torch.Generator().manual_seed(0)),
        lambda chain: chain.conditionals(chain.argmax()),
    ],
)
def test_what_has_no_operator_refuses_a_trace_and_runs_outside_a_compiled_graph(call):
    def function(emissions):
        return call(LinearChain(emissions, emissions[0]))

    emissions = torch.randn(2, 3, 3, generator=torch.Generator().manual_seed(0))
    with pytest.raises(RuntimeError, match="cannot record"):
        torch.jit.trace(function, emissions)
    torch.compiler.reset()
    assert_close(torch.compile(function, backend="eager")(emissions), function(emissions))


@pytest.mark.parametrize("case", [CASES[0], CASES[-3]], ids=lambda each: each.name)
def test_opcheck(case):
    structure = case.build({name: value.requires_grad_() for name, value in case.scores().items()})
    live, detached, best = structure._operands(True), structure._operands(False), structure.argmax()
    weights = torch.linspace(1, 2, len(best)).double()
    for name, arguments in {
        "argmax": detached,
        "marginals": live,
        "evaluate": (*live, best, True),
        "expectation": (*live, [each.detach().cos().requires_grad_() for each in live[1]]),
        "gradients": (*detached, best, True, weights),
        "covariances": (*detached, [each.cos() for each in detached[1]], weights),
    }.items():
        results = torch.library.opcheck(getattr(torch.ops.spacy_dpstruct, name).default, arguments)
        assert set(results.values()) == {"SUCCESS"}


def test_the_layer_and_the_divergences_compile_whole():
    layer = CRF(3, batch_first=True, allowed_transitions=torch.ones(3, 3).triu().bool())

    def function(emissions, mask):
        tags = layer.argmax(emissions, mask)
        own, other = LinearChain(emissions, layer.transitions), LinearChain(-emissions, layer.transitions)
        loss = layer(emissions, tags, mask) + (own.kl(other) + own.entropy()).sum()
        return loss, tags, layer.marginals(emissions, mask)

    torch.compiler.reset()
    compiled, generator = torch.compile(function, fullgraph=True, backend="aot_eager"), torch.manual_seed(0)
    emissions = torch.randn(2, 6, 3, generator=generator, requires_grad=True)
    found, expected = (each(emissions, emissions[:, :, 0] < 0.5) for each in (compiled, function))
    assert_close(found, expected)
    assert_close(
        *(torch.autograd.grad(each[0], [emissions, layer.transitions]) for each in (found, expected))
    )


def test_a_layer_with_masks_is_traced_and_exported():
    layer, emissions = CRF(3, allowed_end=[True, False, True]), torch.randn(4, 2, 3)
    arguments = emissions, torch.zeros(4, 2, dtype=torch.int64)
    for recorded in torch.jit.trace(layer, arguments), torch.export.export(layer, arguments).module():
        assert_close(recorded(*arguments), layer(*arguments))
