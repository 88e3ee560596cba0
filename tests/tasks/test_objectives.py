"""Max-margin training and minimum-risk decoding, against the list of all analyses."""

import math

import pytest
import spacy
from spacy.tokens import Doc

from ..pipeline.support import VARIANTS, bare, build, loss_of, scramble, spans_of, train, with_spans
from . import enumeration


def short(vocab):
    doc = Doc(
        vocab,
        ["Grey", "owls", "left", "York"],
        tags=["JJ", "NN", "VB", "NN"],
        heads=[1, 2, 2, 2],
        deps=["amod", "nsubj", "ROOT", "obj"],
        ents=["B-BIRD", "I-BIRD", "O", "B-GPE"],
    )
    return [with_spans(doc, constituents=[(0, 4, "S"), (0, 2, "NP"), (2, 4, "VP")])]


ANALYSES = {
    "tag": (enumeration.tags, lambda doc: [(t.i, t.i + 1, t.tag_) for t in doc]),
    "semi_ents": (enumeration.segments, lambda doc: spans_of(doc.ents)),
    "heads": (lambda *a: enumeration.dependency_trees(*a)[0], lambda doc: [(t.i, t.head.i) for t in doc]),
    "trees": (
        lambda *a: enumeration.constituency_trees(*a)[0],
        lambda doc: [span[:2] for span in spans_of(doc.spans["constituents"])],
    ),
}


@pytest.mark.parametrize("variant", ["tag", "crf_ents", "semi_ents", "heads", "trees"])
def test_every_component_learns_by_margin(variant):
    nlp, examples = build(variant, loss="margin")
    train(nlp, examples, 50)
    assert nlp.evaluate(examples)[VARIANTS[variant][2]] == 1.0


@pytest.mark.parametrize("variant", ["tag", "heads"])
def test_the_margin_is_the_worst_violation(variant):
    nlp, (example,) = build(variant, references=short, loss="margin")
    pipe, (listing, read), reference = scramble(nlp.get_pipe(variant)), ANALYSES[variant], example.reference
    distribution, gold = listing(pipe, example.predicted), tuple(read(reference))
    expected = max(
        math.log(p / distribution[gold]) + len(set(a) - set(gold)) for a, p in distribution.items()
    )
    if variant == "heads":
        labels = enumeration.dependency_trees(pipe, example.predicted)[1]
        expected -= sum(math.log(labels[token.i, token.head.i][token.dep_]) for token in reference)
    assert loss_of(nlp, variant, reference) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("variant", ANALYSES)
def test_minimum_risk_has_the_fewest_expected_errors(variant):
    nlp, (example,) = build(variant, references=short, decoding="min_risk", temperature=0.7)
    pipe, (listing, read) = scramble(nlp.get_pipe(variant)), ANALYSES[variant]
    distribution = listing(pipe, example.predicted)
    parts = {part for analysis in distribution for part in analysis}
    marginals = {part: enumeration.mass(distribution, lambda a, part=part: part in a) for part in parts}

    def risk(analysis):
        return sum(1 - p if part in analysis else p for part, p in marginals.items())

    assert risk(read(nlp(bare(example.reference)))) == pytest.approx(min(map(risk, distribution)), abs=1e-5)


def test_the_local_loss_is_a_softmax_for_each_known_word():
    nlp, (example,) = build("tag", references=short, loss="local")
    pipe, reference = scramble(nlp.get_pipe("tag")), example.reference
    reference[1].tag_ = ""
    log_probs = enumeration.raw_scores(pipe, example.predicted).potentials[0].log_softmax(1)
    expected = -sum(log_probs[t.i, pipe.labels.index(t.tag_)].item() for t in reference if t.tag_)
    assert loss_of(nlp, "tag", reference) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("config", [{"loss": "local"}, {"decoding": "greedy"}])
def test_unknown_choices_are_refused(config):
    with pytest.raises(ValueError, match="must be"):
        spacy.blank("en").add_pipe("eisner_parser", config=config)
