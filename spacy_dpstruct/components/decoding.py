"""From Docs and their own annotations to the best analysis of each sentence."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy
import torch
from spacy.tokens import Doc
from torch import Tensor

from ..annotations.confidences import authored_by
from ..annotations.constraints import Constraints
from ..annotations.marginals import SOFT_LABEL, Marginals, SoftLabels, make_soft_labels
from ..annotations.parts import PART, Parts, joined
from ..annotations.targets import Target
from ..annotations.words import Words
from ..models.rows import Bools, Ints
from ..tasks.chunks import ChunkedDocs, Chunks
from ..tasks.task import AnyTask, ScoredBatch
from .batches import batches, encode, score

if TYPE_CHECKING:
    from .pipe import StructuredPipe


class Prediction(NamedTuple):
    """What `predict` hands to `set_annotations`."""

    words: Words
    parts: Parts  # in order
    sentence_starts: Bools  # [words]
    marginals: Marginals | None = None


def read_presets(task: AnyTask, docs: list[Doc], component: str) -> ChunkedDocs:
    """The Docs in chunks, with their own annotations as constraints."""
    words, target = Words(docs), task.target
    if task.settings.overwrite or not any(map(target.is_on, docs)):
        constraints = Constraints.none(len(words))
    else:
        constraints = target.presets(words)
    if len(presets := constraints.parts):  # the component's own earlier output is no constraint
        constraints.parts = presets[~authored_by(component, target, words, presets)]
        presets = constraints.parts.copy()
        presets["preset"] = True
    chunks = Chunks(task.sentence_starts(words, constraints), task.settings.max_length)
    if len(presets):
        task.drop_unrepresentable(constraints, chunks, is_gold=False)
    return ChunkedDocs(words, chunks, constraints, presets)


def predict(pipe: "StructuredPipe", docs: ChunkedDocs) -> Prediction:
    vectors = encode(pipe, docs.words)
    found, taught, threshold = [], [], pipe.settings.threshold
    is_teacher = pipe.saves_marginals and pipe.task.marginals_kind
    # Not around the encoder, which may be anyone's, and may keep tensors to train with later.
    with torch.inference_mode():
        for scored in scored_batches(pipe, docs, vectors):
            best = pipe.task.decode(scored).cpu()
            refuse_impossible(pipe, docs, scored.chosen, best.numpy().reshape(len(best), -1)[:, 0] < 0)
            parts = (
                pipe.task.parts(scored, best) if threshold is None else _above(pipe.task, scored, threshold)
            )
            found.append(docs.chunks.out_of_rows(parts, scored.chosen))
            if is_teacher and (soft := pipe.task.soft_labels(scored, best)) is not None:
                taught.append(docs.chunks.out_of_rows(soft, scored.chosen))
    prediction = pipe.assemble(docs, joined(found))
    return prediction._replace(marginals=_marginals(docs, taught)) if taught else prediction


def _above(task: AnyTask, scored: ScoredBatch[Any], threshold: float) -> Parts:
    parts = task.candidates(scored, threshold)
    if len(parts := parts[parts["confidence"] > threshold]):
        parts = task.best_legal(scored.batch, parts, threshold)
    if not task.settings.confidence:
        parts["confidence"] = parts["unlabelled_confidence"] = numpy.nan
    return parts


def scored_batches(pipe: "StructuredPipe", docs: ChunkedDocs, vectors: Tensor) -> Iterator[ScoredBatch[Any]]:
    """All chunks, scored for prediction, each batch with its distribution given the constraints."""
    task = pipe.task
    for chosen in batches(pipe, docs, numpy.arange(len(docs.chunks)), tight=True):
        batch, scores = score(pipe, docs, chosen, vectors, is_train=False)
        if pipe.temperature != 1.0:
            scores = scores.at(pipe.temperature)
        scores = task.mask_forbidden(scores, docs.chunks, chosen)
        if docs.constraints and (constraints := docs.chunks.constraints_in(docs.constraints, chosen, batch)):
            yield ScoredBatch(chosen, batch, scores, task.constrain(scores, batch, constraints))
        else:
            yield ScoredBatch(chosen, batch, scores, task.structure(scores, batch))


def refuse_impossible(pipe: "StructuredPipe", docs: ChunkedDocs, chosen: Ints, impossible: Bools) -> None:
    if numpy.count_nonzero(impossible):
        chunk = chosen[impossible.argmax()]
        raise ValueError(
            f"{pipe.name!r} finds no analysis of "
            f"{docs.words.quote(docs.chunks.starts[chunk], docs.chunks.ends[chunk])}: the annotations "
            "on the Doc contradict each other (overwrite = true ignores them), or its scores are NaN."
        )


def with_presets(target: Target, docs: ChunkedDocs, parts: Parts) -> Parts:
    """The decoded parts, with each preset that is kept in place of whatever was decoded there."""
    if not len(docs.presets) or not len(presets := target.kept(docs.presets)):
        return parts
    taken = numpy.isin(target.places(parts), target.places(presets))
    return numpy.concatenate([parts[~taken], presets], dtype=PART)


def _marginals(docs: ChunkedDocs, taught: list[SoftLabels]) -> Marginals:
    """Those of the chunks without presets. A preset may be something that the model cannot express."""
    chunks, soft = docs.chunks, numpy.concatenate(taught, dtype=SOFT_LABEL)
    is_free = numpy.ones(len(chunks), dtype=bool)
    is_free[chunks.of_word[docs.presets["first"]]] = False
    sentences = make_soft_labels(0, chunks.starts[is_free], chunks.ends[is_free] - 1)
    return Marginals(soft[is_free[chunks.of_word[soft["first"]]]], sentences)
