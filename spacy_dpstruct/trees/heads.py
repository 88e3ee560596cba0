"""The lexical heads of English constituents, by the rules of Collins (1999, appendix A)."""

from collections.abc import Sequence

from .flat import FlatTree, walk

_PUNCTUATION = frozenset({",", ".", ":", "``", "''", "-LRB-", "-RRB-", "HYPH", "NFP"})

# A rule is a list of searches among a node's children, each from the left or from the right. A search tries
# its labels in turn, and those joined by | at once. If all fail, the first search's first child is the head.
# What follows Collins's labels, and the rules that he lacks, are for the English Web Treebank.
_NOMINAL = (
    "right NN|NNP|NNPS|NNS|NX|POS|JJR|NML|ADD",
    "left NP",
    "right $|ADJP|PRN CD JJ|JJS|RB|QP PRP",
)
_RULES = {
    "ADJP": ("left NNS QP NN $ ADVP JJ VBN VBG ADJP JJR NP JJS DT FW RBR RBS SBAR RB",),
    "ADVP": ("right RB RBR RBS FW ADVP TO CD JJR JJ IN NP JJS NN",),
    "CONJP": ("right CC RB IN",),
    "EDITED": ("left VP|S|SQ|SBAR NP",),
    "FRAG": ("right",),
    "INTJ": ("left",),
    "LST": ("right LS",),
    "META": ("left",),
    "NAC": ("left NN NNS NNP NNPS NP NAC EX $ CD QP PRP VBG JJ JJS JJR ADJP FW",),
    "NML": _NOMINAL,
    "NP": _NOMINAL,
    "NX": _NOMINAL,
    "PP": ("right IN TO VBG VBN RP FW", "left PP SYM CC"),
    "PRN": ("left",),
    "PRT": ("right RP",),
    "QP": ("left $ IN NNS NN JJ RB DT CD QP JJR JJS",),
    "RRC": ("right VP NP ADVP ADJP PP",),
    "S": ("left TO IN VP S SBAR ADJP UCP NP SQ|SBARQ|SINV FRAG",),
    "SBAR": ("left WHNP WHPP WHADVP WHADJP IN DT S SQ SINV SBAR FRAG",),
    "SBARQ": ("left SQ S SINV SBARQ FRAG",),
    "SINV": ("left VBZ VBD VBP VB MD VP S SINV ADJP NP",),
    "SQ": ("left VBZ VBD VBP VB MD VP SQ S|SBARQ",),
    "UCP": ("left",),  # Collins searches from the right, and then moves to the earlier conjunct
    "VP": ("left TO VBD VBN MD VBZ VB VBG VBP VP ADJP NN NNS NP",),
    "WHADJP": ("left CC WRB JJ ADJP",),
    "WHADVP": ("right CC WRB", "left WHADVP"),
    "WHNP": ("left WDT WP WP$ WHADJP WHPP WHNP",),
    "WHPP": ("right IN TO FW",),
    "X": ("right",),
}


def head_of(tree: FlatTree) -> int:
    """Return the number of the word that heads a tree, which must have a word."""
    if len(tree.words) > 1 and not any(tree.tags):
        raise ValueError("Head rules read Penn Treebank tags, and these words have none. Add a tagger.")
    # For each open bracket, the label and the head word of each child so far.
    enclosing: list[list[tuple[str, int]]] = [[]]
    for event, index in walk(tree.brackets, len(tree.words)):
        if event == "open":
            enclosing.append([])
        elif event == "word":
            enclosing[-1].append((tree.tags[index], index))
        else:
            label, children = tree.brackets[index][2], enclosing.pop()
            enclosing[-1].append((label, _head_among(label, children)))
    return _head_among("S", enclosing[0])  # a sentence that has no bracket of its own counts as a clause


def _head_among(parent: str, children: Sequence[tuple[str, int]]) -> int:
    children = [child for child in children if child[0] not in _PUNCTUATION] or children
    labels = [label for label, _ in children]
    place = _search(_RULES.get(parent, ("left",)), labels)
    # Of two conjuncts, the earlier is the head. Labels of one kind, as NN and NML are, share their initial.
    if place >= 2 and labels[place - 1] == "CC" and labels[place - 2][:1] == labels[place][:1]:
        place -= 2
    return children[place][1]


def _search(rule: Sequence[str], labels: Sequence[str]) -> int:
    orders = {"left": range(len(labels)), "right": range(len(labels))[::-1]}
    for side, *choices in map(str.split, rule):
        for choice in choices:
            wanted = choice.split("|")
            for place in orders[side]:
                if labels[place] in wanted:
                    return place
    order = orders[rule[0].split()[0]]
    return next((place for place in order if labels[place] != "CC"), order[0])
