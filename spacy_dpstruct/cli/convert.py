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
    output_path: Annotated[Path, Argument(metavar="OUTPUT", help="The `.spacy` file to write.")],
    format: Annotated[
        str,
        Option(
            metavar="NAME",
            help="`conllu`, `columns`, `jsonl`, `brat`, `webanno`, `brackets`, `propbank` or `words`.",
        ),
    ],
    lang: Annotated[
        str,
        Option(metavar="CODE", help="The language, whose tokenizer divides the texts of `jsonl` and `brat`."),
    ] = "en",
    encoding: Encoding = "utf-8-sig",
    sentences_per_doc: Annotated[
        int,
        Option(metavar="N", help="The most sentences in one Doc. A Doc never spans two documents or files."),
    ] = 10,
    columns: Annotated[
        str | None,
        Option(
            metavar="A,B",
            help="For `columns`: what each column holds, from the left. The names are `word`, `tag`, "
            "`pos`, `ents`, `spans`, `spans:KEY`, `sent`, `misc`, and `_` for nothing. A final `...` "
            "repeats the last name, as in `word,spans...` for nested spans. By default the word is "
            "first and the entity tag last.",
        ),
    ] = None,
    words: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="For `propbank`: the CoNLL-U file that has the words which the skeletons lack.",
        ),
    ] = None,
    spans_key: Annotated[
        str | None,
        Option(
            metavar="KEY",
            help="For `jsonl`, `brat` and `webanno`: the span group to fill in the place of `doc.ents`. "
            "Its spans may overlap.",
        ),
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
        str | None, Option(metavar="REGEX", help="Leave out the lines in which this pattern is found.")
    ] = None,
    strip: Annotated[
        str | None,
        Option(
            metavar="REGEX",
            help="Remove this pattern from each word of a file that is divided into words: `'^en:'` for "
            "WikiANN, or `'-[^-]+$'` for IcePaHC's lemmas.",
        ),
    ] = None,
    drop_labels: Annotated[
        str | None, Option(metavar="A,B", help="Leave out the spans and brackets that have these labels.")
    ] = None,
    label: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="The label for tags without a type, which are `B`, `I` and `O` alone. The default is "
            "`ENTITY`.",
        ),
    ] = None,
    split_sentences: Annotated[
        bool,
        Option(
            "--split-sentences",
            help="For `jsonl` and `brat`: mark sentences at final punctuation and line breaks, but never "
            "inside a span. Use it for texts of more than a few paragraphs.",
        ),
    ] = False,
    text_key: Annotated[
        str | None,
        Option(
            metavar="KEY",
            help="For `jsonl`: the field that holds the text, if it is not the layout's usual one.",
        ),
    ] = None,
    spans_field: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Where the spans are: a field of `jsonl`, a key in the MISC column of `conllu`, or a "
            "layer of `webanno`.",
        ),
    ] = None,
    tag_names: Annotated[
        str | None,
        Option(
            metavar="A,B",
            help="For `jsonl`: the names of numbered tags or labels, as in `O,B-PER,I-PER` or `4=PER,5=LOC`.",
        ),
    ] = None,
    offsets: Annotated[
        str | None,
        Option(
            metavar="UNIT",
            help="For `jsonl`: what offsets count, which is `characters`, `utf16` or `bytes` of UTF-8. By "
            "default it is whichever of the first two makes more spans whole words.",
        ),
    ] = None,
    inclusive_ends: Annotated[
        bool,
        Option(
            "--inclusive-ends",
            help="For `jsonl`: read a span's end as its last character, and not as the one after it.",
        ),
    ] = False,
    annotator: Annotated[
        str | None,
        Option(
            metavar="NAMES",
            help="Whose spans count where annotators disagree. Names, as in `kim,lee`, take the version of "
            "the first who labelled the text. `last` takes the last version, and `all` the spans of "
            "all versions.",
        ),
    ] = None,
    keep_predicted: Annotated[
        bool,
        Option(
            "--keep-predicted",
            help="For `jsonl`: read a model's spans as gold, even if they show no sign of review.",
        ),
    ] = False,
    outside: Annotated[
        str | None, Option(metavar="TAG", help="The tag of words outside all spans, if it is not `O`.")
    ] = None,
    as_is: Annotated[
        bool,
        Option(
            "--as-is",
            help="Only warn of a reading that cannot have been meant, and convert the file all the same.",
        ),
    ] = False,
) -> None:
    """Convert a corpus to a `.spacy` file.

    \b
    Examples:
      spacy dpstruct convert train.conllu train.spacy --format conllu
      spacy dpstruct convert eng.train train.spacy --format columns --columns word,tag,spans:chunks,ents

    The command counts each layer's annotations by label, lists what it did not read, and shows the first
    sentence. Read that report before you train.

    A broken file stops the command, and nothing is written. So does a reading that cannot have been meant,
    such as a header taken for a word; the message then names the option that settles it.
    """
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
