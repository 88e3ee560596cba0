"""Train and score the models of one table of docs/models.md, and print that table.

A finished row is kept in training/tables, so an interrupted run goes on where it stopped.
"""

import argparse
import contextlib
import json
import sys
from pathlib import Path

import typer
from spacy.util import load_config

from scripts.convert import DEFAULTS, OUTPUT, convert
from spacy_dpstruct.recipes.configs import find_config

from .experiments import TABLES, TIMED, Experiment
from .runs import measure, run, train, training_record, write_stock_config

TRAINING = Path("training/tables")


def model_of(row: Experiment) -> Path:
    """Our rate decays to nothing by the last step. spaCy's does not, so it has its best checkpoint."""
    return TRAINING / (row.model or row.name) / ("model-best" if row.stock else "model-last")


def config_of(row: Experiment) -> Path:
    path = TRAINING / f"{row.name}.cfg"
    if row.transformer:
        run("spacy", "dpstruct", "config", row.config, path, "--transformer", row.transformer)
        return path
    return write_stock_config(path, *row.stock) if row.stock else find_config(row.config)


def converted(name: str, folder: str) -> Path:
    if not (OUTPUT / name / DEFAULTS.name).exists():
        own = Path(folder).expanduser() / name
        with contextlib.redirect_stdout(sys.stderr):  # standard output is for the table
            convert(OUTPUT / name, corpus=name, folder=str(own) if folder and own.is_dir() else "")
    return OUTPUT / name


def training_minutes(row: Experiment, corpus: Path, vectors: str) -> float:
    output = model_of(row).parent
    if not training_record(output):
        if row.needs:
            run(row.needs)
        train(
            config_of(row),
            corpus,
            output,
            ({"paths.vectors": vectors} if row.vectors else {}) | row.overrides,
        )
    elif row.vectors and (used := load_config(model_of(row) / "config.cfg")["paths"]["vectors"]) != vectors:
        sys.exit(f"{output} was trained with the vectors {used}. Delete it to train it with {vectors}.")
    return training_record(output)["minutes"]


def evaluate(row: Experiment, data: Path) -> dict:
    record = TRAINING / row.name / f"{data.stem}.json"
    if not record.exists():
        if row.stock:
            record.write_text(json.dumps(measure("stock", model_of(row), data)))
        else:
            run("spacy", "dpstruct", "evaluate", model_of(row), data, *row.flags, "--output", record)
    return json.loads(record.read_text())


def megabytes(row: Experiment) -> float:
    """The components' files, without the vocabulary and its static vectors."""
    files = model_of(row).glob("*/*")
    return sum(file.stat().st_size for file in files if file.parent.name != "vocab") / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=TABLES)
    parser.add_argument("--rows", default="", help="only these, separated by commas")
    parser.add_argument("--folder", default="", help="holds a folder for each corpus that you have already")
    parser.add_argument("--vectors", default="", help="by default, en_core_web_lg")
    parser.add_argument("--split", choices=("dev", "test"), default="test")
    parser.add_argument("--untimed", action="store_true", help="leave out the speeds, as on a busy machine")
    args = parser.parse_args()
    rows = {row.name: row for row in TABLES[args.table]}
    names = args.rows.split(",") if args.rows else list(rows)
    if unknown := set(names) - set(rows):
        sys.exit(f"Unknown row '{min(unknown)}'. Choose from: {', '.join(rows)}.")
    try:  # all of them first, so that a missing corpus does not stop the run after hours
        corpora = {rows[name].corpus: converted(rows[name].corpus, args.folder) for name in names}
    except typer.Exit as stop:
        sys.exit(stop.exit_code)
    lines = [["Model", "Config", "Corpus", "Score", "Published", "CPU minutes"]]
    paths: list[Path] = []
    for row in map(rows.__getitem__, names):
        minutes = training_minutes(row, corpora[row.corpus], args.vectors or "en_core_web_lg")
        data = corpora[row.corpus] / f"{args.split}.spacy"
        scores = evaluate(row, data)
        score = " / ".join(f"{100 * scores[key]:.2f}" for key in row.scores)
        lines.append([row.title, f"`{row.config}`", row.corpus, score, row.published, f"{minutes:.0f}"])
        paths += model_of(row), data
    if args.table in TIMED and not args.untimed:
        lines[0] += "Words a second", "MB"
        for line, name, speed in zip(lines[1:], names, measure("speeds", *paths), strict=True):
            line += f"{speed:,.0f}", f"{megabytes(rows[name]):.1f}"
    lines.insert(1, ["---"] * len(lines[0]))
    for line in lines:
        print("|", " | ".join(line), "|")


if __name__ == "__main__":
    main()
