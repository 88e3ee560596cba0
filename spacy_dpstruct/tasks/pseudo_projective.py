"""Crossing arcs through a projective parser (Nivre and Nilsson 2005, the scheme "head").

A lifted arc's label, such as `nmod||obj`, adds the label of its true head, which is found again from that.
"""

from collections import deque

import numpy
from spacy.strings import StringStore

from ..annotations.parts import Parts
from ..models.rows import Bools, Ints

MARK = "||"  # as in spaCy's own parser


def marked_labels(strings: StringStore, parts: Parts, lifted: Bools) -> list[str]:
    """The label for each lifted arc; "" where it or its head has none. `parts` have their true heads."""
    label_of = dict(zip(parts["first"].tolist(), parts["label"].tolist(), strict=True))
    pairs = [(label, label_of.get(head, 0)) for head, label in parts[lifted][["second", "label"]].tolist()]
    return [strings[own] + MARK + strings[heads] if own and heads else "" for own, heads in pairs]


def restore_arcs(strings: StringStore, parts: Parts, fixed: Ints) -> None:
    """Move each marked arc down to the nearest word under its head that has the label it names.

    parts: an arc for every word, in order. The words in `fixed` only lose their marks.
    """
    names = {key: strings[key].partition(MARK) for key in set(parts["label"].tolist())}
    marked = numpy.flatnonzero(
        numpy.isin(parts["label"], numpy.array([k for k in names if names[k][1]], "uint64"))
    )
    if not len(marked):
        return
    heads, labels = parts["second"].tolist(), [names[key] for key in parts["label"].tolist()]
    children: list[list[int]] = [[] for _ in heads]
    for word, head in enumerate(heads):
        if head != word:
            children[head].append(word)
    for word in marked.tolist():
        plain, _, wanted = labels[word]
        parts["label"][word] = strings.add(plain)
        queue = deque(() if word in fixed else children[heads[word]])
        while queue:
            if (candidate := queue.popleft()) == word:
                continue  # and so nothing under it is tried, which would make a cycle
            if labels[candidate][0] == wanted:
                children[heads[word]].remove(word)
                children[candidate] = sorted([*children[candidate], word])
                parts["second"][word] = candidate
                break
            queue += children[candidate]
