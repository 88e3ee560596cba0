import pickle
import random
import sys

import pytest
from spacy.tokens import Doc, DocBin, Span, Token
from spacy.tokens.underscore import Underscore
from spacy.vocab import Vocab

from spacy_dpstruct.trees import NonConstituentException, register_getters, set_tree, to_nltk

PARSES = [
    "(S (NP (JJ Old) (NNS owls)) (VP (VBP hunt) (NP (NNS mice))) (. .))",
    "(S (VP (VB Stop)))",
    "(TOP (INTJ (UH Oh)) (_ :--RRB-))",
]


def nodes(spans):
    return [(span.start, span.end, span.label_) for span in spans]


def parses(doc):
    return [sentence._.parse_string for sentence in doc.sents]


def test_parse_string(doc):
    assert parses(doc) == PARSES
    assert (doc[3:5]._.parse_string, doc[3]._.parse_string) == (
        "(VP (VBP hunt) (NP (NNS mice)))",
        "(VBP hunt)",
    )


def test_labels(doc):
    assert [sentence._.labels for sentence in doc.sents] == [("S",), ("S", "VP"), ()]
    assert (doc[3]._.labels, doc[4]._.labels) == ((), ("NP",))


def test_constituents_hold_each_extent_once_with_its_outermost_label(doc):
    first, second, third = (nodes(sentence._.constituents) for sentence in doc.sents)
    assert first == [
        (0, 6, "S"),
        (0, 3, "NP"),
        (0, 1, ""),
        (2, 3, ""),
        (3, 5, "VP"),
        (3, 4, ""),
        (4, 5, "NP"),
        (5, 6, ""),
    ]
    assert second == [(7, 8, "S")]
    assert third == [(8, 10, ""), (8, 9, "INTJ"), (9, 10, "")]


def test_children(doc):
    assert [nodes(sentence._.children) for sentence in doc.sents] == [
        [(0, 3, "NP"), (3, 5, "VP"), (5, 6, "")],
        [],
        [(8, 9, "INTJ"), (9, 10, "")],
    ]


def test_a_parent_takes_as_many_calls_in_a_long_sentence_as_in_a_short_one(vocab):
    calls = {40: [], 4000: []}
    for size, own in calls.items():
        doc = Doc(vocab, ["owl"] * size)
        set_tree(doc, "constituents", [Span(doc, 0, size, "S"), Span(doc, 5, 9, "NP")])
        sys.setprofile(lambda frame, *_, own=own: own.append("spacy_dpstruct" in frame.f_code.co_filename))
        parents = doc[6]._.parent, doc[20]._.parent
        sys.setprofile(None)
        assert nodes(parents) == [(5, 9, "NP"), (0, size, "S")]
    assert sum(calls[40]) == sum(calls[4000])


def test_a_parent_follows_tokens_that_moved_beside_its_child(vocab):
    doc = Doc(vocab, ["a", "b", "c", "d", "ef", "g"])
    set_tree(doc, "constituents", [Span(doc, 0, 6, "S"), Span(doc, 0, 4, "NP")])
    doc = Doc(vocab).from_bytes(doc.to_bytes())  # which leaves a plain group
    with doc.retokenize() as retokenizer:
        retokenizer.merge(doc[2:4])
    with doc.retokenize() as retokenizer:
        retokenizer.split(doc[3], ["e", "f"], heads=[(doc[3], 0)] * 2)
    assert doc[0]._.parent.text == "a b c d"


def test_parent(doc):
    parents = [doc[2]._.parent, doc[4]._.parent, doc[3:5]._.parent, doc[9]._.parent]
    assert nodes(parents) == [(0, 3, "NP"), (3, 5, "VP"), (0, 6, "S"), (8, 10, "")]
    assert [sentence._.parent for sentence in doc.sents] == [None, None, None]


def test_whitespace_is_no_node_and_no_error(doc):
    for span in (doc[1:2], doc[6:7]):
        assert (span._.labels, span._.parse_string, span._.parent, list(span._.constituents)) == (
            (),
            "",
            None,
            [],
        )


