"""Have en_core_web_trf annotate the paragraphs. A run that was stopped goes on where it was."""

import argparse
from pathlib import Path

import spacy
import srsly
from spacy.tokens import DocBin
from spacy.util import minibatch

from spacy_dpstruct.files import replacing
from spacy_dpstruct.progress import progress

PARAGRAPHS_PER_FILE = 400
LAYERS = ["TAG", "POS", "LEMMA", "HEAD", "DEP", "SENT_START", "ENT_IOB", "ENT_TYPE"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paragraphs", type=Path, help="the folder that sources.py wrote them to")
    parser.add_argument("output", type=Path)
    args = parser.parse_args()
    # In float32: with 8-bit products, it agrees with itself on only nine entities in ten.
    nlp = spacy.load("en_core_web_trf", config={"components.transformer.model.with_spans.stride": 128})
    for file in progress(sorted(args.paragraphs.glob("*/*.jsonl")), "Annotating"):
        for number, rows in enumerate(minibatch(srsly.read_jsonl(file), PARAGRAPHS_PER_FILE)):
            if (path := args.output / file.parent.name / f"{file.stem}-{number:02}.spacy").exists():
                continue
            texts = sorted((row["text"] for row in rows), key=len)  # for less padding
            docs = dict(zip(texts, nlp.pipe(texts, batch_size=8), strict=True))
            saved = DocBin(LAYERS, store_user_data=True)
            for row in rows:
                docs[row["text"]].user_data = {"document": row["document"]}
                saved.add(docs[row["text"]])
            with replacing(path) as draft:
                saved.to_disk(draft)


if __name__ == "__main__":
    main()
