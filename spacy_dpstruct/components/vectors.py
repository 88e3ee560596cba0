"""A guard against words that an encoder has silently left out."""

import warnings

import torch
from spacy.attrs import ORTH
from thinc.api import Model
from torch import Tensor

from ..annotations.words import Words
from ..models.rows import as_array


def check_vectors(name: str, model: Model, words: Words, vectors: Tensor) -> None:
    """vectors: [tokens, width]. A listener gives zeros for what its encoder did not read."""
    if model.layers[0].attrs.get("may_give_zeros"):
        return
    if vectors.is_cpu and 0.0 not in as_array(vectors)[:, 0].tolist():
        return
    empty = torch.linalg.vector_norm(vectors.detach(), dim=1).cpu().numpy()[words.tokens] == 0
    if not empty.any():
        return
    strings = words.docs[0].vocab.strings
    # A transformer has no word piece for characters such as U+200B, and need not have.
    lost = [
        text for key in words.of_words(ORTH)[empty].tolist() if any(map(str.isalnum, text := strings[key]))
    ]
    if lost and empty.all():
        raise ValueError(
            f"{name!r} got no vectors from the encoder that it listens to. Run that on the Doc first "
            "(in training, list it in annotating_components), or use nlp.replace_listeners before sourcing."
        )
    if lost:
        warnings.warn(
            f"{name!r} got zero vectors for {len(lost)} words, such as {lost[0][:40]!r}. "
            "A transformer drops what exceeds its limit of word pieces: make its get_spans window smaller.",
            stacklevel=2,
        )
