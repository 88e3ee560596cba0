"""Siblings, crossing arcs, and the scorers of the literature."""

import numpy
import pytest
import spacy
import torch
from spacy.tokens import Doc

from spacy_dpstruct.models.batch import SentenceBatch
from spacy_dpstruct.models.features.hashed_weights import HashedWeights
from spacy_dpstruct.models.score.arc_terms import make_arc_mlp
from spacy_dpstruct.models.score.composed_pairs import ComposedArcScorer
from spacy_dpstruct.models.score.sparse_arcs import make_sparse_arcs
from spacy_dpstruct.tasks.grammar import rules_of

from ..pipeline.support import (
    ENCODER,
    bare,
    build,
    examples_of,
    gold,
    loss_of,
    scramble,
    spans_of,
    train,
    with_spans,
)
from ..tasks import enumeration


def crossing(vocab):
    return [
        Doc(
            vocab,
            "A hearing is set on the issue today .".split(),
            heads=[1, 3, 3, 3, 6, 6, 1, 3, 3],
            deps="det nsubj aux ROOT case det nmod obl punct".split(),
        )
    ]


def test_crossing_arcs_are_learnt_and_restored_only_with_the_transform(tmp_path):
    for setting, recall in (False, 0.0), (True, 1.0):
        nlp, examples = build("heads", references=crossing, pseudo_projective=setting)
        train(nlp, examples)
        assert nlp.evaluate(examples)["dep_crossing_r"] == recall
    nlp.to_disk(tmp_path)
    doc = spacy.load(tmp_path)("A hearing is set \n on the issue today .")
    assert (doc[7].head.text, doc[7].dep_, len(list(doc.sents))) == ("hearing", "nmod", 1)
    assert 0.5 < doc[7]._.dep_confidence <= doc[7]._.head_confidence <= 1


def test_restored_analyses_are_distinct_trees_and_keep_presets():
    nlp, (example,) = build("heads", references=crossing, pseudo_projective=True)
    train(nlp, [example], 4)
    pipe = nlp.get_pipe("heads")
    pipe.model.get_ref("scorer").shims[0].module.pairs.label.bias.data[
        pipe.labels.index("nmod||nsubj") - 1
    ] += 1
    analyses = pipe.kbest(bare(example.reference), 40)
    trees = {tuple(token.head.i for token in doc) for doc, _ in analyses}
    probabilities = [p for _, p in analyses]
    assert len(trees) == len(analyses) and probabilities == sorted(probabilities, reverse=True)
    assert 0 < sum(probabilities) <= 1
    assert all(
        len(list(doc[:].root.subtree)) == 9 and "|" not in "".join(t.dep_ for t in doc) for doc, _ in analyses
    )
    kept = nlp(example.reference.copy())
    assert [(t.head.i, t.dep_) for t in kept] == [(t.head.i, t.dep_) for t in example.reference]


def test_second_order_probabilities_equal_enumeration():
    nlp = spacy.blank("en")
    config = {"model": {"tok2vec": ENCODER, "scorer": {"siblings": 4}}, "temperature": 1.3}
    pipe = nlp.add_pipe("eisner_parser", config=config)
    nlp.initialize(lambda: examples_of(gold(nlp.vocab)))
    doc = nlp.make_doc("Grey owls left York")
    expected = enumeration.dependency_trees(scramble(pipe), doc)[0]
    found = {tuple((t.i, t.head.i) for t in each): p for each, p in pipe.kbest(doc, 100)}
    assert found == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("stretches", [None, "differences", "averages"])
