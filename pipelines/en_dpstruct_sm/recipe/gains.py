"""What distillation gains: a tagger and both parsers on gold alone, with plain labels and with marginals.

All three get the same number of steps, and no static vectors.
"""

import argparse
import io
from pathlib import Path

from spacy.tokens import DocBin
from spacy.training.initialize import init_nlp
from spacy.training.loop import train
from spacy.util import load_config

from spacy_dpstruct.evaluation.pipelines import evaluate, read_examples

COMPONENTS = ["tok2vec", "tagger", "parser", "cky_parser"]


def without_marginals(taught: Path, output: Path) -> Path:
    output.mkdir(parents=True, exist_ok=True)
    for file in taught.glob("*.spacy"):
        docs = DocBin().from_disk(file)
        docs.user_data = [None] * len(docs)
        docs.to_disk(output / file.name)
    return output


def scores(ewt: Path, taught: Path | None, steps: int) -> str:
    config = load_config(Path(__file__).with_name("student.cfg"))
    config["nlp"]["pipeline"] = COMPONENTS
    config["components"] = {name: config["components"][name] for name in COMPONENTS}
    config["components"]["tok2vec"]["model"]["encode"]["width"] = 256
    config["paths"].update(
        train=str(ewt / "train.spacy"), dev=str(ewt / "dev.spacy"), plain=str(taught), named=""
    )
    config["corpora"]["train"]["shares"] = {"gold": 0.4, "named": 0, "plain": 0.6 if taught else 0}
    config["corpora"]["dev"]["limit"] = 1
    config["training"].update(max_steps=steps, eval_frequency=steps)
    config["training"]["batcher"]["size"] = 600
    config["training"]["optimizer"]["use_averages"] = False
    nlp, _ = train(init_nlp(config), stdout=io.StringIO())
    found = evaluate(nlp, read_examples(nlp, ewt / "dev.spacy", gold_words=True, gold_sentences=True))
    return " | ".join(f"{100 * found[key]:.2f}" for key in ("tag_acc", "dep_las", "constituents_f"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("ewt", "taught", "scratch"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--steps", type=int, default=1000)
    args = parser.parse_args()
    plain = without_marginals(args.taught, args.scratch)
    for name, taught in (("Gold alone", None), ("With plain labels", plain), ("With marginals", args.taught)):
        print(f"| {name} | {scores(args.ewt, taught, args.steps)} |", flush=True)


if __name__ == "__main__":
    main()
