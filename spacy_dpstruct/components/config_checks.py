"""Training settings that would run without an error, and give a worse model."""

import warnings
from collections.abc import Iterator
from typing import Any

from spacy.language import Language
from thinc.api import Model

from ..annotations.targets import Target

_ADVICE = "For a config that has one, run `spacy dpstruct config NAME OUTPUT.cfg --transformer MODEL`."


def fit_score_weights(nlp: Language, targets: dict[str, Target]) -> None:
    """Let training choose its best model by the scores of the components' own targets.

    A factory's default weights are those of all its targets, under the default `spans_key`.
    targets: the target of each of our components, by the component's name.
    """
    weights = nlp.config["training"]["score_weights"]
    own = {key: value for target in targets.values() for key, value in target.score_weights.items()}
    others = [name for name, pipe in nlp.components if name not in targets and hasattr(pipe, "score")]
    declared = [nlp.get_pipe_meta(name).scores for name in others]
    if all(declared):  # or else any score may come from a component that declares none
        for name in targets:
            weights.update(dict.fromkeys(set(nlp.get_pipe_meta(name).scores).difference(own, *declared)))
    weights = nlp.config["training"]["score_weights"]  # spaCy scales them to a sum of 1 whenever it is asked
    weights.update(own | weights if any(weights.values()) else own)


def check_training_config(nlp: Language, model: Model) -> None:
    """Warn of settings in the pipeline's config under which a component with this model would learn badly."""
    config = nlp.config
    training = config["training"]
    if training.get("accumulate_gradient", 1) != 1 and any(map(_scales_loss, sections(config["components"]))):
        warnings.warn(
            "With both mixed_precision and accumulate_gradient, the transformer learns from the last "
            "sub-batch alone. Set accumulate_gradient = 1, or use the model spacy_dpstruct.Transformer.v1.",
            stacklevel=2,
        )
    # What `spacy init config --gpu` writes. It gives a transformer only to spaCy's own components.
    has_gpu_preset = any(
        block.get("@schedules") == "warmup_linear.v1" and block.get("initial_rate") == 5e-5
        for block in sections(training)
    )
    if has_gpu_preset and not any("transformer" in node.name for node in model.walk()):
        warnings.warn(
            "This config has the learning rate for a transformer, as `spacy init config --gpu` writes it, "
            f"but spacy_dpstruct's components in it have no transformer. {_ADVICE}",
            stacklevel=2,
        )


def sections(section: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield a config's section and all the sections below it."""
    yield section
    for value in section.values():
        if isinstance(value, dict):
            yield from sections(value)


def _scales_loss(block: dict[str, Any]) -> bool:
    return bool(block.get("mixed_precision")) and block.get("grad_scaler_config", {}).get("enabled", True)
