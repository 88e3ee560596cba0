"""Exact structured prediction for spaCy."""

__all__ = ["register_extensions"]


def register_extensions(spans_key: str = "constituents") -> None:
    """Register the getters on Docs, spans and tokens, for a process that reads Docs and loads no pipeline."""
    # Imported here, so that `spacy_dpstruct.structures` needs no spaCy.
    from .annotations.extensions import register_confidences
    from .roles import register_getter
    from .trees import register_getters

    register_confidences()
    register_getter()
    register_getters(spans_key)
