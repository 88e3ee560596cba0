"""A corpus reader that keeps span groups, and shows the model text as people lay it out."""

import itertools
import random
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example
from spacy.util import registry

from ..annotations.excerpts import excerpts
from ..annotations.labelled_types import keep_types
from ..annotations.layers import TOKEN_LAYERS, checked_layers
from ..annotations.parts import covered
from ..annotations.sentences import inside_entities, read_starts
from ..annotations.words import Words
from ..docbins import docbin_files, read_docbin
from ..formats.treebank import as_written
from ..multiwords import copy_multiwords
from ..tokenizer.tokenizer import LearntTokenizer
from .given import checked_given, copy_given
from .rewriting import restyled, with_layers, with_line_breaks


@registry.readers("spacy_dpstruct.Corpus.v1")
def make_reader(
    path: Path | None,
    gold_words: bool = True,
    max_sentences: int = 0,
    line_breaks: float = 0.0,
    limit: int = 0,
    given: list[str] | None = None,
    layers: list[str] | None = None,
    restyle: float = 0.0,
    shuffle: bool = False,
    labels: list[str] | None = None,
) -> Callable[[Language], Iterator[Example]]:
    """Read training examples from `.spacy` files.

    Unlike the `gold_preproc` and `max_length` of spaCy's reader, this one keeps span groups when it cuts a
    Doc.

    Args:
        path: A `.spacy` file, or a folder of them.
        gold_words: Train on the corpus's tokens. Turn it off if yours will differ much. The tokenizer then
            runs, and gold that does not fit its tokens is unknown.
        max_sentences: Cut Docs into runs of 1 to this many sentences; 0 keeps them whole. Set it if Docs are
            longer than a batch.
        line_breaks: The share of Docs that get line breaks between sentences, or wrapped lines. Raise it if
            your text has them and the corpus does not.
        limit: Read only the first so many Docs, as for a quick dev score; 0 reads all.
        given: The corpus's annotations that the pipeline gets as input: `tag`, `pos`, `morph`, `lemma`,
            `ents` or `spans:KEY`.
        layers: The only annotations to learn from: any that `given` takes, `sents`, `heads` or `roles`. By
            default all are learnt. Set it for a teacher that you trust in some layers only.
        restyle: The share of Docs that are put in lower case or capitals, or get the other kind of quotation
            marks. Raise it for chat and headlines.
        shuffle: On each pass, read the files and their Docs in a new order, and draw the cuts and restyling
            anew. Set it with `max_epochs = -1`, where spaCy does not shuffle.
        labels: The only entity types that the corpus labels, so that it says nothing about other types. By
            default it labels all. Set it, for the training and the dev corpus, if the component has other
            types.

    Examples:
        ```ini
        [corpora.train]
        @readers = "spacy_dpstruct.Corpus.v1"
        path = "corpus/train.spacy"
        max_sentences = 4
        line_breaks = 0.3
        ```
    """
    if path is None:
        raise ValueError("The corpus has no path. Give --paths.train and --paths.dev.")
    if labels == []:
        raise ValueError("`labels` must name at least one entity type, or be null.")

    names = checked_given(given or [])
    kept = None if layers is None else checked_layers(layers, [*TOKEN_LAYERS, "roles"], "`layers`")
    passes = itertools.count()

    def read(nlp: Language) -> Iterator[Example]:
        rng = random.Random(next(passes) if shuffle else 0)
        for whole in itertools.islice(read_docs(nlp, Path(path), rng if shuffle else None), limit or None):
            whole = as_input(nlp, whole, gold_words=gold_words)
            for reference in cut(whole, lambda: rng.randint(1, max_sentences)) if max_sentences else [whole]:
                if restyle and rng.random() < restyle:
                    reference = restyled(reference, rng)
                predicted = unannotated(nlp, reference, gold_words=gold_words or whole.has_unknown_spaces)
                if rng.random() < line_breaks:
                    predicted = with_line_breaks(predicted, reference, rng)
                copy_given(names, reference, predicted)
                if labels:
                    keep_types(reference, labels)
                yield Example(predicted, reference if kept is None else with_layers(reference, kept))

    return read


def read_docs(nlp: Language, path: Path, shuffler: random.Random | None = None) -> Iterator[Doc]:
    """One file is in memory at a time."""
    files = docbin_files(path)
    for file in shuffler.sample(files, len(files)) if shuffler else files:
        docs = read_docbin(file)
        if shuffler:
            order = shuffler.sample(range(len(docs)), len(docs))
            columns: list[list[Any]] = [
                docs.tokens,
                docs.spaces,
                docs.cats,
                docs.span_groups,
                docs.flags,
                docs.user_data,
            ]
            for column in filter(None, columns):
                column[:] = [column[index] for index in order]
        yield from filter(len, docs.get_docs(nlp.vocab))


def as_input(nlp: Language, reference: Doc, *, gold_words: bool) -> Doc:
    """Return a corpus's Doc with its multiword tokens as the pipeline will meet them."""
    return (
        as_written(reference) if isinstance(nlp.tokenizer, LearntTokenizer) or not gold_words else reference
    )


def unannotated(nlp: Language, reference: Doc, *, gold_words: bool) -> Doc:
    if not gold_words:
        return nlp.make_doc(reference.text)
    words, spaces = [token.text for token in reference], [bool(token.whitespace_) for token in reference]
    doc = Doc(nlp.vocab, words, spaces)
    copy_multiwords(reference, doc)
    return doc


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
