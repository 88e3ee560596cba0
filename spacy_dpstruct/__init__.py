"""Exact structured prediction for spaCy."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from spacy.tokens import Doc

__all__ = ["mend", "read_annotated", "register_extensions"]


def register_extensions(spans_key: str = "constituents") -> None:
    """Register the getters on Docs, spans and tokens, for a process that reads Docs and loads no pipeline."""
    # Imported here, so that `spacy_dpstruct.structures` needs no spaCy.
    from .annotations.getters import register_confidences
    from .roles import register_getter
    from .trees import register_getters

    register_confidences()
    register_getter()
    register_getters(spans_key)


def read_annotated(folder: str | Path, *, lang: str | None = None) -> Iterator["Doc"]:
    """Return the Docs that `annotate` wrote, one at a time and in order, with their getters and noun chunks.

    A folder whose shards are unfinished, missing or cut short raises a ValueError. Other .spacy files and
    folders of them are read too.
    lang: the Docs' language. By default it is the one that `annotate` recorded, or else English.
    """
    from .batch import annotated

    register_extensions()
    return annotated.read_annotated(Path(folder), lang)


def mend(doc: "Doc") -> "Doc":
    """Fit all of a Doc's span groups and confidences to its tokens, and keep the groups so from now on."""
    from .annotations.confidences import consolidate
    from .span_groups import fitted

    for key, group in list(doc.spans.items()):
        doc.spans[key] = fitted(group, doc)
    consolidate(doc)
    return doc
