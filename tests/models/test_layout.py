import textwrap

import spacy

from spacy_dpstruct.models.features.layout import gaps_before

nlp = spacy.blank("en")


def gap_before(word, text):
    doc = nlp(text)
    return gaps_before([nlp("First"), doc])[1 + [token.text for token in doc].index(word)]


def test_each_kind_of_whitespace_is_a_gap_of_its_own():
    kinds = [["("], [" ", "\u00a0"], ["  ", "    "], ["\t", " \t"], ["\n", " \r\n"], ["\n\n", "\r\n \r\n"]]
    found = [
        {gap_before("owls", f"See {gap}owls".replace(f" {gap}", gap if gap != "(" else " (")) for gap in kind}
        for kind in kinds
    ]
    assert [len(gaps) for gaps in found] == [1] * 6 and len(set.union(*found)) == 6


def test_a_doc_starts_as_a_paragraph_does():
    assert gap_before("Owls", "Owls hunt") == gap_before("Owls", " Owls") == gap_before("Owls", "So\n\nOwls")


def test_a_wrapped_line_differs_from_a_heading_of_its_width():
    wrapped = textwrap.fill("the owls of the valley hunt voles at dusk and then rest in the old barn", 30)
    first, second, _ = wrapped.split("\n")
    word = second.split()[0]
    assert gap_before(word, wrapped) != gap_before(word, f"{first}\n{second * 3}")
