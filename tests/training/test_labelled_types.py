"""A corpus that labels only some entity types."""

import itertools
import math

import numpy
import pytest
import spacy
import torch
from spacy.tokens import Doc, DocBin, Span
from spacy.training import Example

from spacy_dpstruct.annotations.labelled_types import keep_types
from spacy_dpstruct.evaluation.scoring import score
from spacy_dpstruct.training.corpus import make_reader

WORDS = ["Orla", "has", "a", "Zapper"]


def gold(vocab, *spans):
    doc = Doc(vocab, WORDS)
    doc.ents = [Span(doc, *span) for span in spans]
    return doc


def random_pipe(factory, labels, **settings):
    nlp = spacy.blank("en")
    pipe = nlp.add_pipe(factory, config={"target": "ents", **settings})
    for label in labels:
        pipe.add_label(label)
    torch.manual_seed(0)
    nlp.initialize()
    for parameter in pipe.shim.module.parameters():
        parameter.data.normal_(std=0.1)
    return nlp, pipe


def loss_of(pipe, reference):
    example = Example(Doc(pipe.vocab, WORDS), reference)
    return pipe.get_loss([example], pipe.predict([example.predicted]))[0]


def all_spans(start, end, label):
    """Every set of spans of one label that do not overlap, among these words."""
    if start >= end:
        return [[]]
    sets = all_spans(start + 1, end, label)
    for stop in range(start + 1, end + 1):
        sets += [[(start, stop, label), *rest] for rest in all_spans(stop, end, label)]
    return sets


@pytest.mark.parametrize("factory", ["crf_tagger", "semicrf_segmenter"])
def test_the_loss_sums_over_all_entities_of_the_other_types(factory):
    nlp, pipe = random_pipe(factory, ["GADGET", "PERSON"])
    reference = gold(nlp.vocab, (0, 1, "PERSON"), (3, 4, "GADGET"))
    keep_types(reference, ["GADGET"])
    each = [gold(nlp.vocab, *spans, (3, 4, "GADGET")) for spans in all_spans(0, 3, "PERSON")]
    assert len(each) == 13
    total = sum(math.exp(-loss_of(pipe, doc)) for doc in each)
    assert loss_of(pipe, reference) == pytest.approx(-math.log(total), abs=1e-4)


def test_the_local_loss_lets_an_outside_word_have_any_other_type():
    nlp, pipe = random_pipe("crf_tagger", ["GADGET", "PERSON"], loss="local")
    reference = gold(nlp.vocab, (3, 4, "GADGET"))
    keep_types(reference, ["GADGET"])
    (scored,) = pipe.scored_batches(pipe.read_presets([Doc(nlp.vocab, WORDS)]))
    tags = scored.scores.potentials[0].softmax(1).numpy()
    expected = -numpy.log(1 - tags[:3, 1:5].sum(1)).sum() - numpy.log(tags[3, 4])
    assert loss_of(pipe, reference) == pytest.approx(expected, abs=1e-4)


def test_marginals_for_some_types_weigh_each_words_tags():
    nlp, teacher = random_pipe("crf_tagger", ["GADGET"])
    teacher.saves_marginals, teacher.temperature = True, 8.0
    (scored,) = teacher.scored_batches(teacher.read_presets([Doc(nlp.vocab, WORDS)]))
    assert not ((scored.marginals > 0) & (scored.marginals < 0.01)).any()  # so all are saved
    weights = scored.marginals[0].numpy(force=True)[:, [0, 1, 2, 3, 4, 0, 0, 0, 0]]
    taught = teacher(Doc(nlp.vocab, WORDS))
    keep_types(taught, ["GADGET"])
    nlp, student = random_pipe("crf_tagger", ["GADGET", "PERSON"])
    (scored,) = student.scored_batches(student.read_presets([Doc(nlp.vocab, WORDS)]))
    emissions, pairs, start, end = (each.numpy(force=True) for each in scored.structure._scores)
    tags = numpy.array(list(itertools.product(range(9), repeat=4)))
    words = numpy.arange(4)
    steps = pairs[tags[:, :-1], tags[:, 1:]].sum(1) + start[tags[:, 0]] + end[tags[:, -1]]
    odds = numpy.exp(emissions[0][words, tags].sum(1) + steps)
    expected = -math.log((odds * weights[words, tags].prod(1)).sum() / odds.sum())
    assert loss_of(student, Doc(nlp.vocab).from_bytes(taught.to_bytes())) == pytest.approx(expected, abs=1e-3)


def test_the_readers_labels_decide_what_is_learnt_and_scored(tmp_path):
    nlp = spacy.blank("en")
    DocBin(docs=[gold(nlp.vocab, (1, 2, "ORG"), (3, 4, "GADGET"))]).to_disk(tmp_path / "a.spacy")
    predicted = gold(nlp.vocab, (0, 1, "PERSON"), (3, 4, "GADGET"))
    for labels, types, f in (None, ["ORG", "GADGET"], 0.5), (["GADGET"], ["GADGET"], 1.0):
        (example,) = make_reader(tmp_path / "a.spacy", labels=labels)(nlp)
        assert [entity.label_ for entity in example.reference.ents] == types
        assert score([Example(predicted, example.reference)], target="ents")["ents_f"] == f
    with pytest.raises(ValueError, match="at least one entity type"):
        make_reader(tmp_path / "a.spacy", labels=[])
