"""Every corpus format, as one row of one table."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial

from spacy.tokens import Doc

from .brackets import read_brackets
from .brat import read_brat
from .columns import read_columns
from .conllu import read_conllu
from .json_writer import LAYOUTS
from .jsonl import read_jsonl
from .options import Options
from .passages import Passage
from .propbank import read_propbank
from .sentence import Sentence
from .source import Source
from .webanno import read_webanno
from .words import read_words
from .writing import export_brackets, export_columns, export_conllu, export_json, export_words

Unit = Sentence | Passage


@dataclass(frozen=True)
class Format:
    """How one format is read and written."""

    read: Callable[[Source], Iterable[Unit]]
    write: Callable[[Iterable[Doc], Options], str] | None
    suffixes: tuple[str, ...] = ()  # of the files that are read in a folder; without any, all are read
    read_options: tuple[str, ...] = ("strip",)  # an option that no row lists is for every format
    write_options: tuple[str, ...] = ()
    companion: str = ""  # the suffix of a second file that is read with each of those
    span_advice: str = ""  # for a corpus in which no spans were found
    sentence_advice: str = ""  # for a corpus with a very long sentence


_OF_TEXTS = ("spans_key", "split_sentences", "annotator")
_OF_TAGS = ("strip", "label", "outside")
_JSON = Format(
    read_jsonl,
    None,
    (".jsonl", ".json", ".ndjson"),
    (
        *_OF_TEXTS,
        *_OF_TAGS,
        "text_key",
        "spans_field",
        "tag_names",
        "offsets",
        "inclusive_ends",
        "keep_predicted",
    ),
    ("spans_key",),
    span_advice="; --spans-field names the field that holds them",
    sentence_advice="; --split-sentences divides long texts",
)
FORMATS = {
    "conllu": Format(
        read_conllu,
        export_conllu,
        (".conllu", ".conllup", ".conll", ".conllx"),
        ("strip", "spans_field", "outside"),
        span_advice="; --spans-field names the key in MISC that holds the tags",
    ),
    "columns": Format(
        read_columns,
        export_columns,
        read_options=(*_OF_TAGS, "columns"),
        write_options=("columns",),
        span_advice="; --columns says which column holds the tags",
        sentence_advice="; empty lines part sentences, and so does a sent or misc column in --columns",
    ),
    **{layout: replace(_JSON, write=partial(export_json, layout)) for layout in LAYOUTS},
    "brat": Format(
        read_brat,
        None,
        (".ann",),
        _OF_TEXTS,
        companion=".txt",
        sentence_advice="; --split-sentences divides long lines",
    ),
    "webanno": Format(
        read_webanno,
        None,
        (".tsv",),
        ("spans_key", "annotator", "spans_field"),
        span_advice="; --spans-field names the layer that holds them",
    ),
    "brackets": Format(read_brackets, export_brackets, (".mrg", ".ptb", ".parse", ".tree", ".trees", ".psd")),
    "propbank": Format(read_propbank, None, (".gold_conll", "_gold_conll"), ("strip", "words")),
    "words": Format(read_words, export_words, sentence_advice="; each line should hold one sentence"),
}
WRITERS = {name: row.write for name, row in FORMATS.items() if row.write}


def check_format(name: str, options: Options, accepted: Mapping[str, tuple[str, ...]]) -> None:
    """Refuse an unknown format, or an option that is for other formats. accepted: each format's options."""
    if name not in accepted:
        raise ValueError(f"--format must be one of {', '.join(accepted)}, not {name!r}")
    for option, value in vars(options).items():
        owners = [format for format, names in accepted.items() if option in names]
        if value not in (None, False) and owners and name not in owners:
            raise ValueError(f"--{option.replace('_', '-')} is only for --format {' or '.join(owners)}")
