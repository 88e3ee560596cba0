"""The variants of every structure, with random scores and the enumerated truth about them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from itertools import product

import torch

from spacy_dpstruct.structures import ConstituencyTree, DependencyTree, LinearChain, SemiMarkov, SpanningTree
from spacy_dpstruct.structures._rule_tree import RuleTree

from . import enumeration


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    kind: type
    shapes: Callable  # from the batch size and the words to the shape of each score argument
    listing: Callable  # from a sentence's number and length to its structures
    lengths: tuple  # short enough to enumerate
    options: dict = field(default_factory=dict)

    def scores(self, lengths=None, *, scale=1.0, seed=0, dtype=torch.float64):
        lengths = lengths or self.lengths
        generator = torch.Generator().manual_seed(seed)
        return {
            name: (torch.randn(shape, generator=generator, dtype=torch.float64) * scale).to(dtype)
            for name, shape in self.shapes(len(lengths), max(lengths)).items()
        }

    def build(self, scores, lengths=None, device="cpu"):
        rest = {name: value.to(device) for name, value in scores.items()}
        return self.kind(rest.pop("first"), lengths=lengths or self.lengths, **rest, **self.options)

    def truth(self, scores, lengths=None):
        return [Truth(self, scores, *pair) for pair in enumerate(lengths or self.lengths)]


@cache
def _listed(case, sentence, length, shapes):
    """A sentence's structures, and how often each uses every score."""
    listed = list(case.listing(sentence, length)) if length else [([], [])]
    counts = {name: torch.zeros(len(listed), *shape, dtype=torch.float64) for name, shape in shapes}
    arrays = {name: count.numpy() for name, count in counts.items()}
    for number, (_, parts) in enumerate(listed):
        for name, index in parts:
            arrays[name][(number, *index)] += 1
    return [structure for structure, _ in listed], counts


class Truth:
    """One sentence's distribution, by summing over the list of its structures in float64."""

    def __init__(self, case, scores, sentence, length):
        shapes = tuple((name, value.shape) for name, value in scores.items())
        self.structures, self.counts = _listed(case, sentence, length, shapes)
        self.scores = sum(
            (count * scores[name].detach().double()).where(count > 0, 0).flatten(1).sum(1)
            for name, count in self.counts.items()
        )
        self.log_partition = self.scores.logsumexp(0)
        self.probabilities = self.scores.softmax(0).nan_to_num(0)
        self.entropy = torch.special.entr(self.probabilities).sum()

    def expected(self, name):
        return torch.tensordot(self.probabilities, self.counts[name], 1)

    def number(self, padded):
        """Where a returned structure stands in the list. Fails unless it is legal and padded with -1."""
        rows = padded.tolist()
        while rows and rows[-1] in (-1, [-1, -1, -1]):
            rows.pop()
        return self.structures.index(rows)


def chain(labels, lengths, by_position=False):
    def shapes(batch, words):
        steps = (batch, words - 1) if by_position else ()
        return {"first": (batch, words, labels), "transitions": (*steps, labels, labels), **_ends(labels)}

    def listing(sentence, length):
        return enumeration.tag_sequences(sentence, length, labels, by_position)

    return Case(f"chain-{labels}" + "-by-position" * by_position, LinearChain, shapes, listing, lengths)


def semi_markov(labels, widest, lengths):
    def shapes(batch, words):
        return {"first": (batch, words, widest, labels), "transitions": (labels, labels), **_ends(labels)}

    def listing(sentence, length):
        return enumeration.segmentations(sentence, length, labels, widest)

    return Case(f"semi-markov-{labels}x{widest}", SemiMarkov, shapes, listing, lengths)


def dependency(single_root, lengths, siblings=False):
    def shapes(batch, words):
        arcs = (batch, words + 1, words + 1)
        return {"first": arcs} | ({"siblings": (*arcs, words + 1)} if siblings else {})

    return Case(
        ("siblings" if siblings else "eisner") + ("" if single_root else "-many-roots"),
        DependencyTree,
        shapes,
        lambda sentence, length: enumeration.dependency_trees(sentence, length, single_root, siblings),
        lengths,
        {"single_root": single_root},
    )


def spanning(single_root, lengths):
    return Case(
        "spanning" + ("" if single_root else "-many-roots"),
        SpanningTree,
        lambda batch, words: {"first": (batch, words + 1, words + 1)},
        lambda sentence, length: enumeration.dependency_trees(
            sentence, length, single_root, projective=False
        ),
        lengths,
        {"single_root": single_root},
    )


def constituency(labels, null_label, lengths):
    return Case(
        f"cky-{labels}" + ("" if null_label is None else f"-null-{null_label}"),
        ConstituencyTree,
        lambda batch, words: {"first": (batch, words + 1, words + 1, labels)},
        lambda sentence, length: enumeration.constituency_trees(sentence, length, labels, null_label),
        lengths,
        {"null_label": null_label},
    )


def rule_tree(symbols, rules, lengths):
    return Case(
        f"rules-{len(rules)}",
        RuleTree,
        lambda batch, words: {
            "first": (batch, words + 1, words + 1, symbols),
            "anchors": (batch, words + 1, 3, len(rules)),
        },
        lambda sentence, length: enumeration.rule_trees(sentence, length, symbols, rules),
        lengths,
        {"rules": rules},
    )


def _ends(labels):
    return {"start": (labels,), "end": (labels,)}


CASES = [
    chain(3, (4, 1, 5, 0, 2)),
    chain(1, (3, 1, 2)),
    chain(11, (2, 1, 3)),
    chain(3, (3, 1, 4, 0, 2), by_position=True),
    semi_markov(2, 3, (4, 1, 5, 0, 2)),
    semi_markov(9, 4, (2, 1, 3)),
    dependency(True, (4, 1, 5, 0, 2)),
    dependency(False, (4, 1, 5, 0, 2)),
    dependency(True, (4, 1, 5, 0, 2), siblings=True),
    dependency(False, (4, 1, 5, 0, 2), siblings=True),
    spanning(True, (4, 1, 5, 0, 2)),
    spanning(False, (4, 1, 5, 0, 2)),
    constituency(1, None, (4, 1, 7, 0, 2)),
    constituency(2, None, (3, 1, 4, 0, 2)),
    constituency(2, 0, (3, 1, 4, 0, 2)),
    constituency(3, 1, (2, 1, 3)),
    rule_tree(2, [(0, 0, 1), (0, 1, 1), (1, 0, 0), (1, 1, 0)], (3, 1, 4, 0, 2)),
    rule_tree(3, list(product(range(3), repeat=3))[::2], (2, 1, 3)),
]
