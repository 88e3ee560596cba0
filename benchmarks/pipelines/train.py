"""Train one pipeline as `spacy train` does, and record its dev score against CPU time.

    python benchmarks/pipelines/train.py CONFIG TRAIN.spacy DEV.spacy OUTPUT_DIR

CONFIG is a file, or stock components such as `tagger,parser` for `spacy init config`'s efficiency preset.
"""

import json
import resource
import sys
import time
from pathlib import Path

from spacy.cli.init_config import init_config
from spacy.training.initialize import init_nlp
from spacy.training.loop import create_train_batches, train_while_improving
from spacy.util import load_config, load_config_from_str, registry, resolve_dot_names
from thinc.api import Config

from spacy_dpstruct.evaluation.pipelines import read_examples
from spacy_dpstruct.evaluation.scoring import score

STOCK = {"training.max_epochs": 12, "training.patience": 0, "training.batcher.size": 1000}


def make_config(name: str, train: Path, dev: Path) -> Config:
    paths = {"paths.train": str(train), "paths.dev": str(dev)}
    if name.endswith(".cfg"):
        return load_config(name, overrides=paths)
    preset = init_config(lang="en", pipeline=name.split(","), optimize="efficiency")
    preset["training"]["batcher"]["size"] = 0  # a schedule cannot be overridden by a number
    return load_config_from_str(preset.to_str(), overrides=paths | STOCK)


def main(name: str, train: Path, dev: Path, output: Path) -> None:
    started = time.process_time()
    nlp = init_nlp(make_config(name, train, dev))
    config = nlp.config.interpolate()
    settings = registry.resolve({k: v for k, v in config["training"].items() if k != "score_weights"})
    (corpus,) = resolve_dot_names(config, [settings["train_corpus"]])
    optimizer = settings["optimizer"]
    parses = any("token.head" in nlp.get_pipe_meta(pipe).assigns for pipe in nlp.pipe_names)
    target, key = ("heads", "dep_las") if parses else ("ents", "ents_f")
    curve: list[tuple[float, float]] = []
    output.mkdir(parents=True, exist_ok=True)

    def evaluate() -> tuple[float, dict]:
        """Both systems are scored alike, and neither pays for being scored or saved."""
        nonlocal started
        paused = time.process_time()
        examples = read_examples(nlp, dev, gold_words=True, gold_sentences=True)
        with nlp.use_params(optimizer.averages):
            list(nlp.pipe(example.predicted for example in examples))
            result = score(examples, target=target)[key]
            if all(result > earlier for _, earlier in curve):
                nlp.to_disk(output / "model")
        curve.append((paused - started, result))
        print(f"{paused - started:7.0f} CPU seconds: {key} {100 * result:.2f}", flush=True)
        started += time.process_time() - paused
        return result, {}

    for _ in train_while_improving(
        nlp,
        optimizer,
        create_train_batches(nlp, corpus, settings["batcher"], settings["max_epochs"]),
        evaluate,
        dropout=settings["dropout"],
        eval_frequency=settings["eval_frequency"],
        accumulate_gradient=settings["accumulate_gradient"],
        patience=settings["patience"],
        max_steps=settings["max_steps"],
        exclude=[],
        annotating_components=[],
        before_update=None,
    ):
        pass
    evaluate()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    (output / "training.json").write_text(json.dumps({"curve": curve, "peak_mb": peak}))


if __name__ == "__main__":
    main(sys.argv[1], *map(Path, sys.argv[2:]))
