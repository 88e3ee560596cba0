"""Each representation of all segments at once, against its definition on one segment."""

import numpy
import pytest
import spacy
import torch

from spacy_dpstruct.models.batch import SentenceBatch
from spacy_dpstruct.models.encode.lstm import LSTM
from spacy_dpstruct.models.score.segment_embed import make_segment_embed
from spacy_dpstruct.models.score.segment_parts import make_scnn, make_sconcate, make_srnn

from ..pipeline.support import ENCODER, annotations, examples_of, gold, train


def srnn(module, words):
    ends = module.onwards(words)[0][-1], module.backwards(words.flip(0))[0][-1]
    return module.join(torch.cat(ends))


def scnn(module, words):
    padded = torch.nn.functional.pad(words, (0, 0, 1, 1))
    left, right = module.filters.weight.chunk(2)
    return (padded[:-1] @ left.T + padded[1:] @ right.T).amax(0)


def sconcate(module, words):
    weights = torch.cat(module.by_place.weight.chunk(5), 1)
    return weights @ torch.nn.functional.pad(words, (0, 0, 0, 5 - len(words))).flatten()


@pytest.mark.parametrize(
    ("make", "definition"), [(make_srnn, srnn), (make_scnn, scnn), (make_sconcate, sconcate)]
)
@pytest.mark.parametrize("width", [1, 4])
def test_representations(make, definition, width):
    torch.manual_seed(0)
    module, words = make()(hidden=6, max_width=5), torch.randn(7, 6)
    cells = module(words, width, None)
    for start in range(7):
        for size in range(1, min(width, 7 - start) + 1):
            assert torch.allclose(
                cells[start, size - 1], definition(module, words[start : start + size]), atol=1e-5
            )


def embedded(module, text):
    words = numpy.array(text.split(), dtype=object)
    chart = SentenceBatch(numpy.array([len(words)]), torch.device("cpu"), lambda _: words)
    return module(torch.zeros(len(words), 4), 3, chart).abs().sum(2).nonzero().tolist()


def test_rare_training_segments_are_hidden_at_random():
    torch.manual_seed(0)
    module = make_segment_embed(2, rare_dropout=3.0)(hidden=4, max_width=3)
    module.prepare(lambda: ["New York"] + ["Oslo"] * 27)
    assert embedded(module.eval(), "in New York or Oslo") == [[1, 1], [4, 0]]
    seen = [cell[1] for cell in embedded(module.train(), "New York Oslo " * 400)]
    assert (seen.count(1) / 400, seen.count(0) / 400) == pytest.approx((0.25, 0.9), abs=0.06)


def test_phrase_vectors_stay_fixed_and_are_saved(tmp_path):
    (path := tmp_path / "phrases.txt").write_text("2 2\nNew_York 3 4\nSan_José 1 0\n", encoding="utf8")
    lexicon = {"@misc": "spacy_dpstruct.SegmentEmbed.v1", "width": 2, "vectors": str(path)}
    parts = {"words": {"@misc": "spacy_dpstruct.SCNN.v1"}, "lexicon": lexicon}
    scorer = {
        "@architectures": "spacy_dpstruct.ComposedSegmentScorer.v1",
        "representations": parts,
        "hidden": 4,
    }
    nlp = spacy.blank("en")
    pipe = nlp.add_pipe("semicrf_segmenter", config={"model": {"tok2vec": ENCODER, "scorer": scorer}})
    examples = examples_of(gold(nlp.vocab))
    nlp.initialize(lambda: examples)
    train(nlp, examples, 5)
    before = annotations(nlp(examples[0].text))
    pipe.add_label("NEW")
    nlp.to_disk(tmp_path / "model")
    path.unlink()
    loaded = spacy.load(tmp_path / "model")
    module = loaded.get_pipe("semicrf_segmenter").model.get_ref("scorer").shims[0].module.parts["lexicon"]
    assert embedded(module, "San José , New York") == [[0, 1], [3, 1]]
    assert (module.table.vectors[1] / module.table.vectors[1].norm()).tolist() == pytest.approx([0.6, 0.8])
    assert annotations(loaded(examples[0].text)) == before


@pytest.mark.parametrize("alternate", [False, True])
def test_one_way_layers_read_each_sequence_alone(alternate):
    torch.manual_seed(0)
    module = LSTM(inputs=3, width=4, depth=3, alternate=alternate, window=50, context=0).eval()
    lengths = [9, 1, 3, 2, 4]
    words = torch.randn(sum(lengths), 3)
    for states, found in zip(
        words.split(lengths), module(words, numpy.array(lengths)).split(lengths), strict=True
    ):
        for number, layer in enumerate(module.layers):
            flip = [0] if alternate and number == 1 else []
            new = layer(torch.nn.functional.pad(states, (0, 1)).flip(flip))[0].flip(flip)
            states = states + new if number else new
        assert torch.allclose(found, module.norm(states), atol=1e-4)
