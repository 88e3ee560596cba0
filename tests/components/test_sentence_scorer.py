"""A dependency parser that finds its own sentences."""

import pytest
import spacy
from spacy.tokens import Doc, Span
from spacy.training import Example

from ..pipeline.support import ENCODER, LISTENER, bare, examples_of, train

SCORER = {"@architectures": "spacy_dpstruct.TagScorer.v1", "order": 0}


def reference(vocab):
    """No punctuation rule would find the second sentence."""
    deps = "nsubj ROOT obj nsubj ROOT".split()
    return Doc(vocab, "Owls hunt mice Bees hum".split(), heads=[1, 1, 1, 4, 4], deps=deps)


def trained(nlp):
    spacy.util.fix_random_seed(0)
    examples = examples_of(reference(nlp.vocab))
    nlp.initialize(lambda: examples)
    train(nlp, examples, steps=20)
    return nlp


def starts(doc):
    return [sentence.start for sentence in doc.sents]


def confidences(doc):
    return [token._.sent_start_confidence for token in doc]


@pytest.fixture(scope="module")
def nlp(tmp_path_factory):
    nlp = spacy.blank("en")
    model = {"tok2vec": ENCODER, "sentence_scorer": SCORER}
    nlp.add_pipe("eisner_parser", config={"model": model, "hard_breaks": True})
    trained(nlp).to_disk(folder := tmp_path_factory.mktemp("parser"))
    return spacy.load(folder)


def test_it_learns_the_sentences_of_the_gold(nlp):
    empty, doc = nlp.pipe(["", "Owls hunt mice Bees hum"])
    assert not len(empty) and [token.head.i for token in doc] == [1, 1, 1, 4, 4]
    assert all(0.5 < value <= 1 for value in confidences(doc))
    assert starts(nlp(doc)) == starts(nlp.get_pipe("eisner_parser").kbest(bare(doc), 2)[1][0]) == [0, 3]
    assert starts(nlp("Owls\n\nhunt mice Bees hum"))[:2] == [0, 2]


def test_its_sentences_are_scored(nlp):
    gold = reference(nlp.vocab)
    assert nlp.evaluate([Example(bare(gold), gold)])["sents_f"] == 1.0
    unbroken = bare(gold)
    unbroken[3].is_sent_start = False
    scores = nlp.evaluate([Example(unbroken, gold)])
    assert scores["sents_f"] == 0.0 and 0 < scores["dep_uas"] < 1


def test_it_settles_only_what_is_open(nlp):
    given, ruled_out, in_entity, under_arc = (bare(reference(nlp.vocab)) for _ in range(4))
    given[1].is_sent_start, ruled_out[3].is_sent_start = True, False
    in_entity.ents = [Span(in_entity, 2, 4, "NAME")]
    under_arc[3].head, under_arc[3].dep_ = under_arc[1], "obj"
    docs = nlp.pipe([given, ruled_out, in_entity, under_arc])
    assert list(map(starts, docs)) == [[0, 1, 3], [0], [0], [0]]


def test_it_equals_the_tagger_whose_weights_it_takes(tmp_path):
    nlp = spacy.blank("en")
    nlp.add_pipe("tok2vec", config={"model": ENCODER})
    config = {"target": "sents", "temperature": 3.0, "model": {"tok2vec": LISTENER, "scorer": SCORER}}
    senter = nlp.add_pipe("crf_tagger", "senter", config=config)
    parser = nlp.add_pipe("mst_parser", "parser", config={"model": {"tok2vec": LISTENER}})
    trained(nlp)
    parser.model.layers.append(layer := senter.part_scorer.copy())
    parser.model.set_ref("sentence_scorer", layer)
    parser.cfg["sentence_temperature"] = senter.temperature
    nlp.get_pipe_config("parser")["model"]["sentence_scorer"] = nlp.get_pipe_config("senter")["model"][
        "scorer"
    ]
    nlp.to_disk(tmp_path)
    text = "Bees hunt Owls hum mice Bees"
    alone, after_senter = spacy.load(tmp_path, exclude=["senter"])(text), nlp(text)
    assert starts(alone) == starts(after_senter) and confidences(alone) == confidences(after_senter)


def test_other_components_refuse_it():
    with pytest.raises(ValueError, match="applies only to eisner_parser"):
        spacy.blank("en").add_pipe("cky_parser", config={"model": {"sentence_scorer": SCORER}})
