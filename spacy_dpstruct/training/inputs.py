"""Labelled Docs from a file whose format nobody has named."""

from pathlib import Path

from spacy.language import Language
from spacy.tokens import Doc

from ..formats import read_corpus
from ..formats.source import list_files, read_lines
from ..formats.table import FORMATS
from ..formats.webanno import HEADER
from .corpus import read_docs


def read_labelled(nlp: Language, path: Path, *, keep_predicted: bool = False) -> list[Doc]:
    """Read `.spacy` files, or a file or folder that `convert` reads with no option but its format.

    keep_predicted: also read the spans of a model that nobody has reviewed.
    """
    if not path.exists():
        raise ValueError(f"{path} does not exist.")
    files = list_files(path, ())
    suffixes = {file.suffix.lower() for file in files}
    if ".spacy" in suffixes:
        return list(read_docs(nlp, path))
    if suffixes == {".txt"} and path.with_suffix(".ann").is_file():
        path, suffixes = path.with_suffix(".ann"), {".ann"}
    named = [name for name in ("brat", "jsonl") if suffixes.intersection(FORMATS[name].suffixes)]
    try:
        name = named[0] if named else _format_of_lines(files[0])
        return list(
            filter(len, read_corpus(path, name, nlp, keep_predicted=keep_predicted and name == "jsonl"))
        )
    except ValueError as error:
        raise ValueError(
            f"{error}\nA corpus that needs options must first go through `spacy dpstruct convert`."
        ) from None


def _format_of_lines(file: Path) -> str:
    """Tell the format by the first lines, since .txt, .tsv and .conll are each used for several."""
    for _, line in read_lines(file, "utf-8-sig"):
        if line.startswith(HEADER):
            return "webanno"
        if line.startswith("# global.columns"):
            return "conllu"
        if line.lstrip().startswith(('{"', '[{"')):
            return "jsonl"
        if line.strip() and not line.startswith("#"):
            return "conllu" if line.count("\t") == 9 and line[0].isdigit() else "columns"
    return "columns"
