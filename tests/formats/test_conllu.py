import pytest

from spacy_dpstruct.formats import format_corpus

from .samples import CONLLU, describe, spans, tabbed


def sentence(heads="0", *, misc=None, feats=None, comment=""):
    heads = heads.split()
    rows = zip(heads, (misc or "_ " * len(heads)).split(), (feats or "_ " * len(heads)).split(), strict=True)
    lines = [f"{i} w{i} _ _ _ {feats} {head} _ _ {misc}\n" for i, (head, misc, feats) in enumerate(rows, 1)]
    return comment + tabbed("".join(lines)) + "\n"


def test_all_layers(read):
    (doc,) = read(CONLLU, "conllu")
    assert [each.text for each in doc.sents] == ["Zoë didn't hunt.", "Two de le Nord"]
    assert [token.head.i for token in doc] == [3, 3, 3, 3, 3, 5, 8, 8, 5]
    assert (doc[1].lemma_, doc[1].pos_, doc[1].tag_, str(doc[1].morph)) == ("do", "AUX", "VBD", "Tense=Past")
    assert doc[3].dep_ == "ROOT"
    assert spans(doc.ents) == [("Zoë", "PER"), ("le Nord", "LOC")]
    assert spans(doc.spans["constituents"])[4:6] == [("Two de le Nord", "NP"), ("Two", "NP")]


@pytest.mark.parametrize("size", [1, 10])
def test_export_gives_the_file_back(read, size):
    assert format_corpus(read(CONLLU, "conllu", sentences_per_doc=size), "conllu") == CONLLU


def test_absent_layers_stay_unset(read):
    (doc,) = read(sentence("_ _") * 2, "conllu")
    assert not any(map(doc.has_annotation, ["TAG", "POS", "MORPH", "DEP", "LEMMA", "ENT_IOB"]))
    assert [token.is_sent_start for token in doc] == [True, False, True, False]
    assert doc.has_unknown_spaces
    assert not doc.spans


def test_empty_and_unknown_features_differ(read):
    text = sentence("_ _ _", feats="Case=Nom _ ?")
    docs = read(text, "conllu")
    assert [token.has_morph() for token in docs[0]] == [True, True, False]
    assert format_corpus(docs, "conllu") == text


def test_partly_known_heads_get_a_doc_and_stay_one_sentence(read):
    partial = sentence("_ 3 0 _")
    docs = read(sentence("2 0") + partial + partial + sentence("_ _") * 2 + sentence("0"), "conllu")
    assert [len(doc) for doc in docs] == [2, 4, 4, 4, 1]
    assert [(token.head.i, token.dep_) for token in docs[1]] == [(0, ""), (2, "_"), (2, "ROOT"), (3, "")]
    assert format_corpus(docs[1:2], "conllu") == partial.replace("0\t_", "0\troot")


def test_spaces(read):
    assert read(sentence("_ _ _", misc="SpaceAfter=No _ SpacesAfter=\\n"), "conllu")[0].text == "w1w2 w3 "
    (doc,) = read(sentence("_ _ _", comment="# text = w1 w2w3\n"), "conllu")
    assert (doc.text, doc.has_unknown_spaces) == ("w1 w2w3 ", False)


def test_space_inside_a_word(read):
    text = tabbed("# constituency = (ROOT (NP (NNP New York)))\n1 New~York New~York PROPN _ _ 0 root _ _\n")
    (doc,) = read(text, "conllu")
    assert (doc[0].text, doc[0].tag_, spans(doc.spans["constituents"])) == (
        "New York",
        "NNP",
        [("New York", "NP")],
    )
    assert describe(read(format_corpus([doc], "conllu"), "conllu")) == describe([doc])


@pytest.mark.parametrize(
    ("misc", "expected"),
    [
        ("NER=B-X NER=I-X NER=O", ["B", "I", "O"]),
        ("ner=B-X ner=E-X ner=?", ["B", "I", ""]),
        ("name=U-X name=_ name=O", ["B", "", "O"]),
        ("NER=B-X _ _", ["B", "O", "O"]),
        ("NER=B-X _ NER=O", ["B", "", "O"]),
    ],
)
def test_entities_in_misc(read, misc, expected):
    docs = read(sentence("_ _ _", misc=misc), "conllu")
    assert [token.ent_iob_ for token in docs[0]] == expected
    exported = format_corpus(docs, "conllu")
    assert exported.count(misc.partition("=")[0] + "=") == 3
    assert describe(read(exported, "conllu")) == describe(docs)


