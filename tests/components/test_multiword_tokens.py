"""A word of a multiword token counts as a word, even if it has only whitespace for its characters."""

import pytest
from spacy.tokens import Doc
from spacy.training import Example

import spacy_dpstruct
from spacy_dpstruct.annotations.excerpts import excerpt
from spacy_dpstruct.multiwords import mark_multiwords, multiword_ranges

from ..pipeline.support import annotations, assert_valid, build, train, with_spans

WORDS = ["Ela", "foi", "à", " ", "praia", "\n", "cedo"]
SPACES = [True, True, False, False, False, False, False]


def tokens(vocab, **layers):
    doc = Doc(vocab, WORDS, SPACES, **layers)
    mark_multiwords(doc, [(2, ["a", "a"])])
    return doc


def reference(vocab):
    doc = tokens(
        vocab,
        tags="PRON VERB ADP DET NOUN _SP ADV".split(),
        heads=[1, 1, 4, 4, 1, 4, 1],
        deps="nsubj ROOT case det obl dep advmod".split(),
    )
    return with_spans(doc, constituents=[(0, 7, "S"), (2, 5, "PP"), (3, 5, "NP")])


@pytest.fixture(scope="module")
def nlp():
    nlp, _ = build("tag", "heads", "trees", listen=True, references=lambda vocab: [reference(vocab)])
    train(nlp, [Example(tokens(nlp.vocab), reference(nlp.vocab))])
    return nlp


def test_it_is_learnt_and_predicted(nlp):
    doc = nlp(tokens(nlp.vocab))
    assert annotations(doc)[::2] == annotations(reference(nlp.vocab))[::2]
    assert doc[3]._.tag_confidence > 0.5 and doc[5]._.tag_confidence is None
    assert doc[3:5]._.parse_string == "(NP (DET a) (NOUN praia))"
    assert [child.i for (child,) in doc[3:5]._.children] == [3, 4]
    assert doc.spans["constituents"][2]._.confidence > 0.5
    assert list(multiword_ranges(spacy_dpstruct.mend(doc))) == [(2, 4)]
    assert list(multiword_ranges(excerpt(doc[1:5]))) == [(1, 3)]


def test_a_token_that_was_not_divided_misses_only_its_own_words(nlp):
    undivided = nlp(Doc(nlp.vocab, ["Ela", "foi", "à", "praia", "\n", "cedo"], [True] * 3 + [False] * 3))
    assert_valid(undivided)
    for token, tag in zip(undivided, "PRON VERB ADP NOUN _SP ADV".split(), strict=True):
        token.tag_ = tag
    scores = nlp.get_pipe("tag").score([Example(undivided, reference(nlp.vocab))])
    assert scores["tag_acc"] == pytest.approx(2 * 4 / (5 + 6))
