"""Learning, saving and resizing."""

import pickle
import warnings

import numpy
import pytest
import spacy
import srsly
from spacy.tokens import Doc
from spacy.training import Example

from ..pipeline.support import (
    FACTORIES,
    VARIANTS,
    annotations,
    bare,
    build,
    confidences,
    examples_of,
    gold,
    loss_of,
    spans_of,
    train,
)

FOUR = ["tag", "semi_ents", "heads", "trees"]


@pytest.mark.parametrize("variant", VARIANTS)
def test_learns_and_reloads(variant, tmp_path):
    nlp, examples = build(variant)
    train(nlp, examples)
    assert nlp.evaluate(examples)[VARIANTS[variant][2]] == 1.0
    expected = nlp(examples[0].text)
    nlp.to_disk(tmp_path)
    from_bytes = spacy.util.load_model_from_config(nlp.config).from_bytes(nlp.to_bytes())
    for twin in (spacy.load(tmp_path), from_bytes, pickle.loads(pickle.dumps(nlp))):
        doc = twin(expected.text)
        assert (annotations(doc), confidences(doc)) == (annotations(expected), confidences(expected))


@pytest.mark.parametrize("factory", FACTORIES)
def test_bare_add_pipe_learns_with_spacys_default_optimiser(factory):
    spacy.util.fix_random_seed(0)
    nlp = spacy.blank("en")
    nlp.add_pipe(factory)
    examples = examples_of(gold(nlp.vocab))
    optimizer = nlp.initialize(lambda: examples)
    for _ in range(30):
        nlp.update(examples, sgd=optimizer)
    key = {"crf_tagger": "tag_acc", "semicrf_segmenter": "ents_f", "eisner_parser": "dep_las"}
    assert nlp.evaluate(examples)[key.get(factory, "constituents_f")] == 1.0


def test_listeners_share_an_encoder_and_can_be_set_free(tmp_path):
    nlp, examples = build(*FOUR, "crf_spans", listen=True)
    train(nlp, examples)
    expected = annotations(nlp(examples[0].text))
    assert expected[1:] == annotations(examples[0].reference)[1:]
    for name in nlp.pipe_names[1:]:
        nlp.replace_listeners("tok2vec", name, ["model.tok2vec"])
    nlp.remove_pipe("tok2vec")
    nlp.to_disk(tmp_path)
    assert annotations(spacy.load(tmp_path)(examples[0].text)) == expected


def test_a_stock_encoder_and_a_stock_listener_work_beside_ours():
    nlp = spacy.blank("en")
    nlp.add_pipe("tok2vec")
    listener = {"@architectures": "spacy.Tok2VecListener.v1", "width": 96}
    for factory in ("tagger", "eisner_parser"):
        nlp.add_pipe(factory, config={"model": {"tok2vec": listener}})
    examples = examples_of(gold(nlp.vocab))
    nlp.initialize(lambda: examples)
    train(nlp, examples, rate=0.003)
    scores = nlp.evaluate(examples)
    assert scores["tag_acc"] == scores["dep_las"] == 1.0


@pytest.mark.parametrize("variant", ["tag", "crf_ents", "semi_ents", "heads", "trees"])
def test_add_label_keeps_what_was_learnt(variant):
    nlp, examples = build(variant)
    optimizer = nlp.create_optimizer()
    optimizer.learn_rate = 0.01
    for _ in range(40):
        nlp.update(examples, sgd=optimizer)
    before, pipe = nlp(examples[0].text), nlp.get_pipe(variant)
    assert (pipe.add_label("NEW"), pipe.add_label("NEW")) == (1, 0)
    after = nlp(before.text)
    assert annotations(after) == annotations(before)
    assert confidences(after) == pytest.approx(confidences(before), abs=0.01)

    doc = Doc(
        nlp.vocab,
        ["Moles", "dig"],
        tags=["NEW", "VB"],
        heads=[1, 1],
        deps=["NEW", "ROOT"],
        ents=["B-NEW", "O"],
    )
    doc.spans["constituents"] = list(doc.ents)
    examples += examples_of(doc)
    for _ in range(50):
        nlp.update(examples, sgd=optimizer)
    assert nlp.evaluate(examples)[VARIANTS[variant][2]] == 1.0


@pytest.mark.filterwarnings("error")
def test_labels_and_layers_that_initialisation_did_not_see_are_learnt():
    def tags_only(vocab):
        return [Doc(vocab, ["Owls"], tags=["NNS"])]

    with pytest.warns(UserWarning, match="has no labels"):
        nlp, _ = build("tag", "crf_ents", references=tags_only)
    train(nlp, examples := examples_of(gold(nlp.vocab)))
    scores = nlp.evaluate(examples)
    assert scores["tag_acc"] == scores["ents_f"] == 1.0


