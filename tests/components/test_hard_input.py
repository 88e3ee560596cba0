"""Texts and gold that break parsers and taggers."""

import math
import random
import warnings

import pytest
import spacy
from nltk import Tree
from spacy.tokens import Doc, DocBin, Span
from spacy.training import Example

from ..pipeline.support import (
    annotations,
    assert_valid,
    bare,
    build,
    confidences,
    examples_of,
    flattened,
    gold,
    loss_of,
    spans_of,
    train,
    with_spans,
)

FOUR = ["tag", "semi_ents", "heads", "trees"]


@pytest.mark.parametrize("listen", [False, True])
def test_empty_texts_change_neither_output_nor_gradients(listen):
    results = []
    for texts in (["Owls hunt.", "Bees hum."], ["", "Owls hunt.", "", "Bees hum.", ""]):
        nlp, _ = build(*FOUR, "crf_spans", "sents", listen=listen)
        parse = {"tags": ["NNS", "VBP", "."], "heads": [1, 1, 1], "deps": ["nsubj", "ROOT", "punct"]}
        parse |= {"entities": ["U-BIRD", "O", "O"], "spans": {"constituents": [(0, 4, "NP")]}}
        examples = [Example.from_dict(nlp.make_doc(text), parse if text else {}) for text in texts]
        if "" in texts:
            assert not any(nlp.update([examples[0], examples[-1]], sgd=False).values())
            assert [len(doc) for doc in nlp.pipe(["", ""])] == [0, 0]
        losses = train(nlp, examples, steps=3)
        docs = [doc for doc in nlp.pipe(texts) if len(doc)]
        results.append((losses, [(annotations(doc), confidences(doc)) for doc in docs]))
    assert results[0] == results[1]


@pytest.mark.parametrize(
    "text", ["The kettle  boiled\n\nat noon. \n", " \n ", "\n\nOwls hunt.\n\nBees hum.", "Stop"]
)
def test_whitespace_is_never_a_head_a_leaf_or_an_edge(trained, text):
    doc = trained(text)
    assert_valid(doc)
    with trained.select_pipes(disable="sents"):
        assert_valid(trained(text))
    leaves = [
        leaf for s in doc.sents if s.text.strip() for leaf in Tree.fromstring(s._.parse_string).leaves()
    ]
    assert leaves == [t.text for t in doc if not t.is_space]


def test_extra_spaces_change_nothing(trained):
    plain, spaced = trained("The kettle boiled at noon."), trained(" The kettle  boiled \t at noon. ")
    assert [t._.dep_confidence for t in spaced if not t.is_space] == [t._.dep_confidence for t in plain]


@pytest.mark.parametrize("variant", ["crf_ents", "semi_ents"])
def test_a_gold_entity_is_trimmed_with_one_warning(variant):
    nlp, _ = build(variant)
    words = ["To", "Lisbon", "\n\n", "now"]
    with pytest.warns(UserWarning, match="trimmed") as caught:
        losses = [
            loss_of(nlp, variant, Doc(nlp.vocab, words, ents=["O", "B-GPE", last, "O"]))
            for last in ("I-GPE", "I-GPE", "O")
        ]
    assert len(caught) == 1 and 0 < losses[0] == losses[2] < math.inf


def test_one_word_and_a_tree_without_brackets():
    def references(vocab):
        stop = Doc(vocab, ["Stop"], tags=["VB"], heads=[0], deps=["ROOT"], ents=["B-ACT"])
        star = Doc(vocab, ["*"], tags=["SYM"], heads=[0], deps=["ROOT"], ents=["O"])
        return [with_spans(stop, constituents=[(0, 1, "S"), (0, 1, "VP")]), with_spans(star, constituents=[])]

    nlp, examples = build(*FOUR, references=references)
    assert all(0 <= loss < 1 for loss in train(nlp, examples).values())
    stop, star = (next(nlp(text).sents) for text in ("Stop", "*"))
    assert (stop._.parse_string, star._.parse_string) == ("(S (VP (VB Stop)))", "(SYM *)")
    assert stop.root.dep_ == "ROOT"


def test_an_overlong_sentence_is_parsed_in_pieces_under_one_root(trained):
    short = ["Owls hunt.", "Bees hum."]
    with trained.select_pipes(disable="sents"):
        with pytest.warns(UserWarning, match="5002 words in pieces") as caught:
            before, doc, after = trained.pipe([short[0], "nuts and " * 2500 + "bolts.", short[1]])
        assert [annotations(before), annotations(after)] == [annotations(trained(text)) for text in short]
        with pytest.warns(UserWarning, match="in pieces"):
            joined = trained(f"{short[0]} {doc.text} {short[1]}")
    assert len(caught) == 2
    assert_valid(doc)
    assert spans_of(doc.spans["constituents"])[0] == (0, 5002, "X")
    assert [len(sentence) for sentence in joined.sents] == [3, 5002, 3]


