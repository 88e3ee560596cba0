"""The sparse CRF, the HMM, the window network and the second-order chain."""

import math

import numpy
import pytest
import spacy
import torch
from spacy.cli import app
from spacy.tokens import Doc, DocBin
from typer.testing import CliRunner

import spacy_dpstruct.cli  # noqa: F401
from spacy_dpstruct.evaluation.template_selection import select_templates
from spacy_dpstruct.models.encode.window_network import Window

from ..pipeline.support import (
    ENCODER,
    ROOT,
    annotations,
    examples_of,
    gold,
    loss_of,
    scramble,
    spans_of,
    train,
    with_spans,
)
from ..tasks import enumeration

NOTHING = {"@architectures": "spacy_dpstruct.NoEncoder.v1"}
SPARSE = {"@architectures": "spacy_dpstruct.SparseScorer.v1", "templates": ["lower", "shape[1]"]}
MODELS = {
    "second order": {"tok2vec": ENCODER, "scorer": {"order": 2}},
    "features of transitions": {"tok2vec": NOTHING, "scorer": SPARSE | {"transition_templates": ["case"]}},
    "hmm": {
        "tok2vec": NOTHING,
        "scorer": {"@architectures": "spacy_dpstruct.HMMScorer.v1", "smoothing": 0.5},
    },
}


@spacy.registry.misc("test.length.v1")
def make_length():
    return lambda token: {"length": len(token) - 4.5} if token.is_alpha else {}


def tagger(model, references=lambda vocab: [gold(vocab)], **settings):
    spacy.util.fix_random_seed(0)
    nlp = spacy.blank("en")
    pipe = nlp.add_pipe("crf_tagger", config={"model": model, **settings})
    examples = examples_of(*references(nlp.vocab))
    nlp.initialize(lambda: examples)
    return nlp, pipe, examples


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("target", ["pos", "ents"])
def test_probabilities_and_losses_equal_enumeration(model, target):
    nlp, pipe, examples = tagger(
        MODELS[model], target=target, incorrect_spans_key="no" if target == "ents" else None
    )
    train(nlp, examples, 2)
    doc = nlp.make_doc("New York left" if target == "pos" else "New York Grey owls")
    expected = (enumeration.tags if target == "pos" else enumeration.chain_spans)(scramble(pipe), doc)

    def read(doc):
        return tuple(spans_of(doc.ents) if target == "ents" else [(t.i, t.i + 1, t.pos_) for t in doc])

    analyses = pipe.kbest(doc, 400)
    assert {read(each): p for each, p in analyses} == pytest.approx(expected, abs=1e-5)
    for each, p in analyses[:12]:
        sure = (
            [span._.confidence for span in each.ents]
            if target == "ents"
            else [t._.pos_confidence for t in each]
        )
        marginals = [enumeration.mass(expected, lambda a, part=part: part in a) for part in read(each)]
        assert sure == pytest.approx(marginals, abs=1e-5)
        assert loss_of(nlp, "crf_tagger", each) == pytest.approx(-math.log(p), abs=1e-4)
    if target == "ents":
        right = enumeration.mass(expected, lambda analysis: (0, 2, "GPE") not in analysis)
        assert loss_of(nlp, "crf_tagger", with_spans(doc, no=[(0, 2, "GPE")])) == pytest.approx(
            -math.log(right), abs=1e-4
        )


@pytest.mark.parametrize("model", MODELS)
def test_a_new_label_changes_no_prediction(model):
    nlp, pipe, examples = tagger(MODELS[model], target="ents")
    train(nlp, examples, 30)
    before = annotations(nlp(examples[0].text))
    pipe.add_label("NEW")
    assert annotations(nlp(examples[0].text)) == before and before[1]


def test_too_many_pairs_of_tags_are_refused():
    nlp, _, _ = tagger(
        MODELS["second order"], lambda vocab: [Doc(vocab, ["a"] * 32, tags=[f"T{n}" for n in range(32)])]
    )
    with pytest.raises(ValueError, match="limit is 1,024"):
        nlp("a")


