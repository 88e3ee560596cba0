"""A CRF layer for plain PyTorch models, with the interface of `torchcrf.CRF`."""

from typing import Any

import torch
from torch import Tensor, nn

from .structures import LinearChain
from .structures._checks import integers, is_traced, refuse_transforms, untraceable

__all__ = ["CRF"]

_MASKS_KEY = "_extra_state"  # where torch puts `get_extra_state()` in a state dict
_ABSENT = -1  # fills the rows of a mask that the layer lacks


class CRF(nn.Module):
    """A linear-chain CRF layer that learns its transition, start and end scores.

    It replaces `torchcrf.CRF` of pytorch-crf: the constructor, `forward`, `decode`, the parameters' names
    and their initial values are the same. It loads pytorch-crf's state dicts, and pytorch-crf loads those of
    a layer without `allowed_*` masks.

    In shapes, B is the number of sentences and T the most words in a sentence. Each method takes a `mask` of
    the words that count, and runs the chain over those words alone. The mask may have gaps, but every
    sentence needs one word that counts. A half-precision layer computes and returns float32. `forward`,
    `argmax` and `marginals` can be compiled and exported. A recorded graph refuses no values: there, an
    unknown tag gives `-inf`, and NaN gives tags of -1.

    The three `allowed_*` masks hold in training and in decoding, and may be tensors, arrays or lists. They
    are saved in the state dict, under `_extra_state`. Loading replaces each mask that was saved, and keeps
    any other. To change a mask afterwards, assign a tensor to the attribute of the same name.

    Args:
        num_tags: The number of tags.
        batch_first: Whether the sentences come before the words in the shapes of all tensors.
        allowed_transitions: True where a tag may follow another, indexed by the previous and the next tag.
            Shape: `[num_tags, num_tags]`.
        allowed_start: True for the tags that may begin a sentence.
            Shape: `[num_tags]`.
        allowed_end: True for the tags that may end a sentence.
            Shape: `[num_tags]`.

    Examples:
        >>> import torch
        >>> from spacy_dpstruct.nn import CRF
        >>> allowed = torch.ones(3, 3, dtype=torch.bool)  # the tags are O, B and I
        >>> allowed[0, 2] = False  # no I after O
        >>> crf = CRF(3, batch_first=True, allowed_transitions=allowed)
        >>> crf.decode(torch.tensor([[[5.0, 4.0, 0.0], [0.0, 0.0, 5.0]]]))
        [[1, 2]]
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
        """Draw the transition, start and end scores anew, uniformly between -0.1 and 0.1.

        Examples:
            >>> import torch
            >>> from spacy_dpstruct.nn import CRF
            >>> crf = CRF(3)
            >>> crf.reset_parameters()
            >>> bool(crf.transitions.abs().max() <= 0.1)
            True
        """
        for parameter in self.start_transitions, self.end_transitions, self.transitions:
            nn.init.uniform_(parameter, -0.1, 0.1)

    def extra_repr(self) -> str:
        """Describe the layer for torch, which calls this method when it prints a model.

        Returns:
            The text between the layer's brackets.

        Examples:
            >>> from spacy_dpstruct.nn import CRF
            >>> CRF(3)
            CRF(num_tags=3)
        """
        return f"num_tags={self.num_tags}"

    def get_extra_state(self) -> Tensor:
        """Pack the `allowed_*` masks into one tensor. Torch calls this method when it makes a state dict.

        The masks are not buffers, because `to_empty` and `from_pretrained` fill a buffer that they do not
        load with arbitrary values.

        Returns:
            An int8 table with the rows of the transitions' mask, then the start's and the end's. The rows of
                a mask that the layer lacks hold -1.
                Shape: `[num_tags + 2, num_tags]`.

        Examples:
            >>> from spacy_dpstruct.nn import CRF
            >>> CRF(2, allowed_start=[True, False]).get_extra_state().tolist()
            [[-1, -1], [-1, -1], [1, 0], [-1, -1]]
        """
        masks = {name: mask for name in self._mask_rows() if (mask := getattr(self, name)) is not None}
        device = "meta" if any(mask.is_meta for mask in masks.values()) else "cpu"
        table = torch.full((self.num_tags + 2, self.num_tags), _ABSENT, dtype=torch.int8, device=device)
        for name, mask in masks.items():
            table[self._mask_rows()[name]] = mask.to(device)
        return table

    def set_extra_state(self, state: Tensor) -> None:
        """Take over the masks in a saved table. Torch calls this method when it loads a state dict.

        Args:
            state: A table from `get_extra_state`. The layer keeps any mask that the table lacks.
                Shape: `[num_tags + 2, num_tags]`.

        Examples:
            >>> from spacy_dpstruct.nn import CRF
            >>> crf = CRF(2)
            >>> crf.set_extra_state(CRF(2, allowed_start=[True, False]).get_extra_state())
            >>> crf.allowed_start
            tensor([ True, False])
        """
        # For another number of tags, the loader reports the parameters' sizes, or was told to skip them.
        if state.is_meta or state.shape != (self.num_tags + 2, self.num_tags):
            return
        for name, rows in self._mask_rows().items():
            if (state[rows] != _ABSENT).all():
                setattr(self, name, state[rows].cpu() > 0)

    def _mask_rows(self) -> dict[str, slice | int]:
        return {"allowed_transitions": slice(self.num_tags), "allowed_start": -2, "allowed_end": -1}

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        if all(getattr(self, name) is None for name in self._mask_rows()):
            del destination[prefix + _MASKS_KEY]  # pytorch-crf would refuse it

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *arguments: Any) -> None:
        state_dict.setdefault(prefix + _MASKS_KEY, self.get_extra_state())  # torch has copied the dict
        super()._load_from_state_dict(state_dict, prefix, *arguments)

    def forward(
        self, emissions: Tensor, tags: Tensor, mask: Tensor | None = None, reduction: str = "sum"
    ) -> Tensor:
        """Compute the log-likelihood of the given tags. Its negative is the training loss.

        Args:
            emissions: The score of each tag at each word.
                Shape: `[T, B, num_tags]`, or `[B, T, num_tags]` with `batch_first`.
            tags: The gold tag of each word. Tags are ignored where the mask is off, so they may be -100.
                Shape: `[T, B]`, or `[B, T]` with `batch_first`.
            mask: True, or not zero, for the words that count. By default all words do.
                Shape: `[T, B]`, or `[B, T]` with `batch_first`.
            reduction: `"sum"` adds up the sentences' log-likelihoods, `"mean"` divides that sum by the number
                of sentences, `"token_mean"` divides it by the number of counted words, and `"none"` keeps
                the sentences apart.

        Returns:
            The log-likelihood. It is `-inf` for tags that the `allowed_*` masks forbid.
                Shape: `[B]` for `"none"`, and otherwise a scalar.

        Raises:
            IndexError: A counted word has a tag that is negative, or not below `num_tags`.

        Examples:
            >>> import torch
            >>> from spacy_dpstruct.nn import CRF
            >>> crf = CRF(2, batch_first=True).requires_grad_(False)
            >>> for parameter in crf.parameters():
            ...     _ = parameter.zero_()
            >>> crf(torch.zeros(1, 3, 2), torch.tensor([[0, 1, 1]])).exp()
            tensor(0.1250)
        """
        chain, lengths, order = self._chain(emissions, mask, tags)
        if reduction not in ("none", "sum", "mean", "token_mean"):
            raise ValueError(f"invalid reduction: {reduction}")
        tags = self._swap(integers("tags", tags))
        if order is not None:
            tags = tags.gather(1, order)
        likelihoods = chain.log_prob(tags)
        if not is_traced() and not likelihoods.sum().item() > -torch.inf:
            self._check_tags(tags, lengths)
        if reduction == "none":
            return likelihoods
        if reduction == "mean":
            return likelihoods.mean()
        return likelihoods.sum() if reduction == "sum" else likelihoods.sum() / lengths.sum()

    @untraceable
    def decode(self, emissions: Tensor, mask: Tensor | None = None) -> list[list[int]]:
        """Find the best tags of each sentence, as lists.

        Args:
            emissions: The score of each tag at each word.
                Shape: `[T, B, num_tags]`, or `[B, T, num_tags]` with `batch_first`.
            mask: True, or not zero, for the words that count. By default all words do.
                Shape: `[T, B]`, or `[B, T]` with `batch_first`.

        Returns:
            A list for each sentence, with a tag for each counted word. The tags are all -1 if no sequence is
                allowed.

        Raises:
            ValueError: A sentence's emissions or the transitions hold NaN or `+inf`.

        Examples:
            >>> import torch
            >>> from spacy_dpstruct.nn import CRF
            >>> emissions = torch.tensor([[[0.0, 5.0], [0.0, 5.0], [5.0, 0.0]]])
            >>> CRF(2, batch_first=True).decode(emissions, mask=torch.tensor([[True, False, True]]))
            [[1, 0]]
        """
        chain, lengths, _ = self._chain(emissions, mask)
        paths = [
            tags[:length] for tags, length in zip(chain.argmax().tolist(), lengths.tolist(), strict=True)
        ]
        if any(path and path[0] < 0 for path in paths):
            _check_finite(chain.log_partition())
        return paths

    def argmax(self, emissions: Tensor, mask: Tensor | None = None) -> Tensor:
        """Find the best tags of each sentence, as a tensor with each tag at its word's place.

        Args:
            emissions: The score of each tag at each word.
                Shape: `[T, B, num_tags]`, or `[B, T, num_tags]` with `batch_first`.
            mask: True, or not zero, for the words that count. By default all words do.
                Shape: `[T, B]`, or `[B, T]` with `batch_first`.

        Returns:
            The tags. They are -1 where the mask is off, and throughout a sentence with no allowed sequence.
                Shape: `[T, B]`, or `[B, T]` with `batch_first`.

        Raises:
            ValueError: A sentence's emissions or the transitions hold NaN or `+inf`.

        Examples:
            >>> import torch
            >>> from spacy_dpstruct.nn import CRF
            >>> emissions = torch.tensor([[[0.0, 5.0], [0.0, 5.0], [5.0, 0.0]]])
            >>> CRF(2, batch_first=True).argmax(emissions, mask=torch.tensor([[True, False, True]]))
            tensor([[ 1, -1,  0]])
        """
        chain, _, order = self._chain(emissions, mask)
        tags = chain.argmax()
        if not is_traced() and (tags[:, :1] < 0).any():
            _check_finite(chain.log_partition())
        return self._swap(tags if order is None else tags.scatter(1, order, tags))

    def marginals(
        self, emissions: Tensor, mask: Tensor | None = None, *, differentiable: bool = True
    ) -> Tensor:
        """Compute the probability of each tag at each word.

        Args:
            emissions: The score of each tag at each word.
                Shape: `[T, B, num_tags]`, or `[B, T, num_tags]` with `batch_first`.
            mask: True, or not zero, for the words that count. By default all words do.
                Shape: `[T, B]`, or `[B, T]` with `batch_first`.
            differentiable: Whether to record gradients for the emissions and the layer's parameters.

        Returns:
            The probabilities, which are zero where the mask is off.
                Shape: that of `emissions`.

        Examples:
            >>> import torch
            >>> from spacy_dpstruct.nn import CRF
            >>> crf = CRF(2, batch_first=True).requires_grad_(False)
            >>> for parameter in crf.parameters():
            ...     _ = parameter.zero_()
            >>> crf.marginals(torch.tensor([[[1.0, 3.0]]]).log())
            tensor([[[0.2500, 0.7500]]])
        """
        chain, _, order = self._chain(emissions, mask)
        marginals = chain.marginals(differentiable=differentiable)
        if order is not None:
            marginals = marginals.scatter(1, order[:, :, None].expand_as(marginals), marginals)
        return self._swap(marginals)

    @untraceable
    def kbest(
        self, emissions: Tensor, k: int, mask: Tensor | None = None
    ) -> list[list[tuple[list[int], float]]]:
        """Find the k best tag sequences of each sentence, best first.

        Args:
            emissions: The score of each tag at each word.
                Shape: `[T, B, num_tags]`, or `[B, T, num_tags]` with `batch_first`.
            k: The most sequences to return for a sentence, at least one.
            mask: True, or not zero, for the words that count. By default all words do.
                Shape: `[T, B]`, or `[B, T]` with `batch_first`.

        Returns:
            A list for each sentence, of up to k pairs. Each pair holds the tags of the counted words and
                their log-probability.

        Raises:
            ValueError: A sentence's emissions or the transitions hold NaN or `+inf`.

        Examples:
            >>> import torch
            >>> from spacy_dpstruct.nn import CRF
            >>> crf = CRF(2, batch_first=True).requires_grad_(False)
            >>> for parameter in crf.parameters():
            ...     _ = parameter.zero_()
            >>> (options,) = crf.kbest(torch.tensor([[[1.0, 3.0]]]).log(), k=3)
            >>> [(tags, round(log_probability, 2)) for tags, log_probability in options]
            [([1], -0.29), ([0], -1.39)]
        """
        with torch.no_grad():
            chain, lengths, _ = self._chain(emissions, mask)
            paths, scores = chain.kbest(k)
            log_probs = scores - _check_finite(chain.log_partition())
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
            if not (isinstance(allowed, Tensor) and allowed.is_meta):
                allowed = torch.as_tensor(allowed, device="cpu").clone()
            if allowed.dtype != torch.bool or allowed.shape != scores.shape:
                raise ValueError(f"{name} must be boolean and have shape {list(scores.shape)}")
        # The mask stays apart from the parameter, in which weight decay would turn -inf into NaN.
        setattr(self, name, allowed)

    def _only(self, scores: Tensor, name: str) -> Tensor:
        allowed = getattr(self, name)
        if allowed is None:
            return scores
        if allowed.is_meta and not scores.is_meta:
            raise ValueError(
                f"{name} has no values: it was made on the meta device, where from_pretrained builds a "
                "model, and no checkpoint has supplied it. Pass a nested list, a NumPy array, or a tensor "
                'made with device="cpu".'
            )
        return scores.where(allowed.to(scores.device, non_blocking=allowed.is_cpu), -torch.inf)

    def _swap(self, tensor: Tensor) -> Tensor:
        """Between the caller's layout and batch first."""
        return tensor if self.batch_first else tensor.transpose(0, 1)

    def _chain(
        self, emissions: Tensor, mask: Tensor | None, tags: Tensor | None = None
    ) -> tuple[LinearChain, Tensor, Tensor | None]:
        """The distribution, the lengths and, if the mask has gaps, the order of words that closes them."""
        refuse_transforms()
        self._check(emissions, mask, tags)
        emissions, order = self._swap(emissions), None
        if mask is None:
            lengths = emissions.new_zeros(emissions.shape[0], dtype=torch.int64) + emissions.shape[1]
        else:
            mask = self._swap(mask).bool()
            lengths = mask.sum(1)
            if not is_traced() and mask.shape[1] and not lengths.all():
                error = ValueError("mask of the first timestep must all be on")
                error.add_note("Here any timestep will do, but a sentence has none on. Is the mask inverted?")
                raise error
            if is_traced() or (mask[:, 1:] > mask[:, :-1]).any():
                order = (~mask).byte().argsort(dim=1, stable=True)
                emissions = emissions.gather(1, order[:, :, None].expand_as(emissions))
        transitions = self._only(self.transitions, "allowed_transitions")
        start = self._only(self.start_transitions, "allowed_start")
        end = self._only(self.end_transitions, "allowed_end")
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

    def _check_tags(self, tags: Tensor, lengths: Tensor) -> None:
        counted = torch.arange(tags.shape[1], device=tags.device) < lengths[:, None].to(tags.device)
        for tag in tags[counted & ((tags < 0) | (tags >= self.num_tags))][:1].tolist():
            hint = ". To skip such words, pass mask=tags != -100" if tag == -100 else ""
            raise IndexError(f"tags must lie between 0 and {self.num_tags - 1}, got {tag}{hint}")


def _check_finite(log_partitions: Tensor) -> Tensor:
    for sentence in log_partitions.isnan().nonzero()[:1, 0].tolist():
        raise ValueError(
            f"sentence {sentence} has no best tags, as its emissions or the transitions hold NaN or +inf. "
            "To force a tag, give the others -inf."
        )
    return log_partitions
