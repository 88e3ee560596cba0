import sys
from xml.etree import ElementTree

import pytest
from nltk import Tree
from spacy.tokens import Doc, Span

from spacy_dpstruct.trees import draw, from_nltk, set_tree, to_nltk


def texts(drawing):
    return [
        node.text for node in ElementTree.fromstring(drawing.svg).iter("{http://www.w3.org/2000/svg}text")
    ]


def test_to_nltk_and_back(doc, vocab):
    trees = [to_nltk(sentence) for sentence in doc.sents]
    assert trees[1] == Tree.fromstring("(S (VP (VB Stop)))")
    assert trees[2] == Tree("TOP", [Tree("INTJ", [Tree("UH", ["Oh"])]), Tree("_", [":-)"])])
    assert [to_nltk(from_nltk(tree, vocab)) for tree in trees] == trees


def test_from_nltk_cleans_a_treebank_tree(vocab):
    tree = Tree.fromstring("( (S (NP-SBJ (-NONE- *)) (VP (VB Go) (? (-LRB- -LRB-) (RB now)))))")
    doc = from_nltk(tree, vocab)
    assert doc[:]._.parse_string == "(S (VP (VB Go) (-LRB- -LRB-) (RB now)))"
    assert [span.text for span in doc.spans["constituents_incomplete"]] == ["( now"]
    assert [token.is_sent_start for token in doc] == [True, False, False]


def test_from_nltk_takes_chunks_and_untagged_words(vocab):
    doc = from_nltk(Tree("S", [Tree("NP", [("Owls", "NNS")]), "hunt"]), vocab)
    assert doc[:]._.parse_string == "(S (NP (NNS Owls)) (_ hunt))"
    with pytest.raises(TypeError, match="fromstring"):
        from_nltk("(S (X a))", vocab)


def test_from_nltk_takes_a_deep_tree(vocab):
    tree = Tree("X", ["a"])
    for _ in range(1500):
        tree = Tree("S", [tree])
    doc = from_nltk(tree, vocab)
    assert len(doc.spans["constituents"]) == 1500
    with pytest.raises(ValueError, match="1500 levels deep"):
        draw(doc)


@pytest.mark.parametrize("convert", [to_nltk, draw])
def test_one_tree_at_a_time(doc, convert):
    with pytest.raises(ValueError, match="several sentences"):
        convert(doc)
    with pytest.raises(ValueError, match="no words"):
        convert(doc[6:7])


def test_drawing(doc, tmp_path):
    assert texts(draw(doc[7:8])) == ["S", "VP", "VB", "Stop"]
    drawing = draw(doc[3:5], confidence=True)
    assert texts(drawing) == ["VP", "0.80", "VBP", "hunt", "NP", "0.70", "NNS", "mice"]
    drawing.save(tmp_path / "tree.svg")
    assert (tmp_path / "tree.svg").read_text(encoding="utf-8") == drawing._repr_svg_()


def test_drawing_without_scores(vocab):
    with pytest.raises(ValueError, match="scores"):
        draw(from_nltk(Tree("X", ["a"]), vocab), confidence=True)


def test_text_stays_text(vocab):
    doc = Doc(vocab, words=["<script>", "&amp;", "a\x01b", "two\nlines", "猫猫"])
    set_tree(doc, "constituents", [Span(doc, 0, 5, '"><b')])
    assert [text.strip() for text in texts(draw(doc))] == [
        '"><b',
        "<script>",
        "&amp;",
        "a\ufffdb",
        "two lines",
        "猫猫",
    ]


def test_deepest_drawing(vocab):
    doc = Doc(vocab, words=["a"], tags=["X"])
    set_tree(doc, "constituents", [Span(doc, 0, 1, "S")] * 100)
    assert len(texts(draw(doc))) == 102


@pytest.mark.parametrize(("package", "convert"), [("nltk", to_nltk), ("svgling", draw)])
def test_missing_extra_is_named(doc, monkeypatch, package, convert):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(ImportError, match="extra `trees`"):
        convert(doc[7:8])


def test_fading_marks_each_bracket_with_its_own_score(doc):
    name = "{http://www.w3.org/2000/svg}"
    faded = [
        (node.findtext(f"{name}text"), node.findtext(f"{name}title"), float(node.get("opacity")))
        for sentence in doc.sents
        for node in ElementTree.fromstring(draw(sentence, fade=True).svg).iterfind(".//*[@opacity]")
    ]
    labels, titles, opacities = zip(*faded, strict=True)
    assert titles == ("S: 0.99", "NP: 0.90", "VP: 0.80", "NP: 0.70", "S: 0.60", "VP: 0.50", "INTJ: 0.40")
    assert list(labels) == [title.split(":")[0] for title in titles]
    assert list(opacities) == sorted(set(opacities), reverse=True)
