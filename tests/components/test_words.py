"""Word segmentation."""

import itertools
import math
import random

import numpy
import pytest
import spacy
import torch
from spacy.tokens import Doc, DocBin, Span
from spacy.training import Example

from spacy_dpstruct.models.batch import SentenceBatch

from ..pipeline.support import ENCODER, chinese, scramble, spans_of, train


def segmenter(steps=30, **settings):
    spacy.util.fix_random_seed(0)
    nlp = spacy.blank("zh")
    nlp.add_pipe(
        "semicrf_segmenter", "words", config={"target": "words", "model": {"tok2vec": ENCODER}, **settings}
    )
    examples = [Example(nlp.make_doc((reference := chinese(nlp.vocab)).text), reference)]
    nlp.initialize(lambda: examples)
    if steps:
        train(nlp, examples, steps)
    return nlp, examples


@pytest.fixture(scope="module")
def nlp():
    return segmenter()[0]


def words(doc):
    return [token.text for token in doc]


def test_joint_tagging_learns_and_keeps_confidences_when_saved():
    nlp, examples = segmenter(word_labels="pos")
    scores = nlp.evaluate(examples)
    assert scores["words_f"] == scores["pos_acc"] == scores["token_f"] == 1.0
    data = DocBin(docs=[nlp(examples[0].text)], store_user_data=True).to_bytes()
    (doc,) = DocBin().from_bytes(data).get_docs(nlp.vocab)
    assert all(0.5 < token._.pos_confidence <= token._.word_confidence <= 1 for token in doc)


def test_the_text_never_changes_and_no_word_holds_a_space(nlp):
    rng = random.Random(0)
    pieces = [
        *"猫头鹰北京。",
        " ",
        "  ",
        "\n",
        "\u3000",
        "internationalisation",
        "OK",
        "3",
        "e\u0301",
        "👍🏽",
    ]
    texts = ["", " ", *("".join(rng.choices(pieces, k=rng.randint(1, 12))) for _ in range(100))]
    for doc, text in zip(nlp.pipe(texts), texts, strict=True):
        assert doc.text == text
        assert all(token.is_space or len(token.text.split()) == 1 for token in doc)
        assert sum(t.text.count("internationalisation") for t in doc) == text.count("internationalisation")
        assert not any(token.text[0] in "\u0301🏽" for token in doc)
        assert all(0 <= token._.word_confidence <= 1 for token in doc if not token.is_space)


def test_dictionary_entries_stay_whole_and_are_saved(tmp_path):
    nlp, _ = segmenter(0)
    (path := tmp_path / "words.txt").write_bytes("\ufeff鹰离\r\n\r\n了北京。蜜蜂在\r\new\r\n".encode())
    nlp.get_pipe("words").add_words(["年访"])
    nlp.config["initialize"]["components"]["words"] = {"dictionary": str(path)}
    nlp.initialize(lambda: [Example(nlp.make_doc(chinese(nlp.vocab).text), chinese(nlp.vocab))])
    nlp.to_disk(tmp_path / "model")
    path.unlink()
    found = words(spacy.load(tmp_path / "model")(chinese(nlp.vocab).text))
    assert {"鹰离", "了北京。蜜蜂在", "年访"} <= set(found) and "ew" not in found


def test_what_the_characters_carried_moves_to_the_words(nlp):
    def prepared():
        doc = nlp.make_doc("猫头鹰离开了北京。蜜蜂")
        doc.ents, doc.spans["mine"] = [Span(doc, 1, 3, "BIRD", kb_id="Q1")], [Span(doc, 6, 8, "CITY")]
        doc[9].is_sent_start, doc.user_data["note"], doc.cats["news"] = True, 7, 1.0
        return doc

    ((doc, context),) = nlp.pipe([(prepared(), "context")], as_tuples=True)
    in_place, pipe = prepared(), nlp.get_pipe("words")
    pipe.set_annotations([in_place], pipe.predict([in_place]))
    for each in doc, in_place:
        assert [(span.text, span.label_, span.kb_id_) for span in each.ents] == [("头鹰", "BIRD", "Q1")]
        assert [span.text for span in each.spans["mine"]] == ["北京"]
        assert [sentence.text for sentence in each.sents] == ["猫头鹰离开了北京。", "蜜蜂"]
        assert (words(each), each.user_data["note"], each.cats) == (words(doc), 7, {"news": 1.0})
    assert context == "context"
    assert words(nlp(doc)) == words(doc) and spans_of(doc.ents) == spans_of(in_place.ents)


def test_probabilities_equal_enumeration():
    nlp, _ = segmenter(0, max_width=3)
    pipe, doc = scramble(nlp.get_pipe("words")), nlp.make_doc("北京OK了 猫头")
    module = pipe.model.get_ref("scorer").shims[0].module
    with torch.no_grad():
        scores = module(
            torch.from_numpy(pipe.model.predict([doc])), SentenceBatch(numpy.array([7]), torch.device("cpu"))
        )
    weights = {}
    for cuts in itertools.product([False, True], repeat=6):
        edges = list(itertools.pairwise([0, *(i + 1 for i in range(6) if cuts[i]), 7]))
        if not cuts[2] and cuts[4] and all(end - start <= 3 for start, end in edges):
            total = sum(
                scores.potentials[0, start, end - start - 1, 0] + scores.transitions[0, 0]
                for start, end in edges
            )
            weights[tuple(doc[start:end].text for start, end in edges)] = math.exp(total.item())
    expected = {key: weight / sum(weights.values()) for key, weight in weights.items()}
    assert {tuple(words(each)): p for each, p in pipe.kbest(doc, 100)} == pytest.approx(expected, abs=1e-5)
    for token in nlp(doc):
        assert token._.word_confidence == pytest.approx(
            sum(p for k, p in expected.items() if token.text in k), abs=1e-5
        )
    reference = Doc(nlp.vocab, ["北京", "OK", "了", "猫头"], [False, False, True, False])
    assert math.isfinite(pipe.update([Example(doc, reference)])["words"])


def test_a_long_text_is_decoded_in_pieces(nlp):
    text = "猫头鹰离开了北京。" * 3000
    doc = nlp(text)
    assert doc.text == text and words(doc).count("北京") > 2990


def test_examples_that_are_words_already_are_refused():
    nlp = spacy.blank("zh")
    nlp.add_pipe("semicrf_segmenter", config={"target": "words", "model": {"tok2vec": ENCODER}})
    with pytest.raises(ValueError, match="gold_words = false"):
        nlp.initialize(lambda: [Example(chinese(nlp.vocab), chinese(nlp.vocab))])


def test_alternatives_are_distinct_and_need_characters(nlp):
    pipe = nlp.get_pipe("words")
    ((doc, probability),) = pipe.kbest(nlp.make_doc("internationalisation"), 4)
    assert words(doc) == ["internationalisation"] and probability == pytest.approx(1)
    with pytest.raises(ValueError, match="make_doc"):
        pipe.kbest(nlp("北京"), 2)
    assert words(nlp(Doc(nlp.vocab, ["猫头", "鹰"], [False, False]))) == ["猫头", "鹰"]
