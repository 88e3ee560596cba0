"""Exports of Docs that a pipeline made or changed."""

import io
import random

import pytest
from spacy.tokens import Doc, Span

from spacy_dpstruct.formats import format_corpus
from spacy_dpstruct.trees import set_tree

from .samples import CONLLU, tabbed


def test_whitespace_tokens_are_skipped(nlp):
    doc = Doc(
        nlp.vocab,
        words=["\n", "New", "\n", "York", "!", "\n"],
        spaces=[False] * 6,
        heads=[3, 2, 3, 3, 3, 5],
        deps=["dep", "compound", "dep", "ROOT", "punct", "ROOT"],
        ents=["O", "B-LOC", "I-LOC", "I-LOC", "O", "O"],
    )
    set_tree(doc, "constituents", [Span(doc, 1, 4, "NP")])
    assert format_corpus([doc, nlp("")], "conllu") == tabbed("""
# newdoc
# sent_id = 1
# text = New York!
# constituency = (ROOT (NP (_ New) (_ York)) (_ !))
1 New _ _ _ _ 2 compound _ NER=B-LOC
2 York _ _ _ _ 0 root _ SpaceAfter=No|NER=I-LOC
3 ! _ _ _ _ 2 punct _ NER=O

""")
    assert format_corpus([doc], "columns") == "New\tB-LOC\nYork\tI-LOC\n!\tO\n\n"
    assert format_corpus([doc], "brackets") == "(TOP (NP (_ New) (_ York)) (_ !))\n"


def test_the_files_sentences_win_over_a_pipelines(read):
    (doc,) = read(CONLLU, "conllu")
    doc[5].head = doc[3]
    doc[8].head = doc[8]
    doc.ents = [Span(doc, 4, 6, "X")]
    with pytest.warns(UserWarning) as caught:
        exported = format_corpus([doc], "conllu")
    assert [str(warning.message)[:9] for warning in caught] == ["1 word(s)", "1 span(s)", "1 sentenc"]
    (again,) = read(exported, "conllu")
    assert [(token.head.i, token.dep_) for token in (again[5], again[8])] == [(8, "dep"), (8, "ROOT")]
    assert [entity.text for entity in again.ents] == [".", "Two"]


def test_retokenized_doc(read):
    (doc,) = read(CONLLU, "conllu")
    with doc.retokenize() as retokenizer:
        retokenizer.merge(doc[7:9])
    with pytest.warns(UserWarning, match="read back as 'le_Nord'"):
        assert "le_Nord" in format_corpus([doc], "brackets")
    del doc.spans["constituents"]
    with pytest.warns(UserWarning, match="other tokens"):
        exported = format_corpus([doc], "conllu")
    assert "3\tle Nord\t" in exported
    assert "2-3" not in exported


def test_doc_without_trees_among_others_is_incomplete(read, nlp):
    docs = [*read("(S (X a))", "brackets"), nlp("b c")]
    assert format_corpus(docs, "brackets") == "(TOP (S (X a)))\n(TOP (? (_ b) (_ c)))\n"


def test_incomplete_stretch_that_crosses_a_bracket_is_widened(read):
    (doc,) = read("(S (NP (X a) (X b)) (X c))", "brackets")
    doc.spans["constituents_incomplete"] = [doc[1:3]]
    assert format_corpus([doc], "brackets") == "(TOP (S (? (NP (X a) (X b)) (X c))))\n"


def test_what_cannot_be_written_is_refused(nlp):
    doc = nlp("a b")
    doc.spans["sc"] = [Span(doc, 0, 2, "X"), Span(doc, 1, 2, "Y")]
    for format, columns, cause in [
        ("columns", "word,spans", "overlaps"),
        ("columns", "word,spans:other", "no Doc has"),
        ("brackets", None, "no Doc has trees"),
        ("conllu", "word", "only for"),
        ("propbank", None, "must be one of"),
    ]:
        with pytest.raises(ValueError, match=cause):
            format_corpus([doc], format, columns=columns)


