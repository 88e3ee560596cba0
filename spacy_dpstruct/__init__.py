"""Exact structured prediction for spaCy."""

__all__ = ["register_extensions"]


def register_extensions(spans_key: str = "constituents") -> None:
    """Register the confidence and tree getters, for a process that reads saved Docs and loads no pipeline."""
    # Imported here, so that `spacy_dpstruct.structures` needs no spaCy.
    from .pipeline.extensions import register_confidences
    from .trees import register_getters

    register_confidences()
    register_getters(spans_key)
