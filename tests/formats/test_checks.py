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
        (PLAIN.replace(" O", " _"), "columns", {}, "would tag every word"),
        (PLAIN.replace(" O", " -"), "columns", {}, "would tag every word"),
        (PLAIN.replace(" O", " 0"), "columns", {}, "none have O"),
        ("7 Ada B-X\n7 left O\n8 Owls O\n8 hunt O\n", "columns", {"columns": "_,word,ents"}, "the sentences"),
        ("S-01 O\nAda B-X\nleft O\n\nS-02 O\nOwls O\nhunt O\n", "columns", {}, "looks like an id"),
        ("7 Ada B-X\n7 left O\n8 Owls O\n8 hunt O\n", "columns", {}, "numbers the sentences"),
        ("Ada B-X 7\nleft O 7\nOwls O 8\nhunt O 8\n", "columns", {"columns": "word,ents"}, "the sentences"),
        (re.sub(r"(\w+)\)", r"\1-lemma)", TREES), "brackets", {}, "word-lemma"),
        (re.sub(r"(.+)", r"(VROOT \1)", TREES), "brackets", {}, "over every tree"),
        (re.sub(r"(.+)", r"(UTT \1)", TREES), "brackets", {}, "over every tree"),
    ],
)
def test_following_the_advice_gives_the_clean_corpus(read, text, format, options, cause):
    with pytest.raises(CorpusError, match=cause) as caught:
        read(text, format, **options)
    message = str(caught.value)
    if "--as-is" in message:
        assert cause in complaints(read, text, format, as_is=True, **options)[0]
    name, rest = re.findall(r"--([a-z-]+)[ =](?=((?:(?! --).)*$))", message)[-1]
    options = options | {name.replace("-", "_"): name == "header" or shlex.split(rest)[0]}
    clean = read(PLAIN if format == "columns" else TREES, format)
    assert describe(read(text, format, **options)) == describe(clean)


def test_a_second_layer_of_columns_must_be_read_or_declined(read):
    text = tabbed("Ada B-X O O\nleft O B-Y O\n")
    with pytest.raises(
        CorpusError, match=r"2 and column 3 .* word,_,_,ents leaves .* word,spans\.\.\. reads"
    ):
        read(text, "columns")
    with pytest.raises(CorpusError, match=r"column 3 .* word,ents,_\.\.\. leaves"):
        read(text, "columns", columns="word,ents")
    for columns in "word,ents,_", "word,ents,_...":
        assert not complaints(read, text, "columns", columns=columns)
    assert not complaints(read, text, "columns", without_gold=True)
    uneven = tabbed("Ada B-X B-Y note\nleft O\ntoo O\n")
    assert not complaints(read, uneven, "columns", columns="word,ents,_...")


def misc_rows(*miscs):
    return "".join(f"{n}\tw\t_\t_\t_\t_\t_\t_\t_\t{misc}\n" for n, misc in enumerate(miscs, start=1))


@pytest.mark.parametrize(
    ("text", "format", "settling", "expected"),
    [
        (misc_rows("NER=B-X", "NER=_"), "conllu", {"outside": "_"}, "BO"),
        (misc_rows("NER=B-X", "NER=_"), "conllu", {"outside": "O"}, "B?"),
        ('{"tokens": ["a", "b"], "tags": ["B-X", "-"]}', "jsonl", {"outside": "-"}, "BO"),
        ("a B-X\nb O\nc ?\n" + "d _\n" * 60, "columns", {"outside": "_"}, "BO?" + "O" * 60),
        (misc_rows("NER=B-X|Fine=O", "NER=O|Fine=B-Y"), "conllu", {"spans_field": "Fine"}, "OB"),
        ('{"text": "a", "spans": [], "gold": [[0, 1, "X"]]}', "jsonl", {"spans_field": "gold"}, "B"),
        ('{"tokens": ["a"], "ner_tags": ["O"], "fine": ["B-Y"]}', "jsonl", {"spans_field": "fine"}, "B"),
        ("a PER\nb _\n", "columns", {"outside": "_"}, "BO"),
        ("a B-X _\nb O EndOfSentence\n", "columns", {"columns": "word,ents,misc"}, "BO"),
        ("word tag\nAda NNP\n", "columns", {"header": True}, "?"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_refusal_names_the_option_that_settles_it(read, text, format, settling, expected):
    options = {"columns": "word,tag" if "header" in settling else "word,ents"} if format == "columns" else {}
    with pytest.raises(CorpusError, match=f"--{min(settling).replace('_', '-')}"):
        read(text, format, **options)
    (doc,) = read(text, format, **options | settling)
    assert "".join(token.ent_iob_ or "?" for token in doc) == expected


def test_a_mistyped_field_is_refused(read):
    text = '{"text": "a", "spans": [[0, 1, "X"]], "answer": "accept"}'
    with pytest.raises(CorpusError, match="no spans at all"):
        read(text, "jsonl", spans_field="span")


def test_partial_labels_are_no_cause_for_a_refusal(read):
    for text in "a B-X\nb ?\nc ?\n", "a B-X\nb O\n" + "c _\n" * 9:
        assert not complaints(read, text, "columns")


@pytest.mark.parametrize(
    ("text", "format", "cause"),
    [
        ("Ada -\nleft -\n", "columns", "no spans at all"),
        ("a B-X\n" * 1001, "columns", "1,001 words"),
        ("1. O\nAda B-X\n\n2. O\nOwls O\n", "columns", "looks like an id"),
        ('{"text": "%s", "label": [[0, 1, "X"]]}' % ("a " * 1001), "jsonl", "--split-sentences"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_is_only_unusual_gets_a_warning(read, text, format, cause):
    with pytest.warns(UserWarning, match=cause):
        read(text, format)


def test_ordinary_files_draw_no_warning(read):
    for format, text in CLEAN.items():
        assert not complaints(read, text, format)
        assert not complaints(read, text, format, without_gold=True)
    assert not complaints(read, "Text NN B-NP B-X\nleft VBD B-VP O\n", "columns")


def test_a_folder_gets_each_warning_once(tmp_path, nlp):
    for name in "abc":
        (tmp_path / name).write_text("Ada B-X B-Y\n")
    with pytest.warns(UserWarning, match=r"a and 2 more file\(s\): the span tags in column 2") as caught:
        list(read_corpus(tmp_path, "columns", nlp, as_is=True))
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
