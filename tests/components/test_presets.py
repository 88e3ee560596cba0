"""Annotations that a Doc already has."""

import pytest
import spacy
from spacy.tokens import Doc, Span

from ..pipeline.support import (
    annotations,
    assert_valid,
    bare,
    build,
    confidences,
    sample,
    spans_of,
    train,
    with_spans,
)

TEXT = "Grey owls left New York . Bees visit Lisbon to dance ."


@pytest.fixture(scope="module", params=["crf_ents", "semi_ents"])
def recogniser(request):
    nlp, examples = build(request.param)
    train(nlp, examples)
    return nlp, nlp.get_pipe(request.param)


@pytest.mark.parametrize(
    ("pattern", "label", "span"),
    [
        ("Bees visit", "DRINK", (6, 8)),
        ("Bees", "BIRD", (6, 7)),
        ("Bees visit Lisbon to", "GPE", (6, 10)),
        ("green tea", "DRINK", None),
    ],
)
def test_a_ruler_first_is_kept_and_the_model_finds_the_rest(recogniser, pattern, label, span):
    nlp, pipe = recogniser
    ruler = nlp.create_pipe("entity_ruler")
    ruler.add_patterns([{"pattern": pattern, "label": label, "id": "rule"}])
    doc = pipe(ruler(nlp.make_doc(TEXT)))
    assert spans_of(doc.ents)[:2] == [(0, 2, "BIRD"), (3, 5, "GPE")]
    if span:
        assert spans_of(doc.ents)[2] == (*span, label)
        assert (doc.ents[2].id_, doc.ents[2]._.confidence) == ("rule", 1.0)


def test_blocked_tokens_stay_blocked(recogniser):
    nlp, pipe = recogniser
    doc = nlp.make_doc(TEXT)
    doc.set_ents([], blocked=[doc[3:5]], default="missing")
    assert spans_of(pipe(doc).ents) == [(0, 2, "BIRD"), (8, 9, "GPE")]
    assert [(t.ent_iob, t.ent_type) for t in doc[3:5]] == [(3, 0)] * 2


def test_predicted_entities_stay_inside_a_sentence_and_preset_ones_need_not(recogniser):
    nlp, pipe = recogniser
    doc = nlp.make_doc(TEXT.replace("Bees", "Bees\n"))
    doc[4].is_sent_start = doc[6].is_sent_start = True
    doc.ents = [Span(doc, 5, 8, "ODD", kb_id="Q1")]
    found = spans_of(pipe(doc).ents)
    assert (5, 8, "ODD") in found and not any(start < 4 < end for start, end, _ in found)
    assert doc[6].ent_kb_id_ == "Q1"


@pytest.mark.parametrize("variant", ["tag", "crf_ents", "semi_ents", "crf_spans", "heads", "trees"])
def test_overwrite_decides_whether_presets_hold(variant):
    results = {}
    for overwrite in (False, True):
        nlp, _ = build(variant, overwrite=overwrite)
        doc = with_spans(nlp.make_doc(TEXT), sc=[(1, 3, "ODD")], constituents=[(1, 3, "ODD")])
        doc.ents = [Span(doc, 1, 3, "ODD")]
        doc[1].tag_, doc[1].head, doc[1].dep_ = "ODD", doc[4], "ODD"
        before = str(annotations(doc)).count("ODD")
        results[overwrite] = before - str(annotations(nlp(doc))).count("ODD")
    assert results == {False: 0, True: 1}


def test_a_whole_preset_parse_is_kept_crossing_arcs_and_all(trained):
    heads, deps = [2, 1, 1, 1], ["obj", "ROOT", "xcomp", "punct"]
    doc = trained(Doc(trained.vocab, ["What", "try", "doing", "?"], heads=heads, deps=deps))
    assert ([t.head.i for t in doc], [t.dep_ for t in doc]) == (heads, deps)


def test_crossing_preset_brackets_are_refused(trained):
    doc = with_spans(trained.make_doc("Owls hunt mice"), constituents=[(0, 2, "A"), (1, 3, "B")])
    with (
        trained.select_pipes(disable="sents"),
        pytest.raises(ValueError, match=r"'Owls hunt mice'.*contradict"),
    ):
        trained(doc)


def test_running_again_redoes_a_components_own_output_and_keeps_corrections(trained):
    doc = trained("The train left Lisbon at noon. It was late.")
    expected = annotations(doc), confidences(doc)
    assert (annotations(trained(doc)), confidences(doc)) == expected
    doc[1].tag_ = "VB"
    assert doc[1]._.tag_confidence is None
    assert (trained(doc)[1].tag_, doc[1]._.tag_confidence) == ("VB", 1.0)


