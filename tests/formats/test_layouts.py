"""Layouts of public corpora in columns, CoNLL-U, brackets and OntoNotes' files."""

import pytest
from spacy.tokens import Span

from spacy_dpstruct.formats import format_corpus, read_corpus

from .samples import describe, spans, tabbed

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

LAYERS = "A\tO\tB-PER\tO\t\nfriend\tO\tI-PER\tO\t\nof\tO\tI-PER\tO\t\nAda\tB-PER\tI-PER\tO\t\n"


def sentences(docs):
    return [" ".join(token.text for token in sentence) for doc in docs for sentence in doc.sents]


def conllu(*miscs):
    return "".join(f"{n}\tw{n}\t_\tX\t_\t_\t_\t_\t_\t{misc}\n" for n, misc in enumerate(miscs, start=1))


@pytest.mark.parametrize("columns", ["word,spans,spans", "word,spans...", "word,spans:sc,spans,_..."])
def test_layers_share_a_group(read, columns):
    (doc,) = read(LAYERS, "columns", columns=columns)
    assert spans(doc.spans["sc"]) == [("A friend of Ada", "PER"), ("Ada", "PER")]


def test_nested_and_crossing_spans_are_written_in_layers(read, nlp):
    doc = nlp("a b c")
    doc.spans["sc"] = [Span(doc, 0, 2, "X"), Span(doc, 1, 3, "Y"), Span(doc, 1, 2, "Z")]
    text = format_corpus([doc], "columns", columns="word,spans...")
    assert text == tabbed("a B-X O O\nb I-X B-Y B-Z\nc O I-Y O\n\n")
    (again,) = read(text, "columns", columns="word,spans...")
    assert spans(again.spans["sc"]) == spans(doc.spans["sc"])
    with pytest.raises(ValueError, match="overlaps"):
        format_corpus([doc], "columns", columns="word,spans,spans")


def test_uneven_rows_and_dropped_labels(read, refuse):
    text = tabbed("1 Ada B-PER - kim\n2 is O\n3 Irish B-OTH - kim\n4 too O\n5 . O\n")
    (doc,) = read(text, "columns", columns="_,word,ents", drop_labels="OTH")
    assert [token.ent_iob_ for token in doc] == list("BOOOO")
    refuse(text, "columns", 1, "past its last name")
    (doc,) = read(tabbed("#owls B-X checked\nhunt O\nmice O\n"), "columns", columns="word,ents")
    assert spans(doc.ents) == [("#owls", "X")]


@pytest.mark.parametrize(
    "text", ["s1 Ada B-X\ns1 left O\ns2 Go O\n", "s1 Ada B-X\n left O\ns2 Go O\n on O\n"]
)
def test_sentence_ids(read, text):
    assert sentences(read(tabbed(text), "columns", columns="sent,word,ents"))[0] == "Ada left"


def test_misc_column_has_spaces_and_sentence_ends(read):
    text = tabbed("Ada B-X NoSpaceAfter\n! O EndOfLine|EndOfSentence\nGo O _\n")
    docs = read(text, "columns", columns="word,ents,misc")
    assert (sentences(docs), docs[0].text) == (["Ada !", "Go"], "Ada! Go ")


def test_untyped_tags_and_dashes(read):
    text = "hay B\nfever I\nflu B\nor O\nso -\n"
    assert spans(read(text, "columns")[0].ents) == [("hay fever", "ENTITY"), ("flu", "ENTITY")]
    (doc,) = read(text, "columns", label="ILL")
    assert [token.ent_iob_ + token.ent_type_ for token in doc] == ["BILL", "IILL", "BILL", "O", ""]


def test_comment_with_a_tab_among_spaced_rows(read):
    assert sentences(read("# id 7f\tdomain=en\nada _ _ B-X\nleft _ _ O\n", "columns")) == ["ada left"]


def test_row_without_a_word_is_left_out(read):
    with pytest.warns(UserWarning, match="word is missing; the first is line 2"):
        assert sentences(read("a\tB-X\n\tO\nc\tO\n", "columns")) == ["a c"]