@pytest.mark.parametrize("name", ["labels", "parse_string", "constituents", "children", "parent"])
def test_other_spans_are_refused(doc, name):
    for span in (doc[2:4], doc[:]):
        with pytest.raises(NonConstituentException, match="not a constituent"):
            span._.get(name)
    del doc.spans["constituents"]
    with pytest.raises(ValueError, match=r"cky_parser.*as_doc\(\) drops span groups"):
        doc[0:1]._.get(name)


def test_getters_agree_with_nltk_on_random_trees(vocab):
    for seed in range(30):
        rng = random.Random(seed)
        doc = Doc(vocab, words=[f"w{index}" for index in range(12)])
        spans, pending = [], [(0, 12)]
        while pending:
            start, end = pending.pop()
            spans += [Span(doc, start, end, rng.choice("ABC")) for _ in range(rng.choice([0, 1, 1, 2]))]
            if end - start > 1:
                middle = rng.randrange(start + 1, end)
                pending += [(middle, end), (start, middle)]
        set_tree(doc, "constituents", spans)
        for node in doc[:]._.constituents:
            tree = to_nltk(node)
            assert tree.pformat(margin=10_000) == node._.parse_string
            while len(tree) == 1 and len(node) > 1:
                tree = tree[0]
            children = list(node._.children)
            assert [to_nltk(child) for child in children] == (list(tree) if len(node) > 1 else [])
            assert all(child._.parent == node for child in children)


@pytest.mark.parametrize(
    "copy",
    [
        lambda doc: next(DocBin().from_bytes(DocBin(docs=[doc]).to_bytes()).get_docs(Vocab())),
        lambda doc: Doc(Vocab()).from_bytes(doc.to_bytes()),
        lambda doc: Doc(Vocab()).from_json(doc.to_json()),
        lambda doc: Doc.from_docs([doc]),
        Doc.copy,
    ],
)
def test_trees_survive_copying_and_never_outlive_their_tokens(doc, copy):
    assert parses(copy(doc)) == PARSES
    merged = copy(doc)
    with merged.retokenize() as retokenizer:
        retokenizer.merge(merged[0:3])
    assert merged[0]._.labels == doc[0:3]._.labels != ()
    assert parses(merged)[1:] == PARSES[1:]


@pytest.mark.parametrize("has_attrs", [True, False])
def test_retokenizing_that_keeps_the_length_is_noticed(doc, has_attrs):
    labels = doc[4:5]._.labels
    if not has_attrs:
        doc.spans["constituents"].attrs.clear()
    with doc.retokenize() as retokenizer:
        retokenizer.merge(doc[2:4])
    with doc.retokenize() as retokenizer:
        retokenizer.split(doc[3], ["mi", "ce"], heads=[doc[0], doc[0]])
    assert doc[3:5]._.labels == labels != ()


@pytest.mark.parametrize(
    ("added", "cause"),
    [((0, 1, "X"), "sorted"), ((9, 10, ""), "needs a label"), ((6, 8, "X"), "word at each edge")],
)
def test_edits_that_break_the_tree_are_refused(doc, added, cause):
    doc.spans["constituents"].append(Span(doc, *added))
    with pytest.raises(ValueError, match=cause):
        parses(doc)


def test_crossing_brackets_and_moved_sentences_are_refused(doc):
    doc[4].is_sent_start = True
    with pytest.raises(ValueError, match="sentence boundaries changed"):
        parses(doc)
    doc.spans["constituents"] = [Span(doc, 0, 3, "A"), Span(doc, 2, 4, "B")]
    with pytest.raises(ValueError, match="cross"):
        parses(doc)


def test_a_new_tree_is_complete(doc):
    doc.spans["constituents_incomplete"] = [doc[:3]]
    set_tree(doc, "constituents", [])
    assert list(doc.spans) == ["constituents"]
    assert "scores" not in doc.spans["constituents"].attrs


def test_deep_tree(vocab):
    doc = Doc(vocab, words=["a"] * 1501)
    set_tree(doc, "constituents", [Span(doc, start, 1501, "S") for start in range(1500)])
    assert doc[:]._.parse_string == "(S (_ a) " * 1500 + "(_ a)" + ")" * 1500
    assert len(list(doc[:]._.constituents)) == 3001
    assert nodes([doc[1500]._.parent]) == [(1499, 1501, "S")]
    assert to_nltk(doc).label() == "S"


