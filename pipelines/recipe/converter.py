"""The layers of the converter, which reads en_core_web_trf's parse and writes the treebanks' annotations.

The two schemes mostly agree on what belongs together, and differ in which word is the head. So a small model
that sees how two words are related in one parse keeps most of the transformer's accuracy in the other.
"""

import itertools
from typing import Any

import numpy
from spacy.tokens import Doc, Token
from spacy.util import registry
from thinc.api import Model
from torch import Tensor, nn

from spacy_dpstruct.models.batch import PairScores, SentenceBatch
from spacy_dpstruct.models.embed.doc_layer import embed_layer
from spacy_dpstruct.models.features.feature_table import FeatureTable
from spacy_dpstruct.models.features.spelling import spelling
from spacy_dpstruct.models.score.pair_scorers import ArcScorer, BracketScorer
from spacy_dpstruct.models.structured import scorer_layer

_SIZES = {"hidden": 64, "label_hidden": 96, "precision": "float32"}


@registry.architectures("recipe.ParseEmbed.v1")
def build_parse_embed(width: int) -> Model:
    return embed_layer("parse_embed", ParseEmbed, width=width)


@registry.architectures("recipe.GuidedArcScorer.v1")
def build_arc_scorer() -> Model:
    return scorer_layer(GuidedArcScorer, siblings=0, **_SIZES)


@registry.architectures("recipe.GuidedBracketScorer.v1")
def build_bracket_scorer() -> Model:
    return scorer_layer(GuidedBracketScorer, **_SIZES)


class ParseEmbed(nn.Module):
    """Embed each word with its tag, its entity type and its place in the given parse."""

    def __init__(self, *, static_width: int, width: int) -> None:
        super().__init__()
        self.width, self.table = width, FeatureTable(width, max_rows=500_000, rate_scale=40.0)

    def forward(self, docs: list[Doc]) -> Tensor:
        features = itertools.chain.from_iterable(_features(token) for doc in docs for token in doc)
        rows = self.table.look_up(features, grow=self.training).reshape(sum(map(len, docs)), -1)
        return self.table(self.table.hide(rows, 3.0, 0.05) if self.training else rows)


def _features(token: Token) -> tuple[str, ...]:
    word, shape, *_, suffix, longer_suffix, _ = spelling(token.text)
    head, dep = token.head, token.dep_
    return (
        word,
        shape,
        suffix,
        longer_suffix,
        f"T{token.tag_}",
        f"D{dep}{max(-3, min(3, head.i - token.i))}",
        f"E{token.ent_iob}{token.ent_type_}",
        f"H{head.tag_}",
        f"I{head.lower_}",
        f"J{dep} {head.dep_}",
        f"K{head.head.tag_}{head.head.i < head.i}",
        "L" + " ".join(dict.fromkeys(child.dep_ for child in token.lefts)),
        "R" + " ".join(dict.fromkeys(child.dep_ for child in token.rights)),
        f"S{token.lemma_ == 'be'}{bool(token.whitespace_)}",
    )


def _given_heads(batch: SentenceBatch) -> numpy.ndarray:
    """Return [B, T + 1]: each node's head in the given parse. Node 0 also stands for other sentences."""
    rows, places = batch.positions()
    offsets = numpy.array([token.head.i - token.i for token in batch.column("token")])
    is_inside = (offsets != 0) & (places + offsets >= 0) & (places + offsets < batch.lengths[rows])
    heads = numpy.zeros((len(batch.lengths), batch.size + 1), dtype=numpy.int64)
    heads[rows, places + 1] = (places + offsets + 1) * is_inside
    return heads


class KindScores(nn.Module):
    """Score each pair of nodes by its kind, as each of its two words sees fit."""

    def __init__(self, inputs: int, kinds: int) -> None:
        super().__init__()
        self.project = nn.Linear(inputs, 2 * kinds)

    def forward(self, words: Tensor, batch: SentenceBatch, kinds: numpy.ndarray, first_leads: bool) -> Tensor:
        """kinds: [B, T + 1, T + 1]. first_leads: node i of a pair's first end is word i, not word i - 1."""
        first, second = batch.pad(self.project(words)).chunk(2, -1)
        first = nn.functional.pad(first, (0, 0, 0, 1) if first_leads else (0, 0, 1, 0))
        second, index = nn.functional.pad(second, (0, 0, 1, 0)), batch.tensor(kinds)
        return first.gather(2, index) + second.gather(2, index.mT).mT


class GuidedArcScorer(ArcScorer):
    """Add a score for the path between the dependent and the head in the given parse."""

    STEPS = 4  # a path goes up from each end by fewer than so many arcs

    def __init__(self, **sizes: Any) -> None:
        super().__init__(**sizes)
        self.guide = KindScores(sizes["inputs"], 4 * (self.STEPS**2 + 1))

    def forward(self, words: Tensor, batch: SentenceBatch) -> PairScores:
        heads = _given_heads(batch)
        nodes = numpy.arange(batch.size + 1)
        ancestors = [numpy.broadcast_to(nodes, heads.shape)]
        for _ in range(self.STEPS - 1):
            ancestors.append(numpy.take_along_axis(heads, ancestors[-1], 1))
        kinds = numpy.full((*heads.shape, len(nodes)), self.STEPS**2)
        for up, down in sorted(itertools.product(range(self.STEPS), repeat=2), key=sum, reverse=True):
            kinds[ancestors[up][:, :, None] == ancestors[down][:, None]] = up * self.STEPS + down
        kinds = 4 * kinds + 2 * (nodes == 0) + (nodes[:, None] < nodes)
        scores = super().forward(words, batch)
        return scores._replace(
            potentials=scores.potentials + self.guide(words, batch, kinds, first_leads=False)
        )


class GuidedBracketScorer(BracketScorer):
    """Add a score for the arcs of the given parse that leave a span, and that enter it from each side."""

    def __init__(self, **sizes: Any) -> None:
        super().__init__(**sizes)
        self.guide = KindScores(sizes["inputs"], 3**4)

    def forward(self, words: Tensor, batch: SentenceBatch) -> PairScores:
        nodes = numpy.arange(batch.size + 1)
        arcs = (_given_heads(batch)[:, :, None] == nodes) & batch.node_mask()[:, :, None]
        arcs[:, 0] = False
        # below[:, i, j] counts the arcs whose dependent is at most node i, and whose head at most node j.
        below = arcs.cumsum(1, dtype=numpy.int32).cumsum(2)
        start, end, last = nodes[:, None], nodes[None], numpy.full((1, 1), batch.size)

        def count(low: Any, high: Any, low_head: Any, high_head: Any) -> numpy.ndarray:
            inside = below[:, high, high_head] - below[:, low, high_head]
            return (inside - below[:, high, low_head] + below[:, low, low_head]).clip(0, 2)

        to_the_left = (below[:, end, start] - below[:, start, start]).clip(0, 2)
        kinds = to_the_left + 3 * count(start, end, end, last)
        kinds = kinds + 9 * count(0 * last, start, start, end) + 27 * count(end, last, start, end)
        scores, kinds = super().forward(words, batch), kinds.astype(numpy.int64)
        return scores._replace(
            potentials=scores.potentials + self.guide(words, batch, kinds, first_leads=True)
        )
