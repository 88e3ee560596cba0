"""Download the raw text and GUM, and write them as paragraphs and as CoNLL-U.

The paragraphs go to OUTPUT/paragraphs/SPLIT/SOURCE.jsonl, each with the name of its document.
"""

import argparse
import csv
import json
import random
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import srsly

from spacy_dpstruct.recipes.corpora import RAW_ENGLISH, UD_ENGLISH_EWT
from spacy_dpstruct.recipes.download import RemoteFile, RemoteTree, Upstream, fetch

Documents = Iterable[tuple[str, list[str]]]

_ARCHIVES = {
    "gum": ("amir-zeldes/gum", "72ce5ac14978a324c2fd18d49484e65292cbe316", "dep", ".conllu"),
    "wikinews": ("vanatteveldt/wikinews", "347254178bf343f3801aac1d03c41cc09c35decb", "data", ".csv"),
    "wikipedia": ("matthewsilver/wikiextractor", "8596aff6beeb501fdd05c603a5adeaac5bee567d", "text/AA", ""),
    "masc": ("oanc/masc", "7a718b01af317f7ed8e330b0edd8db30c162da24", "metadata/FULL_MASC", ".txt"),
    "science": (
        "elsevierlabs/OA-STM-Corpus",
        "0ed398ec9288fd8936a24f9486647ecfcbf2d972",
        "SimpleText",
        ".txt",
    ),
    "novels": ("dbamman/litbank", "3e50db0ffc033d7ccbb94f4d88f6b99210328ed8", "original", ".txt"),
    "congress": (
        "Hussain-Altamimi/Congress_Press_Releases",
        "955f2a386fef7ee90d97fe33fde0ca5d6f4a7b34",
        "output",
        ".txt",
    ),
    "tatqa": ("NExTplusplus/TAT-QA", "870accc41953dcde885aabeb963d94aabdc0fbc3", "dataset_raw", ".json"),
    "cuad": (
        "maastrichtlawtech/law3027-advanced-legal-analytics",
        "77c8f5a3cc2e6e5e3793b43f84a3bc097a414f9e",
        "data/CUAD_v1/full_contract_txt",
        ".txt",
    ),
}
REMOTES = [
    *(
        RemoteTree(Upstream(*place), f"{name}.tar.gz", suffix, None)
        for name, (*place, suffix) in _ARCHIVES.items()
    ),
    *(remote for remote in RAW_ENGLISH.remotes if remote.name.startswith(("goemotions", "gap", "onestop"))),
    UD_ENGLISH_EWT.remotes[0],
    RemoteFile(
        Upstream("MicrosoftTranslator/NTREX", "8561f6a622db9edad1217683e5c83daefd8bb2bf", "NTREX-128"),
        "newstest2019-src.eng.txt",
        "389e8f5796c66db4f646dfad33e1ec622d74767af5ef112b42a1f2cd814df3cc",
    ),
    RemoteFile(
        Upstream("nltk/nltk_data", "5db857e6f7df11eabb5e5665836db9ec8df07e28", "packages/corpora"),
        "state_union.zip",
        "366c1dc82b2abf896f42b2ec50ba802a0141a29f75d29ca48a7a243ce5bfbe8d",
    ),
]
# The genres of GUM that allow commercial use, each with its two documents for dev and its two for the test.
_GUM_HELD_OUT = {
    "academic": "exposure librarians discrimination eegimaa",
    "bio": "byron emperor dvorak jespersen",
    "court": "loan negligence insanity mitigation",
    "interview": "cyclone gaming hill libertarian",
    "news": "homeopathic iodine nasa sensitive",
    "voyage": "athens coron oakland vavau",
}
_BLANK_LINE = re.compile(r"\n\s*\n")
_MASC_LEFT_OUT = re.compile("email|spam|twitter|spoken|newspaper|journal|travel|essays")


