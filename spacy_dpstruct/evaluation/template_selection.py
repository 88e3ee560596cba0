"""Greedy forward selection of a model's feature templates."""

import io
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from spacy.training.initialize import init_nlp
from spacy.training.loop import create_evaluation_callback, train
from spacy.util import resolve_dot_names
from thinc.api import Config

from ..components.config_checks import sections


def select_templates(
    candidates: Sequence[str], score: Callable[[list[str]], float], min_gain: float
) -> Iterator[tuple[str, float]]:
    """Each template that is added, with the score that it reaches. It ends when none gains `min_gain`."""
    chosen: list[str] = []
    best = -float("inf")
    while left := [template for template in candidates if template not in chosen]:
        scores = {template: score([*chosen, template]) for template in left}
        winner = max(left, key=scores.__getitem__)
        if scores[winner] <= best + min_gain:
            return
        chosen.append(winner)
        yield winner, (best := scores[winner])


def templates_section(config: Config) -> dict[str, Any]:
    """The one section of a config that lists templates."""
    found = [section for section in sections(config.get("components", {})) if "templates" in section]
    if len(found) != 1:
        raise ValueError(f"The config must have one layer with `templates`, but has {len(found)}.")
    return found[0]


def dev_score(config: Config, templates: list[str]) -> float:
    """Train as `spacy train` does, without saving, and weigh the dev scores as the config says."""
    config = config.copy()
    section = templates_section(config)
    section["templates"] = templates
    if "gazetteer" not in " ".join(templates + (section.get("transition_templates") or [])):
        section["gazetteer"] = None
    nlp, _ = train(init_nlp(config), stdout=io.StringIO(), stderr=io.StringIO())
    filled = nlp.config.interpolate()
    (dev,) = resolve_dot_names(filled, [filled["training"]["dev_corpus"]])
    return create_evaluation_callback(nlp, dev, filled["training"]["score_weights"])()[0]
