"""What a reading reports, and that the option which a message names does mend it."""

import re
import shlex
import warnings

import pytest

from spacy_dpstruct.formats import CorpusError, read_corpus
from spacy_dpstruct.formats.summary import Summary

from .samples import CLEAN, COLUMNS, describe, tabbed

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

PLAIN = "Ada B-X\nleft O\n\nOwls O\nhunt O\n"
TREES = "(S (N Ada) (V left))\n(FRAG (N Owls) (N too))\n"


def complaints(read, text, format, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            read(text, format, **options)
        except CorpusError as error:
            return [str(error)]
    return [str(warning.message) for warning in caught]


@pytest.mark.parametrize(
    ("text", "format", "options", "cause"),
    [
        ("Token Tag\n" + PLAIN, "columns", {}, "header"),
        ("de:Ada B-X\nde:left O\n\nde:Owls O\nde:hunt O\n", "columns", {}, "prefix"),
        ("Ada/N B-X\nleft/V O\n\nOwls/N O\nhunt/V O\n", "columns", {}, "word/tag"),
        ("S-01 O\nAda B-X\nleft O\n\nS-02 O\nOwls O\nhunt O\n", "columns", {}, "looks like an id"),
        ("7 Ada B-X\n7 left O\n8 Owls O\n8 hunt O\n", "columns", {}, "numbers the sentences"),
        ("Ada B-X 7\nleft O 7\nOwls O 8\nhunt O 8\n", "columns", {"columns": "word,ents"}, "the sentences"),
        (re.sub(r"(\w+)\)", r"\1-lemma)", TREES), "brackets", {}, "word-lemma"),
        (re.sub(r"(.+)", r"(VROOT \1)", TREES), "brackets", {}, "over every tree"),
        (re.sub(r"(.+)", r"(UTT \1)", TREES), "brackets", {}, "over every tree"),
    ],
)
def test_following_the_advice_gives_the_clean_corpus(read, text, format, options, cause):
    (message,) = complaints(read, text, format, **options)
    assert cause in message
    name, rest = re.findall(r"--([a-z-]+)[ =](?=((?:(?! --).)*$))", message)[-1]
    options = options | {name.replace("-", "_"): name == "header" or shlex.split(rest)[0]}
    clean = read(PLAIN if format == "columns" else TREES, format)
    assert describe(read(text, format, **options)) == describe(clean)


def test_unread_layers(read):
    text = tabbed("Ada B-X O O\nleft O B-Y O\n")
    layers, empty = complaints(read, text, "columns")
    assert "column 2 and column 3 are not read; --columns word,spans... reads" in layers
    assert "no spans at all" in empty
    assert "column 3" in complaints(read, text, "columns", columns="word,ents")[0]
    assert not complaints(read, text, "columns", columns="word,ents,_")


@pytest.mark.parametrize(
    ("text", "format", "options", "cause"),
    [
        ("Ada -\nleft -\n", "columns", {}, "no spans at all"),
        ("word tag\nAda NNP\n", "columns", {"columns": "word,tag"}, "--header"),
        ("Ada PER B-actor\nleft O O\n", "columns", {}, "span tags in column 2"),
        ("a B-X\n" * 1001, "columns", {}, "1,001 words"),
        ("a B-X _\nb O EndOfSentence\n", "columns", {"columns": "word,ents"}, "word,ents,misc"),
        ('{"text": "%s", "label": [[0, 1, "X"]]}' % ("a " * 1001), "jsonl", {}, "--split-sentences"),
        ('{"text": "a", "spans": [], "gold": [[0, 1, "X"]]}', "jsonl", {}, "--spans-field gold"),
        ('{"tokens": ["a"], "ner_tags": ["B-X"], "fine": ["B-Y"]}', "jsonl", {}, "--spans-field fine"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_other_doubts(read, text, format, options, cause):
    assert cause in complaints(read, text, format, **options)[0]


def test_ordinary_files_draw_no_warning(read):
    for format, text in CLEAN.items():
        assert not complaints(read, text, format)
        assert not complaints(read, text, format, without_gold=True)
    assert not complaints(read, "Text NN B-NP B-X\nleft VBD B-VP O\n", "columns")


def test_a_folder_gets_each_warning_once(tmp_path, nlp):
    for name in "abc":
        (tmp_path / name).write_text("Ada B-X B-Y\n")
    with pytest.warns(UserWarning, match=r"a and 2 more file\(s\): the span tags in column 2") as caught:
        list(read_corpus(tmp_path, "columns", nlp))
    assert len(caught) == 1


def test_summary(read):
    summary = Summary()
    read(COLUMNS.replace("saw\tVBD\tO", "saw\tVBD\t?"), "columns", summary=summary)
    assert list(summary.lines()) == [
        "sentences: 2",
        "entities: 4 (LOC 2, PER 1, TOPIC 1); unknown at 1 words",
        "not read: column 2 (NNP, #, VBD)",
        "first sentence:",
        "  words: Zoë | saw | New | York | Paris",
        "  entities: Zoë = PER | New York = LOC | Paris = LOC",
    ]
