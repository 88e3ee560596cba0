"""A binary grammar read from a treebank.

Its symbols are the unary chains, a bare word, and for each category the rest of such a phrase after its first
children. Each tree has exactly one derivation.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy

WORD = ""
_REST = "::"  # which no chain starts with. Alone, it is a sentence that no bracket covers.
Node = tuple[int, int, str]
# Any sentence has a derivation, and a rule with one symbol says that it may cover a single word.
_ALWAYS = {(WORD,), (_REST, WORD, WORD), (_REST, WORD, _REST)}


def rules_of(start: int, end: int, brackets: Sequence[Node]) -> Iterator[tuple[str, ...]]:
    """brackets: a sentence's, in preorder, with one for each unary chain."""
    stack: list[tuple[Node, list[str]]] = [((start, end, _REST), [])]
    waiting, position = list(reversed(brackets)), start
    while stack:
        (first, last, name), children = stack[-1]
        if position < last and waiting and waiting[-1][0] == position and waiting[-1][1] <= last:
            stack.append((waiting.pop(), []))
        elif position < last:
            children.append(WORD)
            position += 1
        else:
            stack.pop()
            if stack:
                stack[-1][1].append(name)
                if last == first + 1:
                    yield (name,)
            rest = _REST + name.rpartition(_REST)[2]
            for number, child in enumerate(children[:-1]):
                yield rest if number else name, child, rest if number + 2 < len(children) else children[-1]


class Grammar:
    """`rules` [R, 3] are parents and their two children, as numbers of `symbols`. The chains come first."""

    def __init__(self, rules: Iterable[Sequence[str]], chains: Sequence[str]) -> None:
        known = _ALWAYS | set(map(tuple, rules))
        self.symbols = [*chains, *sorted({name for rule in known for name in rule} - set(chains))]
        numbers = {name: number for number, name in enumerate(self.symbols)}
        self.rules = numpy.array(sorted([numbers[name] for name in rule] for rule in known if len(rule) == 3))
        self.may_be_leaf = numpy.array([(name,) in known for name in self.symbols])
        self.may_be_root = numpy.array([name == _REST or not name.startswith(_REST) for name in self.symbols])
