"""All four components, and roles, on one tiny random BERT."""

import itertools
import pickle
import random
import shutil

import pytest
import spacy
import srsly
import torch
from spacy.cli.package import get_third_party_dependencies
from spacy.tokens import Doc
from thinc.api import Adam

from spacy_dpstruct.models.encode.transformer import make_piece_counter, make_windows
from spacy_dpstruct.recipes.configs import make_config
from spacy_dpstruct.training.schedule import linear_decay

from ..pipeline.support import (
    FACTORIES,
    ROOT,
    annotations,
    assert_valid,
    confidences,
    examples_of,
    gold,
    train,
    with_roles,
)

pytest.importorskip("spacy_transformers")


@pytest.fixture(scope="module")
def bert(tiny_bert):
    spacy.util.fix_random_seed(0)
    nlp = spacy.blank("en")
    nlp.add_pipe("transformer", config={"model": {"name": tiny_bert}})
    listener = {
        "@architectures": "spacy-transformers.TransformerListener.v1",
        "pooling": {"@layers": "reduce_mean.v1"},
    }
    for factory in FACTORIES:
        nlp.add_pipe(factory, config={"model": {"tok2vec": listener}})
    nlp.add_pipe(
        "crf_tagger",
        "predicates",
        config={"target": "spans", "spans_key": "predicates", "model": {"tok2vec": listener}},
    )
    scorer = {"@architectures": "spacy_dpstruct.RoleScorer.v1", "width": 24, "depth": 2}
    nlp.add_pipe(
        "crf_tagger", "roles", config={"target": "roles", "model": {"tok2vec": listener, "scorer": scorer}}
    )
    examples = examples_of(with_roles(gold(nlp.vocab)))
    nlp.initialize(lambda: examples)
    train(nlp, [*examples_of(Doc(nlp.vocab)), *examples], steps=60, rate=0.005)
    return nlp, examples


def test_learns_and_reloads(bert, tmp_path):
    nlp, examples = bert
    scores = nlp.evaluate(examples)
    assert [scores[key] for key in ("tag_acc", "ents_f", "dep_las", "constituents_f", "roles_f")] == [1.0] * 5
    nlp.to_disk(tmp_path)
    assert annotations(spacy.load(tmp_path)(examples[0].text)) == annotations(nlp(examples[0].text))


@pytest.mark.filterwarnings("error::UserWarning")
def test_tokens_without_word_pieces_get_one_prediction_each(bert):
    nlp, _ = bert
    for doc in nlp.pipe([Doc(nlp.vocab, ["go", "\u200b", "home"]), "", "go\n\nhome"]):
        assert_valid(doc)
    assert [len(doc) for doc in nlp.pipe(["", ""])] == [0, 0]


def test_words_past_the_last_word_piece_are_never_silently_zero(bert):
    nlp, _ = bert
    with pytest.warns(UserWarning, match="zero vectors for .* words, such as 'extraordinary'"):
        assert_valid(nlp("extraordinary " * 60))


@pytest.mark.parametrize("overlap", [0.0, 0.25, 0.9])
def test_windows_cover_every_token_within_the_limit(overlap):
    rng, vocab = random.Random(0), spacy.blank("en").vocab
    docs = [Doc(vocab, [rng.choice("aé字") * rng.choice([1, 3, 9, 70]) for _ in range(n)]) for n in range(60)]
    for doc, spans in zip(docs, make_windows(60, overlap)(docs), strict=True):
        assert {token.i for span in spans for token in span} == set(range(len(doc)))
        assert all(len(span) == 1 or len(span.text.encode()) <= 60 for span in spans)
        assert len(spans) <= len(doc)


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_shipped_config_reads_every_word_and_steps_the_head_faster(tiny_bert):
    overrides = {"components.transformer.model.name": tiny_bert}
    config = spacy.util.load_config(ROOT / "configs/ner_bert_crf.cfg", overrides=overrides)
    nlp = spacy.util.load_model_from_config(config, auto_fill=True)
    examples = examples_of(gold(nlp.vocab))
    nlp.initialize(lambda: examples)
    assert all(token.ent_iob for token in nlp("extraordinary " * 200))
    head = nlp.get_pipe("crf_tagger").model.get_ref("scorer").shims[0].module.emissions.weight
    body = nlp.get_pipe("transformer").model.transformer.encoder.layer[0].output.dense.weight
    before, optimizer = (head.detach().clone(), body.detach().clone()), Adam(1e-4)
    nlp.update(examples, sgd=False)
    for _, pipe in nlp.pipeline:
        pipe.finish_update(optimizer)
    steps = [float((new.detach() - old).abs().max()) for new, old in zip((head, body), before, strict=True)]
    assert steps == pytest.approx([30e-4, 1e-4], rel=0.05)


