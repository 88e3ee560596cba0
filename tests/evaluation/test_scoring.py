"""The scorers, on cases worked out from each standard's definition."""

import pytest
import spacy
from spacy.tokens import Doc
from spacy.training import Example

from spacy_dpstruct.evaluation.scoring import score

from ..pipeline.support import with_spans

VOCAB = spacy.blank("en").vocab


def doc(text, **annotations):
    return Doc(
        VOCAB,
        text.split(" "),
        **{key: value.split(" ") if isinstance(value, str) else value for key, value in annotations.items()},
    )


def test_entities_need_both_edges_and_the_label():
    gold = doc("a b c d e", ents="B-X I-X O B-Y B-Y")
    scores = score([Example(doc("a b c d e", ents="B-X O O B-Y O"), gold)], target="ents")
    assert (scores["ents_p"], scores["ents_r"], scores["ents_f"]) == pytest.approx((1 / 2, 1 / 3, 0.4))
    assert scores["ents_per_type"]["Y"] == pytest.approx({"p": 1, "r": 0.5, "f": 2 / 3})


def test_predictions_over_unknown_gold_do_not_count_and_misaligned_gold_is_missed():
    gold = doc("a Ex Rome c", ents=["B-X", "O", "B-Y", ""])
    scores = score([Example(doc("a \n ExRome c", ents="B-X O O B-X"), gold)], target="ents")
    assert (scores["ents_p"], scores["ents_r"]) == pytest.approx((1, 0.5))


@pytest.mark.parametrize("target", ["tag", "ents", "spans", "heads", "trees", "sents"])
def test_a_layer_without_gold_has_no_score(target):
    predicted = with_spans(
        doc("a b", tags="X Y", ents="B-X O", heads=[0, 0], deps="ROOT obj"), key=[(0, 1, "X")]
    )
    assert set(score([Example(predicted, doc("a b"))], target=target, spans_key="key").values()) == {None}


def test_attachment_counts_punctuation_and_ignores_subtypes():
    gold = doc("a b c d .", heads=[1, 1, 1, 1, 1], deps="nsubj:pass ROOT obj obl punct")
    predicted = doc("a b c d .", heads=[1, 1, 1, 1, 3], deps="nsubj ROOT iobj obl punct")
    scores = score([Example(predicted, gold)], target="heads")
    assert (scores["dep_uas"], scores["dep_las"]) == pytest.approx((4 / 5, 3 / 5))


def test_a_sentence_needs_both_boundaries():
    gold, predicted = doc("a b c d", sent_starts=[1, 1, -1, 1]), doc("a b c d", sent_starts=[1, 1, -1, -1])
    scores = score([Example(predicted, gold)], target="sents")
    assert (scores["sents_p"], scores["sents_r"]) == pytest.approx((1 / 2, 1 / 3))


def test_brackets_follow_evalb():
    gold = doc("go up , now .", tags="VB RP , RB .")
    with_spans(gold, t=[(0, 5, "S"), (0, 4, "VP"), (0, 4, "VP"), (1, 2, "PRT"), (2, 3, "X"), (3, 4, "ADVP")])
    predicted = with_spans(doc("go up , now ."), t=[(0, 4, "S"), (0, 4, "VP"), (1, 3, "ADVP"), (3, 4, "NP")])
    scores = score([Example(predicted, gold)], target="trees", spans_key="t")
    assert (scores["t_p"], scores["t_r"]) == pytest.approx((3 / 4, 3 / 5))
