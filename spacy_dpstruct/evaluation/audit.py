"""What a component would make of a corpus, counted without training."""

from collections import Counter
from dataclasses import dataclass, field

import numpy
from spacy.language import Language
from spacy.training import Example

from ..annotations.alignment import Alignment
from ..annotations.constraints import Note
from ..annotations.words import Words
from ..components.pipe import StructuredPipe


@dataclass
class Audit:
    words: int = 0
    sentences: int = 0
    longest: int = 0
    without_gold: int = 0  # sentences
    lost_to_tokenizer: int = 0  # annotations
    labels: Counter[str] = field(default_factory=Counter)
    notes: Counter[Note] = field(default_factory=Counter)

    def add(self, nlp: Language, pipe: StructuredPipe, examples: list[Example]) -> None:
        chunked, annotated, *_ = pipe.read_gold(examples)
        starts = chunked.chunks.sentence_starts
        lengths = numpy.diff(numpy.flatnonzero(starts), append=len(starts))
        sentence_of_chunk = numpy.cumsum(starts)[chunked.chunks.starts]
        self.words += len(starts)
        self.sentences += len(lengths)
        self.longest = max(self.longest, int(lengths.max(initial=0)))
        self.without_gold += len(lengths) - len(set(sentence_of_chunk[annotated].tolist()))
        self.notes += chunked.constraints.notes

        reference = Words([example.reference for example in examples])
        gold = pipe.target.read(reference)
        self.labels.update(nlp.vocab.strings[key] for key in gold.parts["label"].tolist() if key)
        # The reader may hand over the corpus's own tokens, but users' text goes through the tokenizer.
        tokenized = Words(
            [doc if doc.has_unknown_spaces else nlp.make_doc(doc.text) for doc in reference.docs]
        )
        notes = Alignment(tokenized, reference).project(gold, spans=pipe.target.spans).notes
        self.lost_to_tokenizer += notes[Note.MISALIGNED]
