"""Have en_core_web_trf mark the entities and sentences of raw Docs, those richest in names first.

Writes OUTPUT/named/NUMBER.spacy. With --more-files, the next Docs go to OUTPUT/plain as they are, for the
teacher of syntax alone.
"""

import argparse
import random
from collections.abc import Iterator
from pathlib import Path

import numpy
import spacy
from spacy.language import Language
from spacy.tokens import Doc, DocBin
from spacy.util import minibatch

from spacy_dpstruct.files import replacing
from spacy_dpstruct.models.linear import lower_linear_layers

DOCS_PER_FILE = 500
KEPT = ["ORTH", "SPACY", "SENT_START", "ENT_IOB", "ENT_TYPE"]


def by_richness(docs: list[Doc]) -> list[Doc]:
    """Chance lets some text without names in early, where a student learns what is no entity."""
    rng = random.Random(0)

    def richness(doc: Doc) -> float:
        names = sum((t.is_title and doc[t.i - 1].is_lower) or t.like_num for t in doc[1:])
        return min(names / len(doc), 0.06) + rng.uniform(0, 0.08)

    return sorted(docs, key=richness, reverse=True)


def load_teacher() -> Language:
    # Passages are short, so windows that overlap would only read their ends twice.
    config = {"components.transformer.model.with_spans.stride": 144}
    nlp = spacy.load("en_core_web_trf", config=config)
    for node in nlp.get_pipe("transformer").model.walk():
        for shim in node.shims:
            lower_linear_layers(shim._model, "int8")
    return nlp


def annotated(nlp: Language, docs: list[Doc]) -> Iterator[Doc]:
    return nlp.pipe(sorted(docs, key=lambda doc: len(doc.text)), batch_size=16)


def with_line_starts(doc: Doc) -> Doc:
    """Start a sentence, and end any entity, at each line break. The passages have none inside a sentence.

    en_core_web_trf reads on through them, and would teach that a heading is part of the next sentence.
    """
    starts = doc.to_array("SENT_START").view(numpy.int64)
    if crossing := [entity for entity in doc.ents if "\n" in entity.text]:
        doc.set_ents([], missing=crossing, default="unmodified")
    for token in doc[1:-1]:
        if "\n" in token.text:
            starts[token.i : token.i + 2] = -1, 1
    return doc.from_array(["SENT_START"], starts.view(numpy.uint64))


def as_list(nlp: Language, doc: Doc, rng: random.Random) -> Doc:
    """Some passages of several lines become lists, of which the corpus has few."""
    first, *lines = doc.text.split("\n")
    if len(lines) < 2 or rng.random() > 0.3:
        return doc
    mark = rng.choice(["- ", "- ", "* ", "• ", "{}. ", "{}) "])
    items = (mark.format(number) + line for number, line in enumerate(filter(None, lines), 1))
    return nlp.make_doc("\n".join([first, *items]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("input", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--files", type=int, default=1000, help=f"of {DOCS_PER_FILE} Docs each")
    parser.add_argument("--more-files", type=int, default=0)
    parser.add_argument("--referee", action="store_true", help="keep tags and lemmas too, to compare with")
    args = parser.parse_args()
    kept = KEPT + ["TAG", "POS", "LEMMA"] * args.referee
    nlp = load_teacher()
    docs = by_richness(list(DocBin().from_disk(args.input).get_docs(nlp.vocab)))
    for number, some in zip(
        range(args.files + args.more_files), minibatch(docs, DOCS_PER_FILE), strict=False
    ):
        is_named = number < args.files
        if not (path := args.output / ("named" if is_named else "plain") / f"{number:03}.spacy").exists():
            rng = random.Random(number)
            done = annotated(nlp, some) if is_named else (as_list(nlp, doc, rng) for doc in some)
            with replacing(path) as draft:
                DocBin(kept, docs=done if args.referee else map(with_line_starts, done)).to_disk(draft)


if __name__ == "__main__":
    main()