def test_the_arc_mlp_equals_its_definition(stretches):
    torch.manual_seed(0)
    module = make_arc_mlp(4, "tanh_cube", window=1, stretches=stretches)(inputs=3)
    batch = torch.randn(2, 8, 3)
    scores = module(batch, SentenceBatch(numpy.array([5, 7]), torch.device("cpu")))[0]
    nodes = batch[0, :6]
    padded = torch.nn.functional.pad(nodes, (0, 0, 1, 1))

    def stretch(first, last):
        if first > last:
            return torch.zeros(3)
        return nodes[first : last + 1].mean(0) if stretches == "averages" else nodes[last] - nodes[first - 1]

    for word in range(1, 6):
        for head in set(range(6)) - {word}:
            hidden = (
                module.ends(padded[word : word + 3].flatten())[:4]
                + module.ends(padded[head : head + 3].flatten())[4:]
            )
            i, j = sorted((word, head))
            for weights, edges in zip(
                module.stretches.weight.chunk(3) if stretches else (),
                [(1, i - 1), (i + 1, j - 1), (j + 1, 5)],
                strict=False,
            ):
                hidden = hidden + weights @ stretch(*edges)
            assert scores[word, head].item() == pytest.approx(
                module.output((hidden**3 + hidden).tanh()).item(), abs=1e-6
            )


@pytest.mark.parametrize("stretches", [None, "differences", "averages"])
def test_the_arc_mlps_gradient_equals_finite_differences(stretches):
    torch.manual_seed(0)
    module = make_arc_mlp(2, "tanh_cube", window=1, stretches=stretches)(inputs=2).double()
    names, weights = zip(
        *((name, torch.randn_like(each)) for name, each in module.named_parameters()), strict=True
    )
    chart, used = SentenceBatch(numpy.array([2, 4]), torch.device("cpu")), torch.rand(2, 5, 5) < 0.3

    def scores(nodes, *weights):
        return torch.func.functional_call(module, dict(zip(names, weights, strict=True)), (nodes, chart))[
            used
        ]

    inputs = torch.randn(2, 5, 2, dtype=torch.float64), *weights
    assert torch.autograd.gradcheck(scores, [(each / 2).requires_grad_() for each in inputs])


def test_sparse_arc_scores_do_not_depend_on_the_batch():
    torch.manual_seed(0)
    module = make_sparse_arcs(bits=12)(inputs=1).eval()
    module.table.weights[1:].normal_()
    doc = gold(spacy.blank("en").vocab)
    columns = {"lower": [t.lower_ for t in doc], "tag": [t.tag_ for t in doc]}

    def scores(*lengths):
        def column(name):
            return numpy.array(columns[name][: sum(lengths)], dtype=object)

        return module(None, SentenceBatch(numpy.array(lengths), torch.device("cpu"), column))[0, :5, :5]

    assert torch.allclose(scores(4), scores(4, 8), atol=1e-5) and len(scores(4).unique()) == 25


@pytest.mark.parametrize("term", [make_arc_mlp(16, "relu", window=1), make_sparse_arcs(bits=12)])
def test_a_label_term_labels_an_arc_by_the_words_beside_it(term):
    """The two arcs have the same ends and length, which is all that the scorer's own labeller reads."""
    torch.manual_seed(0)
    tags = numpy.array(["VB", "DT", "NN", "VB", "IN", "NN"], dtype=object)
    words = torch.eye(4)[[0, 1, 2, 0, 3, 2]]
    batch = SentenceBatch(numpy.array([3, 3]), torch.device("cpu"), lambda _: tags)
    arcs = numpy.array([[0, 1], [3, 3], [1, 1]])

    def learnt(**label_terms):
        terms = {"arcs": make_arc_mlp(2)}
        scorer = ComposedArcScorer(
            inputs=4, outputs=3, terms=terms, siblings=0, label_hidden=4, label_terms=label_terms
        )
        optimizer = torch.optim.Adam(scorer.parameters(), 0.03)
        for _ in range(60):
            optimizer.zero_grad()
            scores = scorer.train()(words, batch)
            scorer.eval()  # as in a component, whose module rests by the time that labels are asked for
            torch.nn.functional.cross_entropy(scores.labels(*arcs), torch.tensor([1, 2])).backward()
            optimizer.step()
            for table in scorer.modules():
                if isinstance(table, HashedWeights):
                    table.finish_update(0.03)
        return scorer.eval()(words, batch).labels(*arcs).softmax(1)[[0, 1], [1, 2]]

    assert learnt().min() <= 0.5 and learnt(arcs=term).min() > 0.9


