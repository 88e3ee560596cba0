"""A CRF layer for plain PyTorch models, with the interface of `torchcrf.CRF`."""

import torch
from torch import Tensor, nn

from .structures import LinearChain

__all__ = ["CRF"]


class CRF(nn.Module):
    """A linear-chain CRF that learns its transition, start and end scores.

    Emissions are `[T, B, num_tags]`, and tags and masks `[T, B]`; with `batch_first`, B comes before T.
    A mask is true, or not zero, for the words that count. The first word of every sentence must.

    allowed_transitions: boolean `[num_tags, num_tags]`, indexed by previous and next tag.
    allowed_start, allowed_end: boolean `[num_tags]`.
    """

    allowed_transitions: Tensor | None
    allowed_start: Tensor | None
    allowed_end: Tensor | None

    def __init__(
        self,
        num_tags: int,
        batch_first: bool = False,
        *,
        allowed_transitions: Tensor | None = None,
        allowed_start: Tensor | None = None,
        allowed_end: Tensor | None = None,
    ) -> None:
        # Refusals are worded as pytorch-crf's are, for callers that match on them.
        if num_tags <= 0:
            raise ValueError(f"invalid number of tags: {num_tags}")
        super().__init__()
        self.num_tags, self.batch_first = num_tags, batch_first
        self.start_transitions = nn.Parameter(torch.empty(num_tags))
        self.end_transitions = nn.Parameter(torch.empty(num_tags))
        self.transitions = nn.Parameter(torch.empty(num_tags, num_tags))
        self._constrain("allowed_transitions", allowed_transitions, self.transitions)
        self._constrain("allowed_start", allowed_start, self.start_transitions)
        self._constrain("allowed_end", allowed_end, self.end_transitions)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for parameter in self.start_transitions, self.end_transitions, self.transitions:
            nn.init.uniform_(parameter, -0.1, 0.1)

    def extra_repr(self) -> str:
        return f"num_tags={self.num_tags}"

    def forward(
        self, emissions: Tensor, tags: Tensor, mask: Tensor | None = None, reduction: str = "sum"
    ) -> Tensor:
        """The log-likelihood of `tags`, reduced by `sum`, `mean` or `token_mean`; `[B]` for `none`."""
        chain, lengths, order = self._chain(emissions, mask, tags)
        if reduction not in ("none", "sum", "mean", "token_mean"):
            raise ValueError(f"invalid reduction: {reduction}")
        tags = self._swap(tags)
        if order is not None:
            tags = tags.gather(1, order)
        counted = torch.arange(tags.shape[1], device=tags.device) < lengths[:, None].to(tags.device)
        unknown = tags[counted & ((tags < 0) | (tags >= self.num_tags))]
        if len(unknown):
            raise IndexError(f"tags must lie between 0 and {self.num_tags - 1}, got {int(unknown[0])}")
        likelihoods = chain.log_prob(tags)
        if reduction == "none":
            return likelihoods
        if reduction == "mean":
            return likelihoods.mean()
        return likelihoods.sum() if reduction == "sum" else likelihoods.sum() / lengths.sum()

    def decode(self, emissions: Tensor, mask: Tensor | None = None) -> list[list[int]]:
        """The best tags for the counted words of each sentence; all -1 where no sequence is allowed."""
        chain, lengths, _ = self._chain(emissions, mask)
        return [tags[:length] for tags, length in zip(chain.argmax().tolist(), lengths.tolist(), strict=True)]

    def marginals(self, emissions: Tensor, mask: Tensor | None = None) -> Tensor:
        """Each tag's probability at each word, in the shape of `emissions`; zero where the mask is off."""
        chain, _, order = self._chain(emissions, mask)
        marginals = chain.marginals()
        if order is not None:
            marginals = marginals.take_along_dim(order.argsort(1)[:, :, None], 1)
        return self._swap(marginals)

    def kbest(
        self, emissions: Tensor, k: int, mask: Tensor | None = None
    ) -> list[list[tuple[list[int], float]]]:
        """For each sentence, up to k pairs of tags and their log-probability, best first."""
        with torch.no_grad():
            chain, lengths, _ = self._chain(emissions, mask)
            paths, scores = chain.kbest(k)
            log_probs = scores - chain.log_partition()
        sentences = zip(paths.transpose(0, 1).tolist(), log_probs.T.tolist(), lengths.tolist(), strict=True)
        return [
            [
                (tags[:length], value)
                for tags, value in zip(options, values, strict=True)
                if value > -torch.inf
            ]
            for options, values, length in sentences
        ]

    def _constrain(self, name: str, allowed: Tensor | None, scores: Tensor) -> None:
        if allowed is not None:
            allowed = torch.as_tensor(allowed, device=scores.device).clone()
            if allowed.dtype != torch.bool or allowed.shape != scores.shape:
                raise ValueError(f"{name} must be boolean and have shape {list(scores.shape)}")
        # Weight decay would turn -inf in a parameter into NaN. Not saved, so that state dicts interchange.
        self.register_buffer(name, allowed, persistent=False)

    def _swap(self, tensor: Tensor) -> Tensor:
        """Between the caller's layout and batch first."""
        return tensor if self.batch_first else tensor.transpose(0, 1)

    def _chain(
        self, emissions: Tensor, mask: Tensor | None, tags: Tensor | None = None
    ) -> tuple[LinearChain, Tensor, Tensor | None]:
        """The distribution, the lengths and, if the mask has gaps, the order of words that closes them."""
        self._check(emissions, mask, tags)
        emissions, order = self._swap(emissions), None
        if mask is None:
            lengths = torch.full(emissions.shape[:1], emissions.shape[1], device=emissions.device)
        else:
            mask = self._swap(mask).bool()
            if not mask[:, :1].all():
                raise ValueError("mask of the first timestep must all be on")
            lengths = mask.sum(1)
            if (mask[:, 1:] > mask[:, :-1]).any():
                order = (~mask).byte().argsort(dim=1, stable=True)
                emissions = emissions.take_along_dim(order[:, :, None], 1)
        transitions = _only(self.transitions, self.allowed_transitions)
        start, end = (
            _only(self.start_transitions, self.allowed_start),
            _only(self.end_transitions, self.allowed_end),
        )
        return LinearChain(emissions, transitions, lengths, start=start, end=end), lengths, order

    def _check(self, emissions: Tensor, mask: Tensor | None, tags: Tensor | None) -> None:
        if emissions.dim() != 3:
            raise ValueError(f"emissions must have dimension of 3, got {emissions.dim()}")
        *leading, width = emissions.shape
        if width != self.num_tags:
            raise ValueError(f"expected last dimension of emissions is {self.num_tags}, got {width}")
        for name, other in ("tags", tags), ("mask", mask):
            if other is not None and list(other.shape) != leading:
                shapes = f"{tuple(leading)} and {tuple(other.shape)}"
                raise ValueError(f"the first two dimensions of emissions and {name} must match, got {shapes}")


def _only(scores: Tensor, allowed: Tensor | None) -> Tensor:
    return scores if allowed is None else scores.where(allowed, -torch.inf)
