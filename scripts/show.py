"""Print what a trained pipeline makes of a text: tags, entities, heads and trees, as far as it has them."""

import argparse
from collections.abc import Callable

import spacy
from spacy.tokens import Span, Token
from wasabi import table

# The attribute that a pipeline must have set, the column's heading, and its cell.
COLUMNS: list[tuple[str, str, Callable[[Token], str]]] = [
    ("ORTH", "Word", lambda token: token.text),
    ("TAG", "Tag", lambda token: token.tag_),
    ("POS", "POS", lambda token: token.pos_),
    ("ENT_IOB", "Entity", lambda token: token.ent_type_ and f"{token.ent_iob_}-{token.ent_type_}"),
    ("DEP", "Head", lambda token: token.head.text),
    ("DEP", "Relation", lambda token: token.dep_),
]


def describe(sentence: Span) -> str:
    columns = [(name, cell) for attribute, name, cell in COLUMNS if sentence.doc.has_annotation(attribute)]
    rows = [[cell(token) for _, cell in columns] for token in sentence if not token.is_space]
    text = table(rows, header=[name for name, _ in columns], divider=True)
    if "constituents" in sentence.doc.spans:
        text += f"\n{sentence._.parse_string}\n"
    return text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a pipeline's folder or package name")
    parser.add_argument("text")
    args = parser.parse_args()
    doc = spacy.load(args.model)(args.text)
    for sentence in doc.sents if doc.has_annotation("SENT_START") else [doc[:]]:
        print(describe(sentence))


if __name__ == "__main__":
    main()