def test_the_hmm_has_the_probabilities_of_its_counts():
    def references(vocab):
        return [
            Doc(vocab, text.split(), tags=tags.split())
            for text, tags in [("a dog", "D N"), ("a a cat", "D D N")]
        ]

    nlp, pipe, _ = tagger(MODELS["hmm"], references)
    scores = enumeration.raw_scores(pipe, nlp.make_doc("a dog rat"))
    assert scores.start.exp().tolist() == pytest.approx([2.5 / 3, 0.5 / 3])
    assert [*scores.transitions[0].exp().tolist(), scores.end[0].exp()] == pytest.approx(
        [1.5 / 4.5, 2.5 / 4.5, 0.5 / 4.5]
    )
    # Seven symbols: three words, two suffixes, a shape and "unknown". Each noun is counted as four of them.
    emitted = [3.5 / 6.5, 0.5 / 11.5, 0.5 / 6.5, 1.5 / 11.5, 0.5 / 6.5, 1.5 / 11.5]
    assert scores.potentials.exp().flatten().tolist() == pytest.approx(emitted)
    assert [token.tag_ for token in nlp("a ZEBRA-9")] == ["D", "N"]


def test_a_real_valued_feature_generalises():
    def references(vocab):
        return [Doc(vocab, ["x" * n], tags=["LONG" if n > 4 else "SHORT"]) for n in (2, 3, 6, 7)]

    scorer = SPARSE | {"templates": [], "features": {"@misc": "test.length.v1"}}
    nlp, _, examples = tagger({"tok2vec": NOTHING, "scorer": scorer}, references)
    train(nlp, examples)
    short, long, longer, _ = (doc[0] for doc in nlp.pipe(["a", "abcdefgh", "abcdefghij", "!"]))
    assert (short.tag_, long.tag_) == ("SHORT", "LONG") and long._.tag_confidence < longer._.tag_confidence


def test_the_heaviest_weights_are_listed(tmp_path):
    nlp, pipe, examples = tagger(MODELS["features of transitions"], target="ents")
    train(nlp, examples, 3)
    module = pipe.model.get_ref("scorer").shims[0].module
    module.table.vectors[module.table.rows["lower=lisbon"], 8] = -9.0
    module.transitions.pairs.data[1, 3], module.transitions.pairs.data[0, 2] = 7.0, 99.0
    nlp.to_disk(tmp_path)
    lines = CliRunner().invoke(app, ["dpstruct", "weights", str(tmp_path), "--top", "1"]).stdout.splitlines()
    rows = [line.split() for line in lines]
    assert ["lower=lisbon", "U-GPE", "-9.000"] in rows and ["B-BIRD", "->", "L-BIRD", "+7.000"] in rows
    assert any(line.startswith("case=") and "->" in line for line in lines)


def test_selection_adds_the_best_template_while_it_gains():
    worth = {"a": {1, 2}, "b": {1, 2, 3}, "c": {4}, "d": set()}
    steps = select_templates(list(worth), lambda chosen: len(set().union(*map(worth.get, chosen))), 0.5)
    assert list(steps) == [("b", 3), ("c", 4)]


def test_selection_from_the_command_line(tmp_path):
    DocBin(docs=[gold(spacy.blank("en").vocab)]).to_disk(corpus := tmp_path / "corpus.spacy")
    options = ["--paths.train", corpus, "--paths.dev", corpus, "--training.max_steps", 30]
    options += ["--components.crf_tagger.model.scorer.templates", '["hyphen", "lower"]']
    command = ["dpstruct", "select-templates", ROOT / "configs/papers/sparse_crf.cfg", *options]
    assert CliRunner().invoke(app, list(map(str, command))).stdout.splitlines()[-1] == 'templates = ["lower"]'


def test_a_window_sees_its_own_sequence_alone():
    torch.manual_seed(0)
    module, words = Window(inputs=3, width=4, window=2).eval(), torch.randn(6, 3)
    together = module(words, numpy.array([1, 5]))
    assert torch.allclose(together[:1], module(words[:1], numpy.array([1])), atol=1e-6)
    assert torch.allclose(together[3], module.hidden(words[1:].flatten()).clamp(-1, 1), atol=1e-6)
