"""`crf_tagger` with the target "roles": a chain over the sentence for each predicate."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy
import torch
from spacy.tokens import Doc, Span
from spacy.training import Example

from .. import roles
from ..annotations.alignment import Alignment
from ..annotations.parts import PART, Known, Parts, covered, make_parts
from ..annotations.sentences import fill_starts, read_starts
from ..annotations.targets.roles import PREDICATE, Roles, by_frame
from ..annotations.targets.spans import read_group
from ..annotations.words import Words
from ..models.batch import SentenceBatch
from ..models.rows import Bools, Ints
from ..tasks.chunks import Pieces
from ..tasks.frames import Frames
from .base import Prediction
from .charted import Batch
from .crf_tagger import CRFTagger


class RoleLabeller(CRFTagger):
    targets = ("roles",)
    _target: Roles

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._target.author = self.name
        self.vocab.strings.add(roles.PREDICATE)
        if not self.model.get_ref("scorer").attrs.get("reads_predicates"):
            raise ValueError(
                f"{self.name!r} needs a scorer that sees the predicate: set model.scorer to "
                "spacy_dpstruct.RoleScorer.v1, as configs/srl.cfg does."
            )
        roles.register_getter()

    def _labels_in(self, gold: Known) -> set[str]:
        return super()._labels_in(gold) - {roles.PREDICATE}

    def _cells(self, length: int) -> int:
        return length * max(self._outputs(), 128)  # the scorer's states outweigh a few tags

    def _sentence_starts(self, words: Words, known: Known) -> Bools:
        anchors, parts = known.parts["sentence"], known.parts
        reach = numpy.minimum(parts["first"], anchors), numpy.maximum(parts["second"], anchors + 1)
        return fill_starts(words, read_starts(words), reach)

    def _chart(self, batch: Batch, pieces: Ints, device: torch.device) -> SentenceBatch:
        chart, frames = super()._chart(batch, pieces, device), _frames_of(batch)
        predicates, starts = frames.predicates[pieces], frames.starts[pieces]
        chart.predicates = predicates["first"] - starts, predicates["second"] - starts
        return chart

    def _gold(self, examples: list[Example]) -> tuple[Batch, Ints]:
        words = Words([example.predicted for example in examples])
        reference = Words([example.reference for example in examples])
        known, alignment = self._target.read(reference), Alignment(words, reference)
        starts = alignment.project_starts(self._sentence_starts(reference, known))
        # A frame whose predicate does not fit the tokens goes as a whole.
        lost = known.parts[(known.parts["label"] == PREDICATE) & ~alignment.fits(known.parts, spans=True)]
        known.parts = known.parts[~numpy.isin(known.parts["sentence"], lost["sentence"])]
        known = alignment.project(known, spans=True)
        known.parts["sentence"] = alignment.containing(known.parts["sentence"])
        is_predicate = known.parts["label"] == PREDICATE
        frames, known.parts = Frames(words, starts, known.parts[is_predicate]), known.parts[~is_predicate]
        batch = self._batch(frames, frames.copied(known), make_parts())
        self._fit(batch.known, batch.pieces)
        return batch, numpy.arange(len(frames.predicates) if self.labels else 0)

    def _presets(self, docs: list[Doc]) -> Batch:
        words = Words(docs)
        for doc in docs:
            if roles.PREDICATES_KEY not in doc.spans and not any(map(roles.is_frame_key, doc.spans)):
                raise ValueError(
                    f"{self.name!r} needs predicates. Put a tagger of them before it, or set "
                    f"doc.spans[{roles.PREDICATES_KEY!r}], to an empty list if there are none."
                )
        given = self._target.read(words).parts
        given = given[given["held"]]
        listed = read_group(words, roles.PREDICATES_KEY, Counter())
        predicates = numpy.concatenate([given[given["label"] == PREDICATE], listed], dtype=PART)
        predicates = predicates[numpy.unique(predicates["first"], return_index=True)[1]]
        predicates["sentence"], predicates["label"], predicates["held"] = predicates["first"], PREDICATE, True
        arguments = given[(given["label"] != PREDICATE) & (not self._settings.overwrite)]
        held = numpy.concatenate([predicates, arguments], dtype=PART)
        held["labelled"] = 1.0 if self._settings.confidence else numpy.nan
        starts = self._sentence_starts(words, Known(held, numpy.zeros(len(words), dtype=bool)))
        frames = Frames(words, starts, predicates)
        batch = self._batch(
            frames, frames.copied(Known(arguments, numpy.zeros(len(words), dtype=bool))), held
        )
        self._fit_presets(batch.known, batch.pieces)
        # No argument holds its own predicate.
        batch.known.complete[covered(*(predicates[edge] + frames.shifts for edge in ("first", "second")))] = (
            True
        )
        return batch

    def _batch(self, frames: Frames, known: Known, held: Parts) -> Batch:
        return Batch(frames, Pieces(frames.frame_starts(), len(frames)), known, held)

    def _prediction(self, batch: Batch, found: list[Parts]) -> Prediction:
        frames = _frames_of(batch)
        parts = frames.restored(numpy.concatenate([make_parts(), *found], dtype=PART))
        places = ["sentence", "first", "second"]
        taken = set(batch.held[places].tolist())
        new = parts[numpy.array([place not in taken for place in parts[places].tolist()], dtype=bool)]
        parts = by_frame(numpy.concatenate([new, batch.held], dtype=PART))
        return Prediction(frames.real, parts, batch.pieces.sentence_starts)

    def set_annotations(self, docs: Iterable[Doc], prediction: Prediction | None) -> None:
        # Predicates share arguments, so confidences are kept in the groups alone.
        if prediction is not None:
            self._target.write(Words(list(docs)), *prediction[1:], overwrite=True)

    def _predicted(self, words: Words) -> Parts:
        parts = self._target.read(words).parts
        return parts[~parts["held"] & (parts["label"] != PREDICATE)]

    def entropy(self, doc: Doc) -> list[tuple[Span, float]]:
        """Each predicate with the entropy, in nats, of its roles."""
        batch = self._presets([doc])
        frames = _frames_of(batch)
        tokens, spans = frames.real.tokens.tolist(), frames.predicates[["first", "second"]].tolist()
        predicates = [doc[tokens[first] : tokens[second - 1] + 1] for first, second in spans]
        return list(zip(predicates, self._entropies(batch).tolist(), strict=True))


def _frames_of(batch: Batch) -> Frames:
    assert isinstance(batch.words, Frames)
    return batch.words
