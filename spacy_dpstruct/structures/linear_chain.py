"""Tag sequences."""

import torch
from torch import Tensor

from ..kernels import Problem
from ._checks import Lengths, beside, check_scores, untraceable
from ._structure import Structure


class LinearChain(Structure):
    """A linear-chain CRF, which is a distribution over the tag sequences of each sentence.

    A batch of structures holds a tag for each word, padded with -1, and has the shape `[B, T]`. Time grows
    as T C². Forbid a tag or a transition with `-inf`: a huge finite penalty can take a slower path.

    Args:
        emissions: The score of each tag at each word.
            Shape: `[B, T, C]`.
        transitions: The score of each pair of neighbouring tags, indexed by the previous and the next tag.
            Shape: `[C, C]` if all positions share them, or else `[B, T-1, C, C]`.
        lengths: The number of words in each sentence, as a tensor or a list. The default is T.
            Shape: `[B]`.
        start: The score of each tag as a sentence's first. The default is zero.
            Shape: `[C]`.
        end: The score of each tag as a sentence's last. The default is zero.
            Shape: `[C]`.

    Examples:
        >>> import torch
        >>> from spacy_dpstruct.structures import LinearChain
        >>> emissions = torch.tensor([[[2.0, 0.0], [1.0, 0.0], [2.0, 0.0]]])
        >>> no_repeats = torch.tensor([[-torch.inf, 0.0], [0.0, -torch.inf]])
        >>> LinearChain(emissions, no_repeats).argmax()
        tensor([[0, 1, 0]])
    """

    _name = "chain"

    def __init__(
        self,
        emissions: Tensor,
        transitions: Tensor,
        lengths: Lengths = None,
        *,
        start: Tensor | None = None,
        end: Tensor | None = None,
    ) -> None:
        check_scores("emissions", emissions, "[B, T, C]", 3)
        batch, words, tags = emissions.shape
        scores = (
            emissions,
            beside(
                emissions, "transitions", transitions, (tags, tags), (batch, max(words - 1, 0), tags, tags)
            ),
            beside(emissions, "start", start, (tags,)),
            beside(emissions, "end", end, (tags,)),
        )
        super().__init__(scores, lengths, words, (batch, words))

    @untraceable
    def conditionals(self, tags: Tensor) -> Tensor:
        """Compute the log-probability of each given tag, given the tag before it.

        The log marginal of a run of tags, such as a whole entity, is the log marginal of its first tag plus
        the conditionals of the rest. A compiled function leaves its graph for this method, and
        `torch.export` and `torch.jit.trace` refuse it.

        Args:
            tags: A tag for each word, as integers.
                Shape: `[B, T]`.

        Returns:
            The log-probabilities, with gradients for every score tensor. The first word has its log
                marginal, and padding has zero. A tag has `-inf` if it is impossible, or if it follows a tag
                that has no legal continuation.
                Shape: `[B, T]`.

        Examples:
            >>> import torch
            >>> from spacy_dpstruct.structures import LinearChain
            >>> sticky = torch.tensor([[3.0, 1.0], [1.0, 3.0]]).log()
            >>> LinearChain(torch.zeros(1, 3, 2), sticky).conditionals(torch.tensor([[0, 0, 1]])).exp()
            tensor([[0.5000, 0.7500, 0.2500]])
        """
        tags = self._checked(tags)
        emissions, transitions, start, _ = self._scores
        batch, words, labels = emissions.shape
        if not emissions.numel():
            return emissions.new_zeros(batch, words)
        sentence = torch.arange(batch, device=tags.device)[:, None]
        position = torch.arange(words, device=tags.device)
        known = (tags >= 0) & (tags < labels)
        tags = tags * known

        if transitions.dim() == 2:
            steps = transitions[tags[:, :-1]]
        else:
            steps = transitions[sentence, position[:-1], tags[:, :-1]]
        options = self._continuations()[0] + torch.cat([start.expand(batch, 1, labels), steps], 1)
        is_word = position < self._lengths[:, None]
        options = options.where(is_word[:, :, None], 0)  # NaN in padding would reach the gradient
        chosen = options.gather(2, tags[:, :, None])[:, :, 0]
        known[:, 1:] &= known[:, :-1].clone()
        result = (chosen - _logsumexp(options, 2)).where(known & ~chosen.isneginf(), -torch.inf)
        return result.where(is_word, 0).to(emissions.dtype)

    def _marginals_and_prefixes(self) -> tuple[Tensor, Tensor, Tensor]:
        """Return the marginals, the kernels' `prefixes` and the transitions. None has a gradient."""
        kernels, problem = self._kernels(), self._problem()
        if in_one_sweep := getattr(kernels, "marginals_and_prefixes", None):
            marginals, prefixes = in_one_sweep(problem)
        else:
            marginals, prefixes = self.marginals(differentiable=False), kernels.prefixes(problem)
        return marginals, prefixes, problem.scores[1]

    def _continuations(self) -> tuple[Tensor, Tensor]:
        """The log-score of all that follows from each tag on, `[B, T, C]`; and the transitions.

        They are the forward scores of the mirrored chain, so each word's are shifted by some constant.
        """
        emissions, transitions, start, end = self._scores
        sentence = torch.arange(len(emissions), device=emissions.device)[:, None]
        mirror = (
            self._lengths[:, None] - 1 - torch.arange(emissions.shape[1], device=emissions.device)
        ).clamp(min=0)
        mirrored = transitions if transitions.dim() == 2 else transitions[sentence, mirror[:, 1:]]
        scores = emissions[sentence, mirror], mirrored.mT.contiguous(), end, start
        prefixes = _prefixes_with_gradient if self._needs_gradient() else self._kernels().prefixes
        return prefixes(Problem(scores, self._lengths))[sentence, mirror], transitions


def _prefixes_with_gradient(problem: Problem) -> Tensor:
    """The kernels' `prefixes` in ordinary torch operations, which autograd can differentiate."""
    emissions, transitions, start, _ = problem.scores
    is_word = torch.arange(emissions.shape[1], device=emissions.device) < problem.lengths[:, None]
    first, *others = emissions.where(is_word[:, :, None], 0).unbind(1)
    if transitions.dim() == 2:
        steps = (transitions,) * len(others)
    else:
        steps = transitions.where(is_word[:, 1:, None, None], 0).unbind(1)
    prefixes = [start + first]
    for step, emission in zip(steps, others, strict=True):
        # prefix[next] = emission[next] + logsumexp(prefix[previous] + step[previous, next])
        shifted = prefixes[-1] - prefixes[-1].detach().amax(1, keepdim=True).nan_to_num(neginf=0)
        prefixes.append(emission + _logsumexp(shifted[:, :, None] + step, 1))
    return torch.stack(prefixes, 1)


def _logsumexp(scores: Tensor, dim: int) -> Tensor:
    """Torch's `logsumexp`, but with a gradient of zero rather than NaN where all the scores are -inf."""
    if not scores.requires_grad:
        return scores.logsumexp(dim)
    empty = scores.isneginf().all(dim)
    return scores.masked_fill(empty.unsqueeze(dim), 0).logsumexp(dim).masked_fill(empty, -torch.inf)
