"""Searching trees with TGrep2 patterns, which `nltk.tgrep` matches."""

import warnings
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

from spacy.tokens import Doc, Span

from ..multiwords import is_word
from .extras import import_extra
from .flat import UNKNOWN_TAG, walk
from .storage import TREE_KEY, read_subtree, sentences_over


def search(part: Doc | Span, pattern: str, *, key: str = TREE_KEY) -> list[Span]:
    """Find the nodes of trees that match a TGrep2 pattern. This needs the extra `trees`.

    Args:
        part: The Doc or span to search in. The pattern sees the whole sentence, even where the span is only a
            part of one.
        pattern: A pattern for `nltk.tgrep`. Each bracket of a unary chain is a node of its own.
        key: The span group that holds the trees.

    Returns:
        The nodes that match the pattern's first name, in preorder, as Spans with their label or tag.

    Raises:
        ValueError: The pattern is not valid.

    Examples:
        >>> import nltk, spacy
        >>> from spacy_dpstruct.trees import from_nltk, search
        >>> tree = nltk.Tree.fromstring("(S (NP (NNS Owls)) (VP (VBP hunt) (NP (NNS mice))))")
        >>> search(from_nltk(tree, spacy.blank("en").vocab), "NP > VP")
        [mice]
    """
    matches = _compile(pattern)
    span, found = part[:], []
    try:
        for sentence in sentences_over(span):
            for nodes, start, end in _nodes(sentence, key):
                if span.start <= start and end <= span.end and any(map(matches, nodes)):
                    label = nodes[0].label()
                    found.append(Span(span.doc, start, end, "" if label == UNKNOWN_TAG else label))
    except import_extra("nltk.tgrep").TgrepException as error:  # an undefined macro or name shows only here
        raise _invalid(pattern, error) from None
    except TypeError as error:
        if "=" not in pattern:
            raise
        raise ValueError(
            f"NLTK cannot run {pattern!r}, since it gives names only to macros. For NP=n, write @ N NP; @N=n."
        ) from error
    return found


@lru_cache
def _compile(pattern: str) -> Callable[[Any], bool]:
    pyparsing = import_extra("pyparsing")  # first, since nltk.tgrep only prints a warning without it
    tgrep = import_extra("nltk.tgrep")
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # pyparsing's, about NLTK
            return tgrep.tgrep_compile(pattern)
    except pyparsing.ParseBaseException as error:
        cause = (
            f"it cannot be read from character {error.loc + 1} on. Every bracket must close, every relation "
            'needs a node after it, and a name with punctuation needs quotes, as "PRP$" does'
        )
        raise _invalid(pattern, cause) from None
    except tgrep.TgrepException as error:
        raise _invalid(pattern, error) from None


def _invalid(pattern: str, cause: object) -> ValueError:
    return ValueError(f"{pattern!r} is not a valid TGrep2 pattern: {cause}.")


def _nodes(sentence: Span, key: str) -> list[tuple[tuple[Any, ...], int, int]]:
    """List the NLTK node of each bracket, and the two of each tag and its word, with their range of tokens.

    A word is a node without children, since a plain string has no parent or neighbours for a pattern to find.
    """
    tree, _ = read_subtree(sentence, key)
    places = [token.i for token in sentence if is_word(token)]
    brackets = tree.brackets if tree.is_rooted() else [(0, len(places), "TOP"), *tree.brackets]
    make_node = _node_class()
    found: list[tuple[tuple[Any, ...], int, int]] = []
    enclosing: list[Any] = [[]]
    for event, index in walk(brackets, len(places)):
        if event == "open":
            start, end, label = brackets[index]
            enclosing[-1].append(node := make_node(label, []))
            enclosing.append(node)
            found.append(((node,), places[start], places[end - 1] + 1))
        elif event == "word":
            word = make_node(tree.words[index], [])
            enclosing[-1].append(node := make_node(tree.tags[index] or UNKNOWN_TAG, [word]))
            found.append(((node, word), places[index], places[index] + 1))
        else:
            enclosing.pop()
    return found


@cache
def _node_class() -> Any:
    """Return a kind of tree that equals only itself, or the relation `>>,` would confuse repeated words."""
    identity = {"__eq__": lambda node, other: node is other}
    return type("Node", (import_extra("nltk").ParentedTree,), identity)
