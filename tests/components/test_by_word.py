"""A tagger without transitions predicts word by word just what its chain would."""

import numpy
import pytest
import spacy

from spacy_dpstruct.components import by_word

from ..pipeline.support import ENCODER, examples_of, gold, scramble

TEXTS = ["Grey owls left New York.", "", " \n", "\nBees visit\n\nLisbon  to dance. " * 5]


def tagger(**settings):
    nlp = spacy.blank("en")
    model = {"tok2vec": ENCODER, "scorer": {"@architectures": "spacy_dpstruct.TagScorer.v1", "order": 0}}
    pipe = nlp.add_pipe("crf_tagger", config={"model": model, "temperature": 0.7, **settings})
    nlp.initialize(examples_of(gold(nlp.vocab)).copy)
    return scramble(pipe), list(map(nlp.make_doc, TEXTS))


@pytest.mark.parametrize("target", ["tag", "sents"])
@pytest.mark.parametrize("confidence", [True, False])
@pytest.mark.parametrize("block", [1, 20, 2**16])
def test_tags_and_confidences_are_the_chains(target, confidence, block, monkeypatch):
    pipe, docs = tagger(target=target, confidence=confidence, hard_breaks=True)
    monkeypatch.setattr(by_word, "_BLOCK", block)
    assert by_word.applies(pipe.task, pipe.part_scorer, pipe.read_presets(docs))
    found = pipe.predict(docs).parts
    monkeypatch.setattr(by_word, "applies", lambda *_: False)
    wanted = pipe.predict(docs).parts
    assert found[["first", "second", "label"]].tolist() == wanted[["first", "second", "label"]].tolist()
    numpy.testing.assert_allclose(found["confidence"], wanted["confidence"], atol=1e-5)


def test_scores_that_are_no_numbers_are_refused():
    pipe, docs = tagger()
    pipe.shim.module.emissions.bias.data[1] = numpy.nan
    with pytest.raises(ValueError, match="no analysis of 'Grey owls"):
        pipe(docs[0])
