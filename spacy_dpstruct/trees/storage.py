"""How a Doc holds its trees: one span group in preorder, stamped with the tokens it was made for."""

import contextlib
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from spacy.attrs import IDX
from spacy.tokens import Doc, Span, SpanGroup

from ..multiwords import is_word
from ..span_groups import TOKEN_OFFSETS, FollowingGroup, current_group
from ..span_groups import TREE_KEY as TREE_KEY
from .flat import Bracket, FlatTree, find_crossing, preorder_key

# The attrs hold `TOKEN_OFFSETS`, by which a getter notices new tokens from its own sentence alone.
# A group whose size has changed since it was stamped has been edited, and is checked again.
_SIZE = "n_spans"


class NonConstituentException(ValueError):
    """A tree's getter was called on a span that is no bracket, word or sentence.

    Examples:
        >>> import nltk, spacy
        >>> from spacy_dpstruct.trees import NonConstituentException, from_nltk, register_getters
        >>> register_getters()
        >>> tree = nltk.Tree.fromstring("(S (NP (NNS Owls)) (VP (VBP hunt) (NP (NNS mice))))")
        >>> try:
        ...     from_nltk(tree, spacy.blank("en").vocab)[0:2]._.labels
        ... except NonConstituentException as error:
        ...     print(error)
        'Owls hunt' is not a constituent
    """


def incomplete_key(key: str) -> str:
    """Name the group whose spans mark the stretches where spans of `key` may be missing."""
    return f"{key}_incomplete"


def set_tree(doc: Doc, key: str, spans: Sequence[Span], scores: Iterable[float] | None = None) -> None:
    """Store complete trees on a Doc, in the place of those that it has.

    Args:
        doc: The Doc, which is changed in place.
        key: The span group that gets the trees. The getters read `"constituents"` by default.
        spans: A labelled span for each bracket, in any order. Those of a unary chain must come outermost
            first.
        scores: A confidence for each span, in the same order.

    Raises:
        ValueError: Two spans cross, or the number of scores is not the number of spans.

    Examples:
        >>> import spacy
        >>> from spacy.tokens import Span
        >>> from spacy_dpstruct.trees import set_tree
        >>> doc = spacy.blank("en")("Old owls hunt")
        >>> set_tree(doc, "constituents", [Span(doc, 0, 2, "NP"), Span(doc, 0, 3, "S")])
        >>> [span.label_ for span in doc.spans["constituents"]]
        ['S', 'NP']
    """
    order = sorted(range(len(spans)), key=lambda index: (spans[index].start, -spans[index].end))
    values = None if scores is None else list(scores)
    if values is not None and len(values) != len(spans):
        raise ValueError(f"set_tree needs a score for each of the {len(spans)} spans, not {len(values)}.")
    _refuse_crossing(doc, key, [(spans[i].start, spans[i].end, "") for i in order])
    store_tree(doc, key, [spans[i] for i in order], None if values is None else [values[i] for i in order])


def store_tree(doc: Doc, key: str, spans: Sequence[Span], scores: Iterable[float] | None) -> None:
    """Store spans that are known to form trees in preorder, so that no getter has to check them."""
    attrs = {} if scores is None else {"scores": list(map(float, scores))}
    group = FollowingGroup(doc, name=key, spans=spans, attrs=attrs)
    _stamp(group)
    doc.spans[key] = group
    doc.spans.pop(incomplete_key(key), None)


def checked_group(span: Span, key: str) -> SpanGroup:
    """Return the Doc's trees, after making sure that they describe today's tokens of `span`."""
    doc = span.doc
    if key not in doc.spans:
        raise ValueError(f"This Doc has no trees in doc.spans[{key!r}]. Add a cky_parser to the pipeline.")
    group = doc.spans[key]
    offsets = group.attrs.get(TOKEN_OFFSETS)
    is_stale = offsets is not None and (
        len(offsets) != len(doc)
        or any(token.idx != offsets[token.i] for token in doc[span.start : span.end + 1])
    )
    if is_stale or group.attrs.get(_SIZE) != len(group):
        group = current_group(doc, key)
        _check_whole(group, key)
        _stamp(group)
    return group


def has_moved(group: SpanGroup, *tokens: int) -> bool:
    """Tell whether any of these tokens starts elsewhere than when the group was checked."""
    doc, offsets = group.doc, group.attrs[TOKEN_OFFSETS]
    return any(doc[i].idx != offsets[i] for i in tokens if i < len(doc))


def locate(group: SpanGroup, start: int, end: int) -> int:
    """Find where in the group the outermost bracket over these tokens is, or would be."""
    # Reading a group may fit it to new tokens, and so shorten it in the middle of the search.
    size, position = len(group), 0
    with contextlib.suppress(IndexError):
        position = bisect_left(group, (start, -end), key=lambda span: (span.start, -span.end))  # type: ignore[call-overload]
    return position if len(group) == size else locate(group, start, end)


