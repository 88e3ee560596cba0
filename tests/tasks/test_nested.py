"""Nested spans, thresholds and candidates, against enumeration."""

import itertools
import math
import random

import numpy
import pytest
import spacy
from spacy.tokens import Doc, Span

from ..pipeline.support import (
    ENCODER,
    build,
    examples_of,
    gold,
    loss_of,
    scramble,
    spans_of,
    train,
    with_spans,
)
from . import enumeration
from .enumeration import given, mass

WORDS = ["Grey", "owls", "left"]


def approx(value):
    return pytest.approx(value, abs=2e-4)


def references(vocab):
    return [with_spans(gold(vocab), sc=[(0, 3, "A"), (1, 2, "B")])]


def setup(words=WORDS, **settings):
    nlp, _ = build("nested", references=references, **settings)
    return nlp, scramble(nlp.get_pipe("nested")), lambda **groups: with_spans(Doc(nlp.vocab, words), **groups)


def crosses(a, b):
    return a[0] < b[0] < a[1] < b[1] or b[0] < a[0] < b[1] < a[1]


def nested_sets(pipe, doc):
    scores, own = enumeration.raw_scores(pipe, doc), {}
    for start, end in itertools.combinations(range(len(doc) + 1), 2):
        logits = scores.labels(*(numpy.array([index]) for index in (0, start, end)))[0].tolist()
        for label, logit in zip(pipe.labels, logits, strict=True):
            if end - start <= pipe.max_width:
                own[start, end, label] = scores.potentials[0, start, end].item() + logit
    sets = [()]
    for span in own:
        sets += [(*spans, span) for spans in sets if not any(crosses(span, other) for other in spans)]
    return enumeration.normalised(
        {frozenset(spans): sum(map(own.get, spans)) for spans in sets}, pipe.temperature
    )


def read(doc):
    return frozenset(spans_of(doc.spans.get("sc", doc.ents)))


def marginals(distribution):
    found = {}
    for spans, p in distribution.items():
        for span in spans:
            found[span] = found.get(span, 0) + p
    return found


@pytest.mark.parametrize(
    ("words", "settings", "presets"),
    [
        (WORDS, {}, []),
        (WORDS, {"temperature": 1.7}, [(1, 3, "A")]),
        (WORDS, {}, [(0, 2, "OTHER")]),
        ([*WORDS, "Lisbon"], {"max_width": 2}, [(1, 4, "B")]),
        (["Stop"], {}, []),
    ],
)
def test_the_distribution_is_over_all_sets_that_do_not_cross(words, settings, presets):
    _, pipe, make = setup(words, **settings)
    whole = nested_sets(pipe, make())
    possible = set(presets) & set(marginals(whole))
    distribution = given(
        whole, lambda spans: possible <= spans and not any(crosses(a, b) for a in spans for b in presets)
    )
    distribution = {spans.union(presets): p for spans, p in distribution.items()}
    expected, ranked = marginals(distribution), sorted(distribution.values(), reverse=True)

    alternatives = pipe.kbest(make(sc=presets), 60)
    assert [p for _, p in alternatives] == approx(ranked[:60])
    assert len({read(doc) for doc, _ in alternatives}) == len(alternatives)
    for doc, p in alternatives:
        assert distribution[read(doc)] == approx(p)
        assert doc.spans["sc"].attrs["scores"] == approx(
            [expected[span] for span in spans_of(doc.spans["sc"])]
        )
    assert read(pipe(make(sc=presets))) == max(distribution, key=distribution.get)
    assert pipe.entropy(make(sc=presets))[0][1] == approx(-sum(p * math.log(p) for p in ranked))
    found = pipe.candidates(make(sc=presets), 0)
    assert {(span.start, span.end, span.label_): p for span, p in found} == approx(expected)


@pytest.mark.parametrize(
    ("groups", "agrees"),
    [
        ({"sc": []}, lambda spans: not spans),
        (
            {"sc": [(0, 3, "A"), (0, 3, "B"), (1, 2, "B")]},
            lambda spans: spans == {(0, 3, "A"), (0, 3, "B"), (1, 2, "B")},
        ),
        (
            {"sc": [(1, 3, "A")], "sc_incomplete": [(1, 3, "")]},
            lambda spans: (1, 3, "A") in spans and all(start > 0 for start, _, _ in spans),
        ),
        ({"incorrect_spans": [(0, 2, "B")]}, lambda spans: (0, 2, "B") not in spans),
    ],
)
def test_the_loss_sums_over_the_sets_that_agree(groups, agrees):
    nlp, pipe, make = setup()
    assert loss_of(nlp, "nested", make(**groups)) == approx(
        -math.log(mass(nested_sets(pipe, make()), agrees))
    )


