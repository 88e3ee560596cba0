"""`spacy dpstruct convert`."""

from pathlib import Path
from typing import Annotated

import spacy
import typer
from spacy.tokens import DocBin
from typer import Argument, Option

from ..files import check_output, replacing
from ..progress import progress
from .messages import plain_messages
from .options import Encoding


def convert(
    input_path: Annotated[Path, Argument(metavar="INPUT", help="A corpus file, or a folder of them.")],
    output_path: Annotated[Path, Argument(metavar="OUTPUT", help="The .spacy file to write.")],
    format: Annotated[
        str, Option(help="conllu, columns, jsonl, brat, webanno, brackets, propbank or words.")
    ],
    lang: Annotated[
        str, Option(help="The language's code. Its tokenizer divides JSONL and brat texts.")
    ] = "en",
    encoding: Encoding = "utf-8-sig",
    sentences_per_doc: Annotated[int, Option(help="The most sentences in one Doc.")] = 10,
    columns: Annotated[
        str | None,
        Option(
            help="For columns: what each holds, from word, tag, pos, ents, spans, spans:KEY, sent, misc "
            "and _, as in _,word,ents or, for nested spans, 'word,spans...'. By default the word is first "
            "and the entity tag last."
        ),
    ] = None,
    words: Annotated[
        Path | None, Option(help="For propbank: the CoNLL-U file with the skeletons' words.")
    ] = None,
    spans_key: Annotated[
        str | None, Option(help="For jsonl, brat and webanno: fill this span group instead of doc.ents.")
    ] = None,
    without_gold: Annotated[
        bool,
        Option(
            "--without-gold",
            help="Leave out tags, features, heads, spans and trees, so that a pipeline predicts them afresh.",
        ),
    ] = False,
    header: Annotated[bool, Option("--header", help="Leave out the first line of each file.")] = False,
    skip_lines: Annotated[
        str | None, Option(metavar="REGEX", help="Leave out the lines in which this is found.")
    ] = None,
    strip: Annotated[
        str | None, Option(metavar="REGEX", help="Remove this from every word, as in '^en:'.")
    ] = None,
    drop_labels: Annotated[
        str | None, Option(help="Leave out the spans and brackets with these labels, as in MISC,OTH.")
    ] = None,
    label: Annotated[
        str | None, Option(help="The label for tags that are B, I and O alone. By default ENTITY.")
    ] = None,
    split_sentences: Annotated[
        bool, Option("--split-sentences", help="For jsonl and brat: divide texts into sentences.")
    ] = False,
    text_key: Annotated[
        str | None, Option(help="For jsonl: the field with the text. By default text.")
    ] = None,
    spans_field: Annotated[
        str | None,
        Option(help="For jsonl, conllu and webanno: the field, key in MISC or layer with the spans."),
    ] = None,
    tag_names: Annotated[
        str | None,
        Option(help="For jsonl: the names of numbered tags or labels, as in O,B-PER,I-PER or 4=PER,5=LOC."),
    ] = None,
    offsets: Annotated[
        str | None,
        Option(help="For jsonl: characters, utf16 or bytes. By default, whichever of the first two fits."),
    ] = None,
    inclusive_ends: Annotated[
        bool, Option("--inclusive-ends", help="For jsonl: a span's end is its last character.")
    ] = False,
    annotator: Annotated[
        str | None,
        Option(help="Whose spans count where annotators disagree: names in order of trust, last or all."),
    ] = None,
    keep_predicted: Annotated[
        bool,
        Option(
            "--keep-predicted", help="For jsonl: read a model's spans that show no sign of review as gold."
        ),
    ] = False,
    outside: Annotated[
        str | None, Option(metavar="TAG", help="The tag of words outside all spans, if it is not O.")
    ] = None,
    as_is: Annotated[
        bool, Option("--as-is", help="Only warn of a reading that seems impossible to have been meant.")
    ] = False,
) -> None:
    """Convert a corpus to a .spacy file for training or evaluation."""
    arguments = dict(locals())  # those that are fields of `Options` go on to `read_corpus`
    from ..formats import read_corpus
    from ..formats.options import Options
    from ..formats.summary import Summary

    summary = Summary()
    with plain_messages():
        # spaCy reads only this suffix, and the check keeps swapped arguments from overwriting a corpus.
        if output_path.suffix != ".spacy" or output_path.is_dir():
            raise ValueError(f"OUTPUT must be a file whose name ends in .spacy, not {output_path}")
        # A folder's .spacy files are no part of its corpus, so an earlier output there is replaced.
        check_output(output_path, None if input_path.is_dir() else input_path, words)
        try:
            nlp = spacy.blank(lang)
        except ImportError as error:
            raise ValueError(f"--lang {lang} cannot be loaded (xx suits any language): {error}") from None
        options = {name: value for name, value in arguments.items() if name in Options.__annotations__}
        docs = read_corpus(input_path, format, nlp, encoding=encoding, summary=summary, **options)
        corpus = DocBin(store_user_data=True, docs=progress(docs, "Reading", unit=" Docs"))
        with replacing(output_path) as draft:
            draft.write_bytes(corpus.to_bytes())
    typer.echo(f"Wrote {len(corpus):,} Docs ({sum(map(len, corpus.tokens)):,} words) to {output_path}")
    typer.echo("\n".join(summary.lines()).encode(errors="backslashreplace"))  # UTF-8, as `export` writes
