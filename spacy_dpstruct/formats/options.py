"""The options that say how a corpus is read and written."""

from dataclasses import dataclass
from pathlib import Path

from ..trees.storage import TREE_KEY


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options of `convert` and `export`, spelled with underscores. Their help says what each means."""

    sentences_per_doc: int = 10
    columns: str | None = None
    words: str | Path | None = None
    spans_key: str | None = None
    tree_key: str = TREE_KEY
    without_gold: bool = False
    header: bool = False
    skip_lines: str | None = None
    strip: str | None = None
    drop_labels: str | None = None
    label: str | None = None
    split_sentences: bool = False
    text_key: str | None = None
    spans_field: str | None = None
    tag_names: str | None = None
    offsets: str | None = None
    inclusive_ends: bool = False
    annotator: str | None = None
    keep_predicted: bool = False
    outside: str | None = None
    as_is: bool = False


def split_list(value: str | None) -> list[str]:
    return [name.strip() for name in value.split(",")] if value else []
