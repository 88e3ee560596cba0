"""`crf_tagger` with the target "roles"."""

from collections import Counter
from collections.abc import Iterable

import numpy
from spacy.tokens import Doc, Span
from spacy.training import Example

from .. import roles
from ..annotations.alignment import Alignment
from ..annotations.constraints import Constraints
from ..annotations.parts import Parts, covered, joined, make_parts
from ..annotations.targets.roles import PREDICATE, Roles, by_frame
from ..annotations.targets.spans import read_group
from ..annotations.words import Words
from ..models.structured import offered_by
from ..tasks.chunks import ChunkedDocs, Chunks
from ..tasks.frames import Frames
from ..tasks.labels import Labels
from ..tasks.roles import RoleTask
from .decoding import Prediction
from .gold import Gold
from .pipe import StructuredPipe


class RoleLabeller(StructuredPipe):
    """A linear-chain CRF over the sentence for each predicate. Its chunks are those copies of sentences."""

    target: Roles

    def make_task(self, labels: Labels) -> RoleTask:
        if offered_by(self.model) != "roles":
            raise ValueError(
                f"{self.name!r} needs a scorer that sees the predicate: set model.scorer to "
                "spacy_dpstruct.RoleScorer.v1, as the config srl does."
            )
        self.target.author = self.name
        self.vocab.strings.add(roles.PREDICATE)
        return RoleTask(self.target, labels, self.settings)

    def read_gold(self, examples: list[Example]) -> Gold:
        words = Words([example.predicted for example in examples])
        reference = Words([example.reference for example in examples])
        gold, alignment = self.target.read(reference), Alignment(words, reference)
        starts = alignment.project_starts(self.task.sentence_starts(reference, gold))
        # A frame whose predicate does not fit the tokens goes as a whole.
        lost = gold.parts[(gold.parts["label"] == PREDICATE) & ~alignment.fits(gold.parts, spans=True)]
        gold.parts = gold.parts[~numpy.isin(gold.parts["predicate"], lost["predicate"])]
        gold = alignment.project(gold, spans=True)
        gold.parts["predicate"] = alignment.containing(gold.parts["predicate"])
        is_predicate = gold.parts["label"] == PREDICATE
        frames, gold.parts = Frames(starts, gold.parts[is_predicate]), gold.parts[~is_predicate]
        chunked = _chunked(words, frames, gold, make_parts())
        self.task.drop_unrepresentable(chunked.constraints, chunked.chunks, is_gold=True)
        return Gold(chunked, numpy.arange(len(frames.predicates) if self.labels else 0))

    def read_presets(self, docs: list[Doc]) -> ChunkedDocs:
        words = Words(docs)
        for doc in docs:
            if roles.PREDICATES_KEY not in doc.spans and not any(map(roles.is_frame_key, doc.spans)):
                raise ValueError(
                    f"{self.name!r} needs predicates. Put a tagger of them before it, or set "
                    f"doc.spans[{roles.PREDICATES_KEY!r}], to an empty list if there are none."
                )
        given = self.target.read(words).parts
        given = given[given["preset"]]
        predicates = joined(
            [given[given["label"] == PREDICATE], read_group(words, roles.PREDICATES_KEY, Counter())]
        )
        predicates = predicates[numpy.unique(predicates["first"], return_index=True)[1]]
        predicates["predicate"] = predicates["first"]
        predicates["label"], predicates["preset"] = PREDICATE, True
        arguments = given[(given["label"] != PREDICATE) & (not self.settings.overwrite)]
        presets = joined([predicates, arguments])
        presets["confidence"] = 1.0 if self.settings.confidence else numpy.nan
        nowhere = numpy.zeros(len(words), dtype=bool)
        frames = Frames(self.task.sentence_starts(words, Constraints(presets, nowhere)), predicates)
        chunked = _chunked(words, frames, Constraints(arguments, nowhere), presets)
        self.task.drop_unrepresentable(chunked.constraints, chunked.chunks, is_gold=False)
        # No argument holds its own predicate.
        own = covered(predicates["first"] + frames.shifts, predicates["second"] + frames.shifts)
        chunked.constraints.complete[own] = True
        return chunked

    def assemble(self, chunked: ChunkedDocs, parts: Parts) -> Parts:
        assert chunked.frames is not None
        parts, places = chunked.frames.restored(parts), ["predicate", "first", "second"]
        taken = set(chunked.presets[places].tolist())
        new = parts[numpy.array([place not in taken for place in parts[places].tolist()], dtype=bool)]
        return by_frame(joined([new, chunked.presets]))

    def set_annotations(self, docs: Iterable[Doc], prediction: Prediction | None) -> None:
        # Predicates share arguments, so confidences are kept in the groups alone.
        if prediction is not None:
            starts = prediction.chunked.chunks.sentence_starts
            self.target.write(Words(list(docs)), prediction.parts, starts, overwrite=True)

    def own_parts(self, words: Words) -> Parts:
        parts = self.target.read(words).parts
        return parts[~parts["preset"] & (parts["label"] != PREDICATE)]

    def entropy(self, doc: Doc) -> list[tuple[Span, float]]:
        """Return each predicate with the entropy, in nats, of its roles."""
        chunked = self.read_presets([doc])
        assert chunked.frames is not None
        tokens, spans = chunked.words.tokens.tolist(), chunked.frames.predicates[["first", "second"]].tolist()
        predicates = [doc[tokens[first] : tokens[second - 1] + 1] for first, second in spans]
        return list(zip(predicates, self.chunk_entropies(chunked).tolist(), strict=True))


def _chunked(words: Words, frames: Frames, arguments: Constraints, presets: Parts) -> ChunkedDocs:
    chunks = Chunks(frames.frame_starts(), len(frames.source))
    return ChunkedDocs(words, chunks, frames.copied(arguments), presets, frames)
