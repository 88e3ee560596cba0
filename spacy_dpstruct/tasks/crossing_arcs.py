"""Crossing arcs through a projective parser (Nivre and Nilsson 2005, the scheme "head").

A lifted arc's label, such as `nmod||obj`, adds the label of its true head, which is found again from that.
"""

from collections import deque

import numpy
from spacy.strings import StringStore

from .._compat import projectivize
from ..annotations.constraints import Constraints, Note
from ..annotations.parts import Parts
from ..models.rows import Bools, Ints
from .chunks import Chunks

MARK = "||"  # as in spaCy's own parser


def lift_crossing_arcs(known: Constraints, chunks: Chunks) -> Bools:
    """Move each crossing arc up to its head's head, until none crosses. Labels stay as they are.

    Where the heads above it are unknown, a crossing arc becomes unknown too. Returns which of the arcs
    that `known` had were lifted.
    """
    parts = known.parts.copy()
    heads = numpy.full(len(known.complete), -1)
    heads[parts["first"]] = parts["second"] - chunks.starts[chunks.of_word[parts["first"]]]
    before = heads.copy()
    for chunk in numpy.unique(chunks.of_word[parts["first"]]).tolist():
        own = heads[chunks.starts[chunk] : chunks.ends[chunk]]
        listed = [None if head < 0 else head for head in own.tolist()]
        own[:] = [-1 if head is None else head for head in projectivize(listed)]
        if None in listed:
            own[_crossing(own)] = -1
    known.notes[Note.LIFTED] += int((heads != before).sum())
    parts["second"] += (heads - before)[parts["first"]]
    known.parts = parts[heads[parts["first"]] >= 0]
    return ((heads != before) & (heads >= 0))[parts["first"]]


def _crossing(heads: Ints) -> Bools:
    words = numpy.arange(len(heads))
    is_root = heads == words
    heads = numpy.where(heads < 0, words, numpy.where(is_root, -1, heads))
    left, right = numpy.minimum(words, heads), numpy.maximum(words, heads)
    crosses = (left[:, None] < left) & (left < right[:, None]) & (right[:, None] < right)
    return (crosses.any(0) | crosses.any(1)) & ~is_root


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
