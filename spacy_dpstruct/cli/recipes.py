"""`spacy dpstruct config`, `corpus` and `import`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option
from weasel.util.validation import show_validation_error

from ..files import check_output, replacing
from .messages import plain_messages
from .options import config_overrides
from .pipelines import pipeline_files, pipeline_folder, save_pipeline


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
        int | None,
        Option(min=0, help="The step at which a pipeline was saved, or 0 for a whole schedule on new data."),
    ] = None,
) -> None:
    """Write a complete training config. Without NAME, list the shipped ones.

    Overrides such as --training.max_steps 1000 go into the file.
    """
    from ..recipes.configs import continuing_config, description, find_config, make_config, shipped_configs

    if name is None:
        _print_list({name: description(path) for name, path in shipped_configs().items()})
        return
    with plain_messages():
        if output is None or output.suffix != ".cfg" or output.is_dir():
            raise ValueError("NAME must be followed by OUTPUT, a file whose name ends in .cfg")
        overrides = config_overrides(context.args)
        with show_validation_error(Path(name), hint_fill=False):
            if name not in shipped_configs() and (pipeline := pipeline_folder(name)):
                check_output(output, *pipeline_files(name))
                if lang or transformer:
                    raise ValueError("A saved pipeline keeps its language and its encoder.")
                made, start = continuing_config(pipeline, step=step, overrides=overrides)
                typer.echo(f"Training will go on from {name}, at step {start:,} of the schedule.")
                if start:
                    typer.echo("For a whole schedule, as new data needs, give --step 0.")
                typer.echo("That changes every component. To add entities alone, use spacy dpstruct adapt.")
            elif step is not None:
                raise ValueError(f"--step is for a saved pipeline, and {name} is none.")
            else:
                check_output(output, find_config(name))
                made = make_config(name, lang=lang, transformer=transformer, overrides=overrides)
        with replacing(output) as draft:
            made.to_disk(draft, interpolate=False)
    missing = [key for key in ("train", "dev") if made["paths"].get(key) in (None, "", "${paths.train}")]
    paths = (f" --paths.{key} {key}.spacy" for key in missing)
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


def import_(
    checkpoint: Annotated[
        str, Argument(metavar="CHECKPOINT", help="A Hugging Face token classifier, as a name or a folder.")
    ],
    output: Annotated[Path, Argument(metavar="OUTPUT", help="The pipeline's folder.")],
    lang: Annotated[str, Option(help="The language's code.")] = "en",
    scheme: Annotated[
        str | None, Option(help="iob2, iob1 or biluo. Labels alone may not tell IOB1 from IOB2.")
    ] = None,
    tag_names: Annotated[
        str | None, Option(help="The names of the checkpoint's labels, in their order, as in O,B-PER,I-PER.")
    ] = None,
) -> None:
    """Turn a fine-tuned entity recogniser into a pipeline, with no training."""
    from ..recipes.checkpoints import import_checkpoint

    with plain_messages():
        check_output(output, Path(checkpoint))
        names = None if tag_names is None else [name.strip() for name in tag_names.split(",")]
        nlp, tags = import_checkpoint(checkpoint, lang=lang, scheme=scheme, tag_names=names)
        save_pipeline(nlp, output)
    typer.echo(
        f"Wrote {output}, with {', '.join(tags.labels)} in {'IO' if tags.is_io else tags.scheme.upper()}"
    )
    if tags.unused:
        typer.echo(f"These labels mark no entities, and are never predicted: {', '.join(tags.unused)}")
    if tags.scheme == "iob2" and scheme is None:
        typer.echo("If the checkpoint starts most entities with I- and not B-, give --scheme iob1.")


def _print_list(descriptions: dict[str, str]) -> None:
    width = max(map(len, descriptions))
    for name, text in descriptions.items():
        typer.echo(f"{name:{width}}  {text}")
