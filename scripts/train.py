"""Train on corpus/, with the config, language and schedule that suit what was converted."""

import argparse
import itertools
import json
import math
import shutil
import sys
from pathlib import Path

import torch
from spacy.cli.train import train
from spacy.tokens import DocBin
from spacy.util import load_config

from spacy_dpstruct.cli import app

from .convert import DEFAULTS, OUTPUT

CONFIG = Path("training/config.cfg")
# About 120 passes over a corpus in batches of 600 words, after which there is little left to learn.
STEPS_PER_1500_WORDS = 300
# A corpus up to this size, such as the sample, trains in under a minute on one thread. More threads wait for
# each other at every small product, which takes ten times as long if other programs are using the cores.
ONE_THREAD_WORDS = 1500


def schedule(max_steps: int, *, words: int, config_steps: int) -> dict[str, int]:
    """Overrides for a run of `max_steps`; for 0, those that shorten the run on a small corpus."""
    if not max_steps:
        max_steps = STEPS_PER_1500_WORDS * math.ceil(words / 1500)
        if max_steps >= config_steps:
            return {}
    # spaCy picks its best model only when it evaluates, so the last step must be reached and evaluated.
    evaluations = max(count for count in range(1, 7) if max_steps % count == 0)
    return {
        "training.max_steps": max_steps,
        "training.max_epochs": 0,
        "training.eval_frequency": max_steps // evaluations,
    }


def keep_earlier(output: Path) -> None:
    """Copy an earlier run's pipelines to output/earlier/N, since `spacy train` starts by deleting them."""
    if pipelines := [output / name for name in ("model-best", "model-last") if (output / name).is_dir()]:
        folders = (output / "earlier" / str(number) for number in itertools.count(1))
        folder = next(folder for folder in folders if not folder.exists())
        for pipeline in pipelines:
            shutil.copytree(pipeline, folder / pipeline.name)
        print(f"The pipelines of the last run are kept in {folder}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", default="")
    parser.add_argument("--max-steps", type=int, default=0)
    parser.add_argument("--vectors", default="")
    parser.add_argument("--transformer", default="")
    args = parser.parse_args()
    if args.max_steps < 0:
        sys.exit("`max_steps` cannot be negative.")
    if not DEFAULTS.exists():
        sys.exit("There is no converted corpus. Run the `convert` command first.")
    defaults = json.loads(DEFAULTS.read_text())
    if not (name := args.config or defaults["config"]):
        sys.exit("This corpus has no labels to train on.")
    options = {"--lang": defaults["lang"], "--transformer": args.transformer}
    words = [word for option in options.items() if option[1] for word in option]
    if failed := app(["config", name, str(CONFIG), *words], standalone_mode=False):
        sys.exit(failed)

    config = load_config(CONFIG, interpolate=True)
    size = sum(map(len, DocBin().from_disk(OUTPUT / "train.spacy").tokens))
    if size <= ONE_THREAD_WORDS and not args.transformer:
        torch.set_num_threads(1)
    config_steps = config.get("training", {}).get("max_steps", 0)
    overrides = {
        "paths.train": str(OUTPUT / "train.spacy"),
        "paths.dev": str(OUTPUT / "dev.spacy"),
        **({"paths.vectors": args.vectors} if args.vectors else {}),
        **schedule(args.max_steps, words=size, config_steps=config_steps),
    }
    print(f"Training {name} with {json.dumps(overrides)}")
    keep_earlier(CONFIG.parent)
    train(CONFIG, CONFIG.parent, overrides=overrides)


if __name__ == "__main__":
    main()
