"""Each component's distribution, by listing every analysis and summing the scorer's raw scores."""

import itertools
import math

import numpy
import torch

from spacy_dpstruct.models.batch import SentenceBatch
from spacy_dpstruct.models.features.columns import Columns


def raw_scores(pipe, doc):
    vectors = torch.from_numpy(pipe.model.predict([doc]))
    chart = SentenceBatch(numpy.array([len(doc)]), vectors.device, Columns([doc]).__getitem__)
    return pipe.model.get_ref("scorer").predict((vectors, chart))


def normalised(scores, temperature):
    total = sum(math.exp(score / temperature) for score in scores.values())
    return {analysis: math.exp(score / temperature) / total for analysis, score in scores.items()}


def path_score(scores, labels):
    steps = 0
    for i, (a, b) in enumerate(itertools.pairwise(labels)):
        before = {2: (), 3: (labels[i - 1] + 1 if i else 0,), 4: (0, i)}[scores.transitions.ndim]
        steps += scores.transitions[(*before, a, b)]
    return (scores.start[labels[0]] + steps + scores.end[labels[-1]]).item()


def span_sets(start, end, labels):
    if start == end:
        yield ()
        return
    yield from span_sets(start + 1, end, labels)
    for stop, label in itertools.product(range(start + 1, end + 1), labels):
        yield from (((start, stop, label), *rest) for rest in span_sets(stop, end, labels))


def tags(pipe, doc):
    scores, found = raw_scores(pipe, doc), {}
    for path in itertools.product(range(len(pipe.labels)), repeat=len(doc)):
        analysis = tuple((i, i + 1, pipe.labels[tag]) for i, tag in enumerate(path))
        found[analysis] = path_score(scores, path) + sum(
            scores.potentials[0, i, t].item() for i, t in enumerate(path)
        )
    return normalised(found, pipe.temperature)


def chain_spans(pipe, doc):
    scores, found = raw_scores(pipe, doc), {}
    for spans in span_sets(0, len(doc), pipe.labels):
        path = [0] * len(doc)
        for start, end, label in spans:
            roles = "U" if end - start == 1 else "B" + "I" * (end - start - 2) + "L"
            path[start:end] = [1 + 4 * pipe.labels.index(label) + "BILU".index(role) for role in roles]
        found[spans] = path_score(scores, path) + sum(
            scores.potentials[0, i, t].item() for i, t in enumerate(path)
        )
    return normalised(found, pipe.temperature)


def segments(pipe, doc):
    scores, found = raw_scores(pipe, doc), {}
    for spans in span_sets(0, len(doc), pipe.labels):
        if all(end - start <= pipe.max_width for start, end, _ in spans):
            rows = [(start, end, pipe.labels.index(label) + 1) for start, end, label in spans]
            rows += [(i, i + 1, 0) for i in range(len(doc)) if not any(s <= i < e for s, e, _ in spans)]
            inner = sum(
                scores.potentials[0, start, end - start - 1, label].item() for start, end, label in rows
            )
            found[spans] = inner + path_score(scores, [label for _, _, label in sorted(rows)])
    return normalised(found, pipe.temperature)


def is_tree(heads, projective=True):
    """heads[i] is a word, or i for the root."""

    def ancestors(word):
        for _ in heads:
            yield word
            word = heads[word]

    roots = [i for i, head in enumerate(heads) if head == i]
    return len(roots) == 1 and all(
        roots[0] in ancestors(i)
        and (not projective or all(head in ancestors(k) for k in range(min(i, head), max(i, head))))
        for i, head in enumerate(heads)
    )


def label_probabilities(pipe, scores, names, i, j):
    logits = scores.labels(*(numpy.array([index]) for index in (0, i, j)))[0].tolist()
    return normalised(dict(zip(names, logits, strict=True)), pipe.temperature)


def spanning_trees(pipe, doc):
    return dependency_trees(pipe, doc, projective=False)


def dependency_trees(pipe, doc, projective=True):
    """P(tree) by the tuple of its arcs, and P(label | arc)."""
    scores, found, labels = raw_scores(pipe, doc), {}, {}
    for heads in filter(
        lambda heads: is_tree(heads, projective), itertools.product(range(len(doc)), repeat=len(doc))
    ):
        arcs = tuple(enumerate(heads))
        found[arcs] = sum(
            scores.potentials[0, i + 1, 0 if head == i else head + 1].item() for i, head in arcs
        )
        for head in range(len(doc)) if scores.siblings is not None else ():
            for side in range(head + 1, len(doc)), range(head - 1, -1, -1):
                for inner, outer in itertools.pairwise(word for word in side if heads[word] == head):
                    found[arcs] += scores.siblings[0, outer + 1, head + 1, inner + 1].item()
    for i, head in itertools.product(range(len(doc)), repeat=2):
        others = label_probabilities(pipe, scores, pipe.labels[1:], i + 1, head + 1)
        labels[i, head] = {"ROOT": 1.0} if head == i else others
    return normalised(found, pipe.temperature), labels


def constituency_trees(pipe, doc):
    """P(tree) for every set of spans that do not cross, and P(unary chain | span)."""
    scores, found = raw_scores(pipe, doc), {}
    spans = sorted(itertools.combinations(range(len(doc) + 1), 2), key=lambda span: (span[0], -span[1]))
    for size in range(2 * len(doc)):
        for tree in itertools.combinations(spans, size):
            if not any(a < c < b < d for (a, b), (c, d) in itertools.combinations(tree, 2)):
                found[tree] = sum(scores.potentials[0, start, end].item() for start, end in tree)
    labels = {span: label_probabilities(pipe, scores, pipe.labels, *span) for span in spans}
    return normalised(found, pipe.temperature), labels


def mass(distribution, condition):
    return sum(p for analysis, p in distribution.items() if condition(analysis))


def given(distribution, condition):
    total = mass(distribution, condition)
    return {analysis: p / total for analysis, p in distribution.items() if condition(analysis)}
