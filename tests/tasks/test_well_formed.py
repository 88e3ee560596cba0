"""Decoding that gives each phrase only the children that the treebank gives it."""

import itertools
import random
from collections import Counter

import pytest
import spacy
from spacy.tokens import Doc

from spacy_dpstruct.tasks.parents import PENALTY, Parents, Phrase, regular_parents
from spacy_dpstruct.trees import to_nltk

from ..pipeline.support import build, gold, scramble, spans_of, with_spans


def value_of(tree, tags, parents):
    """The gains, less a penalty for each child whose narrowest enclosing phrase is no parent of its kind."""
    children = [(each.start, each.end, each.chain[0], each) for each in tree]
    children += [(i, i + 1, tag, None) for i, tag in enumerate(tags)]
    total = sum(each.gain for each in tree)
    for start, end, name, own in children:
        around = [each for each in tree if each is not own and each.start <= start and end <= each.end]
        parent = min(around, key=lambda each: each.end - each.start).chain[-1] if around else "TOP"
        total -= PENALTY * (name in parents and parent in set().union(*parents.values()) - {*parents[name]})
    return total


def is_tree(phrases):
    spans = [each[:2] for each in phrases]
    crosses = any(a < c < b < d for (a, b), (c, d) in itertools.permutations(spans, 2))
    return len(set(spans)) == len(spans) and not crosses


@pytest.mark.parametrize("seed", range(40))
def test_the_best_tree_beats_every_other_set_of_candidates(seed):
    rng = random.Random(seed)
    tags = rng.choices("xyz", k=rng.randint(1, 5))
    spans = [(0, len(tags)), *rng.choices([*itertools.combinations(range(len(tags) + 1), 2)], k=8)]
    candidates = [
        Phrase(*span, rng.choices("ABC", k=rng.randint(1, 2)), rng.uniform(-1, 1)) for span in spans
    ]
    parents = {child: rng.sample([*"ABC", "TOP"], rng.randint(1, 3)) for child in "ABxy"}
    subsets = (each for size in range(10) for each in itertools.combinations(candidates, size))
    best = max(value_of(each, tags, parents) for each in subsets if is_tree(each))
    tree = Parents(parents).best_tree(candidates, tags)
    assert is_tree(tree) and tree == sorted(tree, key=lambda each: (each.start, -each.end))
    assert value_of(tree, tags, parents) == pytest.approx(best)
    assert Parents(parents).allow(tree, tags) == (best == pytest.approx(sum(each.gain for each in tree)))


def test_a_treebanks_rare_slips_are_no_grammar():
    pairs = Counter({("VP", "VB"): 5000, ("S", "VB"): 2, ("NP", "FW"): 1})
    assert regular_parents(pairs) == {"VB": ["VP"], "FW": ["NP"]}


def test_a_category_that_is_learnt_later_may_have_any_parent_and_children():
    parents = Parents({"NN": ["NP"], "NP": ["S"], "S": ["TOP"]})
    tree = [Phrase(0, 2, ["S"], 0.5), Phrase(0, 1, ["NP-SBJ"], 0.5), Phrase(1, 2, ["NP"], 0.5)]
    assert parents.best_tree([*tree, Phrase(0, 1, ["NP"], -0.3)], ["NN", "NN"]) == tree


def tagged(vocab):
    words, tags = ["owls", "left", "York", "."], ["NNS", "VBD", "NNP", "."]
    return Doc(vocab, words, tags=tags, sent_starts=[1, -1, -1, -1])


def pairs_of(doc):
    phrases = to_nltk(doc).subtrees(lambda node: node.height() > 2)
    return {(phrase.label(), child.label()) for phrase in phrases for child in phrase}


def test_even_an_untrained_parser_keeps_to_the_treebanks_parents_and_saves_them(tmp_path):
    nlp, _ = build("trees", decoding="well_formed")
    scramble(nlp.get_pipe("trees"))
    seen = set().union(*map(pairs_of, gold(nlp.vocab).sents))
    doc = nlp(tagged(nlp.vocab))

    assert pairs_of(doc) <= seen
    nlp.to_disk(tmp_path)
    again, free = (
        spacy.load(tmp_path, config={"components.trees.decoding": name})(tagged(nlp.vocab))
        for name in ("well_formed", "min_risk")
    )
    assert spans_of(again.spans["constituents"]) == spans_of(doc.spans["constituents"])
    assert not pairs_of(free) <= seen


def test_a_preset_bracket_stays_although_it_is_irregular():
    nlp, _ = build("trees", decoding="well_formed")
    scramble(nlp.get_pipe("trees"))
    doc = nlp(with_spans(tagged(nlp.vocab), constituents=[(0, 2, "NP")]))

    assert doc[:2]._.labels == ("NP",)


def test_it_needs_a_parser_of_trees_that_was_trained_with_it(tmp_path):
    with pytest.raises(ValueError, match="best, min_risk, not 'well_formed'"):
        build("heads", decoding="well_formed")
    build("trees")[0].to_disk(tmp_path)
    with pytest.raises(ValueError, match="trained with that setting"):
        spacy.load(tmp_path, config={"components.trees.decoding": "well_formed"})("Owls left")