def lines_run(work):
    work()  # the first call notes each bracket's parent
    events = []

    def trace(frame, event, _):
        events.append(event)
        return trace

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        assert work()
    finally:
        sys.settrace(previous)
    return len(events)


def test_work_does_not_grow_with_the_doc(vocab):
    def lines_for(n_sentences):
        doc = Doc(vocab, words=["a", "b", "c"] * n_sentences, sent_starts=[True, False, False] * n_sentences)
        set_tree(doc, "constituents", [Span(doc, start, start + 2, "NP") for start in range(0, len(doc), 3)])
        sentence = doc[len(doc) // 2].sent
        return lines_run(
            lambda: sentence._.parse_string and list(sentence._.children) and sentence[2]._.parent
        )

    assert lines_for(2000) < 2 * lines_for(20)


def test_finding_a_parent_passes_over_no_earlier_sister(vocab):
    def lines_for(sisters):
        doc = Doc(vocab, words=["a", "b", "c"] * sisters)
        phrases = [Span(doc, start, start + 2, "NP") for start in range(0, len(doc), 3)]
        set_tree(doc, "constituents", [Span(doc, 0, len(doc), "S"), *phrases])
        return lines_run(lambda: doc[-1]._.parent.label_ == "S")

    assert lines_for(2000) < 2 * lines_for(20)


def test_registering_again_and_under_another_key(doc):
    before = pickle.dumps(Underscore.span_extensions)
    register_getters()
    assert pickle.dumps(Underscore.span_extensions) == before
    register_getters("other")
    assert parses(doc) == PARSES
    doc.spans["other"] = doc.spans.pop("constituents")
    Underscore.span_extensions.update(pickle.loads(pickle.dumps(Underscore.span_extensions)))
    assert parses(doc) == PARSES


def test_somebody_elses_extension_is_kept(doc):
    Token.set_extension("parent", default="theirs", force=True)
    with pytest.warns(UserWarning, match=r"Token\._\.parent"):
        register_getters()
    assert (doc[0]._.parent, doc[0]._.labels) == ("theirs", ())


def test_set_tree_orders_its_spans_and_crossing_ones_are_refused(vocab):
    doc = Doc(vocab, ["Old", "owls", "hunt"])
    spans = [Span(doc, 2, 3, "VP"), Span(doc, 0, 2, "NP"), Span(doc, 0, 3, "S")]
    set_tree(doc, "constituents", spans, [0.1, 0.2, 0.3])
    assert doc[:]._.parse_string == "(S (NP (_ Old) (_ owls)) (VP (_ hunt)))"
    assert doc.spans["constituents"].attrs["scores"] == [0.3, 0.2, 0.1]
    with pytest.raises(ValueError, match="cross"):
        set_tree(doc, "constituents", [*spans, Span(doc, 1, 3, "X")])


def test_a_parent_follows_an_edit_that_keeps_the_number_of_brackets(vocab):
    doc = Doc(vocab, words=list("abcdef"))
    set_tree(doc, "constituents", [Span(doc, 0, 6, "S"), Span(doc, 0, 2, "NP"), Span(doc, 2, 4, "PP")])
    assert doc[4]._.parent.label_ == "S"
    doc.spans["constituents"][1] = Span(doc, 0, 5, "NP")
    assert doc[4]._.parent.label_ == "NP"


def test_a_parent_is_right_after_a_merge_and_a_split_that_keep_the_length(vocab):
    doc = Doc(vocab, words=["aa", "bb", "cc", "dd", "ee", "ff", "gg"])
    brackets = [(0, 7, "S"), (0, 1, "NP"), (1, 3, "VP"), (3, 5, "NP"), (5, 7, "VP")]
    set_tree(doc, "constituents", [Span(doc, *each) for each in brackets])
    with doc.retokenize() as retokenizer:
        retokenizer.merge(doc[0:2])
        retokenizer.split(doc[2], ["c", "c"], [(doc[2], 1), (doc[2], 1)])
    assert doc[4]._.parent.text == "dd ee"
