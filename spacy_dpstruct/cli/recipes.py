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
        Argument(
            metavar="NAME", help="A shipped config, a `.cfg` file of yours, or a pipeline to train further."
        ),
    ] = None,
    output: Annotated[Path | None, Argument(metavar="OUTPUT", help="The `.cfg` file to write.")] = None,
    lang: Annotated[
        str | None, Option(metavar="CODE", help="The language, if it is not the config's.")
    ] = None,
    transformer: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Encode with this transformer, with rates, batches and steps to suit. Give its name on "
            "the Hugging Face Hub, or a folder.",
        ),
    ] = None,
    step: Annotated[
        int | None,
        Option(
            min=0,
            metavar="N",
            help="With a pipeline as NAME: the step at which it was saved, if it does not record that. "
            "Give 0 for a whole schedule, as new data needs.",
        ),
    ] = None,
) -> None:
    """Write a training config, with every default filled in.

    \b
    Examples:
      spacy dpstruct config dependencies german.cfg --lang de --training.max_steps 10000
      spacy dpstruct config training/model-last rest.cfg

    Without arguments, the command lists the shipped configs. It takes overrides as `spacy train` does, in the
    form `--SECTION.KEY VALUE`, and writes them into the file.

    With a pipeline as NAME, the config goes on training every component, with the steps and learning rates
    that were left. A pipeline that has finished its run, or records no step, gets a whole schedule. If the
    pipeline does not record its corpora, the config needs only `--paths.train`, and scores on that corpus
    unless it gets `--paths.dev`.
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
                if disabled := ", ".join(made["nlp"].get("disabled", ())):
                    typer.echo(f"These are disabled, and get worse as their encoder is trained: {disabled}.")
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
    name: Annotated[
        str | None,
        Argument(metavar="NAME", help="A public corpus, or `sample`, which comes with the package."),
    ] = None,
    folder: Annotated[
        Path | None,
        Argument(
            metavar="FOLDER",
            help="The folder for `train.spacy`, `dev.spacy` and `test.spacy`. Downloads are kept in its "
            "subfolder `downloads`, and later runs reuse them.",
        ),
    ] = None,
    source: Annotated[
        Path | None,
        Option(
            metavar="FOLDER",
            help="A folder that has the corpus's files already, so that nothing is downloaded. It may "
            "instead hold such a folder under the corpus's name. A file that differs from the "
            "published one is used, with a warning.",
        ),
    ] = None,
) -> None:
    """Download a public corpus, check it and convert it.

    \b
    Examples:
      spacy dpstruct corpus wnut17 corpus
      spacy dpstruct corpus conll2003 corpus --source ~/conll2003

    Without arguments, the command lists the corpora.
    """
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
        str,
        Argument(
            metavar="CHECKPOINT", help="A token classifier: its name on the Hugging Face Hub, or a folder."
        ),
    ],
    output: Annotated[Path, Argument(metavar="OUTPUT", help="The new pipeline's folder.")],
    lang: Annotated[
        str, Option(metavar="CODE", help="The language, which chooses spaCy's tokenizer.")
    ] = "en",
    scheme: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="`iob2`, `iob1` or `biluo`. IOB1 and IOB2 can have the same labels, which are then read "
            "as IOB2. Give `iob1` if the checkpoint starts most entities with `I-`.",
        ),
    ] = None,
    tag_names: Annotated[
        str | None,
        Option(
            metavar="A,B",
            help="The names of the checkpoint's labels, in their order. Give them if it has only `LABEL_0` "
            "and so on, or spells its tags in another way.",
        ),
    ] = None,
) -> None:
    """Turn a fine-tuned entity recogniser into a pipeline.

    \b
    Examples:
      spacy dpstruct import dslim/bert-base-NER bert-ner
      spacy dpstruct import my-checkpoint my-ner --tag-names O,B-PER,I-PER

    The pipeline has a `transformer` and a `crf_tagger`, keeps the checkpoint's head and labels, and needs no
    training. The command needs the extra `transformers`.

    The labels' scheme may be IO, IOB1, IOB2, BILUO, BIOES or BMES. Bare labels, such as O, PER and LOC, are
    read as IO. Special labels, such as X, `[CLS]` and `<pad>`, are never predicted. A checkpoint is refused
    if its labels are in none of those schemes, or if it has no head for tokens.

    The head may be one linear layer, or ModernBERT's. The dense layer and layer norm of that head become the
    scorer's `activation` and `norm_eps`.
    """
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
