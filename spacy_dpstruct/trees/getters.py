"""benepar's extensions and `head_word`, worked out from the span group whenever they are asked for."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import takewhile
from typing import Any

from spacy.tokens import Span, SpanGroup, Token

from ..multiwords import is_word
from ..span_groups import FollowingGroup
from .heads import head_of
from .notation import format_tree
from .storage import (
    TREE_KEY,
    checked_group,
    find_node,
    has_moved,
    locate,
    read_subtree,
    same_tokens,
    sentence_of,
    spans_from,
)


def get_labels(span: Span, key: str) -> tuple[str, ...]:
    group, position, node = find_node(span, key)
    chain = takewhile(partial(same_tokens, node), spans_from(group, position, node.end))
    return tuple(bracket.label_ for bracket in chain)


def get_parse_string(span: Span, key: str) -> str:
    return format_tree(read_subtree(span, key)[0])


def get_constituents(span: Span, key: str) -> Iterator[Span]:
    return _nodes(*find_node(span, key))


def get_children(span: Span, key: str) -> Iterator[Span]:
    group, position, node = find_node(span, key)
    children: list[Span] = []
    for below in _nodes(group, position, node):
        if not same_tokens(below, node) and (not children or below.start >= children[-1].end):
            children.append(below)
    return iter(children)


def get_parent(span: Span, key: str) -> Span | None:
    group, position, node = find_node(span, key)
    if not len(node):
        return None
    # A plain group cannot tell when it is edited, so in one, each earlier bracket is tried.
    size, parents = len(group), group.parents() if isinstance(group, FollowingGroup) else None
    sentence, index = sentence_of(node), position - 1
    if len(group) != size:  # it has just been fitted to new tokens
        return get_parent(span, key)
    while index >= 0:
        bracket = group[index]
        if bracket.end >= node.end:
            if has_moved(group, bracket.start, bracket.end):
                checked_group(bracket, key)  # which fits the group to the new tokens
                return get_parent(span, key)
            return group[locate(group, bracket.start, bracket.end)]
        if not parents and bracket.start < sentence.start:
            break
        index = parents[index] if parents else index - 1
    checked_group(sentence, key)
    return sentence if len(sentence) > len(node) and sentence.end >= node.end else None


def get_head_word(span: Span, key: str) -> Token | None:
    tree, _ = read_subtree(span, key)
    words = [token for token in span if is_word(token)]
    return words[head_of(tree)] if words else None


def _nodes(group: SpanGroup, position: int, node: Span) -> Iterator[Span]:
    """A node and all below it in preorder, words included, with one span for a whole unary chain."""
    brackets = spans_from(group, position, node.end)
    bracket = next(brackets, None)
    if len(node) > 1 and (bracket is None or not same_tokens(bracket, node)):
        yield node.doc[node.start : node.end]
    for token in node:
        last_end = None
        while bracket is not None and bracket.start == token.i:
            if bracket.end != last_end:
                yield bracket
            last_end = bracket.end
            bracket = next(brackets, None)
        if last_end != token.i + 1 and is_word(token):
            yield node.doc[token.i : token.i + 1]


_TOKEN_GETTERS: dict[str, Callable[[Span, str], Any]] = {
    "labels": get_labels,
    "parse_string": get_parse_string,
    "parent": get_parent,
}
_SPAN_GETTERS = _TOKEN_GETTERS | {
    "constituents": get_constituents,
    "children": get_children,
    "head_word": get_head_word,
}


def _apply(getter: Callable[[Span, str], Any], keys: tuple[str, ...], part: Span | Token) -> Any:
    doc = part.doc
    span = doc[part.i : part.i + 1] if isinstance(part, Token) else part
    key = next((key for key in keys if key in doc.spans), None)
    if key is None:
        raise ValueError(
            f"This Doc has no trees in doc.spans[{keys[0]!r}]. Add a cky_parser to the pipeline. If it has "
            "one: Span.as_doc() drops span groups, so call the getter on the original span."
        )
    return getter(span, key)


def register_getters(key: str = TREE_KEY) -> None:
    """Give spans and tokens the getters that read constituency trees.

    Building or loading a `cky_parser` does this too. All but `head_word` have benepar's names and meanings:

    - `_.labels`: the labels over exactly these words, outermost first; `()` for a bare word.
    - `_.parse_string`: the subtree in brackets.
    - `_.parent`: the next wider node, or None for a sentence.
    - `_.children`, on spans only: an iterator over the nodes directly below.
    - `_.constituents`, on spans only: an iterator over the node and all below it, words included, in
      preorder.
    - `_.head_word`, on spans only: the Token that heads the node, by the rules of Collins (1999).

    Args:
        key: The span group that holds the trees. Getters belong to the process, and not to a pipeline. So
            after calls with several keys, each Doc is read by the earliest of those keys that it has.

    Examples:
        >>> import nltk, spacy
        >>> from spacy_dpstruct.trees import from_nltk, register_getters
        >>> register_getters()
        >>> tree = nltk.Tree.fromstring("(S (NP (NNS Owls)) (VP (VBP hunt) (NP (NNS mice))))")
        >>> doc = from_nltk(tree, spacy.blank("en").vocab)
        >>> [(child._.labels, child._.head_word) for child in doc[:]._.children]
        [(('NP',), Owls), (('VP',), hunt)]
    """
    taken = []
    for owner, getters in ((Span, _SPAN_GETTERS), (Token, _TOKEN_GETTERS)):
        for name, getter in getters.items():
            keys: tuple[str, ...] = ()
            if owner.has_extension(name):
                current: Any = owner.get_extension(name)[2]
                if not (isinstance(current, partial) and current.func is _apply):
                    taken.append(f"{owner.__name__}._.{name}")
                    continue
                keys = current.args[1]
            if key not in keys:
                owner.set_extension(name, getter=partial(_apply, getter, (*keys, key)), force=True)
    if taken:
        warnings.warn(
            f"Other code (benepar, perhaps) has already registered {', '.join(taken)}. These were left "
            f"alone and will not read doc.spans[{key!r}]; to replace them, call remove_extension first.",
            stacklevel=2,
        )
