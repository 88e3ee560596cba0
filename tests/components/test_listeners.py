"""A listener gets the vectors of its own encoder, whatever is disabled, excluded or moved."""

import pickle
from unittest import mock

import pytest
import spacy
from spacy.tokens import Doc

from spacy_dpstruct.models.encode.encoder import WordEncoder

from ..pipeline.support import ENCODER, LISTENER, build, examples_of, gold, train

TEXT = "Grey owls visit Oslo. Bees left New York."


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    nlp, examples = build("tag", "sents", "crf_ents", listen=True)
    train(nlp, examples, steps=10)
    nlp.disable_pipe("sents")
    nlp.to_disk(folder := tmp_path_factory.mktemp("listeners"))
    return folder


@pytest.fixture(scope="module")
def expected(saved):
    return tags(spacy.load(saved)(TEXT))


@pytest.fixture
def encodings():
    """Counts the calls of any shared encoder."""
    with mock.patch.object(WordEncoder, "predict", autospec=True, side_effect=WordEncoder.predict) as predict:
        yield predict


def tags(doc):
    return [(token.tag_, round(token._.tag_confidence, 4)) for token in doc]


def host():
    """A pipeline whose encoder has the name, the architecture and the width of ours, and other weights."""
    nlp = spacy.blank("en")
    nlp.add_pipe("tok2vec", config={"model": ENCODER})
    nlp.add_pipe("morphologizer", config={"model": {"tok2vec": LISTENER}})
    examples = examples_of(gold(nlp.vocab))
    nlp.initialize(lambda: examples)
    train(nlp, examples, steps=2)
    return nlp, examples


def size(folder):
    return sum(file.stat().st_size for file in folder.rglob("model"))


@pytest.mark.parametrize(
    "lists", [{}, {"enable": ["tag", "crf_ents"]}, {"disable": ["tok2vec"]}, {"exclude": ["tok2vec"]}]
)
def test_all_listeners_share_one_run_of_the_encoder(saved, expected, lists, encodings, tmp_path):
    nlp = spacy.load(saved, **lists)
    first, empty = nlp.pipe([TEXT, ""])
    assert tags(first) == expected and not len(empty) and encodings.call_count == 1
    nlp.to_disk(tmp_path)
    assert tags(spacy.load(tmp_path)(TEXT)) == expected
    assert "exclude" in lists or size(tmp_path) == size(saved)


def test_a_component_that_was_saved_disabled_runs_alone(saved):
    nlp = spacy.load(saved, exclude=["tag"])
    nlp.enable_pipe("sents")
    with nlp.select_pipes(enable="sents"):
        alone = nlp(TEXT)
    confidences = [[token._.sent_start_confidence for token in doc] for doc in (alone, nlp(TEXT))]
    assert confidences[0] == confidences[1] and 0 < min(confidences[0]) < 1


def test_vectors_of_another_encoder_or_of_other_tokens_are_not_used(saved, expected):
    tagger = spacy.load(saved).get_pipe("tag")
    foreign = host()[0](TEXT)
    tensor = foreign.tensor
    assert tags(tagger(foreign)) == expected and foreign.tensor is tensor
    split = spacy.load(saved, enable=["tok2vec"])(TEXT)
    with split.retokenize() as retokenizer:
        retokenizer.split(split[3], ["Os", "lo"], heads=[split[2], split[2]])
    fresh = Doc(split.vocab, [token.text for token in split], [bool(token.whitespace_) for token in split])
    assert tags(tagger(split)) == tags(tagger(fresh))


@pytest.mark.parametrize("target", [lambda: host()[0], lambda: spacy.blank("en")])
def test_a_sourced_listener_brings_its_encoder_and_is_saved_with_it(saved, expected, target, tmp_path):
    nlp, source = target(), spacy.load(saved)
    nlp.add_pipe("tag", source=source)
    source.to_disk(tmp_path / "source")
    assert size(tmp_path / "source") == size(saved)
    nlp.to_disk(tmp_path / "first")
    spacy.load(tmp_path / "first").to_disk(tmp_path / "second")
    from_bytes = spacy.util.load_model_from_config(nlp.config).from_bytes(nlp.to_bytes())
    for copy in nlp, spacy.load(tmp_path / "second"), from_bytes, pickle.loads(pickle.dumps(from_bytes)):
        assert tags(copy(TEXT)) == expected