@pytest.mark.parametrize(
    ("miscs", "key"),
    [
        (["NE=B-A B", "NE=O|SpaceAfter=No"], "NE"),
        (["B-A B", "O|SpaceAfter=No"], "NER"),
        (["name=B-A B", "SpaceAfter=No name=O"], "name"),
    ],
)
def test_entities_in_misc(read, miscs, key):
    (doc,) = read(conllu(*miscs), "conllu")
    assert (doc.text, spans(doc.ents)) == ("w1 w2", [("w1", "A B")])
    assert f"\t{key}=B-A B\n" in format_corpus([doc], "conllu")
    (doc,) = read(conllu(*miscs), "conllu", without_gold=True)
    assert "B-A" not in repr(doc.user_data)
    assert [row.split("\t")[9] for row in format_corpus([doc], "conllu").split("\n")[:2]] == [
        "_",
        "SpaceAfter=No",
    ]
    doc.ents = [Span(doc, 1, 2, "Y")]
    assert f"{key}=B-Y" in format_corpus([doc], "conllu")


def test_tags_under_another_key_of_misc(read):
    text = conllu("Ent=B-X|Gloss=a", "Ent=O")
    with pytest.warns(UserWarning, match="--spans-field 'Ent'"):
        read(text, "conllu")
    docs = read(text, "conllu", spans_field="Ent")
    assert (spans(docs[0].ents), format_corpus(docs, "conllu")) == ([("w1", "X")], text + "\n")
    assert "Ent" not in format_corpus(read(text, "conllu", without_gold=True), "conllu")


def test_conll_x(read):
    text = tabbed("1 Owls _ N NNS pl|nom 2 SBJ 2 SBJ\n2 hunt _ V _ _ 0 ROOT 0 ROOT\n")
    with pytest.warns(UserWarning, match="CoNLL-X"):
        (doc,) = read(text, "conllu")
    assert [(t.tag_, t.pos_, t.head.i) for t in doc] == [("NNS", "", 1), ("V", "", 1)]


@pytest.mark.parametrize(
    "text",
    [
        "( (CODE <P_2>))\n( (S (NP *pro*) (V ate) (CODE {E}) (NP (NUM 0) (CP (C 0) (NP *T*-2)))) (ID A,1))",
        "(S##_## (V##lem=eat|past## ate) (NP (NUM##_## 0)))",
        "(S (V 0=ate) (NP (NUM 1=0)))",
    ],
)
def test_markup_of_other_treebanks(read, text):
    assert describe(read(text, "brackets")) == describe(read("(S (V ate) (NP (NUM 0)))", "brackets"))


def test_markup_is_kept_where_it_is_words(read):
    assert sentences(read("(S (SYM *) (X 0) (X 7=a) (ID me))", "brackets")) == ["* 0 7=a me"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("(S (VP (V 0=is) (A 2=old)) (N 1=Ada))", "discbracket, and the VP 'is ... old' is discontinuous"),
        ("(())", "the tree is empty"),
        ("(S (N New York))", "the word holds a space"),
    ],
)
def test_trees_that_cannot_be_read(read, refuse, text, cause):
    refuse(f"(S (X a))\n{text}\n", "brackets", 2, cause)
    assert sentences(read(f"(S (X a))\n{text}\n", "brackets", skip_lines=r"=|\(\)|New")) == ["a"]


@pytest.mark.parametrize(("genre", "outside"), [("bn", "O"), ("pt", "")])
def test_ontonotes_entities(tmp_path, nlp, genre, outside):
    rows = [
        "0 New NNP (TOP(S(NP* - - - Ann (GPE* (ARG0* (4",
        "1 York NNP *) - - - Ann *) *) 4)",
        "2 * -NONE- (NP*) - - - Ann * * -",
        "3 won VBD (VP* win 01 1 Ann * (V*) -",
        "4 today NN *))) - - - Ann (DATE) * -",
        "",
        "0 Oh UH (TOP*) - - - Ann * -",
    ]
    (tmp_path / "a.v4_gold_conll").write_text("\n".join(row and f"{genre}/x/00/a 0 {row}" for row in rows))
    (doc,) = read_corpus(tmp_path, "propbank", nlp)
    assert spans(doc.ents) == [("New York", "GPE"), ("today", "DATE")]
    assert (doc[-1].ent_iob_, spans(doc.spans["roles_0"])) == (outside, [("won", "V"), ("New York", "ARG0")])