def spans_from(group: SpanGroup, position: int, end: int) -> Iterator[Span]:
    """Yield the brackets from `position` on that start before token `end`."""
    for index in range(position, len(group)):
        span = group[index]
        if span.start >= end:
            return
        yield span


def trim(span: Span) -> Span:
    """Return the span without whitespace tokens at its edges."""
    doc, start, end = span.doc, span.start, span.end
    while start < end and not is_word(doc[start]):
        start += 1
    while start < end and not is_word(doc[end - 1]):
        end -= 1
    return span if (start, end) == (span.start, span.end) else doc[start:end]


def sentence_of(span: Span) -> Span:
    return trim(span.sent if span.doc.has_annotation("SENT_START") else span.doc[:])


def sentences_over(span: Span) -> Iterator[Span]:
    """Yield the whole sentences that a span touches, leaving out those of whitespace alone."""
    doc, start = span.doc, span.start
    has_sentences = doc.has_annotation("SENT_START")
    while start < span.end:
        sentence = doc[start].sent if has_sentences else doc[:]
        if len(trim(sentence)):
            yield sentence
        start = sentence.end


def find_node(span: Span, key: str) -> tuple[SpanGroup, int, Span]:
    """Return the group, the index at which a node's subtree starts, and the node without edge whitespace.

    The nodes are the brackets, the words and the sentences. Whitespace alone gives an empty span.
    """
    group = checked_group(span, key)
    node = trim(span)
    position = locate(group, node.start, node.end)
    if len(node) > 1 and not (position < len(group) and same_tokens(group[position], node)):
        if not same_tokens(sentence_of(node), node):
            raise NonConstituentException(f"{_quote(node)} is not a constituent")
        for bracket in spans_from(group, locate(group, node.start, len(span.doc)), node.end):
            if bracket.end > node.end:
                raise NonConstituentException(
                    f"The sentence {_quote(node)} cuts the bracket over {_quote(bracket)}: "
                    "the sentence boundaries changed after parsing."
                )
    return group, position, node


def read_subtree(span: Span, key: str) -> tuple[FlatTree, slice]:
    """Return the tree under a node, counted in words without whitespace, and its slice of the group."""
    group, position, node = find_node(span, key)
    tree = FlatTree()
    words_before = []
    for token in node:
        words_before.append(len(tree.words))
        if is_word(token):
            tree.words.append(token.norm_ if token.text.isspace() else token.text)
            tree.tags.append(token.tag_)
    words_before.append(len(tree.words))
    for bracket in spans_from(group, position, node.end):
        start, end = bracket.start - node.start, bracket.end - node.start
        tree.brackets.append((words_before[start], words_before[end], bracket.label_))
    return tree, slice(position, position + len(tree.brackets))


def read_node(part: Span | Doc, key: str) -> tuple[FlatTree, slice]:
    """As `read_subtree`, for callers that take a one-sentence Doc too and need at least a word."""
    span = trim(part[:])
    if not len(span):
        raise ValueError("There are no words here, so there is no tree.")
    if isinstance(part, Doc) and sentence_of(span).end < span.end:
        raise ValueError("This Doc has several sentences, each with its own tree. Pass one of doc.sents.")
    return read_subtree(span, key)


def same_tokens(first: Span, second: Span) -> bool:
    return first.start == second.start and first.end == second.end


def _stamp(group: SpanGroup) -> None:
    group.attrs[TOKEN_OFFSETS] = group.doc.to_array(IDX).tolist()
    group.attrs[_SIZE] = len(group)


def _check_whole(group: SpanGroup, key: str) -> None:
    """Check, once, a group that was set by hand or lost its attrs, as in `Doc.from_docs`."""
    problem = f"doc.spans[{key!r}] is not a tree"
    brackets: list[Bracket] = []
    for span in group:
        if not span.label_ or not len(span) or len(trim(span)) != len(span):
            raise ValueError(f"{problem}: {_quote(span)} needs a label, and a word at each edge.")
        brackets.append((span.start, span.end, span.label_))
    if any(preorder_key(first) > preorder_key(second) for first, second in pairwise(brackets)):
        raise ValueError(f"{problem}: its spans must be sorted by start, the widest first.")
    _refuse_crossing(group.doc, key, brackets)


def _refuse_crossing(doc: Doc, key: str, brackets: list[Bracket]) -> None:
    if crossing := find_crossing(brackets):
        first, second = (_quote(doc[start:end]) for start, end, _ in crossing)
        raise ValueError(f"doc.spans[{key!r}] is not a tree: {first} and {second} cross.")


def retokenized_error(key: str) -> ValueError:
    return ValueError(
        f"The Doc was retokenized after doc.spans[{key!r}] was set, so those spans point at the wrong words. "
        "Call spacy_dpstruct.mend(doc) after merging or splitting tokens."
    )


def _quote(span: Span) -> str:
    return repr(span.text if len(span) <= 12 else f"{span[:12].text} ...")
