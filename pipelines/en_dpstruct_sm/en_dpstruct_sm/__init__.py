"""A small English pipeline of spacy_dpstruct's components. `spacy.load("en_dpstruct_sm")` calls `load`."""

from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.util import load_model_from_path


def load(**overrides: Any) -> Language:
    return load_model_from_path(Path(__file__).parent, **overrides)