def test_a_label_outside_the_given_ones_is_unknown_with_one_warning():
    nlp, examples = build("tag")
    nlp.get_pipe("tag").initialize(lambda: examples, labels=["NNS"])
    with pytest.warns(UserWarning, match="add_label") as caught:
        losses = [
            loss_of(nlp, "tag", Doc(nlp.vocab, ["Hi", "owls"], tags=[tag, "NNS"])) for tag in ("UH", "UH", "")
        ]
    assert len(caught) == 1 and losses[0] == losses[2] > 0


def test_corpora_of_one_layer_each_train_together():
    def layers(vocab):
        whole = gold(vocab)
        docs = [bare(whole) for _ in FOUR]
        for doc, attrs in zip(docs, (["TAG"], ["ENT_IOB", "ENT_TYPE"], ["HEAD", "DEP"]), strict=False):
            doc.from_array(attrs, whole.to_array(attrs))
        docs[3].spans["constituents"] = whole.spans["constituents"].copy(doc=docs[3])
        return docs

    nlp, examples = build(*FOUR, listen=True, references=layers)
    train(nlp, examples)
    scores = nlp.evaluate(examples)
    assert [scores[VARIANTS[name][2]] for name in FOUR] == [1.0] * 4


@pytest.mark.parametrize("variant", ["crf_ents", "semi_ents"])
def test_wrong_spans_are_unlearnt(variant):
    nlp, examples = build(variant, incorrect_spans_key="wrong")
    train(nlp, examples)
    doc = bare(examples[0].reference)
    doc.spans["wrong"] = [doc.char_span(0, 9, "BIRD")]
    assert (0, 2, "BIRD") in spans_of(nlp(bare(doc)).ents)
    train(nlp, examples_of(doc), steps=15)
    assert (0, 2, "BIRD") not in spans_of(nlp(bare(doc)).ents)


def test_small_charts_give_the_same_loss_and_output():
    results = []
    for max_cells in (1, 2**20):
        nlp, examples = build(*FOUR, max_cells=max_cells)
        losses = train(nlp, examples, steps=3, rate=0.002)
        results.append([*losses.values(), *filter(None, confidences(nlp(examples[0].text)))])
    assert results[0] == pytest.approx(results[1], rel=0.02)


def test_averages_reach_torch_weights():
    nlp, examples = build("tag")
    optimizer = spacy.registry.optimizers.get("Adam.v1")(0.01, use_averages=True)
    for _ in range(10):
        nlp.update(examples, sgd=optimizer)
    plain = confidences(nlp("Grey owls"))
    with nlp.use_params(optimizer.averages):
        assert confidences(nlp("Grey owls")) != plain
    assert confidences(nlp("Grey owls")) == plain


def test_a_listener_can_be_saved_with_its_own_encoder():
    nlp, examples = build("tag", "trees", listen=True)
    train(nlp, examples, steps=5)
    save = spacy.registry.callbacks.get("spacy_dpstruct.own_encoder.v1")("trees")
    saved, other = save(nlp), spacy.blank("en")
    other.add_pipe("trees", source=saved)
    assert annotations(other(examples[0].text))[2] == annotations(nlp(examples[0].text))[2]
    assert nlp.get_pipe("tok2vec").listening_components == ["tag", "trees"] and save(saved) is saved


def test_static_vectors_are_used_and_needed(tmp_path):
    nlp = spacy.blank("en")
    for word, sign in {"paris": 1, "Oslo": 1, "Quito": 1, "ran": -1, "sat": -1, "hid": -1}.items():
        nlp.vocab.set_vector(word, numpy.full(8, sign, dtype="float32"))
    pipe = nlp.add_pipe("crf_tagger")
    pairs = {"Oslo": "NNP", "Quito": "NNP", "sat": "VBD", "hid": "VBD"}
    examples = examples_of(*(Doc(nlp.vocab, [word], tags=[tag]) for word, tag in pairs.items()))
    nlp.initialize(lambda: examples)
    train(nlp, examples, steps=5)
    assert [nlp(word)[0].tag_ for word in ("PARIS", "ran")] == ["NNP", "VBD"]
    with pytest.raises(ValueError, match="static vectors of width 8"):
        pipe(spacy.blank("en")("Oslo"))


