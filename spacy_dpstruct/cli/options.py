"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from spacy.util import import_file
from typer import Argument, Option
from wasabi import msg
from weasel.util import parse_config_overrides

from .pipelines import checked_model

Model = Annotated[
    str,
    Argument(
        metavar="MODEL", callback=checked_model, help="A pipeline: an installed package's name, or a folder."
    ),
]
Data = Annotated[Path, Argument(metavar="DATA", help="A `.spacy` file with the gold, or a folder of them.")]
GoldWords = Annotated[
    bool,
    Option(
        "--gold-words",
        help="Use the corpus's tokens. By default the tokenizer runs on the raw text, unless the "
        "corpus does not record its spaces. A word segmenter always gets raw text.",
    ),
]
GoldSentences = Annotated[
    bool,
    Option(
        "--gold-sentences",
        help="Give each gold sentence as a Doc of its own. Unlike spaCy's `--gold-preproc`, this keeps "
        "span groups.",
    ),
]
Encoding = Annotated[
    str,
    Option(
        metavar="NAME", help="The input's encoding. `utf-8-sig` is UTF-8, with or without a byte-order mark."
    ),
]
GpuId = Annotated[int, Option("--gpu-id", "-g", metavar="N", help="The GPU to run on, or -1 for the CPU.")]
Given = Annotated[
    list[str] | None,
    Option(
        "--given",
        metavar="LAYER",
        help="Give the pipeline an annotation of the corpus as input: `tag`, `pos`, `morph`, `lemma`, "
        "`ents` or `spans:KEY`. Repeat it for several.",
    ),
]
Enable = Annotated[
    list[str] | None,
    Option(
        "--enable",
        metavar="NAME",
        help="Also run a component that the pipeline disables by default. Repeat it for several.",
    ),
]
Labels = Annotated[
    str | None,
    Option(
        "--labels",
        metavar="A,B",
        help="The only entity types that DATA labels, so that predictions of other types do not count as "
        "wrong. By default DATA is taken to label all types.",
    ),
]
ConfigPath = Annotated[Path, Argument(metavar="CONFIG", help="A training config.")]
Code = Annotated[
    Path | None,
    Option(
        "--code", "-c", metavar="FILE", help="A Python file to import, with registered functions of your own."
    ),
]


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
