"""From Docs and their own annotations to the best analysis of each sentence."""

import operator
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy
import torch
from spacy.tokens import Doc
from thinc.api import Model
from torch import Tensor

from ..annotations.confidences import authored_by
from ..annotations.constraints import Constraints
from ..annotations.marginals import SOFT_LABEL, Marginals, SoftLabels, make_soft_labels
from ..annotations.parts import PART, Parts, joined
from ..annotations.sentences import fill_starts
from ..annotations.targets import Target
from ..annotations.words import Words
from ..models.rows import Bools, Ints
from ..tasks.chunks import ChunkedDocs, Chunks
from ..tasks.distillation import Distillation
from ..tasks.task import AnyTask, ScoredBatch
from ..tasks.thresholds import Thresholding
from .batches import batches, score

# On a CPU, a larger batch leaves the cache, and each of its arrays has to be fresh memory from the system.
_WORDS_A_THREAD = 3072


class Prediction(NamedTuple):
    """What `predict` hands to `set_annotations`."""

    chunked: ChunkedDocs
    parts: Parts  # in order
    marginals: Marginals | None = None

    def words_of(self, docs: list[Doc]) -> Words:
        """Return the words of the Docs to write on, which may be copies of those that were read."""
        words = self.chunked.words
        are_same = len(docs) == len(words.docs) and all(map(operator.is_, docs, words.docs))
        return words if are_same else Words(docs)


def read_presets(task: AnyTask, words: Words, component: str, guesses: Bools | None = None) -> ChunkedDocs:
    """Cut the Docs into chunks, with their own annotations as constraints.

    guesses: a flag for each word, which settles the sentence boundaries that the Docs leave open.
    """
    target = task.target
    if task.settings.overwrite or not any(map(target.is_on, words.docs)):
        constraints = Constraints.none(len(words))
    else:
        constraints = target.presets(words)
    if len(presets := constraints.parts):  # the component's own earlier output is no constraint
        constraints.parts = presets[~authored_by(component, target, words, presets)]
        presets = constraints.parts.copy()
        presets["preset"] = True
    if guesses is None:
        starts = task.sentence_starts(words, constraints)
    else:
        starts = fill_starts(words, target.extent(constraints.parts), guesses=guesses)
    chunks = Chunks(starts, task.settings.max_length)
    if len(presets):
        task.drop_unrepresentable(constraints, chunks, is_gold=False)
    return ChunkedDocs(words, chunks, constraints, presets)


def scored_batches(
    task: AnyTask, part_scorer: Model, chunked: ChunkedDocs, vectors: Tensor, temperature: float
) -> Iterator[ScoredBatch[Any]]:
    """Score all chunks for prediction, and yield each batch with its distribution given the constraints."""
    chunks, given = chunked.chunks, chunked.constraints
    max_words = _WORDS_A_THREAD * torch.get_num_threads() if vectors.is_cpu else None
    everything = numpy.arange(len(chunks))
    for chosen in batches(task, part_scorer, chunks, everything, tight=True, max_words=max_words):
        batch, scores = score(part_scorer, chunked, chosen, vectors, is_train=False)
        scores = task.mask_forbidden(scores if temperature == 1 else scores.at(temperature), chunks, chosen)
        if given and (constraints := chunks.constraints_in(given, chosen, batch)):
            yield ScoredBatch(chosen, batch, scores, task.constrain(scores, batch, constraints))
        else:
            yield ScoredBatch(chosen, batch, scores, task.structure(scores, batch))


def decode(
    task: AnyTask, chunked: ChunkedDocs, batches: Iterable[ScoredBatch[Any]], component: str, *, teaches: bool
) -> tuple[Parts, Marginals | None]:
    """Return the parts of the best analysis of every chunk, and their marginals if the component teaches."""
    found, taught, settings = [], [], task.settings
    with torch.inference_mode():
        for scored in batches:
            is_likeliest = settings.decoding == "best"
            best = (scored.structure.argmax() if is_likeliest else task.decode_min_risk(scored)).cpu()
            refuse_impossible(
                chunked, scored.chosen[best.numpy().reshape(len(best), -1)[:, 0] < 0], component
            )
            if settings.threshold is not None and isinstance(task, Thresholding):
                parts = task.candidates(scored, settings.threshold)
                if len(parts := parts[parts["confidence"] > settings.threshold]):
                    parts = task.best_legal(scored.batch, parts, settings.threshold)
                if not settings.confidence:
                    parts["confidence"] = parts["unlabelled_confidence"] = numpy.nan
            else:
                parts = task.parts(scored, best)
            found.append(chunked.chunks.out_of_rows(parts, scored.chosen))
            if (
                teaches
                and isinstance(task, Distillation)
                and (soft := task.soft_labels(scored, best)) is not None
            ):
                taught.append(chunked.chunks.out_of_rows(soft, scored.chosen))
    return joined(found), _marginals(chunked, taught) if taught else None


def refuse_impossible(chunked: ChunkedDocs, impossible: Ints, component: str) -> None:
    """Raise an error that quotes the first of the `impossible` chunks, which have no analysis, if any."""
    if len(impossible):
        words = chunked.word_numbers(impossible[:1])
        raise ValueError(
            f"{component!r} finds no analysis of {chunked.words.quote(words[0], words[-1] + 1)}: the "
            "annotations on the Doc contradict each other (overwrite = true ignores them), or its scores "
            "are NaN."
        )


def with_presets(target: Target, presets: Parts, parts: Parts) -> Parts:
    """Return the decoded parts, with each preset that is kept in place of whatever was decoded there."""
    if not len(presets) or not len(presets := target.kept(presets)):
        return parts
    taken = numpy.isin(target.places(parts), target.places(presets))
    return numpy.concatenate([parts[~taken], presets], dtype=PART)


def _marginals(chunked: ChunkedDocs, taught: list[SoftLabels]) -> Marginals:
    """Return the teacher's marginals, skipping chunks with presets, which the model may not express."""
    chunks, soft = chunked.chunks, numpy.concatenate(taught, dtype=SOFT_LABEL)
    is_free = numpy.ones(len(chunks), dtype=bool)
    is_free[chunks.of_word[chunked.presets["first"]]] = False
    sentences = make_soft_labels(0, chunks.starts[is_free], chunks.ends[is_free] - 1)
    return Marginals(soft[is_free[chunks.of_word[soft["first"]]]], sentences)
