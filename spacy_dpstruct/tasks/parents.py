"""The parents that a treebank gives each category and tag, and the best tree that keeps to them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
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
    """The regular parents of each category and tag. One that the treebank lacks may have any."""

    def __init__(self, parents: Mapping[str, Iterable[str]]) -> None:
        self._parents = {child: frozenset(own) for child, own in parents.items()}

    def cost(self, parent: str, child: str) -> float:
        return 0.0 if child not in self._parents or parent in self._parents[child] else PENALTY

    def allow(self, phrases: Iterable[Phrase], tags: Sequence[str]) -> bool:
        return not any(self.cost(*pair) for pair in parent_child_pairs(phrases, tags))

    def best_tree(self, candidates: Iterable[Phrase], tags: Sequence[str]) -> list[Phrase]:
        """Return in preorder the tree of candidates with the most gain less its irregular children's cost."""
        top = Phrase(0, len(tags), [TOP])
        ending: list[list[tuple[float, list[Phrase]]]] = [[] for _ in range(len(tags) + 1)]
        for phrase in [*sorted(candidates, key=lambda phrase: phrase.end - phrase.start), top]:
            # best[i] is the best run of children from the phrase's start up to word i.
            parent, best = phrase.chain[-1], {phrase.start: (phrase.gain, [phrase])}
            for end in range(phrase.start + 1, phrase.end + 1):
                value, tree = best[end - 1]
                value, last = value - self.cost(parent, tags[end - 1]), []
                for own, subtree in ending[end]:
                    child = subtree[0]
                    if child.start >= phrase.start and (child[:2] != phrase[:2] or phrase is top):
                        total = best[child.start][0] + own - self.cost(parent, child.chain[0])
                        if total > value:
                            value, tree, last = total, best[child.start][1], subtree
                best[end] = value, tree + last if last else tree
            ending[phrase.end].append(best[phrase.end])
        return ending[-1][-1][1][1:]
