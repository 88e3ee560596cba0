"""The encoder against plain torch, and the promises it makes about batching."""

import gc
import tracemalloc

import numpy
import pytest
import spacy
import torch
from spacy.tokens import Doc
from thinc.api import Adam, set_dropout_rate

from spacy_dpstruct.models.dropout import Dropout
from spacy_dpstruct.models.embed import feature_embed
from spacy_dpstruct.models.embed.feature_embed import build_feature_embed
from spacy_dpstruct.models.encode.bilstm import BiLSTM
from spacy_dpstruct.models.rows import join_rows, split_rows
from spacy_dpstruct.training.schedule import linear_decay


def make_bilstm(width=12, window=50, context=0):
    torch.manual_seed(0)
    module = BiLSTM(inputs=5, width=width, depth=2, window=window, context=context)
    module.dropout.p = 0.0
    return module


def alone(module, words):
    for layer in module.layers:
        words, _ = layer(torch.nn.functional.pad(words, (0, 1)))
    return module.norm(words)


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("width", [12, 32])
@pytest.mark.parametrize("lengths", [[6], [1, 9, 0, 4, 4, 2, 7, 1], [40] * 60 + [3]])
def test_sequences_in_a_batch_do_not_see_each_other(training, width, lengths):
    module = make_bilstm(width).train(training)
    words = 3 * torch.randn(sum(lengths), 5)
    with torch.no_grad():
        expected = torch.cat([alone(module, own) for own in words.split(lengths) if len(own)])
        torch.testing.assert_close(module(words, numpy.array(lengths)), expected, atol=5e-5, rtol=0)


def test_gradients_equal_those_of_sequences_read_alone():
    module, lengths = make_bilstm(), [2, 9, 4, 1]
    words, weights = torch.randn(16, 5, requires_grad=True), torch.randn(16, 12)
    inputs = [words, *module.parameters()]
    batched = torch.autograd.grad((module(words, numpy.array(lengths)) * weights).sum(), inputs)
    states = torch.cat([alone(module, own) for own in words.split(lengths)])
    torch.testing.assert_close(
        batched, torch.autograd.grad((states * weights).sum(), inputs), atol=1e-4, rtol=1e-4
    )


@pytest.mark.parametrize("training", [False, True])
def test_a_long_sequence_is_read_in_windows_with_context(training):
    module, words = make_bilstm(window=10, context=3).train(training), torch.randn(30, 5)
    with torch.no_grad():
        expected = [
            alone(module, words[:13])[:10],
            alone(module, words[7:23])[3:13],
            alone(module, words[17:])[3:],
        ]
        torch.testing.assert_close(module(words, numpy.array([30])), torch.cat(expected), atol=5e-5, rtol=0)


def trained_embed(text, **options):
    nlp = spacy.blank("en")
    model = build_feature_embed(8, **options).initialize(X=[nlp(text)])
    (vectors,), backprop = model([nlp(text)], is_train=True)
    backprop([numpy.random.default_rng(0).normal(size=vectors.shape).astype("float32")])
    model.finish_update(Adam(0.01))
    return model, lambda text: model.predict([nlp(text)])[0]


def test_unseen_features_add_nothing_and_are_not_learnt_in_prediction():
    model, embed = trained_embed("owls hunt\nmice")
    saved = model.to_bytes()
    assert (embed("ЖЖ") == embed("猫")).all() and (embed("owls") != embed("bowls")).any()
    assert (embed("a\nmice")[2] != embed("a mice")[1]).any()
    assert model.to_bytes() == saved


def test_remembered_words_follow_the_weights_and_stay_bounded(monkeypatch):
    monkeypatch.setattr(feature_embed, "_REMEMBERED", 3)
    model, _ = trained_embed("owls hunt\nmice\n\nat night")
    nlp = spacy.blank("en")
    docs = [nlp("owls hunt\nmice\n"), nlp("mice\n\nat night owls")]
    for _ in range(2):
        predicted = numpy.concatenate(model.predict(docs))
        vectors, backprop = model(docs, is_train=True)
        numpy.testing.assert_allclose(predicted, numpy.concatenate(vectors), atol=1e-5)
        numpy.testing.assert_array_equal(predicted[5:], model.predict(docs[1:])[0])
        backprop([numpy.ones_like(each) for each in vectors])
        model.finish_update(Adam(0.01))
    for word in "a b c d e f g".split():
        model.predict([nlp(word)])
        assert len(model.shims[0].module.derived["words"]) <= 4


@pytest.mark.parametrize("training", [False, True])
def test_no_cache_keeps_a_long_token(training):
    nlp, model = spacy.blank("en"), build_feature_embed(4).initialize()
    model([nlp("owls")], training)
    tracemalloc.start()
    for number in range(10):
        with nlp.memory_zone():
            model([Doc(nlp.vocab, [f"{number}{training}{'z' * 20_000}"])], training)
    gc.collect()
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert kept < 100_000


def test_rows_are_joined_without_a_copy_only_if_they_are_one_array_in_order():
    whole = numpy.random.default_rng(0).normal(size=(6, 4))
    first, second, third = split_rows(whole, [1, 2, 3])
    assert join_rows([first, second, third]) is whole
    cases = (
        [first, third, second],
        [first, second],
        [first, second.copy(), third],
        [first, second[::-1], third],
    )
    for arrays in *cases, [first[:, :2], second[:, :2], third[:, :2]]:
        numpy.testing.assert_array_equal(join_rows(arrays), numpy.concatenate(arrays))


def test_a_full_table_takes_no_more_features():
    model, embed = trained_embed("owls 1984", max_rows=11)
    assert len(model.shims[0].module.table.rows) == 11
    assert (embed("1984") == embed("жук")).all() and (embed("owls") != embed("жук")).any()


def test_rare_words_are_hidden_more_often_than_common_ones():
    torch.manual_seed(0)
    nlp = spacy.blank("en")
    doc = nlp(" ".join("the " + a + b + c for a in "abcde" for b in "fghij" for c in "klmno"))
    model, embed = trained_embed(doc.text)
    set_dropout_rate(model, 0.1)
    changed = (model([doc], is_train=True)[0][0] != embed(doc.text)).any(1)
    assert changed[1::2].mean() > changed[::2].mean() + 0.1


def test_dropout_keeps_the_mean():
    torch.manual_seed(0)
    output = Dropout(0.25)(torch.ones(99_999))
    assert output.unique().tolist() == pytest.approx([0, 4 / 3]) and output.mean() == pytest.approx(
        1, abs=0.01
    )


def test_the_rate_decays_only_towards_a_known_end():
    assert [rate for rate, _ in zip(linear_decay(1.0, 2), range(4), strict=False)] == [1.0, 0.5, 0.0, 0.0]
    assert next(linear_decay(1.0, 0)) == next(linear_decay(1.0, "${training.max_steps}")) == 0.25
