"""A corpus file's lines, and the errors and warnings that point at them."""

import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from .options import Options


class CorpusError(ValueError):
    """A corpus cannot be read. The message gives the file, the line where there is one, and the cause.

    Attributes:
        path: The file or folder.
        line: The number of the line, from 1, or None if no single line is at fault.
        cause: What is wrong.

    Examples:
        >>> import pathlib, spacy
        >>> from spacy_dpstruct.formats import CorpusError, read_corpus
        >>> _ = pathlib.Path("broken.ptb").write_text("(S (NP (NNS Owls)")
        >>> try:
        ...     docs = list(read_corpus("broken.ptb", "brackets", spacy.blank("en")))
        ... except CorpusError as error:
        ...     print(error.path, error.line)
        broken.ptb 1
    """

    def __init__(self, path: Path, line: int | None, cause: str) -> None:
        super().__init__(path, line, cause)
        self.path, self.line, self.cause = path, line, cause

    def __str__(self) -> str:
        place = self.path if self.line is None else f"{self.path}, line {self.line}"
        return f"{place}: {self.cause}"


Line = tuple[int, str]
_SHOWN_FILES = 10


def read_lines(path: Path, encoding: str) -> Iterator[Line]:
    """Yield each line with its number, without its line ending."""
    advice = "name the file's encoding with --encoding"
    number = 0
    try:
        with path.open(encoding=encoding) as file:
            for number, content in enumerate(file, start=1):
                if "\0" in content:
                    raise CorpusError(path, number, f"a NUL character; if this is a text file, {advice}")
                # Files joined with `cat` keep their byte-order marks. One that is a word of its own stays.
                if content.startswith("\ufeff") and content[1:2] not in ("\t", " "):
                    content = content[1:]
                yield number, content.removesuffix("\n")
    except OSError as error:
        raise CorpusError(path, None, error.strerror or str(error)) from None
    except UnicodeDecodeError as error:
        line = number + error.object.count(b"\n", 0, error.start) + 1
        cause = f"byte {error.object[error.start]:#04x} is not valid {error.encoding}; {advice}"
        raise CorpusError(path, line, cause) from None
    except (LookupError, UnicodeError) as error:
        raise CorpusError(path, None, f"cannot be read as {encoding!r}: {error}") from None


class Notes:
    """What a reading left out or doubts, gathered so that each cause is reported once."""

    def __init__(self) -> None:
        self.unread: dict[str, str] = {}  # what is no cause for a warning, with a few of its values
        self.layers: dict[str, None] = {}  # the layers of spans that the corpus's files have, in order
        self._places: dict[str, dict[tuple[Path, int | None], str]] = defaultdict(dict)

    def add(self, path: Path, line: int | None, cause: str, *, unit: str = "line", example: str = "") -> None:
        """With a line, the cause continues the words "3 line(s)". Without one, it is about the whole file."""
        self._places[cause][path, line] = f"{unit}(s) {cause}; the first is {unit} {line}{example}"

    def warn(self) -> None:
        for cause, places in self._places.items():
            (path, line), counted = next(iter(places.items()))
            others = len({file for file, _ in places}) - 1
            files = f"{path} and {others} more file(s)" if others else path
            warnings.warn(f"{files}: {cause if line is None else f'{len(places)} {counted}'}", stacklevel=2)


@dataclass
class Source:
    """One file of a corpus, less the lines that the user asked to leave out."""

    path: Path
    encoding: str
    notes: Notes
    options: Options = field(default_factory=Options)
    unit: str = "line"  # what the numbers in messages count
    text: str | None = None  # in place of the file's content

    def lines(self) -> Iterator[Line]:
        if self.text is not None:
            yield from enumerate(self.text.split("\n"), start=1)
            return
        awaits_header, skipped = self.options.header, self.options.skip_lines
        for number, text in read_lines(self.path, self.encoding):
            if awaits_header:
                awaits_header = not text.strip()
            elif skipped is None or not re.search(skipped, text):
                yield number, text

    def blocks(self) -> Iterator[list[Line]]:
        """The runs of lines between blank ones."""
        for is_blank, lines in groupby(self.lines(), lambda line: not line[1].strip()):
            if not is_blank:
                yield list(lines)

    def note(self, line: int | None, cause: str, example: str = "") -> None:
        self.notes.add(self.path, line, cause, unit=self.unit, example=example and f", {example}")

    def error(self, line: int | None, cause: str) -> CorpusError:
        if self.unit == "line" or line is None:
            return CorpusError(self.path, line, cause)
        return CorpusError(self.path, None, f"{self.unit} {line}: {cause}")

    def refuse(self, line: int | None, cause: str) -> None:
        """Refuse a reading that is possible but cannot have been meant. Under --as-is, only warn of it."""
        if not self.options.as_is:
            raise self.error(line, f"this cannot have been meant (--as-is reads it all the same): {cause}")
        self.note(None, cause)

    @contextmanager
    def at(self, line: int) -> Iterator[None]:
        """Places any ValueError at this line."""
        try:
            yield
        except ValueError as error:
            raise self.error(line, str(error)) from None

    def note_unread(self, name: str, values: Iterable[str] = ()) -> None:
        if name not in self.notes.unread:
            self.notes.unread[name] = ", ".join(value[:20] for value, _ in Counter(values).most_common(3))


def warn_of_skipped(path: Path, files: Iterable[Path], suffixes: tuple[str, ...]) -> None:
    """Name a folder's visible files other than these, except .spacy files, which are earlier outputs."""
    if not path.is_dir():
        return
    skipped = sorted(set(list_files(path, ())).difference(files))
    names = [file.relative_to(path).as_posix() for file in skipped if file.suffix != ".spacy"]
    if names:
        shown = ", ".join(names[:_SHOWN_FILES]) + ", ..." * (len(names) > _SHOWN_FILES)
        warnings.warn(
            f"{path}: {len(names)} file(s) are not read: {shown}. In a folder only {', '.join(suffixes)} "
            "files are, and any other can be given by itself",
            stacklevel=2,
        )


def list_files(path: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """Return the file itself, or a folder's visible files that have one of the suffixes, if any are given."""
    if not path.is_dir():
        return [path]
    visible = [
        file
        for file in sorted(path.rglob("*"))
        if file.is_file() and not any(part.startswith(".") for part in file.relative_to(path).parts)
    ]
    if files := [file for file in visible if file.name.lower().endswith(suffixes or "")]:
        return files
    raise CorpusError(path, None, f"this folder has no {' or '.join(suffixes) or 'visible'} files")