@pytest.mark.parametrize("factory", FACTORIES)
def test_uninitialised_component_saves_and_asks_for_initialize(factory, tmp_path):
    nlp = spacy.blank("en")
    nlp.add_pipe(factory)
    nlp.to_disk(tmp_path)
    with pytest.raises(ValueError, match="E109"):
        spacy.load(tmp_path)("Owls hunt.")


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"target": "words"}, "must be one of"),
        ({"temperature": 0.0}, "above 0"),
        ({"entity_rate": 0.1}, "only to the targets"),
        ({"target": "ents", "entity_rate": 15.0}, "between 0 and 1"),
    ],
)
def test_bad_settings_are_refused(config, message):
    with pytest.raises(ValueError, match=message):
        spacy.blank("en").add_pipe("crf_tagger", config=config)


def test_a_corpus_without_the_layer_is_refused():
    with pytest.raises(ValueError, match="has no entities"):
        build("semi_ents", references=lambda vocab: [Doc(vocab, ["Owls"], tags=["NNS"])])


@pytest.mark.parametrize("variant", ["pos", "semi_ents", "trees"])
def test_beside_others_a_component_without_gold_is_idle_until_it_has_a_label(variant, tmp_path):
    with pytest.warns(UserWarning, match="leave Docs as they are"):
        nlp, examples = build(
            "tag", variant, listen=True, references=lambda v: [Doc(v, ["Owls"], tags=["NNS"])]
        )
    assert train(nlp, examples, steps=2)[variant] == 0
    nlp.to_disk(tmp_path)
    nlp = spacy.load(tmp_path)
    assert annotations(nlp("Owls")) == annotations(examples[0].reference)
    assert nlp.get_pipe(variant).add_label("NOUN")
    assert nlp.get_pipe(variant).kbest(nlp("Owls"), 1)


def test_different_texts_are_refused():
    nlp, _ = build("tag")
    example = Example(nlp.make_doc("( owls"), Doc(nlp.vocab, ["-LRB-", "owls"], tags=[".", "NNS"]))
    with pytest.raises(ValueError, match="differs from its reference"):
        loss_of(nlp, "tag", example)


def test_contradictory_gold_is_skipped_with_a_warning():
    nlp, _ = build("trees")
    doc = Doc(nlp.vocab, ["a", "b", "c"])
    doc.spans["constituents"] = [doc.char_span(0, 3, "NP"), doc.char_span(2, 5, "VP")]
    with pytest.warns(UserWarning, match="contradict"):
        assert loss_of(nlp, "trees", doc) == 0.0


def test_settings_can_change_on_loading_and_a_set_temperature_is_saved(tmp_path):
    nlp, _ = build("tag")
    nlp.to_disk(tmp_path)
    loaded = spacy.load(
        tmp_path, config={"components.tag.confidence": False, "components.tag.temperature": 3.0}
    )
    assert loaded.get_pipe("tag").temperature == 3.0 and loaded("Owls")[0]._.tag_confidence is None
    loaded.get_pipe("tag").temperature = 1.5
    loaded.to_disk(tmp_path)
    assert spacy.load(tmp_path).get_pipe("tag").temperature == 1.5


@pytest.mark.parametrize("seed", range(8))
def test_a_damaged_model_file_is_named(seed, tmp_path):
    nlp, _ = build("heads")
    nlp.to_disk(tmp_path)
    file, rng = tmp_path / "heads/model", numpy.random.default_rng(seed)
    data = bytearray(file.read_bytes())
    place = int(rng.integers(2000, len(data)))
    data[place] ^= 0xFF
    file.write_bytes(data[:place] if seed % 2 else data)
    with pytest.raises(ValueError, match="Cannot load the component 'heads' from"):
        spacy.load(tmp_path)


def test_saved_labels_that_do_not_fit_the_weights_are_refused(tmp_path):
    nlp, _ = build("tag")
    nlp.to_disk(tmp_path)
    srsly.write_json(tmp_path / "tag/cfg", srsly.read_json(tmp_path / "tag/cfg") | {"labels": ["NN"]})
    with pytest.raises(ValueError, match="do not match"):
        spacy.load(tmp_path)


def test_clean_gold_gives_no_warning():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        nlp, examples = build(*VARIANTS, listen=True)
        assert all(numpy.isfinite(loss) for loss in train(nlp, examples, steps=2).values())


def test_an_update_leaves_subnormal_numbers_alone_afterwards():
    nlp, examples = build("tag")
    nlp.update(examples)
    assert numpy.float32(1e-30) * numpy.float32(1e-10) > 0
