"""A ready English pipeline of spacy_dpstruct's components. `spacy.load` calls `load`."""

import importlib.util
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.util import load_model_from_path


def load(**overrides: Any) -> Language:
    if importlib.util.find_spec("spacy_dpstruct") is None:
        raise ImportError(
            f"{__name__} needs the plugin spacy_dpstruct, which is not on PyPI. "
            "Install it from the repository that this pipeline came from."
        )
    if overrides.get("enable"):  # spaCy would refuse to enable a component that is disabled by default
        overrides["config"] = {"nlp.disabled": [], **overrides.get("config", {})}
    return load_model_from_path(Path(__file__).parent, **overrides)
