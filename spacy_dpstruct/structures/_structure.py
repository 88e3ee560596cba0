"""The operations of every structure, derived once from the kernels' verbs."""

import operator
from types import ModuleType
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from ..kernels import Kernels, Problem, choice
from ._checks import (
    Lengths,
    assert_on_device,
    checked_lengths,
    describe,
    integers,
    is_traced,
    positive,
    refuse_transforms,
    untraceable,
)
from ._expectations import marginals, precise
from ._gradients import Evaluate, evaluate

_OPERATORS = torch.ops.spacy_dpstruct  # defined in `_operators`


class Structure:
    """A batch of distributions over structures, one for each sentence.

    This base class holds the methods that all structures share. Build one of its subclasses, each of which
    says what its scores and its structures look like. "The first scores" are a subclass's first argument.

    Examples:
        >>> import torch
        >>> from spacy_dpstruct.structures import DependencyTree
        >>> arcs = torch.zeros(1, 3, 3, requires_grad=True)
        >>> loss = -DependencyTree(arcs).log_prob(torch.tensor([[2, 0]])).sum()
        >>> loss.backward()
        >>> arcs.grad[0, 1]  # the first word should prefer the second to the root
        tensor([ 0.5000,  0.0000, -0.5000])
    """

    _name: str  # of the kernels' module

    def __init__(
        self, scores: tuple[Tensor, ...], lengths: Lengths, words: int, shape: tuple[int, ...], **options: Any
    ) -> None:
        refuse_transforms(*scores)
        for each in scores:
            if each.dtype is not torch.float32 or not each.is_contiguous():
                scores = _alike(scores)
                break
        self._scores = scores
        self._lengths = checked_lengths(lengths, shape[0], words, scores[0].device)
        self._shape = shape  # of a batch of structures
        self._options = options
        self._detached: Problem | None = None

    def log_partition(self) -> Tensor:
        """Compute the log of the sum of `exp(score)` over all structures of each sentence.

        Returns:
            The log-partitions, with gradients for every score tensor. A sentence with no legal structure
                has `-inf`.
                Shape: `[B]`.

        Examples:
            With all scores zero, the partition function counts the structures.

            >>> import torch
            >>> from spacy_dpstruct.structures import DependencyTree
            >>> DependencyTree(torch.zeros(2, 5, 5), lengths=[4, 2]).log_partition().exp().round()
            tensor([30.,  2.])
        """
        return self._evaluate(None, normalise=False)

    def marginals(self, *, differentiable: bool = True) -> Tensor:
        """Compute the probability of each part, which is that of all the structures that contain the part.

        The gradient through marginals is a central difference in float64, which takes three more passes.
        Parts whose marginals are too tiny for a difference are differentiated exactly, at two more passes
        each, for up to 2T parts in a sentence.

        Args:
            differentiable: Whether to record gradients, for every score tensor, if the scores need them.

        Returns:
            The probabilities. They are zero on padding, and throughout a sentence with no legal structure.
                Shape: that of the first scores.

        Examples:
            >>> import torch
            >>> from spacy_dpstruct.structures import LinearChain
            >>> emissions = torch.tensor([[[1.0, 3.0], [1.0, 1.0]]]).log()
            >>> LinearChain(emissions, torch.zeros(2, 2)).marginals()
            tensor([[[0.2500, 0.7500],
                     [0.5000, 0.5000]]])
        """
        if (differentiable and self._needs_gradient()) or is_traced():
            return _OPERATORS.marginals(*self._operands(differentiable))
        return marginals(self._kernels(), self._problem())

    def argmax(self) -> Tensor:
        """Find the structure with the highest score for each sentence.

        Among structures with equal scores, `argmax`, `kbest` and different devices may choose differently.
        A float32 sum keeps about seven digits, so structures that are closer than that count as equal.

        Returns:
            The structures as int64, padded with -1. A sentence gets only -1 if it has no legal structure, or
                if one of its parts scores NaN or `+inf`.
                Shape: `[B, T]` for tags and heads, `[B, T, 3]` for segments and `[B, 2T-1, 3]` for spans.

        Examples:
            >>> import torch
            >>> from spacy_dpstruct.structures import LinearChain
            >>> emissions = torch.tensor([[[0.0, 1.0], [2.0, 0.0]], [[3.0, 0.0], [0.0, 0.0]]])
            >>> LinearChain(emissions, torch.zeros(2, 2), lengths=[2, 1]).argmax()
            tensor([[ 1,  0],
                    [ 0, -1]])
        """
        if is_traced():
            return _OPERATORS.argmax(*self._operands(differentiable=False))
        return self._kernels().best(self._problem())

    def score(self, structure: Tensor) -> Tensor:
        """Add up the scores of the parts of one given structure for each sentence.

        A structure is illegal if it has a label or head out of range, a cycle, crossing arcs in a
        `DependencyTree`, or rows that leave a gap or are out of order.

        Args:
            structure: The structures as integers. Rows of start, end and label may be followed by any number
                of rows of -1.
                Shape: that of the result of `argmax`.

        Returns:
            The sums, with gradients for every score tensor. An illegal structure has `-inf`, and its
                gradient is zero.
                Shape: `[B]`.

        Examples:
            >>> import torch
            >>> from spacy_dpstruct.structures import DependencyTree
            >>> heads = torch.tensor([[2, 0], [2, 1]])  # the second sentence has a cycle
            >>> DependencyTree(torch.ones(2, 3, 3)).score(heads)
            tensor([2., -inf])
        """
        return self._evaluate(self._checked(structure), normalise=False)

    def log_prob(self, structure: Tensor) -> Tensor:
        """Compute the log-probability of one given structure for each sentence.

        That is `score(structure) - log_partition()`, and its negative is the usual training loss.

        Args:
            structure: The structures as integers, as `score` takes them.
                Shape: that of the result of `argmax`.

        Returns:
            The log-probabilities, with gradients for every score tensor. An illegal structure has `-inf`,
                and its gradient is zero.
                Shape: `[B]`.

        Examples:
            >>> import torch
            >>> from spacy_dpstruct.structures import LinearChain
            >>> chain = LinearChain(torch.zeros(1, 3, 2), torch.zeros(2, 2))
            >>> chain.log_prob(torch.tensor([[0, 1, 1]])).exp()
            tensor([0.1250])
        """
        return self._evaluate(self._checked(structure), normalise=True)

    @untraceable
    def kbest(self, k: int) -> tuple[Tensor, Tensor]:
        """Find the k best distinct structures of each sentence, best first.

        The search runs on the CPU, on one thread, and is much slower than `argmax`. A compiled function
        leaves its graph for this method, and `torch.export` and `torch.jit.trace` refuse it.

        Args:
            k: How many structures to return, at least one. Where a sentence has fewer, the remaining
                structures are all -1 and score `-inf`.

        Returns:
            structures: The structures, each in the form that `argmax` returns.
                Shape: `[k, B, ...]`.
            scores: Their scores, with the gradients that `score` has.
                Shape: `[k, B]`.

        Examples:
            >>> import torch
            >>> from spacy_dpstruct.structures import LinearChain
            >>> tags, scores = LinearChain(torch.tensor([[[1.0, 2.0]]]), torch.zeros(2, 2)).kbest(3)
            >>> tags[:, 0].tolist(), scores[:, 0].tolist()
            ([[1], [0], [-1]], [2.0, 1.0, -inf])
        """
        problem = self._problem().on_host()
        structures, scores = self._search().kbest(self._name, problem, self._shape, positive("k", k))
        structures = structures.to(self._lengths.device)
        scores = scores.to(self._scores[0].dtype).to(self._lengths.device)
        if self._needs_gradient():
            exists = scores.isfinite()
            ranks = max(1, int(exists.any(1).sum()))
            rescored = torch.stack([self.score(each) for each in structures[:ranks]])
            # Only the gradient is taken, as a sum in another order could unsort near-ties.
            scores[:ranks] += (rescored - rescored.detach()).where(exists[:ranks], 0)
        return structures, scores

    @untraceable
    def sample(self, n: int, generator: torch.Generator | None = None) -> Tensor:
        """Draw structures independently from each sentence's distribution.

        Sampling runs on the CPU, on one thread, and is much slower than `argmax`. A compiled function leaves
        its graph for this method, and `torch.export` and `torch.jit.trace` refuse it.

        Args:
            n: How many structures to draw for each sentence, at least one.
            generator: The source of random numbers. The default is torch's global generator.

        Returns:
            The structures, each in the form that `argmax` returns. A sentence with no legal structure gets
                only -1.
                Shape: `[n, B, ...]`.

        Examples:
            >>> import torch
            >>> from spacy_dpstruct.structures import DependencyTree
            >>> draws = DependencyTree(torch.zeros(1, 3, 3)).sample(100, torch.Generator().manual_seed(0))
            >>> draws[:, 0].unique(dim=0).tolist()
            [[0, 1], [2, 0]]
        """
        problem = self._problem().on_host()
        structures = self._search().sample(self._name, problem, self._shape, positive("n", n), generator)
        return structures.to(self._lengths.device)

    def entropy(self, *, differentiable: bool = True) -> Tensor:
        """Compute the entropy of each sentence's distribution, in nats.

        The gradient is a central difference in float64, as that of `marginals` is.

        Args:
            differentiable: Whether to record gradients, for every score tensor, if the scores need them.

        Returns:
            The entropies. A sentence with no legal structure has zero.
                Shape: `[B]`.

        Examples:
            >>> import torch
            >>> from spacy_dpstruct.structures import DependencyTree
            >>> DependencyTree(torch.zeros(1, 3, 3)).entropy()  # two equally likely trees
            tensor([0.6931])
        """
        own = self._precise(differentiable)
        log_partition = own.log_partition()
        entropy = log_partition - own._expectation(own._finite_scores())
        return self._nats(entropy, log_partition, self._scores[0].dtype)

    def cross_entropy(self, other: Self) -> Tensor:
        """Compute the mean of `-other.log_prob(x)` over the structures x of this distribution, in nats.

        The gradient for this distribution's scores is a central difference in float64, as that of
        `marginals` is. The gradient for the scores of `other` needs no such difference.

        Args:
            other: A distribution with the same class, shapes, lengths, options and device.

        Returns:
            The cross-entropies, with gradients for the scores of both distributions. A sentence has `+inf`,
                with zero gradient, if `other` forbids a structure that is legal here. It has zero if no
                structure is legal here.
                Shape: `[B]`.

        Examples:
            >>> import torch
            >>> from spacy_dpstruct.structures import LinearChain
            >>> teacher = LinearChain(torch.tensor([[[1.0, 3.0]]]).log(), torch.zeros(2, 2))
            >>> student = LinearChain(torch.zeros(1, 1, 2), torch.zeros(2, 2))
            >>> teacher.cross_entropy(student)
            tensor([0.6931])
        """
        return self._divergence(other, relative=False)

    def kl(self, other: Self) -> Tensor:
        """Compute the Kullback-Leibler divergence KL(self || other), in nats.

        That is `cross_entropy(other)` less the entropy of this distribution.

        Args:
            other: A distribution with the same class, shapes, lengths, options and device.

        Returns:
            The divergences, with the gradients and the special values that `cross_entropy` has.
                Shape: `[B]`.

        Examples:
            >>> import torch
            >>> from spacy_dpstruct.structures import LinearChain
            >>> teacher = LinearChain(torch.tensor([[[1.0, 3.0]]]).log(), torch.zeros(2, 2))
            >>> student = LinearChain(torch.zeros(1, 1, 2), torch.zeros(2, 2))
            >>> teacher.kl(student)
            tensor([0.1308])
        """
        return self._divergence(other, relative=True)

    def restrict(self, allowed: Tensor) -> Self:
        """Make the distribution over the structures that use only allowed parts.

        Use it to decode under constraints, or to learn from partial gold. The loss for partial gold is
        `log_partition() - restrict(allowed).log_partition()`.

        Args:
            allowed: A boolean tensor that is true for the parts that a structure may use.
                Shape: that of the first scores, where a dimension of size 1 broadcasts.

        Returns:
            A new distribution of the same class. Gradients pass through it to the original scores.

        Examples:
            >>> import torch
            >>> from spacy_dpstruct.structures import DependencyTree
            >>> allowed = torch.ones(1, 3, 3, dtype=torch.bool)
            >>> allowed[0, 2, 1:] = False  # word 2 can attach only to the root
            >>> DependencyTree(torch.zeros(1, 3, 3)).restrict(allowed).argmax()
            tensor([[2, 0]])
        """
        refuse_transforms()
        first = self._scores[0]
        if not isinstance(allowed, Tensor) or allowed.dtype != torch.bool:
            raise TypeError(f"allowed must be a boolean tensor, not {describe(allowed)}")
        sizes = zip(allowed.shape, first.shape, strict=False)
        if allowed.dim() != first.dim() or any(given not in (1, wanted) for given, wanted in sizes):
            raise ValueError(f"allowed must have shape {list(first.shape)}, not {list(allowed.shape)}")
        allowed = allowed.to(first.device, non_blocking=allowed.is_cpu)
        return self._rescored(first.where(allowed, -torch.inf), *self._scores[1:])

    def _rescored(self, *scores: Tensor) -> Self:
        """The same sentences and options, with other scores of the same shapes."""
        twin = object.__new__(type(self))
        twin._name, twin._lengths = self._name, self._lengths
        twin._shape, twin._options = self._shape, self._options
        twin._scores, twin._detached = tuple(each.contiguous() for each in scores), None
        return twin

    def _needs_gradient(self) -> bool:
        return torch.is_grad_enabled() and any([each.requires_grad for each in self._scores])

    def _kernels(self) -> Kernels:
        return choice.backend(self._name, self._lengths.device)

    def _search(self) -> ModuleType:
        """The module whose `kbest` and `sample` serve this structure."""
        from ..kernels.cpu import alternatives

        return alternatives

    def _problem(self) -> Problem:
        if self._detached is None:
            # `data` is cheaper than `detach()`, and as safe where nothing is kept for a backward pass.
            scores = [each.data if each.requires_grad else each for each in self._scores]
            self._detached = Problem(tuple(scores), self._lengths, **self._options)
        return self._detached

    def _checked(self, structure: Tensor) -> Tensor:
        refuse_transforms()
        structure = integers("A structure", structure)
        shape = structure.shape
        # Rows of start, end and label may come with any amount of padding.
        if shape != self._shape and not (
            len(self._shape) == len(shape) == 3 and shape[::2] == self._shape[::2]
        ):
            raise ValueError(f"A batch of structures must have shape {list(self._shape)}, not {list(shape)}")
        if structure.device != self._lengths.device:
            structure = structure.to(self._lengths.device, non_blocking=structure.is_cpu)
        return structure.contiguous()

    def _operands(self, differentiable: bool) -> tuple[Any, ...]:
        """The first arguments of every operator."""
        scores = [each if differentiable else each.detach() for each in self._scores]
        rules = torch.as_tensor(self._options["rules"]) if "rules" in self._options else None
        single_root, null_label = self._options.get("single_root", True), self._options.get("null_label", -1)
        return self._name, scores, self._lengths, single_root, null_label, rules

    def _evaluate(self, structure: Tensor | None, normalise: bool) -> Tensor:
        if is_traced():
            return _OPERATORS.evaluate(*self._operands(differentiable=True), structure, normalise)
        if self._needs_gradient():
            # Gradients are off inside the node, which is as good as detaching.
            problem = Problem(self._scores, self._lengths, **self._options)
            return Evaluate.apply((self._kernels(), problem, structure, normalise), *self._scores)
        return evaluate(self._kernels(), self._problem(), structure, normalise, keep=False)[0]

    def _precise(self, differentiable: bool) -> Self:
        """The same in float64, as an entropy is a small difference of large numbers."""
        twin = self._rescored(*[precise(each if differentiable else each.detach()) for each in self._scores])
        twin._lengths = self._lengths.to(twin._scores[0].device)
        return twin

    def _finite_scores(self) -> list[Tensor]:
        return [each.masked_fill(each.isneginf(), 0) for each in self._scores]

    def _expectation(self, values: list[Tensor]) -> Tensor:
        """The expected sum of `values`, which have the scores' shapes, over a structure's parts; `[B]`."""
        return _OPERATORS.expectation(*self._operands(differentiable=True), values)

    def _nats(self, values: Tensor, log_partition: Tensor, dtype: torch.dtype) -> Tensor:
        values = values.clamp(min=0).masked_fill(log_partition.isneginf(), 0)
        return values.to(dtype).to(self._lengths.device)

    def _divergence(self, other: Self, relative: bool) -> Tensor:
        self._check_comparable(other)
        own, theirs = self._precise(differentiable=True), other._precise(differentiable=True)
        log_partition, their_total = own.log_partition(), theirs.log_partition()
        values = theirs._finite_scores()
        if relative:
            their_total = their_total - log_partition
            values = [value - each for value, each in zip(values, own._finite_scores(), strict=True)]
        result = their_total - own._expectation(values)

        # Marginals may round to zero, so a search tells whether a legal structure has a forbidden part.
        pairs = zip(own._scores, theirs._scores, strict=True)
        clashes = own._rescored(
            *[q.isneginf().double().masked_fill(p.isneginf(), -torch.inf) for p, q in pairs]
        )
        infinite = (clashes.score(clashes.argmax()) > 0) & ~result.isnan()
        dtype = torch.promote_types(self._scores[0].dtype, other._scores[0].dtype)
        return self._nats(result.masked_fill(infinite, torch.inf), log_partition, dtype)

    def _check_comparable(self, other: Self) -> None:
        if type(other) is not type(self):
            raise TypeError(f"other must be a {type(self).__name__}, not {describe(other)}")
        own, theirs = ([list(scores.shape) for scores in each._scores] for each in (self, other))
        if own != theirs:
            raise ValueError(f"other must have scores of the shapes {own}, not {theirs}")
        if self._lengths.device != other._lengths.device:
            raise ValueError(f"other is on {other._lengths.device}, but this is on {self._lengths.device}")
        for name, value in self._options.items():
            if not (np.array_equal if name == "rules" else operator.eq)(value, other._options[name]):
                raise ValueError(f"other must have the same {name}")
        if is_traced():
            return
        if self._lengths.is_cuda or self._lengths.is_meta:
            assert_on_device((self._lengths != other._lengths).long(), 0)
        elif not torch.equal(self._lengths, other._lengths):
            raise ValueError("other must have the same lengths")


def _alike(scores: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    """Contiguous, and all in float32 unless one is in float64."""
    dtype = torch.float64 if torch.float64 in [each.dtype for each in scores] else torch.float32
    return tuple([each.to(dtype).contiguous() for each in scores])
