"""Confidences, alternatives, entropy, constraints and losses, against enumeration."""

import math

import pytest
from spacy.tokens import Doc, Span

from ..pipeline.support import build, examples_of, loss_of, scramble, spans_of, train, with_spans
from . import enumeration
from .enumeration import given, mass

RATE_WEIGHT = 0.5
WORDS = ["Grey", "owls", "left", "Lisbon"]
FLAT = {"crf_ents": enumeration.chain_spans, "semi_ents": enumeration.segments}
both_flat = pytest.mark.parametrize("variant", FLAT)
temperatures = pytest.mark.parametrize("temperature", [1.0, 1.7])


def approx(value):
    return pytest.approx(value, abs=2e-4)


def setup(variant, **settings):
    nlp, _ = build(variant, **settings)
    return nlp, scramble(nlp.get_pipe(variant)), lambda **annotations: Doc(nlp.vocab, WORDS, **annotations)


def check_ranking(pipe, doc, distribution, read):
    ranked = sorted(distribution.items(), key=lambda item: -item[1])
    alternatives = pipe.kbest(doc, 400)
    assert [p for _, p in alternatives] == approx([p for _, p in ranked[:400]])
    assert len({read(copy) for copy, _ in alternatives}) == len(alternatives)
    assert all(distribution[read(copy)] == approx(p) for copy, p in alternatives)
    ((_, entropy),) = pipe.entropy(doc)
    assert entropy == approx(-sum(p * math.log(p) for p in distribution.values()))
    assert read(pipe(doc)) == ranked[0][0]
    return [copy for copy, _ in alternatives[:25]]


def read_tags(doc):
    return tuple((t.i, t.i + 1, t.tag_) for t in doc)


def read_entities(doc):
    return tuple(spans_of(doc.ents))


def read_arcs(doc):
    return tuple((t.i, t.head.i) for t in doc)


def read_brackets(doc):
    return tuple(dict.fromkeys((span.start, span.end) for span in doc.spans["constituents"]))


@temperatures
@pytest.mark.parametrize("preset", [None, (1, 2, "VB")])
def test_tags(temperature, preset):
    _, pipe, make = setup("tag", temperature=temperature)
    distribution = given(enumeration.tags(pipe, make()), lambda tags: preset is None or preset in tags)
    for doc in check_ranking(pipe, make(tags=["", "VB" if preset else "", "", ""]), distribution, read_tags):
        for token, part in zip(doc, read_tags(doc), strict=True):
            assert token._.tag_confidence == approx(mass(distribution, lambda tags, part=part: part in tags))


@both_flat
@temperatures
@pytest.mark.parametrize("preset", [False, True])
def test_entities(variant, temperature, preset):
    _, pipe, make = setup(variant, temperature=temperature)
    doc, distribution = make(), FLAT[variant](pipe, make())
    if preset:
        doc.set_ents([Span(doc, 3, 4, "GPE")], blocked=[doc[0:1]])
        distribution = given(distribution, lambda spans: (3, 4, "GPE") in spans and spans[0][0] > 0)
    widths = set()
    for copy in check_ranking(pipe, doc, distribution, read_entities):
        for span, part in zip(copy.ents, read_entities(copy), strict=True):
            assert span._.confidence == approx(mass(distribution, lambda spans, part=part: part in spans))
            widths.add(len(span))
    assert len(widths) > 1


@temperatures
@pytest.mark.parametrize("preset", [False, True])
@pytest.mark.parametrize("variant", ["heads", "mst"])
def test_arcs(variant, temperature, preset):
    _, pipe, make = setup(variant, temperature=temperature)
    trees, labels = enumeration.dependency_trees(pipe, make(), projective=variant == "heads")
    doc = make()
    if preset:
        doc[0].head, doc[0].dep_ = doc[2], "preset"
        trees, labels[0, 2] = given(trees, lambda arcs: (0, 2) in arcs), {"preset": 1.0}
    for copy in check_ranking(pipe, doc, trees, read_arcs):
        for token, arc in zip(copy, read_arcs(copy), strict=True):
            marginal = mass(trees, lambda arcs, arc=arc: arc in arcs)
            assert token._.head_confidence == approx(marginal)
            assert token._.dep_confidence == approx(marginal * max(labels[arc].values()))
            assert token.dep_ == max(labels[arc], key=labels[arc].get)


@temperatures
@pytest.mark.parametrize("preset", [False, True])
def test_brackets(temperature, preset):
    _, pipe, make = setup("trees", temperature=temperature)
    trees, chains = enumeration.constituency_trees(pipe, make())
    doc = make()
    if preset:
        with_spans(doc, constituents=[(1, 3, "PRESET")])
        trees, chains[1, 3] = given(trees, lambda spans: (1, 3) in spans), {"PRESET": 1.0}
    for copy in check_ranking(pipe, doc, trees, read_brackets):
        group = copy.spans["constituents"]
        for span, score in zip(group, group.attrs["scores"], strict=True):
            place = span.start, span.end
            labelled = mass(chains[place], lambda chain, span=span: span.label_ in chain.split("::"))
            assert score == span._.confidence == approx(labelled * mass(trees, lambda t, p=place: p in t))