@pytest.mark.parametrize("variant", FOUR)
def test_overlong_gold_trains_in_pieces(variant):
    nlp, examples = build(variant, max_length=4)
    with pytest.warns(UserWarning) as caught:
        assert 0 < loss_of(nlp, variant, *examples) < math.inf
    assert any("longer than max_length" in str(warning.message) for warning in caught)


def test_a_gold_tree_1500_deep():
    def references(vocab):
        return [with_spans(Doc(vocab, ["a"] * 1500), constituents=[(i, 1500, "S") for i in range(1500)])]

    nlp, examples = build("trees", references=references)
    with pytest.warns(UserWarning):
        assert 0 < loss_of(nlp, "trees", *examples) < math.inf
    (doc,) = DocBin().from_bytes(DocBin(docs=[examples[0].reference]).to_bytes()).get_docs(nlp.vocab)
    assert doc[:]._.parse_string.count("(S") == 1500


def test_brackets_as_words_read_back(trained):
    doc = Doc(trained.vocab, ["Call", "f(x)", "(", "twice", ")", ":-)"], sent_starts=[True] + [False] * 5)
    text = doc.text
    (sentence,) = trained(doc).sents
    assert len(Tree.fromstring(sentence._.parse_string).leaves()) == 6 and doc.text == text


@pytest.mark.parametrize("variant", ["crf_ents", *FOUR])
def test_long_overfitting_keeps_the_loss_and_confidences_in_range(variant):
    nlp, examples = build(variant)
    pipe, optimizer = nlp.get_pipe(variant), nlp.create_optimizer()
    optimizer.learn_rate = 0.03
    assert min(pipe.update(examples, sgd=optimizer)[variant] for _ in range(500)) > -1e-3
    pipe.temperature = 1e-6
    values = [value for value in confidences(nlp(examples[0].text)) if value is not None]
    assert values and all(0 <= value <= 1 for value in values)


def test_emissions_that_prefer_illegal_tags_still_give_spans():
    nlp, _ = build("crf_ents")
    pipe = nlp.get_pipe("crf_ents")
    bias = flattened(pipe).emissions.bias.data
    bias[[2, 6]] = 50.0  # inside, for both labels
    alternatives = pipe.kbest(nlp.make_doc("a b c"), 100)
    assert spans_of(alternatives[0][0].ents)[0][:2] == (0, 3)
    assert len({tuple(spans_of(doc.ents)) for doc, _ in alternatives}) == len(alternatives) == 41
    assert sum(p for _, p in alternatives) == pytest.approx(1.0, abs=1e-4)


def test_confidence_is_the_marginal_of_the_returned_path_not_of_the_likeliest_tag():
    nlp, _ = build("tag", references=lambda vocab: [Doc(vocab, ["a", "b"], tags=["A", "B"])])
    pairs = flattened(nlp.get_pipe("tag")).transitions.pairs
    pairs.data = pairs.new_tensor([[0.4, 1e-9], [0.3, 0.3]]).log()
    doc = nlp("a b")
    assert [t.tag_ for t in doc] == ["A", "A"]
    assert [t._.tag_confidence for t in doc] == pytest.approx([0.4, 0.7], abs=1e-5)


def test_two_verbs_that_want_the_root_get_one():
    def references(vocab):
        return [
            Doc(vocab, ["Owls", verb], heads=[1, 1], deps=["nsubj", "ROOT"]) for verb in ("hunt", "sleep")
        ]

    nlp, examples = build("heads", references=references)
    train(nlp, examples)
    doc = Doc(nlp.vocab).from_bytes(nlp("Owls hunt Owls sleep").to_bytes())
    assert sum(t.dep_ == "ROOT" for t in doc) == len(list(doc.sents)) == 1


def test_a_cycle_names_its_sentence():
    nlp, _ = build("heads")
    with pytest.raises(ValueError, match=r"cycle.*'Owls chase owls'"):
        loss_of(nlp, "heads", Doc(nlp.vocab, ["Owls", "chase", "owls"], heads=[1, 2, 0], deps=["obj"] * 3))


def test_a_gold_span_over_the_width_limit_is_unknown_not_outside():
    nlp, examples = build("semi_ents", max_width=1)
    with pytest.warns(UserWarning, match=r"wider than max_width.*\(2 in this batch"):
        loss = loss_of(nlp, "semi_ents", *examples)
    doc = gold(nlp.vocab)
    doc.set_ents([], missing=doc.ents[:2], default="unmodified")
    assert loss == loss_of(nlp, "semi_ents", doc) > 0