def test_the_rate_warms_up_and_decays():
    rates = list(itertools.islice(linear_decay(1.0, 10, warmup=0.4), 11))
    assert rates[:5] == pytest.approx([0.25, 0.45, 0.6, 0.7, 0.6]) and rates[-1] == 0


def test_a_continued_schedule_is_the_rest_of_the_whole_one():
    whole = list(itertools.islice(linear_decay(1.0, 10, warmup=0.4), 11))
    assert list(itertools.islice(linear_decay(1.0, 8, warmup=0.4, start=2), 9)) == whole[2:]


def own_transformer(model, **settings):
    """An entity recogniser on our transformer, without dropout."""
    settings = {"transformer_config.hidden_dropout_prob": 0, **settings}
    settings["transformer_config.attention_probs_dropout_prob"] = 0
    overrides = {f"components.transformer.model.{key}": value for key, value in settings.items()}
    spacy.util.fix_random_seed(0)
    nlp = spacy.util.load_model_from_config(make_config("ner_crf", transformer=model, overrides=overrides))
    examples = examples_of(gold(nlp.vocab))
    nlp.initialize(lambda: examples)
    return nlp, examples


def test_sub_batches_add_up_to_one_gradient(tiny_bert):
    nlp, examples = own_transformer(tiny_bert)
    weight = nlp.get_pipe("transformer").model.transformer.encoder.layer[0].output.dense.weight
    nlp.update(examples, sgd=False)
    once = weight.grad.clone()
    for _ in range(2):
        nlp.update(examples, sgd=False)
    assert once.any()
    torch.testing.assert_close(weight.grad, 3 * once)


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_loss_scale_with_sub_batches_gets_a_warning(tiny_bert):
    config = make_config("ner_crf", transformer=tiny_bert)
    config["components"]["transformer"]["model"] = {
        "@architectures": "spacy-transformers.TransformerModel.v3",
        "name": tiny_bert,
        "mixed_precision": {"@misc": "spacy_dpstruct.on_gpu.v1"},
    }
    nlp = spacy.util.load_model_from_config(config, auto_fill=True)
    examples = examples_of(gold(nlp.vocab))
    nlp.initialize(lambda: examples)
    nlp.config["training"]["accumulate_gradient"] = 3
    with pytest.warns(UserWarning, match="last sub-batch alone"):
        nlp.initialize(lambda: examples)


def test_frozen_layers_stay_and_the_others_step_at_their_own_rate(tiny_bert):
    settings = {"transformer_config.num_hidden_layers": 2, "frozen_layers": 1, "rate_scale": 0.5}
    nlp, examples = own_transformer(tiny_bert, **settings)
    pipe = nlp.get_pipe("transformer")
    weights = [layer.output.dense.weight for layer in pipe.model.transformer.encoder.layer]
    before = [weight.detach().clone() for weight in weights]
    nlp.update(examples, sgd=False)
    pipe.finish_update(Adam(1e-3))
    steps = [float((new.detach() - old).abs().max()) for new, old in zip(weights, before, strict=True)]
    assert steps == pytest.approx([0, 5e-4], rel=0.05)


def test_a_trained_pipeline_pickles_and_its_listener_can_be_replaced(tiny_bert, tmp_path):
    nlp, examples = own_transformer(tiny_bert, bfloat16=False)
    train(nlp, examples, steps=15, rate=0.02)
    text = examples[0].text
    expected = confidences(nlp(text))
    assert any(expected)
    encoder, tagger = pickle.loads(pickle.dumps([pipe for _, pipe in nlp.pipeline]))
    assert confidences(tagger(encoder(Doc(tagger.vocab, text.split())))) == expected
    nlp.replace_listeners("transformer", "crf_tagger", ["model.tok2vec"])
    nlp.remove_pipe("transformer")
    assert confidences(nlp(text)) == expected
    nlp.to_disk(tmp_path)
    assert confidences(spacy.load(tmp_path)(text)) == expected


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_window_of_too_many_word_pieces_is_divided(tiny_bert):
    nlp, _ = own_transformer(tiny_bert)
    doc = nlp("extraordinary " * 70)  # one window by its bytes, and 910 pieces
    assert doc._.trf_data.align.lengths.min() >= 13


def test_half_precision_weights_are_trained_in_float32(tiny_bert, tmp_path):
    from transformers import AutoModel

    shutil.copytree(tiny_bert, tmp_path, dirs_exist_ok=True)
    AutoModel.from_pretrained(tiny_bert).half().save_pretrained(tmp_path)
    nlp, _ = own_transformer(str(tmp_path))
    assert nlp.from_bytes(nlp.to_bytes()).get_pipe("transformer").model.transformer.dtype == torch.float32


