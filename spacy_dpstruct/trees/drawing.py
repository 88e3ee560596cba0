"""Trees as SVG, laid out by svgling."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from spacy.tokens import Doc, Span

from .extras import import_extra
from .flat import nest, walk
from .storage import TREE_KEY, read_node

# svgling recurses and nests an element for each level, and XML readers stop at 256 levels.
MAX_DEPTH = 100

_NOT_IN_XML = re.compile(r"[\x00-\x08\x0e-\x1f\ufffe\uffff]")


@dataclass(frozen=True, repr=False)
class Drawing:
    """An SVG picture, which a notebook shows when it is a cell's result."""

    svg: str

    def save(self, path: str | Path) -> None:
        Path(path).write_text(self.svg, encoding="utf-8")

    def _repr_svg_(self) -> str:
        return self.svg


def draw(span: Span | Doc, *, confidence: bool = False, fade: bool = False, key: str = TREE_KEY) -> Drawing:
    """Draw a tree of up to 100 levels as SVG. This needs the extra `trees`.

    Args:
        span: A sentence, a constituent or a Doc of one sentence.
        confidence: Write each bracket's probability under its label.
        fade: Make the labels of doubtful brackets paler, and show their probabilities on hover.
        key: The span group that holds the trees.

    Returns:
        A drawing, which a notebook shows when it is a cell's result. Its `svg` is the markup, and its
        `save(path)` writes a file.

    Examples:
        >>> import nltk, spacy
        >>> from spacy_dpstruct.trees import draw, from_nltk
        >>> tree = nltk.Tree.fromstring("(S (NP (NNS Owls)) (VP (VBP hunt)))")
        >>> drawing = draw(from_nltk(tree, spacy.blank("en").vocab))
        >>> drawing.svg[:4]
        '<svg'
        >>> drawing.save("tree.svg")
    """
    svgling = import_extra("svgling")
    tree, place = read_node(span, key)
    steps = {"open": 1, "word": 0, "close": -1}
    depth = max(accumulate(steps[event] for event, _ in walk(tree.brackets, len(tree.words))))
    if depth > MAX_DEPTH:
        raise ValueError(
            f"This tree is {depth} levels deep and at most {MAX_DEPTH} can be drawn. Draw a part of it."
        )
    brackets = [(start, end, _plain(label)) for start, end, label in tree.brackets]
    scores = scores_of(span.doc, key)[place]
    if confidence:
        if None in scores or "scores" not in span.doc.spans[key].attrs:
            raise ValueError(
                f"doc.spans[{key!r}].attrs['scores'] does not hold a confidence for each bracket."
            )
        brackets = [
            (start, end, f"{label}\n{score:.2f}")
            for (start, end, label), score in zip(brackets, scores, strict=True)
        ]
    leaves = [
        [_plain(tag), _spacious(word)] if tag else [_spacious(word)]
        for word, tag in zip(tree.words, tree.tags, strict=True)
    ]
    layout = svgling.draw_tree(nest(brackets, leaves, lambda label: [label]), leaf_padding=3)
    if fade:
        # svgling's nodes come in the order of `walk`, with one for each tag and one for each word.
        nodes = (subtree[0].svg for subtree in layout.subtree_iter(()))
        if not tree.is_rooted():
            next(nodes)  # TOP
        for event, index in walk(brackets, len(leaves)):
            if event == "word":
                for _ in leaves[index]:
                    next(nodes)
            elif event == "open":
                node, score = next(nodes), scores[index]
                if score is not None:
                    node["opacity"] = opacity(score)
                    node.set_desc(title=f"{_plain(tree.brackets[index][2])}: {score:.2f}")
    picture = layout.get_svg()
    # The lines and text are black, so a dark notebook theme would hide them.
    picture["style"] = f"background: white; {picture['style']}"
    return Drawing(picture.tostring())


def scores_of(doc: Doc, key: str) -> Sequence[float | None]:
    """Return the confidence of each span in a group, or None for each if the group does not have them all."""
    group = doc.spans[key]
    scores = group.attrs.get("scores")
    return scores if scores is not None and len(scores) == len(group) else [None] * len(group)


def opacity(confidence: float | None) -> float:
    """Return how strongly to draw a part. Squaring makes mild doubt visible, and nothing vanishes."""
    return 1.0 if confidence is None else round(0.25 + 0.75 * float(confidence) ** 2, 2)


def _plain(text: str) -> str:
    """The text on one line, without the control characters that no XML file may hold."""
    return _NOT_IN_XML.sub("\ufffd", " ".join(text.split()))


def _spacious(word: str) -> str:
    """svgling gives every character half an em, so wide ones need padding to keep from being clipped."""
    padding = "\u00a0" * ((sum(unicodedata.east_asian_width(letter) in "WF" for letter in word) + 1) // 2)
    return f"{padding}{_plain(word)}{padding}"
