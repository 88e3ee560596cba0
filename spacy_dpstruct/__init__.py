"""Exact structured prediction for spaCy."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from spacy.tokens import Doc

__all__ = ["mend", "register_extensions"]


def register_extensions(spans_key: str = "constituents") -> None:
    """Register the getters on Docs, spans and tokens, for a process that reads Docs and loads no pipeline."""
    # Imported here, so that `spacy_dpstruct.structures` needs no spaCy.
    from .annotations.getters import register_confidences
    from .roles import register_getter
    from .trees import register_getters

    register_confidences()
    register_getter()
    register_getters(spans_key)


def mend(doc: "Doc") -> "Doc":
    """Fit a Doc's trees, other span groups and confidences to its tokens, after `retokenize` or `as_doc`."""
    from .annotations import mending

    return mending.mend(doc)
