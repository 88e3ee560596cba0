"""Unlabelled English for a teacher to annotate: news, Wikipedia, forum comments and mixed genres.

MASC and WikiSplit come split into words. They are spaced as people write again, or a student would learn
that a space precedes each full stop.
"""

import csv
import random
import re
import tarfile
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path

Tagged = list[tuple[str, str]]  # a sentence's words, each with its tag

_PASSAGE = 60  # words after which a passage takes no further paragraph
_EDITED = {"newspaper", "journal", "travel-guides", "essays"}  # MASC's genres of which some are held out
_FINISHED = re.compile(r"""[.?!]["'”’)]*$""")
_CLOSES = re.compile(r"[.,;:?!%)\]}”’…]+|n['’]t|['’](?:s|re|ve|m|d|ll)?", re.IGNORECASE)
_OPENS = re.compile(r"[(\[{“‘$£€#]")
_QUOTES = ('"', "''", "``")


def read_texts(folder: Path) -> dict[str, list[str]]:
    """The passages of train, dev and test. The last two hold only edited text, by whole articles."""
    texts: dict[str, list[str]] = {"train": [], "dev": [], "test": []}
    for split, paragraphs in _news(folder):
        texts[split] += _passages((paragraph, "\n\n") for paragraph in paragraphs)
    for split, paragraphs_of_words in read_masc(folder):
        texts[split] += _passages(_masc_sentences(paragraphs_of_words))
    texts["train"] += [*_gap(folder), *_passages(_wikisplit(folder)), *_passages(_comments(folder))]
    return texts


def read_masc(folder: Path) -> Iterator[tuple[str, list[list[Tagged]]]]:
    """Each of MASC's documents, as its split and its paragraphs of tagged sentences."""
    with zipfile.ZipFile(folder / "masc_tagged.zip") as archive:
        edited = 0
        for line in sorted(archive.read("masc_tagged/categories.txt").decode().splitlines()):
            name, genre = line.rsplit(maxsplit=1)
            if f"masc_tagged/{name}" not in archive.namelist():
                continue
            edited += genre in _EDITED
            text = archive.read(f"masc_tagged/{name}").decode("utf-8-sig", "replace")
            paragraphs = [
                [[item.rpartition("_")[::2] for item in row.split()] for row in block.strip().split("\n")]
                for block in re.split(r"\n\s*\n", text)
            ]
            yield _split(edited, every=8) if genre in _EDITED else "train", paragraphs


def spaces_after(words: list[str]) -> list[bool]:
    """Which of a sentence's words a writer would follow with a space. The last is."""
    spaces, is_quoted = [True] * len(words), False
    for index, word in enumerate(words):
        opens, closes = bool(_OPENS.fullmatch(word)), bool(_CLOSES.fullmatch(word))
        if word in _QUOTES:
            closes = is_quoted or index == len(words) - 1
            is_quoted = opens = not closes
        elif word in ("-", "/") and 0 < index < len(words) - 1:
            opens = closes = True
        if closes and index:
            spaces[index - 1] = False
        spaces[index] = not opens or index == len(words) - 1
    return spaces


def _written(words: list[str]) -> str:
    spelt = ('"' if word in _QUOTES else word for word in words)
    return "".join(word + " " * space for word, space in zip(spelt, spaces_after(words), strict=True)).strip()


def _split(number: int, *, every: int) -> str:
    """One document in `every` is for the test, and half as many for dev."""
    return "test" if number % every == 0 else "dev" if number % (2 * every) == every + every // 2 else "train"


def _passages(pieces: Iterable[tuple[str, str]]) -> Iterator[str]:
    """pieces: each text, with the whitespace that follows it."""
    passage = ""
    for text, gap in pieces:
        passage += text + gap
        if len(passage.split()) >= _PASSAGE:
            yield passage.strip()
            passage = ""
    if passage.strip():
        yield passage.strip()


def _with_gap(sentence: str) -> tuple[str, str]:
    """A heading, or a message without a full stop, keeps a line to itself."""
    return sentence, " " if _FINISHED.search(sentence) else "\n"


def _masc_sentences(paragraphs: list[list[Tagged]]) -> Iterator[tuple[str, str]]:
    for paragraph in paragraphs:
        sentences = [_written([word for word, _ in sentence if word]) for sentence in paragraph]
        yield from map(_with_gap, filter(None, sentences[:-1]))
        if sentences[-1]:
            yield sentences[-1], "\n\n"


def _news(folder: Path) -> Iterator[tuple[str, list[str]]]:
    with tarfile.open(folder / "onestop-advanced.tar.gz") as archive:
        names = sorted(name for name in archive.getnames() if name.endswith(".txt"))
        for number, name in enumerate(names):
            if file := archive.extractfile(name):
                lines = file.read().decode("utf-8-sig", "replace").splitlines()
                yield _split(number, every=14), [" ".join(line.split()) for line in lines if line.strip()]


def _column(folder: Path, pattern: str, column: int, *, quoted: bool = False) -> Iterator[str]:
    for path in sorted(folder.glob(pattern)):
        with path.open(encoding="utf-8-sig", newline="") as file:
            for row in csv.reader(file, "excel-tab", quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE):
                yield " ".join(row[column].split())


def _gap(folder: Path) -> Iterator[str]:
    for text in _column(folder, "gap-*.tsv", 1):
        if text != "Text" and "*" not in text:  # a star stands for a letter outside ASCII
            yield re.sub("``|''", '"', text)


def _wikisplit(folder: Path) -> Iterator[tuple[str, str]]:
    # The files are sorted, and hold several revisions of some sentences.
    texts = list({text[:40]: text for text in _column(folder, "wikisplit-*.tsv", 0)}.values())
    random.Random(0).shuffle(texts)
    for text in texts:
        words = text.split()
        if "'" not in words and words.count("''") % 2 == 0:  # or it is open which way a mark faces
            yield _with_gap(_written(words))


def _comments(folder: Path) -> Iterator[tuple[str, str]]:
    for text in _column(folder, "goemotions-train.tsv", 0, quoted=True):
        if not re.search(r"\[(NAME|RELIGION)\]", text):
            yield _with_gap(text)
