import pytest
from nltk import Tree

from spacy_dpstruct.trees import NonConstituentException, from_nltk

# The head of each tree is the word in capitals.
TREES = """
(PP (RB right) (IN UNDER) (NP (DT the) (NN roof)))
(PP (PP (IN BY) (NP (NN day))) (CC or) (PP (IN by) (NP (NN night))))
(NP (NP (DT the) (NN barn) (NN OWL)) (PP (IN of) (NP (NNP Kent))))
(NP (NP (NNP Ann) (POS 's)) (JJ old) (NN BARN))
(NP (NNP Ann) (POS 'S))
(NP (NNS OWLS) (CC and) (NNS bats))
(NP (NN owl) (CC and) (NN bat) (NNS BOXES))
(NP (DT a) (NML (NN barn) (NN OWL)) (-LRB- -LRB-) (JJ male) (-RRB- -RRB-))
(NP (PRP WE) (DT all))
(NP (ADD OWLS.EXAMPLE) (RB only))
(NP ($ US$) (CD 5))
(S (NP (NNS owls)) (VP (MD CAN) (VP (VB hunt))) (. .))
(S (INTJ (UH yes)) (, ,) (CC but) (VP (VB WAIT)))
(S (S (VP (VB COME))) (, ,) (CC and) (S (VP (VB see))))
(SBAR (IN BECAUSE) (S (NP (PRP it)) (VP (VBD rained))))
(SBARQ (WHNP (WP who)) (SQ (VBD DID) (NP (PRP you)) (VP (VB see))) (. ?))
(ADJP (RB very) (JJ FOND) (PP (IN of) (NP (NNS mice))))
(UCP (CC both) (JJ OLD) (CC and) (PP (IN in) (NP (NN debt))))
(FRAG (RB not) (NP (NN TODAY)) (. !) (NFP *))
(PRN (-LRB- -LRB-) (NP (NN SIC)) (-RRB- -RRB-))
(UNHEARD (`` ``) (NN FIRST) (NN second))
"""


@pytest.mark.parametrize("brackets", TREES.strip().splitlines())
def test_head_rules(brackets, vocab):
    doc = from_nltk(Tree.fromstring(brackets), vocab)
    assert [doc[:]._.head_word] == [token for token in doc if token.text.isupper()]


def test_every_node_has_a_head_among_its_words(doc):
    assert [span._.head_word.i for span in doc.spans["constituents"]] == [3, 2, 3, 4, 7, 7, 8]
    assert [sentence._.head_word.text for sentence in doc.sents] == ["hunt", "Stop", "Oh"]
    assert doc[5:6]._.head_word == doc[5]
    assert doc[1:2]._.head_word is None
    with pytest.raises(NonConstituentException):
        _ = doc[2:4]._.head_word


def test_heads_need_tags(vocab):
    with pytest.raises(ValueError, match="Add a tagger"):
        _ = from_nltk(Tree("PP", ["in", Tree("NP", ["old", "Kent"])]), vocab)[:]._.head_word