def test_a_second_recogniser_keeps_the_firsts_entities_and_confidences():
    nlp, examples = build("crf_ents", "semi_ents")
    train(nlp, examples, steps=12)
    first = nlp.get_pipe("crf_ents")(nlp.make_doc(TEXT))
    kept = {(span.start, span.end, span.label_, span._.confidence) for span in first.ents}
    assert kept and kept <= {(s.start, s.end, s.label_, s._.confidence) for s in nlp(TEXT).ents}


@pytest.mark.parametrize("name", ["sents", "eisner_parser", "cky_parser"])
def test_sentence_boundaries_are_kept(trained, name):
    starts = [True, False, True, False, False, False, False]
    doc = Doc(trained.vocab, ["Owls", "hunt", "mice", ".", "Bees", "hum", "."], sent_starts=starts)
    with trained.select_pipes(enable=["tok2vec", name]):
        assert [t.is_sent_start for t in trained(doc)] == starts


def test_boundaries_on_whitespace_are_kept(trained):
    doc = trained.create_pipe("sentencizer")(trained.make_doc("Owls hunt.\n\nBees hum. \n"))
    starts = [t.is_sent_start for t in doc]
    assert [t.is_sent_start for t in trained(doc)] == starts and doc[3].is_sent_start


@pytest.mark.parametrize("name", ["eisner_parser", "cky_parser"])
def test_parsers_split_by_rule_but_not_inside_an_entity(trained, name):
    with trained.select_pipes(enable=["tok2vec", name]):
        assert [s.text for s in trained("Two sentences. Like these.").sents] == [
            "Two sentences.",
            "Like these.",
        ]
        doc = trained.make_doc("We saw Oh! Calcutta there. Good.")
        doc.ents = [Span(doc, 2, 5, "PLAY")]
        assert len(list(trained(doc).sents)) == 2


def test_overwriting_sentences_drops_a_parse_that_disagrees():
    nlp, examples = build("sents", overwrite=True)
    train(nlp, examples)
    doc = nlp(Doc(nlp.vocab, TEXT.split(), heads=[0] * 12, deps=["ROOT"] + ["dep"] * 11))
    assert (
        [len(s) for s in doc.sents] == [6, 6] and not doc.has_annotation("DEP") and not list(doc[0].children)
    )
    assert nlp(examples[0].reference.copy()).has_annotation("DEP")


def test_an_entity_and_a_constituent_over_the_same_words_have_their_own_confidence(trained):
    doc = trained(" ".join(doc.text for doc in sample(trained)[:3]))
    group, entities = doc.spans["constituents"], {(span.start, span.end): span for span in doc.ents}
    shared = [
        (span, p)
        for span, p in zip(group, group.attrs["scores"], strict=True)
        if (span.start, span.end) in entities
    ]
    assert shared and all(span._.confidence == p for span, p in shared)
    assert any(entities[span.start, span.end]._.confidence != p for span, p in shared)
    assert doc[:1]._.confidence is None


def test_a_sourced_parser_works_in_another_pipeline(model_path):
    source = spacy.load(model_path)
    expected = source("The train left at noon.")
    source.replace_listeners("tok2vec", "cky_parser", ["model.tok2vec"])
    nlp = spacy.blank("en")
    nlp.add_pipe("cky_parser", source=source)
    assert annotations(nlp(expected.text))[2] == annotations(expected)[2]


def test_alternatives_of_a_sentence_keep_its_other_annotations(trained):
    doc = trained("It rained. The train left Lisbon at noon.")
    sentence = list(doc.sents)[1]
    for name in trained.pipe_names[2:]:
        (best, p), (_, q) = trained.get_pipe(name).kbest(sentence, 2)
        assert_valid(best)
        assert next(best.sents)._.parse_string == sentence._.parse_string and 1 >= p >= q > 0
        assert [t._.dep_confidence for t in best] == pytest.approx(
            [t._.dep_confidence for t in sentence], abs=1e-4
        )
    assert len(trained.get_pipe("sents").kbest(doc, 3)) == 3
    assert [s.text for s, _ in trained.get_pipe("cky_parser").entropy(doc)] == [s.text for s in doc.sents]
    assert [(len(d), p) for d, p in trained.get_pipe("cky_parser").kbest(bare(doc[:0].as_doc()), 3)] == [
        (0, 1.0)
    ]