@pytest.mark.parametrize("last", ["crf_ents", "semi_ents", "heads", "trees"])
def test_a_batch_without_gold_costs_nothing_and_the_encoder_still_learns(last):
    nlp, _ = build("tag", last, listen=True)
    before = nlp("Owls hunt")
    untouched = nlp.get_pipe(last).model.get_ref("scorer").to_bytes()
    losses = train(nlp, examples_of(Doc(nlp.vocab, ["Owls", "hunt"], tags=["NNS", "VBP"])), steps=4)
    assert losses[last] == 0 and losses["tag"] > 0
    assert nlp.get_pipe(last).model.get_ref("scorer").to_bytes() == untouched
    assert abs(nlp("Owls hunt").tensor - before.tensor).max() > 0.01


@pytest.mark.parametrize("variant", ["crf_ents", *FOUR])
def test_a_token_that_joins_two_gold_words_is_unknown_and_the_rest_trains(variant):
    nlp, _ = build(variant)
    words, spaces = ["Owls", "left", "Ex", "Rome", "."], [True, True, False, False, False]
    reference = Doc(
        nlp.vocab,
        words,
        spaces,
        tags=["NNS", "VBD", "JJ", "NNP", "."],
        heads=[1, 1, 3, 1, 1],
        deps=["nsubj", "ROOT", "amod", "obj", "punct"],
        ents=["B-BIRD", "O", "O", "B-GPE", "O"],
    )
    with_spans(reference, constituents=[(0, 5, "S"), (0, 1, "NP"), (3, 4, "NP")])
    same = Doc(
        nlp.vocab,
        ["Owls", "left", "ExRome", "."],
        tags=["NNS", "VBD", "", "."],
        heads=[1, 1, 2, 1],
        deps=["nsubj", "ROOT", "", "punct"],
        ents=["B-BIRD", "O", "", "O"],
    )
    with_spans(same, constituents=[(0, 4, "S"), (0, 1, "NP")], constituents_incomplete=[(2, 3)])
    with pytest.warns(UserWarning, match="do not fit the tokens"):
        loss = loss_of(nlp, variant, Example(nlp.make_doc(reference.text), reference))
    assert loss == pytest.approx(loss_of(nlp, variant, same)) and loss > 0


def test_a_retokenized_doc_keeps_its_tree_and_can_be_parsed_again(trained):
    doc = trained("The old train left New York at noon.")
    with doc.retokenize() as retokenizer:
        retokenizer.merge(doc[1:3])
    assert " old_train)" in next(doc.sents)._.parse_string
    assert doc[1]._.tag_confidence is None
    assert_valid(trained(doc))


@pytest.mark.parametrize("sents", [True, False])
def test_any_unicode_text_gives_valid_annotations(trained, sents):
    rng = random.Random(0)
    pieces = [
        *" \n\t\r\u00a0\u3000\u200b\u2028\x00\x1c.!?()<&\"'",
        "\n\n",
        "Owls",
        " the ",
        "Lisbon",
        "猫",
        "🦉",
        "e\u0301",
    ]
    texts = [
        "".join(
            rng.choice(pieces)
            if rng.random() < 0.8
            else chr(rng.choice([rng.randrange(0xD800), rng.randrange(0xE000, 0x110000)]))
            for _ in range(rng.randrange(1, 40))
        )
        for _ in range(150)
    ]
    with trained.select_pipes(disable=[] if sents else "sents"), warnings.catch_warnings():
        warnings.simplefilter("error")
        for text, doc in zip(texts, trained.pipe(texts), strict=True):
            assert doc.text == text
            assert_valid(doc)
            assert annotations(Doc(doc.vocab).from_bytes(doc.to_bytes())) == annotations(doc)


def test_labels_outlive_a_memory_zone(model_path):
    nlp = spacy.load(model_path)
    with nlp.memory_zone():
        inside = annotations(nlp("Ferries  leave Lisbon."))
    assert annotations(nlp("Ferries  leave Lisbon.")) == inside


def test_overlapping_gold_spans_keep_the_longest():
    nlp, examples = build("semi_spans")
    doc = with_spans(bare(examples[0].reference), sc=[(0, 1, "V"), (0, 2, "NP")])
    with pytest.warns(UserWarning, match="overlap"):
        loss = loss_of(nlp, "semi_spans", doc)
    doc.spans["sc"] = [Span(doc, 0, 2, "NP")]
    assert loss == loss_of(nlp, "semi_spans", doc)
