"""Warnings of training settings that run without an error, and learn badly."""

import sys
import warnings
from collections.abc import Iterator
from typing import Any

from spacy.language import Language
from thinc.api import Model

_ADVICE = "For a config that has one, run `spacy dpstruct config NAME OUTPUT.cfg --transformer MODEL`."


def check_command_line() -> None:
    """`spacy init config` tells the components that it builds nothing of its options."""
    if sys.argv[1:3] == ["init", "config"] and {"--gpu", "-G"} & set(sys.argv):
        message = "`spacy init config --gpu` gives spacy_dpstruct's components no transformer."
        warnings.warn(f"{message} {_ADVICE}", stacklevel=1)


def check_training_config(nlp: Language, model: Model) -> None:
    """model: that of the component which is about to be trained."""
    config = nlp.config
    training = config["training"]
    if training.get("accumulate_gradient", 1) != 1 and any(map(_scales_loss, _blocks(config["components"]))):
        warnings.warn(
            "With both mixed_precision and accumulate_gradient, the transformer learns from the last "
            "sub-batch alone. Set accumulate_gradient = 1, or use the model spacy_dpstruct.Transformer.v1.",
            stacklevel=2,
        )
    # What `spacy init config --gpu` writes. It gives a transformer only to spaCy's own components.
    has_gpu_preset = any(
        block.get("@schedules") == "warmup_linear.v1" and block.get("initial_rate") == 5e-5
        for block in _blocks(training)
    )
    if has_gpu_preset and not any("transformer" in node.name for node in model.walk()):
        warnings.warn(
            "This config has the learning rate for a transformer, as `spacy init config --gpu` writes it, "
            f"but spacy_dpstruct's components in it have no transformer. {_ADVICE}",
            stacklevel=2,
        )


def _blocks(section: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield section
    for value in section.values():
        if isinstance(value, dict):
            yield from _blocks(value)


def _scales_loss(block: dict[str, Any]) -> bool:
    return bool(block.get("mixed_precision")) and block.get("grad_scaler_config", {}).get("enabled", True)
