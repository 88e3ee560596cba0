"""A corpus reader that keeps span groups, and shows the model text as people lay it out."""

import itertools
import random
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy
from spacy.language import Language
from spacy.tokens import Doc, DocBin
from spacy.training import Example
from spacy.training.corpus import walk_corpus
from spacy.util import registry

from ..annotations.excerpts import excerpts
from ..annotations.parts import covered
from ..annotations.sentences import inside_entities, read_starts
from ..annotations.words import Words
from .given import checked_given, copy_given


@registry.readers("spacy_dpstruct.Corpus.v1")
def make_reader(
    path: Path | None,
    gold_words: bool = True,
    max_sentences: int = 0,
    line_breaks: float = 0.0,
    limit: int = 0,
    given: list[str] | None = None,
) -> Callable[[Language], Iterator[Example]]:
    """Read a `.spacy` file, or all those in a folder.

    gold_words: keep the corpus's tokens rather than run the tokenizer on its text.
    max_sentences: cut Docs into runs of 1 to this many sentences; 0 keeps them whole.
    line_breaks: the share of Docs that get line breaks, between their sentences or to wrap their lines.
    limit: read only the first so many Docs; 0 reads all.
    given: annotations of the corpus that the pipeline gets as input, such as tag or spans:chunks.
    """
    if path is None:
        raise ValueError("The corpus has no path. Give --paths.train and --paths.dev.")

    names = checked_given(given or [])

    def read(nlp: Language) -> Iterator[Example]:
        rng = random.Random(0)
        for whole in itertools.islice(read_docs(nlp, Path(path)), limit or None):
            for reference in cut(whole, lambda: rng.randint(1, max_sentences)) if max_sentences else [whole]:
                predicted = unannotated(nlp, reference, gold_words=gold_words or whole.has_unknown_spaces)
                if rng.random() < line_breaks:
                    predicted = _with_line_breaks(predicted, reference, rng)
                copy_given(names, reference, predicted)
                yield Example(predicted, reference)

    return read


def read_docs(nlp: Language, path: Path) -> Iterator[Doc]:
    if not (files := [file for file in walk_corpus(path, ".spacy") if file.is_file()]):
        raise ValueError(f"{path} is no .spacy file and holds none. `spacy dpstruct convert` makes them.")
    for file in files:
        try:
            docs = DocBin().from_disk(file)
        except ValueError as error:
            raise ValueError(f"{file} is damaged or no DocBin: {error}") from error
        yield from filter(len, docs.get_docs(nlp.vocab))


def unannotated(nlp: Language, reference: Doc, *, gold_words: bool) -> Doc:
    if not gold_words:
        return nlp.make_doc(reference.text)
    return Doc(
        nlp.vocab, [token.text for token in reference], [bool(token.whitespace_) for token in reference]
    )


def cut(doc: Doc, run_length: Callable[[], int]) -> list[Doc]:
    """Runs of whole sentences. No cut goes through an entity or a span."""
    words = Words([doc])
    starts = numpy.zeros(len(doc), dtype=bool)
    starts[words.tokens] = (read_starts(words) == 1) & ~inside_entities(words)
    spans = numpy.array(
        [(s.start, s.end) for group in doc.spans.values() for s in group if len(s)], dtype=numpy.int64
    )
    if len(spans):
        starts[covered(spans[:, 0] + 1, spans[:, 1])] = False
    choices = numpy.flatnonzero(starts).tolist()
    picks = itertools.takewhile(lambda i: i < len(choices), itertools.accumulate(iter(run_length, None)))
    cuts = [choices[pick] for pick in picks]
    return list(excerpts(doc, [0, *cuts, len(doc)])) if cuts else [doc]


def _with_line_breaks(doc: Doc, reference: Doc, rng: random.Random) -> Doc:
    """Blank lines only ever part sentences. Single breaks part them in some texts and wrap others."""
    starts = {token.idx for token in reference if token.is_sent_start}
    wrap = rng.randint(8, 16) if rng.random() < 0.25 else 0
    words: list[str] = []
    spaces: list[bool] = []
    for token in doc:
        if spaces and spaces[-1] and not token.is_space:
            if token.idx in starts and rng.random() < 0.7:
                gap = "\n\n" if wrap or rng.random() < 0.5 else "\n"
            else:
                gap = "\n" if wrap and token.i % wrap == 0 else ""
            if gap:
                words.append(gap)
                spaces[-1:] = [False, False]
        words.append(token.text)
        spaces.append(bool(token.whitespace_))
    return Doc(doc.vocab, words, spaces)