def test_a_listener_that_left_its_pipeline_is_saved_with_its_encoder(saved, expected, tmp_path):
    (nlp, _), source = host(), spacy.load(saved)
    nlp.add_pipe("tag", source=source)
    source.remove_pipe("tag")
    source.to_disk(tmp_path / "source")
    nlp.to_disk(tmp_path / "host")
    assert tags(spacy.load(tmp_path / "host")(TEXT)) == expected


def test_a_listener_that_moves_with_its_encoder_goes_on_sharing_it(saved, expected, encodings, tmp_path):
    nlp, source = spacy.blank("en"), spacy.load(saved)
    for name in source.component_names:
        nlp.add_pipe(name, source=source)
    nlp.to_disk(tmp_path)
    nlp.disable_pipe("sents")
    assert tags(nlp(TEXT)) == expected and encodings.call_count == 1 and size(tmp_path) == size(saved)


def test_a_sourced_listener_trains_a_copy_and_the_hosts_encoder_still_learns(saved, expected, tmp_path):
    (nlp, examples), source = host(), spacy.load(saved)
    nlp.add_pipe("tag", source=source)
    encoders = [each.get_pipe("tok2vec") for each in (nlp, source)]
    for _ in range(2):
        before = [encoder.to_bytes(exclude=["vocab"]) for encoder in encoders]
        train(nlp, examples, steps=1)
        after = [encoder.to_bytes(exclude=["vocab"]) for encoder in encoders]
        assert after[0] != before[0] and after[1] == before[1]
    nlp.to_disk(tmp_path)
    assert tags(spacy.load(tmp_path)(TEXT)) == tags(nlp(TEXT)) != expected


def test_training_one_listener_alone_leaves_the_others_as_they_were(saved, expected):
    nlp = spacy.load(saved)
    checkpoint, examples = nlp.to_bytes(), examples_of(gold(nlp.vocab))
    with nlp.select_pipes(enable="crf_ents"):
        first, last = (train(nlp, examples, steps=steps)["crf_ents"] for steps in (1, 10))
    assert last < first and tags(nlp(TEXT)) == expected
    assert nlp.from_bytes(checkpoint).get_pipe("crf_ents").encoding.shared is not None


def test_a_frozen_encoder_that_annotates_stays_shared(saved):
    nlp = spacy.load(saved)
    examples = examples_of(gold(nlp.vocab), Doc(nlp.vocab))
    assert nlp.update(examples, exclude=["tok2vec"], annotates=["tok2vec"])["tag"] > 0
    assert nlp.get_pipe("tag").encoding.shared is nlp.get_pipe("tok2vec").model


def test_a_stock_encoder_runs_when_disabled_and_is_named_when_it_is_gone():
    nlp = spacy.blank("en")
    nlp.add_pipe("tok2vec", "shared")
    nlp.add_pipe("crf_tagger", config={"model": {"tok2vec": LISTENER | {"width": 96, "upstream": "shared"}}})
    nlp.initialize(lambda: examples_of(gold(nlp.vocab)))
    assert tags(nlp(TEXT, disable=["shared"])) == tags(nlp(TEXT))
    alone = spacy.util.load_model_from_config(nlp.config, exclude=["shared"]).from_bytes(nlp.to_bytes())
    for doc in TEXT, host()[0](TEXT):
        with pytest.raises(ValueError, match="no vectors from the encoder 'shared'"):
            alone(doc)


def test_vectors_from_before_training_are_not_used(saved):
    nlp = spacy.load(saved)
    doc = nlp(TEXT)
    train(nlp, examples_of(gold(nlp.vocab)), steps=3)
    assert tags(nlp.get_pipe("tag")(doc)) == tags(nlp(TEXT))