def test_gold_spans_that_cross_are_counted_and_unknown():
    nlp, _, make = setup([*WORDS, "Lisbon"])
    with pytest.warns(UserWarning, match=r"cross another.*\(2 in this batch"):
        loss = loss_of(nlp, "nested", make(sc=[(0, 2, "A"), (1, 3, "B")]))
    assert loss == approx(loss_of(nlp, "nested", make(sc=[], sc_incomplete=[(0, 3, "")])))


def test_it_learns_two_labels_on_the_same_words_and_saves_its_width():
    spans = [(0, 5, "A"), (0, 2, "A"), (0, 2, "B"), (8, 9, "B")]
    nlp, examples = build("nested", references=lambda vocab: [with_spans(gold(vocab), sc=spans)])
    train(nlp, examples)
    loaded = spacy.util.load_model_from_config(nlp.config).from_bytes(nlp.to_bytes())
    doc = loaded(examples[0].text)
    assert spans_of(doc.spans["sc"]) == spans
    assert loaded.get_pipe("nested").max_width == 5
    doc = loaded("owls left " * 400)
    assert max(map(len, doc.spans["sc"]), default=0) <= 5


def test_a_student_of_nested_spans_has_the_cross_entropy_as_its_loss():
    (theirs, teacher, _), (nlp, student, make) = setup(temperature=2.5), setup()
    teacher.saves_marginals = True
    p, q = nested_sets(teacher, Doc(theirs.vocab, WORDS)), nested_sets(student, make())
    assert min(marginals(p).values()) > 0.01
    taught = Doc(nlp.vocab).from_bytes(theirs(Doc(theirs.vocab, WORDS)).to_bytes())
    assert loss_of(nlp, "nested", taught) == approx(-sum(p[spans] * math.log(q[spans]) for spans in p))


def test_a_flat_component_names_the_nested_config():
    nlp, _ = build("semi_spans", references=references)
    with pytest.warns(UserWarning, match="ner_nested"):
        loss_of(nlp, "semi_spans", *references(nlp.vocab))


def span_pipe(kind, **settings):
    """A scrambled component, and its distribution over sets of spans."""
    if kind == "nested":
        pipe = setup(**settings)[1]
        return pipe, WORDS, nested_sets(pipe, Doc(pipe.vocab, WORDS))
    nlp, words = spacy.blank("en"), [*WORDS, "Lisbon"]
    model = {"tok2vec": ENCODER}
    if kind != "segments":
        model["scorer"] = {"@architectures": "spacy_dpstruct.TagScorer.v1", "order": kind}
    factory = "semicrf_segmenter" if kind == "segments" else "crf_tagger"
    pipe = nlp.add_pipe(factory, config={"target": "ents", "model": model, **settings})
    nlp.initialize(lambda: examples_of(gold(nlp.vocab)))
    oracle = enumeration.segments if kind == "segments" else enumeration.chain_spans
    return (
        pipe,
        words,
        {frozenset(spans): p for spans, p in oracle(scramble(pipe), Doc(nlp.vocab, words)).items()},
    )


@pytest.mark.parametrize("kind", [1, 2, "segments", "nested"])
def test_candidates_and_thresholds(kind):
    pipe, words, distribution = span_pipe(kind)
    expected, rng = marginals(distribution), random.Random(0)
    for floor in (0.0, 0.02, 0.2):
        found = pipe.candidates(Doc(pipe.vocab, words), floor)
        assert [p for _, p in found] == approx(
            sorted((p for p in expected.values() if p >= floor), reverse=True)
        )
        assert all(expected[span.start, span.end, span.label_] == approx(p) for span, p in found)
    for threshold in (0.0, 1.0, *(rng.random() ** 2 for _ in range(6))):
        pipe.settings.threshold = threshold
        gains = {spans: sum(expected[span] - threshold for span in spans) for spans in distribution}
        batch = [Doc(pipe.vocab, own) for own in (["Stop"], words, words * 2)]
        assert gains[read(list(pipe.pipe(batch))[1])] == approx(max(gains.values()))


@pytest.mark.parametrize("variant", ["crf_ents", "semi_ents"])
def test_a_threshold_keeps_presets_and_blocked_words(variant):
    nlp, _ = build(variant, threshold=0.001)
    doc = nlp.make_doc("Grey\nowls left New York")
    doc.set_ents([Span(doc, 4, 6, "CITY")], blocked=[doc[0:1]])
    found = scramble(nlp.get_pipe(variant)).candidates(doc, 0)
    assert (found[0][0].text, found[0][1]) == ("New York", 1.0)
    assert all(span.start >= 2 and span.end <= 4 for span, _ in found[1:])
    assert spans_of(nlp(doc).ents)[-1] == (4, 6, "CITY") and doc.ents[0].start >= 2


def test_other_targets_refuse_thresholds():
    with pytest.raises(ValueError, match="threshold applies only"):
        build("tag", threshold=0.5)
    nlp, _ = build("heads")
    with pytest.raises(ValueError, match="candidates applies only"):
        nlp.get_pipe("heads").candidates(nlp("Stop"))
