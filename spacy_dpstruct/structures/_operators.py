"""The operations as `torch.library` operators, for `torch.compile`, `torch.export` and `torch.jit.trace`.

Each takes the arguments of `Structure._operands` first. It builds the structure again, which checks them: a
recorded graph can be called with any tensors, and the kernels trust theirs. Only tensors pass from an
operator to its backward, so that one repeats the inside pass. An eager loss avoids that, and the dispatcher's
cost, through `_gradients.Evaluate`.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from . import _expectations, _gradients
from ._checks import refuse_transforms
from ._rule_tree import RuleTree
from ._structure import Structure
from .constituency_tree import ConstituencyTree
from .dependency_tree import DependencyTree
from .linear_chain import LinearChain
from .semi_markov import SemiMarkov
from .spanning_tree import SpanningTree

_OPERANDS = "str name, Tensor[] scores, Tensor lengths, bool single_root, int null_label, Tensor? rules"
_OPERATORS = torch.ops.spacy_dpstruct


def _built(
    name: str, scores: list[Tensor], lengths: Tensor, single_root: bool, null_label: int, rules: Any
) -> Structure:
    refuse_transforms(*scores)
    first, *others = (each.detach() for each in scores)
    if name in ("chain", "semimarkov"):
        kind = LinearChain if name == "chain" else SemiMarkov
        return kind(first, others[0], lengths, start=others[1], end=others[2])
    if name in ("eisner", "siblings"):
        return DependencyTree(first, lengths, siblings=others[0] if others else None, single_root=single_root)
    if name == "spanning":
        return SpanningTree(first, lengths, single_root=single_root)
    if name == "cky":
        return ConstituencyTree(first, lengths, null_label=None if null_label < 0 else null_label)
    return RuleTree(first, lengths, anchors=others[0], rules=rules.numpy())


def _operator(signature: str, fake: Callable[..., Any]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Register a function of a structure. `signature` goes on from the operands; `fake` gives the shapes."""

    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        name = f"spacy_dpstruct::{function.__name__}"
        torch.library.define(name, f"({_OPERANDS}{signature}", tags=[torch.Tag.pt2_compliant_tag])
        torch.library.impl(name, "default", lambda *given: function(_built(*given[:6]), *given[6:]))
        torch.library.register_fake(name, lambda name, scores, *_: fake(name, scores))
        return function

    return register


def _like_scores(name: str, scores: list[Tensor]) -> list[Tensor]:
    return [each.new_empty(each.shape) for each in scores]


def _like_totals(name: str, scores: list[Tensor]) -> Tensor:
    return scores[0].new_empty(scores[0].shape[0])


def _like_structures(name: str, scores: list[Tensor]) -> Tensor:
    batch, size = scores[0].shape[:2]
    shape: tuple[int, ...]
    if name in ("cky", "rules"):
        shape = torch.sym_max(2 * size - 3, 0), 3
    else:
        shape = {"chain": (size,), "semimarkov": (size, 3)}.get(name, (size - 1,))
    return scores[0].new_empty(batch, *shape, dtype=torch.int64)


def _call(batch: Structure, structure: Tensor | None, normalise: bool) -> _gradients.Call:
    checked = None if structure is None else batch._checked(structure)
    return batch._kernels(), batch._problem(), checked, normalise


def _weights(batch: Structure, weights: Tensor) -> Tensor:
    return weights.to(batch._scores[0]).expand(len(batch._lengths)).contiguous()


def _owned(tensors: Sequence[Tensor]) -> list[Tensor]:
    """An operator's results may not share memory, as the gradients of a chain's tables do."""
    return [each.clone(memory_format=torch.contiguous_format) for each in tensors]


@_operator(") -> Tensor", _like_structures)
def argmax(batch: Structure) -> Tensor:
    return batch._kernels().best(batch._problem())


@_operator(") -> Tensor", lambda name, scores: _like_scores(name, scores)[0])
def marginals(batch: Structure) -> Tensor:
    return _owned([_expectations.marginals(batch._kernels(), batch._problem())])[0]