def test_an_address_counts_as_many_word_pieces():
    vocab = spacy.blank("en").vocab
    plain, address = examples_of(Doc(vocab, ["See", "you"]), Doc(vocab, ["See", "x.org/a_7/q?id=12345"]))
    assert list(map(make_piece_counter(), (plain, address))) == [4, 18]


def test_int8_predicts_much_the_same_and_follows_further_training(tiny_bert):
    nlp, examples = own_transformer(tiny_bert, int8=True, bfloat16=False)
    for _ in range(2):
        train(nlp, examples, steps=8, rate=0.02)
        config = nlp.config.merge({"components": {"transformer": {"model": {"int8": False}}}})
        exact = spacy.util.load_model_from_config(config).from_bytes(nlp.to_bytes())
        ours, theirs = (each(examples[0].text)._.trf_data.tensors[0] for each in (nlp, exact))
        assert ours == pytest.approx(theirs, abs=0.05)


def test_int8_leaves_training_in_bfloat16_as_it_was(tiny_bert, monkeypatch):
    # A processor without these instructions takes the same path, with float32 or emulated products.
    from spacy_dpstruct.models.encode import transformer_shim

    monkeypatch.setattr(transformer_shim, "has_fast_bfloat16", lambda device: True)
    for name in "models.encode.transformer_shim", "kernels.dense":
        monkeypatch.setattr(f"spacy_dpstruct.{name}.is_lowered", lambda name, learning: name == "int8")
    gradients = []
    for int8 in True, False:
        nlp, examples = own_transformer(tiny_bert, int8=int8)
        nlp.evaluate(examples)
        layer = nlp.get_pipe("transformer").model.transformer.encoder.layer[0].output.dense
        assert bool(getattr(layer, "derived", None)) == int8
        nlp.update(examples, sgd=False)
        gradients.append(layer.weight.grad)
    assert gradients[0].any() and torch.equal(*gradients)


def without_a_stated_limit(tiny_bert, folder, kind, side):
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(
        tiny_bert, model_max_length=int(1e30), padding_side=side
    )
    tokenizer.save_pretrained(folder)
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    if kind == "xlnet":
        sizes = {"d_model": 8, "n_layer": 1, "n_head": 1, "d_inner": 8}
    config = transformers.AutoConfig.for_model(kind, vocab_size=len(tokenizer), **sizes)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    return str(folder)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(("kind", "side"), [("bert", "right"), ("roberta", "right"), ("xlnet", "left")])
def test_a_model_or_tokenizer_without_a_limit_reads_context_and_any_address(tiny_bert, tmp_path, kind, side):
    nlp = spacy.util.load_model_from_config(
        make_config("ner_crf", transformer=without_a_stated_limit(tiny_bert, tmp_path, kind, side))
    )
    examples = examples_of(gold(nlp.vocab))
    nlp.update(examples, sgd=nlp.initialize(lambda: examples))
    text, address = "owls hunt mice at night", "http://example.org/" + "a/b" * 900
    alone = nlp(text)._.trf_data
    assert len(alone.wordpieces) == 1

    beside, long = nlp.pipe([text, f"see {address} today"])
    assert all(token.ent_iob for token in long) and long._.trf_data.align.lengths.min() > 0
    assert long._.trf_data.tensors[0].shape[1] <= 1024
    vectors = [each.tensors[0][0, each.align.data.ravel()] for each in (alone, beside._.trf_data)]
    assert vectors[0] == pytest.approx(vectors[1], abs=0.05)


def test_a_word_segmenters_package_requires_spacy_transformers(tiny_bert):
    nlp = spacy.util.load_model_from_config(make_config("words_zh", transformer=tiny_bert), auto_fill=True)
    assert "transformer" not in nlp.pipe_names
    names = {each.partition(">")[0].replace("-", "_") for each in get_third_party_dependencies(nlp.config)}
    assert names == {"spacy_dpstruct", "spacy_transformers"}


def test_a_saved_transformer_cannot_ask_for_code_or_write_elsewhere(tiny_bert, tmp_path):
    (shim,) = own_transformer(tiny_bert)[0].get_pipe("transformer").model.layers[0].shims
    saved = srsly.msgpack_loads(shim.to_bytes())
    for added in {"kwargs": {"trust_remote_code": True}}, {str(tmp_path / "note.txt"): b"text"}:
        with pytest.raises(ValueError, match="saved transformer is refused"):
            shim.from_bytes(srsly.msgpack_dumps(saved | {"tokenizer": saved["tokenizer"] | added}))
    assert not (tmp_path / "note.txt").exists()
    with pytest.raises(ValueError, match="trust_remote_code is not supported"):
        own_transformer(tiny_bert, **{"tokenizer_config.trust_remote_code": True})
