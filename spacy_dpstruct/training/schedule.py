"""The learning rate of the shipped configs, and the record of how far a run has come."""

import itertools
import warnings
from collections.abc import Callable, Iterable
from typing import Any

from spacy.language import Language
from spacy.util import registry

STEP_KEY = "dpstruct_step"  # in a pipeline's meta


@registry.schedules("spacy_dpstruct.linear_decay.v1")
def linear_decay(rate: float, steps: int | str, warmup: float = 0.0, start: int = 0) -> Iterable[float]:
    """Lower the learning rate in a straight line from `rate` to zero.

    Where training has no known end, the rate stays at a quarter of `rate`. That is so when `steps` is 0,
    which is spaCy's "no limit". It is also so after `nlp.resume_training()`, which leaves the text
    `${training.max_steps}` in the place of a number.

    Args:
        rate: The peak of the learning rate.
        steps: The number of steps in this run. The shipped configs set it to `training.max_steps`.
        warmup: The share of the steps over which the rate first rises from zero.
        start: The steps that earlier runs made. This run has the last `steps` of a schedule of
            `start + steps`.

    Examples:
        ```ini
        [training.optimizer.learn_rate]
        @schedules = "spacy_dpstruct.linear_decay.v1"
        rate = 0.002
        steps = 6000
        warmup = 0.05
        ```
    """
    for step in itertools.count(start):
        if isinstance(steps, int) and steps:
            total = start + steps
            yield rate * max(0.0, 1 - step / total) * (step + 1) / max(step + 1, warmup * total)
        else:
            yield rate / 4


@registry.callbacks("spacy_dpstruct.record_step.v1")
def make_step_recorder() -> Callable[[Language, dict[str, Any]], None]:
    """Record in each checkpoint's meta the step at which it was saved.

    `spacy dpstruct config` reads that step to continue an interrupted run, and puts this callback in the
    configs that it writes.

    Examples:
        ```ini
        [training.before_update]
        @callbacks = "spacy_dpstruct.record_step.v1"
        ```
    """
    return _record_step


def _record_step(nlp: Language, progress: dict[str, Any]) -> None:
    nlp.meta[STEP_KEY] = progress["step"]
    if progress["step"] == 0:
        training = nlp.config.interpolate()["training"]
        if 0 < training["max_steps"] < training["eval_frequency"]:
            warnings.warn(
                f"This run ends at step {training['max_steps']}, before it is scored again, so model-best "
                "will be the model of step 0. Use model-last, or lower --training.eval_frequency.",
                stacklevel=2,
            )
