"""A guard against words that an encoder has silently left out."""

import warnings

import torch
from spacy.attrs import ORTH
from torch import Tensor

from .words import Words


def check_vectors(name: str, words: Words, vectors: Tensor) -> None:
    """vectors: [tokens, width]. A listener gives zeros for what its encoder did not read."""
    suspects = (vectors[:, 0] == 0) & (vectors[:, -1] == 0)
    if not (suspects.cpu().numpy() & words.is_word).any():
        return
    empty = (~torch.any(vectors != 0, dim=1)).cpu().numpy()[words.tokens]
    strings = words.docs[0].vocab.strings
    # A transformer has no word piece for characters such as U+200B, and need not have.
    lost = [
        text for key in words.of_words(ORTH)[empty].tolist() if any(map(str.isalnum, text := strings[key]))
    ]
    if lost and empty.all():
        raise ValueError(
            f"{name!r} got no vectors from the encoder that it listens to. Run that component on the Doc first "
            "(in training, list it in annotating_components), or use nlp.replace_listeners before sourcing."
        )
    if lost:
        warnings.warn(
            f"{name!r} got zero vectors for {len(lost)} words, such as {lost[0][:40]!r}. A transformer drops what "
            "exceeds its limit of word pieces: make the window of its get_spans smaller.",
            stacklevel=2,
        )