@_operator(", Tensor? structure, bool normalise) -> Tensor", _like_totals)
def evaluate(batch: Structure, structure: Tensor | None, normalise: bool) -> Tensor:
    return _gradients.evaluate(*_call(batch, structure, normalise), keep=False)[0]


@_operator(", Tensor? structure, bool normalise, Tensor weights) -> Tensor[]", _like_scores)
def gradients(batch: Structure, structure: Tensor | None, normalise: bool, weights: Tensor) -> list[Tensor]:
    call = _call(batch, structure, normalise)
    value, state = _gradients.evaluate(*call, keep=True)
    illegal = _gradients.impossible(call, value)
    return _owned(_gradients.differentiate(call, state, illegal, _weights(batch, weights)))


@_operator(", Tensor[] values) -> Tensor", _like_totals)
def expectation(batch: Structure, values: list[Tensor]) -> Tensor:
    return _expectations.expectation(batch._kernels(), batch._problem(), values)


@_operator(", Tensor[] values, Tensor weights) -> Tensor[]", _like_scores)
def covariances(batch: Structure, values: list[Tensor], weights: Tensor) -> list[Tensor]:
    twin = batch._precise(differentiable=False)
    pairs = zip(values, batch._scores, strict=True)
    values = [_expectations.precise(value).expand_as(scores).contiguous() for value, scores in pairs]
    weights = _weights(twin, _expectations.precise(weights))
    found = _expectations.covariances(twin._kernels(), twin._problem(), values, weights)
    return [each.to(batch._scores[0].dtype).to(batch._lengths.device) for each in found]


def _keep(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    name, scores, lengths, single_root, null_label, rules, *others = inputs
    values = others.pop() if others and isinstance(others[-1], list) else []
    structure, ctx.normalise = others or (None, False)
    ctx.settings = name, len(scores), single_root, null_label
    ctx.save_for_backward(lengths, rules, structure, *scores, *values)


def _kept(ctx: Any) -> tuple[tuple[Any, ...], Tensor | None, list[Tensor]]:
    """The operands, and the structure or the values if the operator took them."""
    _gradients.refuse_higher_derivatives()
    name, count, single_root, null_label = ctx.settings
    lengths, rules, structure, *tensors = ctx.saved_tensors
    return (name, tensors[:count], lengths, single_root, null_label, rules), structure, tensors[count:]


def _for_operands(scores: list[Tensor]) -> tuple[Any, ...]:
    return None, scores, None, None, None, None


def _evaluate_backward(ctx: Any, weights: Tensor) -> tuple[Any, ...]:
    operands, structure, _ = _kept(ctx)
    return *_for_operands(_OPERATORS.gradients(*operands, structure, ctx.normalise, weights)), None, None


def _marginals_backward(ctx: Any, gradient: Tensor) -> tuple[Any, ...]:
    operands = _kept(ctx)[0]
    values = [gradient, *(torch.zeros_like(each) for each in operands[1][1:])]
    # A sentence that the loss leaves out adds nothing to the gradient, even if it has a NaN.
    weights = (gradient != 0).flatten(1).any(1).to(gradient.dtype)
    return _for_operands(_OPERATORS.covariances(*operands, values, weights))


def _expectation_backward(ctx: Any, weights: Tensor) -> tuple[Any, ...]:
    operands, _, values = _kept(ctx)
    scores: Any = [None] * len(values)
    if any(ctx.needs_input_grad[1]):  # a teacher's need none
        scores = _OPERATORS.covariances(*operands, values, weights)
    return *_for_operands(scores), _OPERATORS.gradients(*operands, None, False, weights)


for _name, _backward in (
    ("evaluate", _evaluate_backward),
    ("marginals", _marginals_backward),
    ("expectation", _expectation_backward),
):
    torch.library.register_autograd(f"spacy_dpstruct::{_name}", _backward, setup_context=_keep)
