"""The learning rate of the shipped configs."""

import itertools
from collections.abc import Iterable

from spacy.util import registry


@registry.schedules("spacy_dpstruct.linear_decay.v1")
def linear_decay(rate: float, steps: int | str, warmup: float = 0.0) -> Iterable[float]:
    """From `rate` to zero over `steps`, or a steady quarter of `rate` where training has no known end.

    That is when `steps` is 0, spaCy's "no limit", and when it is still the text "${training.max_steps}":
    `nlp.resume_training` builds the optimiser without filling in the config's variables.
    warmup: the share of the steps over which the rate first rises from zero.
    """
    for step in itertools.count():
        if isinstance(steps, int) and steps:
            yield rate * max(0.0, 1 - step / steps) * (step + 1) / max(step + 1, warmup * steps)
        else:
            yield rate / 4
