import pytest

from spacy_dpstruct.formats import format_corpus

from .samples import COLUMNS, describe, spans, tabbed


def with_tags(tags):
    return "".join(f"w{index} {tag}\n" for index, tag in enumerate(tags.split()))


def test_default_is_word_first_and_entity_last(read):
    (doc,) = read(COLUMNS, "columns")
    assert [sentence.text for sentence in doc.sents] == ["Zoë saw New York Paris", "# 1 #owls #"]
    assert spans(doc.ents) == [("Zoë", "PER"), ("New York", "LOC"), ("Paris", "LOC"), ("#owls", "TOPIC")]
    assert doc.has_annotation("SENT_START", require_complete=True)
    assert doc.has_unknown_spaces
    assert not doc.spans
    assert not any(map(doc.has_annotation, ["TAG", "POS", "MORPH", "DEP", "LEMMA"]))


@pytest.mark.parametrize(
    "tags",
    [
        "I-A I-A I-A B-A I-x-y O",
        "B-A I-A I-A B-A B-x-y O",
        "B-A I-A E-A S-A S-x-y O",
        "B-A M-A E-A S-A S-x-y O",
        "B-A I-A L-A U-A U-x-y O",
        "I-A I-A E-A I-A I-x-y O",
        "B_A I_A I_A B_A B_x-y O",
    ],
)
def test_schemes_agree(read, tags):
    (doc,) = read(with_tags(tags), "columns")
    assert spans(doc.ents) == [("w0 w1 w2", "A"), ("w3", "A"), ("w4", "x-y")]


@pytest.mark.parametrize("tags", ["I-PER I-PER O I-LOC", "PER PER O LOC"])
def test_io_tags(read, tags):
    assert spans(read(with_tags(tags), "columns")[0].ents) == [("w0 w1", "PER"), ("w3", "LOC")]


def test_entities_end_with_their_sentence(read):
    assert spans(read("a I-X\n\nb I-X\n", "columns")[0].ents) == [("a", "X"), ("b", "X")]


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ("? B-A I-A _ O", ["", "B", "I", "", "O"]),
        ("B-A ? I-A I-A O", ["B", "", "", "", "O"]),  # the second span's start is unknown
        ("I-A ? I-A I-A O", ["B", "", "B", "I", "O"]),  # but in IO this is how spans start
    ],
)
def test_unknown_tags(read, tags, expected):
    assert [token.ent_iob_ for token in read(with_tags(tags), "columns")[0]] == expected


def test_named_columns(read):
    text = tabbed("1 Owls NNS NOUN B-NP B-ANIMAL x\n2 hunt ? _ ? O x\n3 ? ? PUNCT O O x\n")
    (doc,) = read(text, "columns", columns="_,word,tag,pos,spans:chunks,spans")
    assert [(token.tag_, token.pos_, token.ent_iob) for token in doc] == [
        ("NNS", "NOUN", 0),
        ("", "", 0),
        ("?", "PUNCT", 0),
    ]
    assert {key: spans(group) for key, group in doc.spans.items()} == {
        "chunks": [("Owls", "NP")],
        "chunks_incomplete": [("hunt", "")],
        "sc": [("Owls", "ANIMAL")],
    }


@pytest.mark.parametrize(
    "line", ["-DOCSTART- -X- -X- O", "-DOCSTART-", "-docstart-\tO", "DOCSTART", "# newdoc id = 2"]
)
@pytest.mark.parametrize("gap", ["\n", "\n\n"])
def test_docs_stop_at_documents(read, line, gap):
    docs = read(f"{line}{gap}a O\n\nb O\n\nc O\n\n{line}{gap}d O\n", "columns", sentences_per_doc=2)
    assert [[token.text for token in doc] for doc in docs] == [["a", "b"], ["c"], ["d"]]


@pytest.mark.parametrize("comment", ["# two words", "# note", "#note", "# id = O", "# a longer remark on it"])
@pytest.mark.parametrize("blank", ["\t", " "])
def test_comments(read, comment, blank):
    clean = COLUMNS.replace("\t", blank)
    commented = f"{comment}\n" + clean.replace("\n\n", f"\n\n{comment}\n")
    assert describe(read(commented, "columns")) == describe(read(clean, "columns"))


def test_hash_without_span_tags(read, refuse):
    (doc,) = read("# a comment\n# #\n5 CD\n# SYM\n\n#owls HT\n", "columns", columns="word,tag")
    assert [token.tag_ for token in doc] == ["#", "CD", "SYM", "HT"]
    refuse("# note\n5 CD\n", "columns", 1, "comment or the word", columns="word,tag")


def test_blanks_inside_words(read):
    (doc,) = read("New York\tB-LOC\n\u3000\tO\n \tO\n10\u00a0000\tO\nend O\n", "columns")
    assert [token.text for token in doc] == ["New York", "\u3000", " ", "10\u00a0000", "end"]


def test_tabs_and_spaces_on_one_line(read):
    assert read("a DT\tO\nb NN\tO\nc NN\tB-X\n", "columns")[0].text == "a b c "


def test_text_comment_gives_spaces(read):
    (doc,) = read("# text = 猫在睡\n猫 O\n在 O\n睡 O\n\n# text = 好的\n好 O\n的 O\n", "columns")
    assert (doc.text, doc.has_unknown_spaces) == ("猫在睡好的", False)


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("a O\nb\nc O\n", 2, "expected 2 columns"),
        ("a O\nNew York B-LOC\nc O\n", 2, "only where tabs"),
        ("a\tO\n\tB-X\nc\tO\n", 2, "word is missing"),
        ("a DT\nb NN\n", 1, "--columns"),
        ("a O\nb B-X\nc PER\n", 3, "'PER' is not a span tag"),
        ("a O\nb B\nc I-X\n", 2, "'B' is not a span tag"),
        ("a O\nb PER-B\n", 2, "'PER-B' is not a span tag"),
        ("a O\nb B-X,B-Y\n", 2, "not a span tag"),
        ("a O\nb B-X\n#owls BX\n", 3, "'BX' is not a span tag"),
        ("1 a O\n2 b O\n\n1 c O\n", 1, "--columns _,word,ents"),
    ],
)
def test_broken_files(refuse, text, line, cause):
    refuse(text, "columns", line, cause)


def test_columns_that_do_not_fit(read, refuse):
    refuse("a O\n", "columns", 1, "names 3 columns", columns="word,tag,ents")
    refuse("a NN\n", "columns", 1, "not a universal POS", columns="word,pos")
    for columns, cause in [
        ("word,ner", "not 'ner'"),
        ("tag", "include word"),
        ("word,ents,ents", "twice"),
    ]:
        with pytest.raises(ValueError, match=cause):
            read("a O\n", "columns", columns=columns)


def test_export_marks_documents_and_not_docs(read):
    text = tabbed("-DOCSTART- O\n\na B-X\n\nb ?\n\n-DOCSTART- O\n\nc O\n\n")
    assert format_corpus(read(text, "columns", sentences_per_doc=1), "columns") == text
    docs = read(COLUMNS, "columns", columns="word,tag,ents", sentences_per_doc=1)
    assert format_corpus(docs, "columns", columns="word,tag,ents") == COLUMNS
