"""The learning rate of the shipped configs."""

import itertools
from collections.abc import Iterable

from spacy.util import registry


@registry.schedules("spacy_dpstruct.linear_decay.v1")
def linear_decay(rate: float, steps: int) -> Iterable[float]:
    """From `rate` to zero over `steps`. With 0 steps, spaCy's "no limit", it stays at `rate`.

    Thinc's `warmup_linear` would then be zero throughout, and nothing would be learnt.
    """
    for step in itertools.count():
        yield rate * max(0.0, 1 - step / steps) if steps else rate
