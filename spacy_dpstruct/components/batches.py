"""From Docs to scores: the encoder reads all the Docs at once, and the scorer one bounded batch at a time."""

import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import torch
from spacy.attrs import ORTH
from torch import Tensor

from ..annotations.words import Words
from ..models.batch import SentenceBatch
from ..models.rows import Ints, as_array, as_tensor
from ..tasks.chunks import ChunkedDocs

if TYPE_CHECKING:
    from .pipe import StructuredPipe


def encode(pipe: "StructuredPipe", words: Words) -> Tensor:
    """[tokens, width], for prediction."""
    if not len(words):
        return torch.empty(0)
    vectors = as_tensor(pipe.model.predict(words.docs))
    check_vectors(pipe, words, vectors)
    return vectors


def batches(pipe: "StructuredPipe", docs: ChunkedDocs, chosen: Ints, *, tight: bool) -> Iterable[Ints]:
    """The chosen chunks in groups of about `max_cells` scores. `tight` makes more, with less padding."""
    if len(chosen) <= 1:
        return [chosen] * len(chosen)
    scorer = pipe.shim.module
    # Padding is never cheap for a scorer that has to state its own size.
    is_large = scorer.cells(1) is not None
    cells = scorer.cells if is_large else pipe.task.cells
    return docs.chunks.batches(chosen, cells, pipe.settings.max_cells, tight=tight or is_large)


def sentence_batch(docs: ChunkedDocs, chosen: Ints, device: torch.device) -> SentenceBatch:
    batch = SentenceBatch(
        docs.chunks.lengths[chosen], device, lambda name: docs.words.columns[name][docs.tokens(chosen)]
    )
    if docs.predicates is not None:
        batch.predicates = docs.predicates[0][chosen], docs.predicates[1][chosen]
    return batch


def score(
    pipe: "StructuredPipe", docs: ChunkedDocs, chosen: Ints, vectors: Tensor, *, is_train: bool
) -> tuple[SentenceBatch, Any]:
    """The batch of the chosen chunks, and the scorer's output for it. vectors: [tokens, width]."""
    batch = sentence_batch(docs, chosen, vectors.device)
    if len(chosen) > 1 or batch.size < vectors.shape[0]:
        vectors = vectors.index_select(0, batch.tensor(docs.tokens(chosen)))
    return batch, pipe.model.get_ref("scorer")((vectors, batch), is_train)[0]


def check_vectors(pipe: "StructuredPipe", words: Words, vectors: Tensor) -> None:
    """vectors: [tokens, width]. A listener gives zeros for what its encoder did not read."""
    if pipe.model.layers[0].attrs.get("may_give_zeros"):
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
            f"{pipe.name!r} got no vectors from the encoder that it listens to. Run that on the Doc first "
            "(in training, list it in annotating_components), or use nlp.replace_listeners before sourcing."
        )
    if lost:
        warnings.warn(
            f"{pipe.name!r} got zero vectors for {len(lost)} words, such as {lost[0][:40]!r}. "
            "A transformer drops what exceeds its limit of word pieces: make its get_spans window smaller.",
            stacklevel=2,
        )