def test_alternatives_of_several_sentences_are_the_best_products():
    nlp, pipe, _ = setup("heads")
    doc = nlp.make_doc("Owls hunt. Bees hum loudly.")
    first, second = (pipe.kbest(sentence, 50) for sentence in pipe(doc.copy()).sents)
    assert [copy.text for copy, _ in second[:1]] == ["Bees hum loudly."]
    products = sorted((p * q for _, p in first for _, q in second), reverse=True)
    assert [p for _, p in pipe.kbest(doc, 20)] == approx(products[:20])
    assert not doc.has_annotation("DEP") and not doc.user_data


def test_partial_tags_are_summed_over():
    nlp, pipe, make = setup("tag")
    expected = mass(enumeration.tags(pipe, make()), lambda tags: tags[0][2] == "JJ" and tags[3][2] == "NNP")
    assert loss_of(nlp, "tag", make(tags=["JJ", "", "", "NNP"])) == approx(-math.log(expected))


@both_flat
def test_partial_entities_are_summed_over(variant):
    nlp, pipe, make = setup(variant)
    distribution = FLAT[variant](pipe, make())
    doc = make()
    doc.set_ents([Span(doc, 3, 4, "GPE")], outside=[doc[0:1]], default="missing")
    expected = mass(distribution, lambda spans: (3, 4, "GPE") in spans and spans[0][0] > 0)
    assert loss_of(nlp, variant, doc) == approx(-math.log(expected))
    whole = make(ents=["B-BIRD", "I-BIRD", "O", "O"])
    assert loss_of(nlp, variant, whole) == approx(-math.log(distribution[((0, 2, "BIRD"),)]))


@both_flat
def test_a_wrong_span_is_ruled_out_and_nothing_else(variant):
    nlp, pipe, make = setup(variant, incorrect_spans_key="wrong")
    doc = with_spans(make(ents=["", "", "", "B-GPE"]), wrong=[(0, 2, "GPE")])
    expected = mass(FLAT[variant](pipe, make()), lambda s: (3, 4, "GPE") in s and (0, 2, "GPE") not in s)
    assert loss_of(nlp, variant, doc) == approx(-math.log(expected))


@both_flat
def test_the_entity_rate_reads_only_positives_and_penalises_the_expected_count(variant):
    nlp, pipe, make = setup(variant, entity_rate=0.1)
    distribution = FLAT[variant](pipe, make())
    words = sum(p * sum(end - start for start, end, _ in spans) for spans, p in distribution.items())
    expected = -math.log(mass(distribution, lambda spans: (3, 4, "GPE") in spans)) + RATE_WEIGHT * (
        words - 0.4
    )
    assert loss_of(nlp, variant, make(ents=["O", "O", "O", "B-GPE"])) == pytest.approx(expected, abs=5e-3)


def test_partial_heads_are_summed_over():
    nlp, pipe, make = setup("heads")
    trees, labels = enumeration.dependency_trees(pipe, make())
    doc = make(heads=[0, 2, 2, 2], deps=["", "nsubj", "ROOT", "_"])
    expected = mass(trees, lambda arcs: arcs[1:] == ((1, 2), (2, 2), (3, 2))) * labels[1, 2]["nsubj"]
    assert loss_of(nlp, "heads", doc) == approx(-math.log(expected))


def test_crossing_arcs_are_learnt_as_they_are_over_spanning_trees():
    nlp, pipe, make = setup("mst")
    arcs, deps = tuple(enumerate([2, 1, 1, 1])), ["obj", "ROOT", "advcl", "punct"]
    reference = make(heads=[head for _, head in arcs], deps=deps)
    trees, labels = enumeration.spanning_trees(pipe, make())
    expected = -math.log(
        trees[arcs] * math.prod(labels[arc][dep] for arc, dep in zip(arcs, deps, strict=True))
    )
    assert loss_of(nlp, "mst", reference) == approx(expected)
    train(nlp, examples_of(reference))
    assert read_arcs(nlp(make())) == arcs


def test_crossing_arcs_train_as_their_lifted_tree():
    nlp, _, make = setup("heads")
    deps = ["obj", "ROOT", "advcl", "punct"]
    lifted = loss_of(nlp, "heads", make(heads=[1, 1, 1, 1], deps=deps))
    assert loss_of(nlp, "heads", make(heads=[2, 1, 1, 1], deps=deps)) == approx(lifted) and lifted > 0


def test_complete_incomplete_and_wrong_brackets():
    nlp, pipe, make = setup("trees", incorrect_spans_key="wrong")
    trees, chains = enumeration.constituency_trees(pipe, make())
    whole = with_spans(make(), constituents=[(0, 4, "S"), (0, 4, "VP"), (0, 2, "NP")])
    expected = trees[(0, 4), (0, 2)] * chains[0, 4]["S::VP"] * chains[0, 2]["NP"]
    assert loss_of(nlp, "trees", whole) == approx(-math.log(expected))

    partial = with_spans(make(), constituents=[(2, 4, "VP")], constituents_incomplete=[(0, 4)])
    labelled = chains[2, 4]["VP"] + chains[2, 4]["S::VP"]
    expected = mass(trees, lambda spans: (2, 4) in spans) * labelled
    assert loss_of(nlp, "trees", partial) == approx(-math.log(expected))

    with_spans(partial, wrong=[(0, 2, "NP")])
    expected -= mass(trees, lambda spans: {(2, 4), (0, 2)} <= set(spans)) * labelled * chains[0, 2]["NP"]
    assert loss_of(nlp, "trees", partial) == approx(-math.log(expected))