@pytest.mark.parametrize("outside", ["O", "*"])
def test_conllu_plus_is_read_by_its_declared_columns(read, outside):
    text = "# global.columns = FORM HEAD DEPREL LEMMA X:NAME X:NOTE\n" + tabbed(
        f"#owls 3 nsubj owl B-TOPIC a|b\nof~Bree 1 nmod _ I-TOPIC *\nfly 0 root fly {outside} *\n"
    )
    docs = read(text, "conllu")
    assert [(t.text, t.head.i, t.lemma_, t.ent_iob_) for t in docs[0]] == [
        ("#owls", 2, "owl", "B"),
        ("of Bree", 0, "", "I"),
        ("fly", 2, "fly", "O"),
    ]
    exported = format_corpus(docs, "conllu")
    assert exported.startswith("1\t#owls\towl\t_\t_\t_\t3\tnsubj\t_\tX:NAME=B-TOPIC|X:NOTE=a\\pb\n")
    assert describe(read(exported, "conllu")) == describe(docs)


def test_conllu_plus_that_cannot_be_read(read, refuse):
    refuse("# global.columns = ID X:NE\n1\tO\n", "conllu", 1, "must name FORM")
    refuse(
        "# global.columns = ID FORM X:NE\n1\ta\n", "conllu", 2, "3 tab-separated columns of global.columns"
    )
    refuse("# global.columns = ID FORM X:NE\n1\ta\tB-X\n2\tb\t_\n", "conllu", 3, "--outside _")
    two = "# global.columns = ID FORM COARSE FINE\n1\ta\tB-X\tB-Y\n"
    with pytest.raises(ValueError, match=r"--spans-field 'COARSE' .* --spans-field 'FINE'"):
        read(two, "conllu")
    assert spans(read(two, "conllu", spans_field="FINE")[0].ents) == [("a", "Y")]


def test_entity_on_a_multiword_token(read):
    docs = read(tabbed("1-2 w1w2 _ _ _ _ _ _ _ ner=S-X\n") + sentence("_ _ _", misc="_ _ ner=S-X"), "conllu")
    assert spans(docs[0].ents) == [("w1 w2", "X"), ("w3", "X")]
    assert describe(read(format_corpus(docs, "conllu"), "conllu")) == describe(docs)


def test_sentence_without_a_tree_is_not_an_empty_tree(read):
    docs = read(sentence(comment="# constituency = (ROOT (UH w1))\n") + sentence(), "conllu")
    assert [list(doc.spans) for doc in docs] == [["constituents"], []]


def test_without_gold_keeps_only_what_is_not_predicted(read):
    (doc,) = read(CONLLU, "conllu", without_gold=True)
    assert not any(map(doc.has_annotation, ["TAG", "POS", "MORPH", "DEP", "ENT_IOB"]))
    assert not doc.spans
    with pytest.warns(UserWarning, match="DEPS and empty nodes are left out"):
        exported = format_corpus([doc], "conllu")
    assert "# text = Two du Nord\n1\tTwo\ttwo\t_\t_\t_\t_\t_\t_\tGloss=2\n2-3\tdu" in exported


def test_new_heads_are_not_written_beside_the_old_enhanced_graph(read):
    (doc,) = read(CONLLU, "conllu")
    doc[0].dep_ = "obj"
    with pytest.warns(UserWarning, match="1 sentence.* DEPS"):
        rows = [line.split("\t") for line in format_corpus([doc], "conllu").splitlines() if "\t" in line]
    assert {row[8] for row in rows} == {"_"}
    assert [row[0] for row in rows if not row[0].isdecimal()] == ["2-3", "2-3"]


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (sentence("0 3 4 2"), 2, "cycle: 'w2' -> 'w3' -> 'w4' -> 'w2'"),
        (sentence("0 2"), 2, "its own head"),
        (sentence("0 1 0"), 3, "a second root"),
        (sentence("0 3"), 2, "HEAD must be"),
        (sentence("0 -1"), 2, "HEAD must be"),
        (sentence("0 1").replace("1\t_\t_\t_\n", "1\troot\t_\t_\n"), 2, "not 0"),
        (sentence("0 1").rstrip() + "\n" + sentence(), 3, "empty line"),
        (sentence(feats="sg|nom"), 1, "FEATS must"),
        (sentence(feats="Case=Acc|Case=Nom"), 1, "twice"),
        (sentence("0 1", misc="NER=B-X NER=what"), 2, "not a span tag"),
        (sentence(comment="# constituency = (S (X w1) (X w2))\n"), 1, "has 2 words"),
        (sentence(comment="# constituency = (S (X other))\n"), 1, "'other'"),
        (sentence(comment="# constituency = (S (X w1)\n"), 1, "never closed"),
        (sentence() + "# sent_id = 2\n", 3, "file ends"),
        (tabbed("1-2 ab _ _ _ _ _ _ _ _\n") + sentence(), 1, "ends before"),
        (tabbed("2-3 ab _ _ _ _ _ _ _ _\n") + sentence("0 1 1"), 1, "just before its words"),
        (tabbed("1 a _ NN _ _ 0 root _ _\n"), 1, "not a universal POS"),
        (tabbed("1 New~York PROPN _ _ 0 root _ _\n"), 1, "found 9"),
    ],
)
def test_broken_files(refuse, text, line, cause):
    refuse(text, "conllu", line, cause)
