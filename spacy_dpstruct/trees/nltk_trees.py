"""To and from `nltk.Tree`."""

from typing import TYPE_CHECKING

from spacy.tokens import Doc, Span
from spacy.vocab import Vocab

from .extras import import_extra
from .flat import UNKNOWN_TAG, TreeBuilder, nest
from .storage import TREE_KEY, incomplete_key, read_node, set_tree

if TYPE_CHECKING:
    from nltk import Tree


def to_nltk(span: Span | Doc, *, key: str = TREE_KEY) -> "Tree":
    """Convert a tree to an `nltk.Tree`. This needs the extra `trees`.

    Args:
        span: A sentence, a constituent or a Doc of one sentence.
        key: The span group that holds the trees.

    Returns:
        The tree, whose leaves are the words as they are written.

    Examples:
        >>> import nltk, spacy
        >>> from spacy_dpstruct.trees import from_nltk, to_nltk
        >>> tree = nltk.Tree.fromstring("(S (NP (NNS Owls)) (VP (VBP hunt)))")
        >>> to_nltk(from_nltk(tree, spacy.blank("en").vocab)).productions()
        [S -> NP VP, NP -> NNS, NNS -> 'Owls', VP -> VBP, VBP -> 'hunt']
    """
    tree_class = import_extra("nltk").Tree
    tree, _ = read_node(span, key)
    leaves = [tree_class(tag or UNKNOWN_TAG, [word]) for word, tag in zip(tree.words, tree.tags, strict=True)]
    return nest(tree.brackets, leaves, lambda label: tree_class(label, []))


def from_nltk(tree: "Tree", vocab: Vocab, *, key: str = TREE_KEY) -> Doc:
    """Convert an `nltk.Tree` to a Doc.

    The tree is cleaned as `spacy dpstruct convert` cleans a treebank, so it loses function tags and traces.

    Args:
        tree: The tree of one sentence.
        vocab: The vocabulary of the new Doc.
        key: The span group that gets the brackets.

    Returns:
        A Doc of one sentence, with the tree's words, tags and brackets.

    Examples:
        >>> import nltk, spacy
        >>> from spacy_dpstruct.trees import from_nltk
        >>> tree = nltk.Tree.fromstring("(S (NP-SBJ (NNS Owls)) (VP (VBP hunt)))")
        >>> doc = from_nltk(tree, spacy.blank("en").vocab)
        >>> [(span.label_, span.text) for span in doc.spans["constituents"]]
        [('S', 'Owls hunt'), ('NP', 'Owls'), ('VP', 'hunt')]
    """
    builder = TreeBuilder()
    pending = [iter([tree])]
    finished = object()
    while pending:
        node = next(pending[-1], finished)
        if node is finished:
            pending.pop()
            if pending:
                builder.close()
        elif isinstance(node, str):  # a word without a tag, beside other children
            builder.add_word(UNKNOWN_TAG, node)
        elif isinstance(node, tuple) and len(node) == 2:  # as NLTK's chunkers give
            builder.add_word(node[1], node[0])
        elif not (isinstance(node, list) and hasattr(node, "label")):
            raise TypeError(f"Expected an nltk.Tree, a word or a (word, tag) pair, not {node!r}")
        elif len(node) == 1 and isinstance(node[0], str):
            builder.add_word(str(node.label()), node[0])
        else:
            builder.open(str(node.label()))
            pending.append(iter(node))
    if isinstance(tree, str):
        raise TypeError("Expected an nltk.Tree, not a string; nltk.Tree.fromstring reads one")
    flat = builder.finish()
    starts: list[bool | int | None] = [index == 0 for index in range(len(flat.words))]
    doc = Doc(vocab, words=flat.words, tags=flat.tags, sent_starts=starts)
    set_tree(doc, key, [Span(doc, *bracket) for bracket in flat.brackets])
    if flat.incomplete:
        doc.spans[incomplete_key(key)] = [doc[start:end] for start, end in flat.incomplete]
    return doc