class Downloads:
    """Reads each source's documents from the folder of downloads."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def text(self, name: str) -> str:
        return (self.folder / name).read_text(encoding="utf-8-sig")

    def archive(self, name: str) -> dict[str, str]:
        with tarfile.open(self.folder / f"{name}.tar.gz") as packed:
            files = {member.name: packed.extractfile(member).read() for member in packed if member.isfile()}
        return {name: files[name].decode("utf-8-sig", "replace") for name in sorted(files)}

    def gum(self, wanted: str) -> str:
        documents = []
        for name, text in self.archive("gum").items():
            _, genre, title = Path(name).stem.split("_", 2)
            splits = dict(
                zip(_GUM_HELD_OUT.get(genre, "").split(), ["dev", "dev", "test", "test"], strict=False)
            )
            if splits and splits.get(title, "train") == wanted:
                documents.append(text.strip() + "\n\n")
        return "".join(documents)

    def wikinews(self) -> Documents:
        for text in self.archive("wikinews").values():
            for row in csv.DictReader(text.splitlines(keepends=True)):
                yield row["url"], [row["title"], *row["text"].splitlines()]

    def wikipedia(self) -> Documents:
        articles = (
            json.loads(line) for text in self.archive("wikipedia").values() for line in text.splitlines()
        )
        return ((each["url"], each["text"].splitlines()[:12]) for each in articles if len(each["text"]) > 400)

    def ntrex(self) -> Documents:
        return _cut({"ntrex": _joined(self.text("newstest2019-src.eng.txt").splitlines(), 2)})

    def onestop(self) -> Documents:
        articles = self.archive("onestop-advanced").items()
        return ((name, text.splitlines()) for name, text in articles if name.endswith(".txt"))

    def gap(self) -> Documents:
        for part in ("development", "test"):
            for row in csv.DictReader(
                self.text(f"gap-{part}.tsv").splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE
            ):
                if "*" not in row["Text"]:  # a star stands for a letter outside ASCII
                    yield row["ID"], [row["Text"].replace("``", '"').replace("''", '"')]

    def masc(self) -> Documents:
        """Leave out its mail and tweets, which are private, and what `corpus raw-english` holds out."""
        files = self.archive("masc").items()
        return _cut(
            {name: _BLANK_LINE.split(text) for name, text in files if not _MASC_LEFT_OUT.search(name)}
        )

    def comments(self) -> Documents:
        rows = csv.reader(self.text("goemotions-train.tsv").splitlines(), delimiter="\t")
        return _cut(
            {"goemotions": [text for text, *_ in rows if "[NAME]" not in text and "[RELIGION]" not in text]}
        )

    def speeches(self) -> Documents:
        with zipfile.ZipFile(self.folder / "state_union.zip") as packed:
            recent = [name for name in sorted(packed.namelist()) if "1970" <= Path(name).name[:4] <= "2009"]
            return _cut({name: packed.read(name).decode("latin-1").splitlines() for name in recent})

    def science(self) -> Documents:
        return _cut(
            {name: _joined(text.splitlines()[:120], 3) for name, text in self.archive("science").items()}
        )

    def novels(self) -> Documents:
        # Without Project Gutenberg's front and back matter, and the underscores that stand for italics.
        books = self.archive("novels").items()
        return _cut({name: _BLANK_LINE.split(text.replace("_", ""))[100:-100] for name, text in books})

    def congress(self) -> Documents:
        return _cut({name: _prose(text) for name, text in self.archive("congress").items()})

    def cuad(self) -> Documents:
        return ((name, _prose(text)[:10]) for name, text in self.archive("cuad").items())

    def tatqa(self) -> Documents:
        for name, text in self.archive("tatqa").items():
            for report in json.loads(text) if name.endswith(("_dev.json", "_test.json")) else ():
                yield report["table"]["uid"], [paragraph["text"] for paragraph in report["paragraphs"]]


def _joined(lines: list[str], most: int) -> list[str]:
    """Join lines that hold a sentence each into paragraphs. A line with no full stop ends its paragraph."""
    ends = (" " if line.endswith(".") and number % most else "\n" for number, line in enumerate(lines, 1))
    return "".join(line + end for line, end in zip(lines, ends, strict=True)).splitlines()


def _prose(text: str) -> list[str]:
    return [
        line
        for line in text.splitlines()
        if len(line.split()) >= 15 and line.rstrip().endswith((".", "”", '"'))
    ]


def _cut(texts: dict[str, list[str]]) -> Documents:
    """Divide long texts into documents of 15 paragraphs, so that each can go to any split."""
    return [
        (f"{name}:{at}", text[at : at + 15]) for name, text in texts.items() for at in range(0, len(text), 15)
    ]


def _treebank(conllu: str) -> Documents:
    name, paragraphs = "", []
    for key, value in re.findall(
        r"^# (newdoc|newpar|text)\b(?: id)?(?: = (.*))?$", f"{conllu}\n# newdoc", re.MULTILINE
    ):
        if key == "text":
            paragraphs[-1] += f" {value}"
        elif key == "newpar":
            paragraphs.append("")
        else:
            yield name, paragraphs
            name, paragraphs = value, [""]


def chosen_paragraphs(
    documents: Documents, most_words: int, *, holds_out: bool
) -> Iterator[tuple[str, str, str]]:
    """Yield the split, the document and the text of each paragraph, until the training set has enough."""
    shuffled, seen, words = list(documents), set(), 0
    random.Random(0).shuffle(shuffled)
    for name, paragraphs in shuffled:
        split = {0: "test", 1: "dev"}.get(zlib.crc32(name.encode()) % 50, "train") if holds_out else "train"
        for text in (" ".join(paragraph.split()) for paragraph in paragraphs):
            if text not in seen and any(map(str.isalpha, text)) and "\ufffd" not in text:
                seen.add(text)
                words += len(text.split()) * (split == "train")
                yield split, name, text
        if words >= most_words:
            return


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    output = parser.parse_args().output
    files = Downloads(output / "downloads")
    for remote in REMOTES:
        fetch(remote, files.folder)
    csv.field_size_limit(10**8)
    for split in ("train", "dev", "test"):
        (output / f"gum-{split}.conllu").write_text(files.gum(split), encoding="utf-8")
        (output / "paragraphs" / split).mkdir(parents=True, exist_ok=True)
    thousands_of_words: dict[str, tuple[Callable[[], Documents], int]] = {
        "wikinews": (files.wikinews, 220),
        "ntrex": (files.ntrex, 45),
        "onestop": (files.onestop, 90),
        "wikipedia": (files.wikipedia, 240),
        "gap": (files.gap, 90),
        "masc": (files.masc, 105),
        "comments": (files.comments, 90),
        "speeches": (files.speeches, 45),
        "science": (files.science, 60),
        "novels": (files.novels, 75),
        "congress": (files.congress, 90),
        "tatqa": (files.tatqa, 90),
        "cuad": (files.cuad, 75),
        "ewt": (lambda: _treebank(files.text("en_ewt-ud-train.conllu")), 200),
        "gum": (lambda: _treebank(files.gum("train")), 70),
    }
    for source, (read, thousands) in thousands_of_words.items():
        rows = list(chosen_paragraphs(read(), 1000 * thousands, holds_out=source not in ("ewt", "gum")))
        for split in {row[0] for row in rows}:
            path = output / "paragraphs" / split / f"{source}.jsonl"
            srsly.write_jsonl(
                path, [{"document": name, "text": text} for own, name, text in rows if own == split]
            )


if __name__ == "__main__":
    main()
