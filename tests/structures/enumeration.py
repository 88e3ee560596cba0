"""Every structure of a short sentence, listed from the definitions. Nothing here is a dynamic program.

Each function yields a structure and its parts, as pairs of a score argument's name and an index into it.
"""

from itertools import combinations, pairwise, product


def tag_sequences(sentence, length, labels, by_position):
    for tags in product(range(labels), repeat=length):
        parts = [("first", (sentence, word, tag)) for word, tag in enumerate(tags)]
        for word, pair in enumerate(pairwise(tags)):
            parts.append(("transitions", (sentence, word, *pair) if by_position else pair))
        yield list(tags), parts + _ends(tags)


def segmentations(sentence, length, labels, widest):
    for cuts in range(length):
        for inner in combinations(range(1, length), cuts):
            spans = list(pairwise([0, *inner, length]))
            if any(end - start > widest for start, end in spans):
                continue
            for names in product(range(labels), repeat=len(spans)):
                rows = [[*span, name] for span, name in zip(spans, names, strict=True)]
                parts = [("first", (sentence, start, end - start - 1, name)) for start, end, name in rows]
                yield rows, parts + [("transitions", pair) for pair in pairwise(names)] + _ends(names)


def dependency_trees(sentence, length, single_root, siblings=False, projective=True):
    for heads in product(range(length + 1), repeat=length):
        if (heads.count(0) == 1 or not single_root) and _is_tree(heads, projective):
            parts = [("first", (sentence, word, head)) for word, head in enumerate(heads, 1)]
            for head in range(length + 1) if siblings else ():
                for side in range(head + 1, length + 1), range(head - 1, 0, -1):
                    outwards = pairwise(word for word in side if heads[word - 1] == head)
                    parts += [("siblings", (sentence, outer, head, inner)) for inner, outer in outwards]
            yield list(heads), parts


def constituency_trees(sentence, length, labels, null_label):
    for nodes in _bracketings(0, length, is_left=False):
        choices = [
            [label for label in range(labels) if not (label == null_label and is_left and end - start > 1)]
            for start, end, is_left in nodes
        ]
        for names in product(*choices):
            rows = [[start, end, name] for (start, end, _), name in zip(nodes, names, strict=True)]
            yield rows, [("first", (sentence, *row)) for row in rows]


def rule_trees(sentence, length, symbols, rules):
    for rows, _ in constituency_trees(sentence, length, symbols, None):
        symbol_of, parts = (
            {(i, j): symbol for i, j, symbol in rows},
            [("first", (sentence, *row)) for row in rows],
        )
        for (i, j, parent), (_, k, left) in pairwise(rows):
            if j > i + 1:
                if (rule := (parent, left, symbol_of[k, j])) not in rules:
                    break
                parts += [
                    ("anchors", (sentence, gap, role, rules.index(rule)))
                    for role, gap in enumerate((i, k, j))
                ]
        else:
            yield rows, parts


def _ends(labels):
    return [("start", (labels[0],)), ("end", (labels[-1],))] if labels else []


def _is_tree(heads, projective):
    """Whether all words descend from the root, and, if `projective`, those under an arc from its head."""
    ancestors = {}
    for word in range(1, len(heads) + 1):
        path = [word]
        while path[-1] != 0:
            if heads[path[-1] - 1] in path:
                return False
            path.append(heads[path[-1] - 1])
        ancestors[word] = path
    return not projective or all(
        head in ancestors[between]
        for word, head in enumerate(heads, 1)
        for between in range(min(word, head) + 1, max(word, head))
    )


def _bracketings(start, end, is_left):
    if end - start == 1:
        yield [(start, end, is_left)]
    for middle in range(start + 1, end):
        for left, right in product(_bracketings(start, middle, True), _bracketings(middle, end, False)):
            yield [(start, end, is_left), *left, *right]
