"""Train one pipeline as `spacy train` does, and write its CPU time and dev scores to OUTPUT/training.json.

python -m benchmarks.training.timed_training CONFIG OUTPUT [--score KEY] [overrides such as --paths.train]
"""

import argparse
import json
import time
from pathlib import Path

from spacy.language import Language
from spacy.training.initialize import init_nlp
from spacy.training.loop import create_evaluation_callback, create_train_batches, train_while_improving
from spacy.util import fix_random_seed, load_config, registry, resolve_dot_names

from spacy_dpstruct.cli.options import config_overrides
from spacy_dpstruct.evaluation.pipelines import read_examples

from .measure import accuracy, on_gold, peak_mb


def train(nlp: Language, output: Path, key: str | None, started: float) -> list[tuple[float, float]]:
    """Save model-best and model-last, and return the dev score against the CPU seconds spent learning.

    key: judge by this score of ours, on gold words and sentences, and not by the config's weights.
    started: the CPU time from which to count.
    """
    config = nlp.config.interpolate()
    fix_random_seed(config["training"]["seed"])
    weights = config["training"].pop("score_weights")
    settings = registry.resolve(config["training"])
    corpus, dev = resolve_dot_names(config, [settings["train_corpus"], settings["dev_corpus"]])
    optimizer, before_to_disk = settings["optimizer"], settings["before_to_disk"] or (lambda nlp: nlp)
    curve: list[tuple[float, float]] = []
    excluded = started

    def dev_score() -> float:
        if key is None:
            return create_evaluation_callback(nlp, dev, weights)()[0]
        examples = read_examples(nlp, Path(config["paths"]["dev"]), gold_words=True, gold_sentences=True)
        return accuracy(on_gold(nlp, examples)[1])[key]

    def evaluate() -> tuple[float, dict]:
        nonlocal excluded
        paused, result = time.process_time(), dev_score()
        if all(result > earlier for _, earlier in curve):
            before_to_disk(nlp).to_disk(output / "model-best")
        curve.append((paused - excluded, result))
        print(f"{paused - excluded:7.0f} CPU seconds: {key or 'score'} {100 * result:.2f}", flush=True)
        excluded += time.process_time() - paused
        return result, {}

    passed = "dropout", "eval_frequency", "accumulate_gradient", "patience", "max_steps", "before_update"
    is_best = None
    for _, _, is_best in train_while_improving(  # noqa: B007  None after a step that was not scored
        nlp,
        optimizer,
        create_train_batches(nlp, corpus, settings["batcher"], settings["max_epochs"]),
        evaluate,
        exclude=settings["frozen_components"],
        annotating_components=settings["annotating_components"],
        **{name: settings[name] for name in passed},
    ):
        pass
    with nlp.use_params(optimizer.averages):
        if is_best is None:
            evaluate()
        before_to_disk(nlp).to_disk(output / "model-last")
    return curve


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("config", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--score", help="such as dep_las, so that any two systems are scored alike")
    args, overrides = parser.parse_known_args()
    args.output.mkdir(parents=True, exist_ok=True)
    started = time.process_time()
    nlp = init_nlp(load_config(args.config, overrides=config_overrides(overrides)))
    curve = train(nlp, args.output, args.score, started)
    record = {"minutes": time.process_time() / 60, "curve": curve, "peak_mb": peak_mb()}
    (args.output / "training.json").write_text(json.dumps(record))


if __name__ == "__main__":
    main()
