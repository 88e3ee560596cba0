"""Complete training configs: from a shipped one, or to go on training a saved pipeline."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from spacy.util import get_lang_class, load_config, load_config_from_str, load_meta, load_model_from_config
from thinc.api import Config

from ..training.schedule import STEP_KEY
from . import CONFIGS
from .transformer_config import use_transformer

_SCHEDULE = "spacy_dpstruct.linear_decay.v1"
_LEARNT_TOKENIZER = "spacy_dpstruct.Tokenizer.v1"


def shipped_configs() -> dict[str, Path]:
    """Each config's file by its name, with those of `papers/` last."""
    paths = sorted(CONFIGS.rglob("*.cfg"), key=lambda path: (len(path.parts), path))
    return {path.relative_to(CONFIGS).with_suffix("").as_posix(): path for path in paths}


def description(path: Path) -> str:
    """The comment on a shipped config's first line."""
    return path.read_text(encoding="utf8").partition("\n")[0].removeprefix("# ")


def find_config(name: str) -> Path:
    """The file of a shipped config, or else `name` as a path."""
    shipped = shipped_configs()
    if not (path := shipped.get(name, Path(name).expanduser())).is_file():
        raise ValueError(f"Unknown config '{name}'. Give a path, or choose from: {', '.join(shipped)}.")
    return path


def make_config(
    name: str,
    *,
    lang: str | None = None,
    transformer: str | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Config:
    """A config with every default filled in. The keys of `overrides` are dotted, as for `spacy train`."""
    config = load_config(find_config(name))
    if lang:
        try:
            get_lang_class(lang)()
        except ImportError as error:
            raise ValueError(f"--lang {lang} cannot be loaded (xx suits any language): {error}") from None
        config["nlp"]["lang"] = lang
    if transformer:
        use_transformer(config, transformer)
    _record_steps(config)
    config = _overridden(config, overrides)
    sourced = {name: block for name, block in config.get("components", {}).items() if "source" in block}
    filled = load_model_from_config(config, auto_fill=True).config
    filled["components"].update(sourced)  # filled in, they would start from nothing
    return filled


def continuing_config(
    pipeline: Path, *, step: int | None = None, overrides: Mapping[str, Any] | None = None
) -> tuple[Config, int]:
    """A config that trains a saved pipeline further, and the step of its schedule at which it starts.

    A run that was cut short gets the rest of its schedule, and any other pipeline a whole one.
    step: the step of its run at which it was saved, if it does not record that. 0 gives a whole schedule.
    """
    config = load_config(pipeline / "config.cfg")
    training, values = config["training"], config.interpolate()["training"]
    config["components"] = {name: {"source": str(pipeline.resolve())} for name in config["components"]}
    config["initialize"]["components"] = {}
    if config["nlp"]["tokenizer"]["@tokenizers"] == _LEARNT_TOKENIZER:  # or the new corpus would replace it
        copying = {"@callbacks": "spacy.copy_from_base_model.v1", "tokenizer": str(pipeline.resolve())}
        config["initialize"]["before_init"] = copying
    anew = step == 0
    step = load_meta(pipeline / "meta.json").get(STEP_KEY, 0) if step is None else step
    schedule, start = training["optimizer"]["learn_rate"], 0
    if isinstance(schedule, dict) and schedule["@schedules"] == _SCHEDULE:
        done, left = schedule.get("start", 0) + step, values["max_steps"] - step
        start = done if left > 0 and not anew else 0
        schedule.update(start=start, steps="${training.max_steps}")
        training["max_steps"] = values["max_steps"] and done + left - start
    if values["seed"] is not None:  # or the run would meet its first batches again
        training["seed"] = values["seed"] + step
    _record_steps(config)
    _read_train_alone(config, overrides or {})
    return _overridden(config, overrides), start


def _read_train_alone(config: Config, overrides: Mapping[str, Any]) -> None:
    """Let `--paths.train` be all that training needs, where the pipeline does not record its corpora."""
    paths = config["paths"]
    missing = {key for key, path in paths.items() if not overrides.get(f"paths.{key}", path)}
    if any(f"${{paths.{key}}}" in str(config["corpora"].get("train")) for key in missing - {"train"}):
        config["corpora"]["train"] = {"@readers": "spacy_dpstruct.Corpus.v1", "path": "${paths.train}"}
        config["corpora"]["train"] |= {"max_sentences": 4, "shuffle": True}
    if "dev" in missing:
        paths["dev"] = "${paths.train}"


def _record_steps(config: Config) -> None:
    training = config.setdefault("training", {})
    training["before_update"] = training.get("before_update") or {
        "@callbacks": "spacy_dpstruct.record_step.v1"
    }


def _overridden(config: Config, overrides: Mapping[str, Any] | None) -> Config:
    return load_config_from_str(config.to_str(interpolate=False), overrides=dict(overrides or {}))
