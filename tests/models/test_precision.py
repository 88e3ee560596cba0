"""The dense kernels against plain torch, in each precision and for each size of vector register."""

import pickle

import numpy
import pytest
import spacy
import torch

from spacy_dpstruct.kernels import dense
from spacy_dpstruct.kernels.dense import lstm, precisions, processor
from spacy_dpstruct.kernels.dense.precisions import BFloat16, Float32, Int8, Int8Arm, Int8Avx2
from spacy_dpstruct.models.encode.bilstm import BiLSTM, _weights
from spacy_dpstruct.models.linear import Linear

from ..pipeline.support import annotations, bare, gold
from .test_encoder import alone

FEATURES = precisions.processor_features()
TOLERANCES = {"float32": 1e-5, "bfloat16": 0.01, "int8": 0.03}


def needing(feature, *values):
    return pytest.param(*values, marks=pytest.mark.skipif(feature not in FEATURES, reason=f"needs {feature}"))


# LLVM splits float32 vectors to fit any processor.
PRECISIONS = [
    (Float32(16, 6), 1e-5),
    (Float32(8, 3), 1e-5),
    (Float32(4, 6), 1e-5),
    needing("avx512bf16", BFloat16(16, 6), 0.01),
    needing("avx512vnni", Int8(16, 6), 0.03),
    needing("avx512vnni", Int8(8, 3), 0.03),
    needing("avx2", Int8Avx2(8, 4, 2), 0.03),
    needing("dotprod", Int8Arm(4, 6), 0.03),
]


def error(found, expected):
    assert found.shape == expected.shape
    return float((found - expected).detach().norm() / expected.detach().norm())


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.mark.parametrize(("precision", "tolerance"), PRECISIONS)
def test_each_row_of_a_product_is_close_whatever_its_scale_and_neighbours(precision, tolerance):
    for inputs, outputs in (5, 9), (48, 130):
        weights, bias = torch.randn(outputs, inputs), torch.randn(outputs)
        matrix = dense.pack(weights, bias, precision)
        rows = (torch.randn(101, 2 * inputs) * 10 ** (8 * torch.rand(101, 1) - 4))[:, inputs:]
        rows[3], rows[4, 0] = 0.0, torch.nan
        found, expected = dense.multiply(rows, matrix), rows @ weights.T + bias
        assert found[4].isnan().all() and torch.equal(found[3], bias)
        assert max(map(error, found[5:], expected[5:])) < tolerance
        for count in range(7):
            assert torch.equal(dense.multiply(rows[5 : 5 + count], matrix), found[5 : 5 + count])


@pytest.mark.parametrize(("precision", "tolerance"), PRECISIONS)
@pytest.mark.parametrize("depth", [8, 64, 200])
def test_no_sum_overflows_when_a_row_points_the_same_way_as_the_weights(precision, tolerance, depth):
    places = torch.arange(depth)
    shapes = [places < count for count in (1, 2, 3, 5, 64, depth)] + [places % 4 < 2, places % 4 > 1]
    weights = torch.cat([torch.stack(shapes).float(), torch.randn(30, depth), torch.randn(9, depth).sign()])
    weights = torch.cat([weights, -weights])
    matrix, lengths = dense.pack(weights, None, precision), weights.norm(dim=1)
    for scale in 1e-25, 1.0, 1e25:
        errors = dense.multiply(weights * scale, matrix) / scale - weights @ weights.T
        assert (errors.abs() < tolerance * 1.5 * lengths[:, None] * lengths).all()


@pytest.mark.parametrize("rows", [torch.zeros(2, 40), torch.zeros(2, 0), torch.zeros(2, 16).double()])
def test_rows_that_do_not_fit_the_weights_are_refused(rows):
    with pytest.raises(ValueError, match="cannot multiply"):
        dense.multiply(rows, dense.pack(torch.zeros(3, 16), None, Float32(16, 6)))


@pytest.mark.parametrize(("precision", "tolerance"), PRECISIONS)
@pytest.mark.parametrize("units", [5, 32])
def test_the_recurrence_and_its_gradient_equal_torchs(precision, tolerance, units):
    layer, lengths = torch.nn.LSTM(8, units, bidirectional=True), [9, 7, 7, 6, 4, 3, 2, 1]
    words = torch.randn(sum(lengths), 7, requires_grad=True)
    expected = torch.cat([layer(own)[0] for own in torch.nn.functional.pad(words, (0, 1)).split(lengths)])
    backward = Float32(precision.lanes, precision.height) if isinstance(precision, Int8) else precision
    found = lstm.train(_weights(layer), words, lstm.Sequences.of(numpy.array(lengths)), precision, backward)
    assert error(found, expected) < tolerance
    inputs, weights = [words, *layer.parameters()], torch.randn_like(expected)
    gradients = (torch.autograd.grad(states, inputs, weights) for states in (found, expected))
    assert max(map(error, *gradients)) < tolerance


