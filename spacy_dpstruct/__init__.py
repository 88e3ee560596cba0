"""Exact structured prediction for spaCy."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from spacy.tokens import Doc

__all__ = ["mend", "read_annotated", "register_extensions"]


def register_extensions(spans_key: str = "constituents") -> None:
    """Register the getters for confidences, trees and roles on Docs, spans and tokens.

    Loading a pipeline does this too, so call it only in a process that reads saved Docs and loads none.

    Args:
        spans_key: The span group that holds the trees.

    Examples:
        >>> import spacy_dpstruct
        >>> from spacy.tokens import Span
        >>> spacy_dpstruct.register_extensions()
        >>> Span.has_extension("confidence"), Span.has_extension("parse_string")
        (True, True)
    """
    # Imported here, so that `spacy_dpstruct.structures` needs no spaCy.
    from .annotations.getters import register_confidences
    from .roles import register_getter
    from .trees import register_getters

    register_confidences()
    register_getter()
    register_getters(spans_key)


def read_annotated(folder: str | Path, *, lang: str | None = None) -> Iterator["Doc"]:
    """Read the Docs that `spacy dpstruct annotate` wrote, with their getters and noun chunks working.

    Args:
        folder: The output of `annotate`. Any other `.spacy` file, or folder of them, is read too.
        lang: The Docs' language. By default it is the one that `annotate` recorded, or else English.

    Returns:
        The Docs, one at a time and in the order of the input.

    Raises:
        ValueError: A shard is unfinished, missing or cut short.

    Examples:
        >>> import spacy, spacy_dpstruct
        >>> from spacy.tokens import DocBin
        >>> DocBin(docs=[spacy.blank("de")("Eulen jagen.")]).to_disk("saved.spacy")
        >>> [(doc.text, doc.lang_) for doc in spacy_dpstruct.read_annotated("saved.spacy", lang="de")]
        [('Eulen jagen.', 'de')]
    """
    from .batch import annotated

    register_extensions()
    return annotated.read_annotated(Path(folder), lang)


def mend(doc: "Doc") -> "Doc":
    """Make all of a Doc's span groups and confidences follow its tokens when those are merged or split.

    The groups that this package's components write do so already. Call `mend` for groups of your own, and for
    a Doc that came out of a `DocBin`, bytes or `n_process`. It works before or after retokenizing.

    Args:
        doc: The Doc, which is changed in place.

    Returns:
        The same Doc.

    Examples:
        >>> import spacy, spacy_dpstruct
        >>> doc = spacy.blank("en")("New York has owls")
        >>> doc.spans["birds"] = [doc[3:4]]
        >>> with spacy_dpstruct.mend(doc).retokenize() as retokenizer:
        ...     retokenizer.merge(doc[0:2])
        >>> [(span.text, span.start) for span in doc.spans["birds"]]
        [('owls', 2)]
    """
    from .annotations.confidences import consolidate
    from .span_groups import fitted

    for key, group in list(doc.spans.items()):
        doc.spans[key] = fitted(group, doc)
    consolidate(doc)
    return doc
