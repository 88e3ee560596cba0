"""Train stock spaCy and our config on one corpus, measure both, and print a Markdown table.

A corpus with heads compares `tagger` + `parser` with `dependencies`; any other, `ner` with `ner_crf`.
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import spacy
from spacy.tokens import DocBin

from spacy_dpstruct.recipes.configs import find_config

from .runs import measure, train, training_record, write_stock_config

STOCK = {"training.max_epochs": 12, "training.patience": 0}
Figures = dict[str, Any]


def rows(parses: bool, stock_best: float) -> dict[str, Callable[[Figures], str]]:
    def percent(where: str, *keys: str) -> Callable[[Figures], str]:
        return lambda f: " / ".join(f"{100 * f[where][k]:.2f}" if k in f[where] else "-" for k in keys)

    def speed(key: str) -> Callable[[Figures], str]:
        return lambda f: " / ".join(f"{f[n][key]:,.0f}" for n in (1, 2)) if key in f[1] else "-"

    def to_stock_best(f: Figures) -> str:
        return next((f"{time / 60:.1f}" for time, result in f["curve"] if result >= stock_best), "never")

    scores = (
        {
            "XPOS / UAS / LAS, gold words and sentences": percent("gold", "tag_acc", "dep_uas", "dep_las"),
            "Sentence F1 / LAS, raw paragraphs": percent("raw", "sents_f", "dep_las"),
        }
        if parses
        else {
            "F1, gold words and sentences": percent("gold", "ents_f"),
            "F1, raw paragraphs": percent("raw", "ents_f"),
        }
    )
    return scores | {
        "Best dev score": lambda f: f"{100 * max(result for _, result in f['curve']):.2f}",
        "Training, CPU minutes": lambda f: f"{f['curve'][-1][0] / 60:.1f}",
        "CPU minutes to stock's best dev score": to_stock_best,
        "Words a second, gold sentences, 1 / 2 threads": speed("gold_speed"),
        "Words a second, raw paragraphs, 1 / 2 threads": speed("raw_speed"),
        "The same with `confidence = false`": speed("plain_speed"),
        "One 20-word sentence, ms": lambda f: f"{1000 * f[1]['single']:.2f}",
        "Load and first sentence, seconds": lambda f: f"{f['load']:.2f}",
        "Peak MB, training / annotating": lambda f: f"{f['peak_mb']:,.0f} / {f['annotating_mb']:,.0f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder with train.spacy, dev.spacy and test.spacy")
    parser.add_argument("output", type=Path, help="a folder for the trained pipelines")
    parser.add_argument("--reuse", action="store_true", help="measure the pipelines that are there already")
    options = parser.parse_args()
    dev, test = (options.corpus / f"{split}.spacy" for split in ("dev", "test"))
    parses = any(
        doc.has_annotation("DEP") for doc in DocBin().from_disk(dev).get_docs(spacy.blank("xx").vocab)
    )
    stock, ours = ("tagger,parser", "dependencies") if parses else ("ner", "ner_crf")
    folders = options.output / "stock", options.output / "ours"
    if not options.reuse:
        score = {"score": "dep_las" if parses else "ents_f"}
        config = write_stock_config(options.output / "stock.cfg", "en", stock, batch_words=1000)
        train(config, options.corpus, folders[0], STOCK | score)
        train(find_config(ours), options.corpus, folders[1], score)
    results = [training_record(folder) | measure("alone", folder / "model-best", test) for folder in folders]
    paths = [path for folder in folders for path in (folder / "model-best", test)]
    for threads in (1, 2):
        for result, speeds in zip(results, measure("all_speeds", *paths, threads=threads), strict=True):
            result[threads] = speeds
    print(f"| | Stock `{stock.replace(',', '` + `')}` | `{ours}` |\n|---|---|---|")
    for name, cell in rows(parses, max(result for _, result in results[0]["curve"])).items():
        print(f"| {name} | {cell(results[0])} | {cell(results[1])} |")


if __name__ == "__main__":
    main()
