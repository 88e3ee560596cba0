"""The setting hard_breaks, on models that would rather join everything."""

import pytest
from spacy.tokens import Span

from ..pipeline.support import build, flattened, spans_of

BLANK = ["\n\n", "\r\n\r\n", " \n \t\n  ", "\r\r", "\u2029"]


def words_of(sentences):
    return [sentence.text.split() for sentence in sentences]


def joining(variant, **settings):
    nlp, _ = build(variant, **settings)
    if variant == "sents":
        flattened(nlp.get_pipe(variant)).emissions.bias.data[0] = 5.0
    elif variant == "crf_ents":  # the inside of a long entity
        flattened(nlp.get_pipe(variant)).emissions.bias.data[1:4] = 5.0
    return nlp


@pytest.mark.parametrize("variant", ["sents", "heads", "mst"])
def test_a_blank_line_ends_a_sentence_unless_the_doc_says_otherwise(variant):
    nlp = joining(variant, hard_breaks=True)
    texts = [f"Grey owls{gap}left\r\nNew\tYork\n\n" for gap in BLANK]
    for doc in nlp.pipe(texts):
        assert words_of(doc.sents) == [["Grey", "owls"], ["left", "New", "York"]]
    assert all(copy[3].is_sent_start for copy, _ in nlp.get_pipe(variant).kbest(nlp.make_doc(texts[0]), 20))
    assert len(list(joining(variant)(texts[0]).sents)) == 1

    ruled_out, in_entity = nlp.make_doc(texts[0]), nlp.make_doc(texts[0])
    ruled_out[3].is_sent_start = False
    in_entity.ents = [Span(in_entity, 1, 4, "NAME")]
    assert [len(list(nlp(doc).sents)) for doc in (ruled_out, in_entity)] == [1, 1]


@pytest.mark.parametrize("variant", ["crf_ents", "semi_ents"])
@pytest.mark.parametrize("gap", ["\n\n", "\t"])
def test_no_entity_crosses_a_blank_line_or_a_tab(variant, gap):
    nlp, text = joining(variant, hard_breaks=True), f"Grey owls{gap}left\nOslo"

    def crosses(nlp):
        found = nlp.get_pipe(variant).candidates(nlp.make_doc(text), 0.0)
        assert any(span.text == "left\nOslo" for span, _ in found)
        return any(gap in span.text for span, _ in found)

    assert not crosses(nlp) and crosses(joining(variant))
    assert not any(gap in entity.text for entity in nlp(text).ents)
    doc = nlp.make_doc(text)
    doc.ents = [Span(doc, 1, 4, "GPE")]
    assert (1, 4, "GPE") in spans_of(nlp(doc).ents)
