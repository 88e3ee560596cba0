"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from spacy.util import import_file
from typer import Argument, Option
from wasabi import msg
from weasel.util import parse_config_overrides

from .pipelines import checked_model

Model = Annotated[
    str, Argument(metavar="MODEL", help="A pipeline's folder or package name.", callback=checked_model)
]
Data = Annotated[Path, Argument(metavar="DATA", help="A .spacy file, or a folder of them.")]
GoldWords = Annotated[bool, Option("--gold-words", help="Use the corpus's tokens, not the tokenizer's.")]
GoldSentences = Annotated[
    bool, Option("--gold-sentences", help="Give each gold sentence as a Doc of its own.")
]
Encoding = Annotated[str, Option(help="The encoding of the input.")]
GpuId = Annotated[int, Option("--gpu-id", "-g", help="The GPU to use, or -1 for the CPU.")]
Given = Annotated[
    list[str] | None,
    Option("--given", help="An annotation of the corpus to give as input, such as tag or spans:KEY."),
]
ConfigPath = Annotated[Path, Argument(metavar="CONFIG", help="A training config.")]
Code = Annotated[Path | None, Option("--code", "-c", help="A Python file with registered functions.")]


def import_code(path: Path | None) -> None:
    """Run the file of `--code`, so that its functions are registered."""
    try:
        if path is not None:
            import_file("python_code", path)
    except Exception as error:  # the user's code may raise anything
        msg.fail(f"Cannot run the code in {path}: {error}", exits=1)


def config_overrides(arguments: list[str]) -> dict[str, Any]:
    """Read settings such as `--training.seed 3` from the arguments and the environment, as spaCy does."""
    return parse_config_overrides(arguments, env_var="SPACY_CONFIG_OVERRIDES")
