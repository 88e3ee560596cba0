import re
import sys

import pytest
from nltk import Tree
from spacy.tokens import Doc

from spacy_dpstruct.trees import from_nltk, search


def found(part, pattern, **options):
    return [(span.start, span.end, span.label_) for span in search(part, pattern, **options)]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("NP", [(0, 3, "NP"), (4, 5, "NP")]),
        ("VP|S", [(0, 6, "S"), (3, 5, "VP"), (7, 8, "S"), (7, 8, "VP")]),
        ("S !< NP", [(7, 8, "S")]),
        ("/^VB/ $. NP", [(3, 4, "VBP")]),
        ("NP << mice", [(4, 5, "NP")]),
        ("Old . owls", [(0, 1, "JJ")]),
        ("mice >> VP", [(4, 5, "NNS")]),
        ("NNS < (mice !> NNS)", []),
        ('"."', [(5, 6, ".")]),
        ('":-)" , INTJ', [(9, 10, "")]),
        ("TOP", [(8, 10, "TOP")]),
        ("@ N NP; S < @N=n : =n < JJ", [(0, 6, "S")]),
    ],
)
def test_patterns_give_spans_in_order(doc, pattern, expected):
    assert found(doc, pattern) == expected


def test_a_span_limits_the_results_but_not_what_the_pattern_sees(doc):
    assert found(doc[3:5], "NP >> S") == [(4, 5, "NP")]
    assert found(doc[2:8], "VP") == [(3, 5, "VP"), (7, 8, "VP")]
    assert found(doc[6:7], "*") == found(doc[3:3], "*") == found(Doc(doc.vocab), "*") == []
    assert search(doc, "VP < NP")[0]._.parse_string == "(VP (VBP hunt) (NP (NNS mice)))"


def test_equal_subtrees_are_different_nodes(vocab):
    tree = Tree.fromstring("(S (NP (NNS owls)) (VP (VBP see) (NP (NNS owls))))")
    assert found(from_nltk(tree, vocab, key="gold"), "NP >>, S", key="gold") == [(0, 1, "NP")]


@pytest.mark.parametrize("pattern", ["", "NP <", "(NP", "PRP$", "NP <<< VP", "/[/", "@x", "NP < =y", "NP=n"])
def test_a_bad_pattern_is_named(doc, pattern):
    with pytest.raises(ValueError, match=re.escape(repr(pattern))):
        search(doc, pattern)


def test_what_is_missing_is_named(doc, monkeypatch):
    with pytest.raises(ValueError, match="no trees"):
        search(Doc(doc.vocab, ["owls"]), "NP")
    monkeypatch.setitem(sys.modules, "pyparsing", None)
    with pytest.raises(ModuleNotFoundError, match="extra `trees`"):
        search(doc, "NeverCompiled")
