"""The parents that a treebank gives each category and tag, and the best tree that keeps to them."""

import functools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from operator import itemgetter
from typing import NamedTuple

# A parent that a category has less often than this, as a share of all its parents, is the treebank's error.
_RAREST = 1 / 1000
TOP = "TOP"  # the parent of whatever no phrase covers
PENALTY = 2.0  # what an irregular child costs, in expected wrong brackets


class Phrase(NamedTuple):
    """A bracket with its unary chain, outermost category first."""

    start: int
    end: int
    chain: Sequence[str]
    gain: float = 0.0


_Subtree = tuple[float, list[Phrase]]  # some phrases in preorder, and their gain less their cost


def parent_child_pairs(phrases: Iterable[Phrase], tags: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield the category above each phrase and each tag. The phrases are in preorder."""
    above = [TOP] * len(tags)
    open_phrases: list[Phrase] = []
    for phrase in phrases:
        while open_phrases and open_phrases[-1].end <= phrase.start:
            open_phrases.pop()
        yield open_phrases[-1].chain[-1] if open_phrases else TOP, phrase.chain[0]
        open_phrases.append(phrase)
        above[phrase.start : phrase.end] = [phrase.chain[-1]] * (phrase.end - phrase.start)
    yield from ((parent, tag) for parent, tag in zip(above, tags, strict=True) if tag)


def regular_parents(pairs: Counter[tuple[str, str]]) -> dict[str, list[str]]:
    """Return the parents of each category and tag, given how often a treebank has each parent and child."""
    totals: Counter[str] = Counter()
    for (_, child), count in pairs.items():
        totals[child] += count
    parents = defaultdict(list)
    for (parent, child), count in sorted(pairs.items()):
        if count >= _RAREST * totals[child]:
            parents[child].append(parent)
    return dict(parents)


class Parents:
    """The regular parents of each category and tag.

    A pair with a name that the treebank lacks counts as regular, so that a category which a trained
    parser learns later is not suppressed.
    """

    def __init__(self, parents: Mapping[str, Iterable[str]]) -> None:
        self._parents = {child: frozenset(own) for child, own in parents.items()}
        self._known = frozenset().union(*self._parents.values())

    def cost(self, parent: str, child: str) -> float:
        regular = self._parents.get(child)
        return 0.0 if regular is None or parent in regular or parent not in self._known else PENALTY

    def allow(self, phrases: Iterable[Phrase], tags: Sequence[str]) -> bool:
        return not any(self.cost(*pair) for pair in parent_child_pairs(phrases, tags))

    def best_tree(self, candidates: Iterable[Phrase], tags: Sequence[str]) -> list[Phrase]:
        """Return in preorder the tree of candidates with the most gain less its irregular children's cost."""
        by_start: list[dict[int, list[Phrase]]] = [defaultdict(list) for _ in tags]
        for phrase in candidates:
            by_start[phrase.start][phrase.end].append(phrase)
        # subtrees[end][start] has the best subtree of each candidate over those words.
        subtrees: list[dict[int, list[_Subtree]]] = [{} for _ in range(len(tags) + 1)]

        @functools.cache
        def as_child(parent: str, start: int, end: int) -> _Subtree:
            own = [
                (value - self.cost(parent, tree[0].chain[0]), tree) for value, tree in subtrees[end][start]
            ]
            return max(own, key=itemgetter(0))

        def extended(runs: list[_Subtree], parent: str, start: int, end: int) -> _Subtree:
            """Return the best run of children over these words, given the best up to each earlier word."""
            value, run = runs[-1]
            value, last = value - self.cost(parent, tags[end - 1]), []
            for first in subtrees[end]:  # none of which starts before `start` yet
                own, tree = as_child(parent, first, end)
                if (total := runs[first - start][0] + own) > value:
                    value, run, last = total, runs[first - start][1], tree
            return value, run + last if last else run

        def best_run(runs: list[_Subtree], parent: str, start: int, end: int) -> _Subtree:
            """Keep the runs up to the word before `end`, which every wider phrase from `start` shares."""
            for earlier in range(start + len(runs), end):
                runs.append(extended(runs, parent, start, earlier))
            return extended(runs, parent, start, end)

        for start in reversed(range(len(tags))):
            runs: dict[str, list[_Subtree]] = defaultdict(lambda: [(0.0, [])])
            for end, phrases in sorted(by_start[start].items()):
                below = {
                    own: best_run(runs[own], own, start, end) for own in {each.chain[-1] for each in phrases}
                }
                subtrees[end][start] = [
                    (each.gain + below[each.chain[-1]][0], [each, *below[each.chain[-1]][1]])
                    for each in phrases
                ]
        return best_run([(0.0, [])], TOP, 0, len(tags))[1]