def test_a_grammar_has_one_derivation_for_each_tree():
    brackets = [(0, 5, "S::VP"), (0, 1, "NP"), (2, 4, "PP")]
    assert sorted(rules_of(0, 6, brackets)) == [
        ("::", "S::VP", ""), ("::VP", "", "::VP"), ("::VP", "PP", ""), ("NP",), ("PP", "", ""),
        ("S::VP", "NP", "::VP"),
    ]  # fmt: skip
    nlp = spacy.blank("en")
    scorer = {"@architectures": "spacy_dpstruct.AnchoredRuleScorer.v1", "hidden": 8, "bits": 10}
    pipe = nlp.add_pipe("cky_parser", config={"model": {"tok2vec": ENCODER, "scorer": scorer}})
    nlp.initialize(lambda: examples_of(gold(nlp.vocab)))
    analyses = scramble(pipe).kbest(nlp.make_doc("Bees visit New York ."), 1000)
    trees = {tuple(spans_of(doc.spans["constituents"])): p for doc, p in analyses}
    assert 3 < len(trees) == len(analyses) < 1000 and sum(trees.values()) == pytest.approx(1, abs=1e-4)
    for doc, p in analyses[:5]:
        group = doc.spans["constituents"]
        expected = [enumeration.mass(trees, lambda tree, span=span: span in tree) for span in spans_of(group)]
        assert [span._.confidence for span in group] == pytest.approx(expected, abs=1e-4)
        assert loss_of(nlp, "cky_parser", doc) == pytest.approx(-numpy.log(p), abs=1e-3)
    for text in "Stop", " ", "Grey owls \n left New York":
        assert "constituents" in nlp(text).spans
    preset = with_spans(nlp.make_doc("Bees visit New York ."), constituents=[(1, 4, "VP")])
    assert (1, 4, "VP") in spans_of(nlp(preset).spans["constituents"])


def test_pruning_keeps_the_trees_of_likely_spans_in_proportion():
    nlp = spacy.blank("en")
    scorer = {"@architectures": "spacy_dpstruct.AnchoredRuleScorer.v1", "hidden": 8, "bits": 10, "prune": 0.3}
    pipe = nlp.add_pipe("cky_parser", config={"model": {"tok2vec": ENCODER, "scorer": scorer}})
    nlp.initialize(lambda: examples_of(gold(nlp.vocab)))
    module, text = scramble(pipe).model.get_ref("scorer").shims[0].module, "Bees visit New York ."

    def analyses(prune):
        module.prune = prune
        return {
            tuple(spans_of(doc.spans["constituents"])): (doc, p)
            for doc, p in pipe.kbest(nlp.make_doc(text), 1000)
        }

    exact, alone, pruned = analyses(0.0), analyses(0.999), analyses(0.3)
    assert alone and set(alone) <= set(pruned) < set(exact)
    kept = sum(exact[tree][1] for tree in pruned)
    assert [p for _, p in pruned.values()] == pytest.approx(
        [exact[tree][1] / kept for tree in pruned], abs=1e-4
    )

    # Gold and presets may need a pruned span, and do not change their neighbours in the batch.
    tree = min(set(exact) - set(pruned))
    assert 0 < loss_of(nlp, "cky_parser", exact[tree][0]) < numpy.inf
    preset, plain = nlp.pipe([with_spans(nlp.make_doc(text), constituents=tree), nlp.make_doc(text)])
    assert set(tree) <= set(spans_of(preset.spans["constituents"]))
    assert plain.spans["constituents"].attrs["scores"] == pytest.approx(
        nlp(text).spans["constituents"].attrs["scores"]
    )
