"""Saving a listener with its own copy of the encoder, so that one `add_pipe(source=...)` can move it."""

import functools
from collections.abc import Callable

from spacy.language import Language
from spacy.util import load_model_from_config, registry


@registry.callbacks("spacy_dpstruct.own_encoder.v1")
def make_callback(component: str) -> Callable[[Language], Language]:
    """Save one component with its own copy of a shared encoder, so that it can be sourced as it is.

    Training goes on with the shared encoder. The saved pipeline runs the encoder twice.

    Args:
        component: The name of the component that listens to the encoder.

    Examples:
        ```ini
        [training.before_to_disk]
        @callbacks = "spacy_dpstruct.own_encoder.v1"
        component = "cky_parser"
        ```
    """
    return functools.partial(_with_own_encoder, component)


def _with_own_encoder(component: str, nlp: Language) -> Language:
    for name, pipe in nlp.pipeline:
        if component in getattr(pipe, "listening_components", ()):
            copy = load_model_from_config(nlp.config).from_bytes(nlp.to_bytes())
            copy.replace_listeners(name, component, ["model.tok2vec"])
            return copy
    return nlp