@pytest.mark.parametrize("precision", TOLERANCES)
@pytest.mark.parametrize("training", [False, True])
def test_an_encoder_stays_close_to_float32_on_any_number_of_threads(precision, training, monkeypatch):
    module = BiLSTM(inputs=6, width=20, depth=2, window=30, context=60, precision=precision).train(training)
    module.dropout.p, lengths = 0.0, [3, 0, 50, *[29] * 20, 1]
    words = torch.randn(sum(lengths), 6)
    found = module(words, numpy.array(lengths))
    expected = torch.cat([alone(module, own) for own in words.split(lengths) if len(own)])
    assert error(found, expected) < TOLERANCES[precision]
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    assert torch.equal(pickle.loads(pickle.dumps(module))(words, numpy.array(lengths)), found)


@pytest.mark.parametrize("precision", TOLERANCES)
@pytest.mark.parametrize("bias", [False, True])
def test_a_linear_layer_and_its_gradient_stay_close_to_float32(precision, bias):
    layer, rows = Linear(20, 7, bias=bias, precision=precision), torch.randn(3, 4, 20, requires_grad=True)
    outputs = layer(rows), torch.nn.functional.linear(rows, layer.weight, layer.bias)
    weights = torch.randn(3, 4, 7)
    gradients = [torch.autograd.grad(each, [rows, *layer.parameters()], weights) for each in outputs]
    assert max(error(*outputs), *map(error, *gradients)) < TOLERANCES[precision]
    assert not pickle.loads(pickle.dumps(layer)).derived


@pytest.mark.parametrize(
    ("features", "name", "expected"),
    [
        ({"avx"}, "int8", Float32),
        ({"avx", "avx2"}, "int8", Int8Avx2),
        ({"avx", "avx2", "avx512f"}, "int8", Int8Avx2),
        ({"dotprod"}, "int8", Int8Arm),
        ({"avx", "avxvnni"}, "int8", Int8),
        ({"avx", "avx512f", "avx512vnni"}, "bfloat16", Float32),
        (set(), "int8", Float32),
    ],
)
def test_a_processor_gets_the_products_that_it_has_or_else_float32(features, name, expected, monkeypatch):
    monkeypatch.setattr(precisions, "processor_features", lambda: features)
    assert type(precisions.precision_named.__wrapped__(name)) is expected


def test_the_environment_caps_the_instructions(monkeypatch):
    native, features = {"avx", "avx2", "avxvnni", "avx512f"}, processor.processor_features.__wrapped__
    monkeypatch.setattr(processor, "_native_features", lambda: native)
    for cap, expected in ("", native), ("native", native), ("avx2", {"avx", "avx2"}), ("baseline", set()):
        monkeypatch.setenv("DPSTRUCT_INSTRUCTIONS", cap)
        assert features() == expected
    monkeypatch.setenv("DPSTRUCT_INSTRUCTIONS", "sse")
    with pytest.raises(ValueError, match="must be one of native, avx2, baseline, not 'sse'"):
        features()


def parser(precision):
    nlp = spacy.blank("en")
    encoder = {
        "@architectures": "spacy_dpstruct.WordEncoder.v1",
        "embed": {"@architectures": "spacy_dpstruct.FeatureEmbed.v1", "width": 16},
        "encode": {"@architectures": "spacy_dpstruct.BiLSTM.v1", "width": 32, "precision": precision},
    }
    scorer = {"@architectures": "spacy_dpstruct.BiaffineArcScorer.v1", "hidden": 16, "precision": precision}
    nlp.add_pipe("eisner_parser", config={"model": {"tok2vec": encoder, "scorer": scorer}})
    return nlp


@pytest.mark.parametrize(("trained_in", "used_in"), [("float32", "int8"), ("int8", "float32")])
def test_a_pipeline_learns_in_one_precision_and_loads_in_another(trained_in, used_in, tmp_path):
    nlp = parser(trained_in)
    examples = [spacy.training.Example(bare(gold(nlp.vocab)), gold(nlp.vocab))]
    optimizer = nlp.initialize(lambda: examples)
    optimizer.learn_rate = 0.01
    assert nlp.evaluate(examples)["dep_las"] < 1  # which packs weights that must not outlive an update
    for _ in range(60):
        nlp.update(examples, sgd=optimizer)
    assert nlp.evaluate(examples)["dep_las"] == 1
    nlp.to_disk(tmp_path)
    layers = "tok2vec.encode", "scorer"
    loaded = spacy.load(
        tmp_path, config={f"components.eisner_parser.model.{layer}.precision": used_in for layer in layers}
    )
    ours, theirs = (each(bare(gold(each.vocab))) for each in (nlp, loaded))
    assert annotations(ours) == annotations(theirs)
    vectors = [each.get_pipe("eisner_parser").model.predict([ours]) for each in (nlp, loaded)]
    assert (vectors[0] != vectors[1]).any() == dense.is_lowered("int8", learning=False)


def test_an_unknown_precision_is_refused():
    with pytest.raises(ValueError, match="precision must be one of float32, bfloat16, int8"):
        parser("int4")
