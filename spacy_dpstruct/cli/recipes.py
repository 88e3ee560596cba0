"""`spacy dpstruct config` and `corpus`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from .._compat import parse_config_overrides, show_validation_error
from ..files import replacing
from .messages import plain_messages


def config(
    context: typer.Context,
    name: Annotated[
        str | None,
        Argument(metavar="NAME", help="A shipped config, a .cfg file, or a pipeline to train further."),
    ] = None,
    output: Annotated[Path | None, Argument(metavar="OUTPUT", help="The .cfg file to write.")] = None,
    lang: Annotated[str | None, Option(help="The language's code, if not the config's.")] = None,
    transformer: Annotated[
        str | None, Option(metavar="MODEL", help="Encode with this Hugging Face model, a name or a folder.")
    ] = None,
    step: Annotated[
        int | None, Option(min=0, help="The step at which a pipeline was saved, if it does not record that.")
    ] = None,
) -> None:
    """Write a complete training config. Without NAME, list the shipped ones.

    Overrides such as --training.max_steps 1000 go into the file.
    """
    from ..recipes.configs import continuing_config, description, make_config, shipped_configs

    if name is None:
        _print_list({name: description(path) for name, path in shipped_configs().items()})
        return
    with plain_messages():
        if output is None or output.suffix != ".cfg" or output.is_dir():
            raise ValueError("NAME must be followed by OUTPUT, a file whose name ends in .cfg")
        overrides = parse_config_overrides(context.args)
        with show_validation_error(Path(name), hint_fill=False):
            if name not in shipped_configs() and Path(name, "meta.json").is_file():
                if lang or transformer:
                    raise ValueError("A saved pipeline keeps its language and its encoder.")
                made, start = continuing_config(Path(name), step=step, overrides=overrides)
                typer.echo(f"Training will go on from {name}, at step {start:,} of the schedule.")
            elif step is not None:
                raise ValueError(f"--step is for a saved pipeline, and {name} is none.")
            else:
                made = make_config(name, lang=lang, transformer=transformer, overrides=overrides)
        with replacing(output) as draft:
            made.to_disk(draft, interpolate=False)
    paths = (f" --paths.{key} {key}.spacy" for key in ("train", "dev") if not made["paths"].get(key))
    typer.echo(f"Wrote {output}. Next: spacy train {output}{''.join(paths)} --output FOLDER")


def corpus(
    name: Annotated[str | None, Argument(metavar="NAME", help="A public corpus, or sample.")] = None,
    folder: Annotated[Path | None, Argument(metavar="FOLDER", help="The folder to write to.")] = None,
    source: Annotated[
        Path | None, Option(help="A folder that holds the corpus's files, so that nothing is downloaded.")
    ] = None,
) -> None:
    """Download a public corpus, and write train.spacy, dev.spacy and test.spacy. Without NAME, list them."""
    from ..recipes.conversion import write_splits
    from ..recipes.corpora import CORPORA
    from ..recipes.sources import locate

    if name is None:
        _print_list({name: corpus.description for name, corpus in CORPORA.items()})
        return
    with plain_messages():
        if folder is None or folder.is_file():
            raise ValueError("NAME must be followed by FOLDER, the folder to write to")
        for path, docs in write_splits(*locate(name, source, folder / "downloads"), folder).items():
            typer.echo(f"Wrote {len(docs):,} Docs ({sum(map(len, docs.tokens)):,} words) to {path}")


def _print_list(descriptions: dict[str, str]) -> None:
    width = max(map(len, descriptions))
    for name, text in descriptions.items():
        typer.echo(f"{name:{width}}  {text}")
