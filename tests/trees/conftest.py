import pytest
import spacy
from spacy.tokens import Doc, Span
from spacy.tokens.underscore import Underscore

from spacy_dpstruct.trees import register_getters, set_tree


@pytest.fixture(autouse=True)
def getters(monkeypatch):
    """Extensions are global, so each test starts with ours alone and leaves the others as they were."""
    monkeypatch.setattr(Underscore, "span_extensions", {})
    monkeypatch.setattr(Underscore, "token_extensions", {})
    register_getters()


@pytest.fixture(scope="session")
def vocab():
    return spacy.blank("en").vocab


@pytest.fixture
def doc(vocab):
    """Three sentences: one with a line break inside and after it, a unary chain, and one without a root."""
    words = ["Old", "\n", "owls", "hunt", "mice", ".", "\n\n", "Stop", "Oh", ":-)"]
    tags = ["JJ", "_SP", "NNS", "VBP", "NNS", ".", "_SP", "VB", "UH", ""]
    spaces = [index in (2, 3, 7, 8) for index in range(len(words))]
    doc = Doc(
        vocab,
        words=words,
        spaces=spaces,
        tags=tags,
        sent_starts=[index in (0, 7, 8) for index in range(len(words))],
    )
    brackets = [
        (0, 6, "S"),
        (0, 3, "NP"),
        (3, 5, "VP"),
        (4, 5, "NP"),
        (7, 8, "S"),
        (7, 8, "VP"),
        (8, 9, "INTJ"),
    ]
    set_tree(
        doc, "constituents", [Span(doc, *each) for each in brackets], [0.99, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4]
    )
    return doc