@pytest.mark.parametrize(
    ("words", "label", "format", "cause"),
    [
        (["New York", "won"], "S", "brackets", "'New York' would be read back as 'New_York'"),
        (["a", "b"], "A-B", "brackets", "in the tree of sentence 1"),
        (["-DOCSTART-", "b"], "S", "columns", "in the words of sentence 1"),
        (["Zoe\u0308", "b"], "S", "conllu", "in the words of sentence 1"),
    ],
)
def test_what_would_be_read_back_otherwise_is_reported(nlp, words, label, format, cause):
    doc = Doc(nlp.vocab, words=words)
    set_tree(doc, "constituents", [Span(doc, 0, 2, label)])
    with pytest.warns(UserWarning, match=cause):
        format_corpus([doc], format)


@pytest.mark.parametrize("format", ["conllu", "columns", "brackets", "words"])
def test_nul_is_replaced_so_that_the_export_can_be_read(nlp, read, format):
    doc = Doc(nlp.vocab, words=["a\0b", "c"], ents=["B-X", "O"])
    set_tree(doc, "constituents", [Span(doc, 0, 2, "S")])
    with pytest.warns(UserWarning, match="would be read back as 'a\ufffdb'"):
        text = format_corpus([doc], format)
    assert [token.text for token in read(text, format)[0]] == ["a\ufffdb", "c"]
    assert read(format_corpus([doc], "jsonl"), "jsonl")[0].text == doc.text


def test_nltk_reads_a_word_that_ends_in_a_backslash(nlp, read):
    words = ["C:\\", "\\", "\\\\", "a\\b"]
    doc = Doc(nlp.vocab, words=words)
    set_tree(doc, "constituents", [Span(doc, 0, 4, "S")])
    text = format_corpus([doc], "brackets")
    assert [token.text for token in read(text, "brackets")[0]] == words
    assert pytest.importorskip("nltk").Tree.fromstring(text).leaves() == words


@pytest.mark.parametrize("format", ["conllu", "columns", "jsonl"])
def test_span_groups_that_are_left_out_are_reported(nlp, format):
    doc = nlp("a b")
    doc.spans["sc"] = [Span(doc, 0, 2, "X")]
    with pytest.warns(UserWarning, match="sc are not written"):
        format_corpus([doc], format)


def parse_at_random(rng, doc):
    """Every layer on every token, whitespace included, in sentences of up to five tokens."""
    heads = [token.i - token.i % 5 + rng.randrange(token.i % 5 or 1) for token in doc]
    return Doc(
        doc.vocab,
        words=[token.text for token in doc],
        spaces=None if doc.has_unknown_spaces else [bool(token.whitespace_) for token in doc],
        heads=heads,
        deps=["ROOT" if head == index else rng.choice(["obj", "root"]) for index, head in enumerate(heads)],
        pos=[rng.choice(["NOUN", "SPACE"]) for _ in doc],
        tags=["NN"] * len(doc),
        lemmas=[token.text.lower() for token in doc],
        morphs=[rng.choice(["_", "NumType=Card|Number=Sing"]) for _ in doc],
    )


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_parsed_raw_text_is_valid_conllu(nlp, read, tmp_path):
    rng = random.Random(0)
    texts = [" Owls  hunt.\n\nBees (don't)\thum.", "", " \n", "Zoe\u0308 paid 10\u00a0000 # _\r\n", "Stop!"]
    docs = [parse_at_random(rng, doc) for doc in [*nlp.pipe(texts * 5), Doc(nlp.vocab, words=["a  b", "c"])]]
    text = format_corpus(docs, "conllu")
    again = read(text, "conllu")
    assert (again[-2].text, again[-1].has_unknown_spaces) == ("Stop!", True)
    validator = pytest.importorskip("udtools.validator")
    (tmp_path / "out.conllu").write_text(text, encoding="utf-8")
    report = io.StringIO()
    state = validator.Validator(lang="en", level=2, output=report).validate_files(
        [str(tmp_path / "out.conllu")]
    )
    assert state.passed(), report.getvalue()
