"""From token vectors to scores, one batch of bounded size at a time.

`part_scorer` is the Thinc layer around a model's `PartScorer`.
"""

from collections.abc import Iterable
from typing import Any

import torch
from thinc.api import Model
from torch import Tensor

from ..models.batch import SentenceBatch
from ..models.rows import Ints
from ..models.shim import shim_of
from ..tasks.chunks import ChunkedDocs, Chunks
from ..tasks.task import AnyTask


def batches(
    task: AnyTask,
    part_scorer: Model,
    chunks: Chunks,
    chosen: Ints,
    *,
    tight: bool,
    max_words: int | None = None,
) -> Iterable[Ints]:
    """Group the chosen chunks by about `max_cells` scores. `tight` makes more groups, with less padding."""
    if len(chosen) <= 1:
        return [chosen] * len(chosen)
    module = shim_of(part_scorer).module
    # Padding is never cheap for a module that has to state its own size.
    is_large = module.cells(1) is not None
    cells = module.cells if is_large else task.cells
    return chunks.batches(
        chosen, cells, task.settings.max_cells, tight=tight or is_large, max_words=max_words
    )


def sentence_batch(chunked: ChunkedDocs, chosen: Ints, device: torch.device) -> SentenceBatch:
    """Make a batch with a row for each chosen chunk."""
    lengths = chunked.chunks.lengths[chosen]
    batch = SentenceBatch(lengths, device, lambda name: chunked.words.columns[name][chunked.tokens(chosen)])
    if (frames := chunked.frames) is not None:
        predicates, starts = frames.predicates[chosen], frames.starts[chosen]
        batch.predicates = predicates["first"] - starts, predicates["second"] - starts
        batch.starts_predicate = frames.starts_predicate[chunked.word_numbers(chosen)]
    return batch


def score(
    part_scorer: Model, chunked: ChunkedDocs, chosen: Ints, vectors: Tensor, *, is_train: bool
) -> tuple[SentenceBatch, Any]:
    """Return the batch of the chosen chunks, and its scores. vectors: [tokens, width], for all the Docs."""
    batch = sentence_batch(chunked, chosen, vectors.device)
    if len(chosen) > 1 or batch.size < vectors.shape[0]:
        vectors = vectors.index_select(0, batch.tensor(chunked.tokens(chosen)))
    return batch, part_scorer((vectors, batch), is_train)[0]
