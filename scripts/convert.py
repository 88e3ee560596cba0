"""Run `spacy dpstruct corpus` for a named corpus, or `spacy dpstruct convert` on the user's own files."""

import argparse
import json
import sys
from pathlib import Path

import typer

from spacy_dpstruct.cli import convert as convert_command
from spacy_dpstruct.cli import corpus as corpus_command
from spacy_dpstruct.recipes.corpora import CORPORA, SPLITS, Corpus
from spacy_dpstruct.recipes.sources import SourceError, missing

OUTPUT = Path("corpus")
DEFAULTS = OUTPUT / "defaults.json"
VARIABLES = ("corpus", "folder", "train", "dev", "test", "format", "columns", "lang")
# The config that uses what each format usually holds.
CONFIGS = {
    "conllu": "dependencies",
    "brackets": "constituents",
    "columns": "ner_crf",
    "jsonl": "ner_crf",
    "brat": "ner_crf",
    "webanno": "ner_crf",
    "words": "words_zh",
    "propbank": "srl",
}


def convert(output: Path = OUTPUT, *, corpus: str = "", folder: str = "", **own: str) -> None:
    """Write the three splits and, last, the defaults that the training step reads. "" is unset."""
    own = {name: value for name, value in own.items() if value}
    if own and corpus:
        raise SourceError(f"Set `corpus` for a named corpus or `{min(own)}` for your own files, not both.")
    root = Path(folder).expanduser()
    if own:
        found = own_files(**own)
        if absent := missing(found, root):
            raise SourceError(f"Cannot find {', '.join(map(str, absent))}.")
        for split, name in zip(SPLITS, found.files, strict=True):
            options = {"format": found.format, "lang": found.lang or "en", "columns": found.columns}
            convert_command(root / name, output / f"{split}.spacy", **options)
    else:
        corpus_command(corpus or "sample", output, root if folder else None)
        found = CORPORA[corpus or "sample"]
    (output / DEFAULTS.name).write_text(json.dumps({"config": found.config, "lang": found.lang}))


def own_files(
    train: str = "", dev: str = "", test: str = "", format: str = "", columns: str = "", lang: str = ""
) -> Corpus:
    if not (train and dev and format):
        raise SourceError("To use your own files, set `train`, `dev` and `format`.")
    if format not in CONFIGS:
        raise SourceError(f"Unknown format '{format}'. Choose from: {', '.join(CONFIGS)}.")
    if not test:
        print("`test` is not set, so the final scores will be those of the dev set.")
    files = tuple(str(Path(name).expanduser()) for name in (train, dev, test or dev))
    return Corpus(
        files=files, format=format, config=CONFIGS[format], columns=columns or None, lang=lang or None
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in VARIABLES:
        parser.add_argument(f"--{name}", default="")
    variables = vars(parser.parse_args())
    # Training refuses to start without this file, so it never sees a mixture of two corpora after a failure.
    DEFAULTS.unlink(missing_ok=True)
    try:
        convert(**variables)
    except SourceError as error:
        sys.exit(str(error))
    except typer.Exit as stop:  # the command has said why
        sys.exit(stop.exit_code)


if __name__ == "__main__":
    main()
