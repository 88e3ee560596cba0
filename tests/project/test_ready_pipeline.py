"""The committed English pipeline, on text as people have it."""

import textwrap

import pytest
import spacy

from ..pipeline.support import ROOT, assert_valid, spans_of

NEWS = (
    "The council in Lisbon approved a new bridge on Monday. "
    '"It\'s late," Anna Berg said. Work will start in May.'
)


@pytest.fixture(scope="module")
def ready():
    return spacy.load("en_dpstruct_sm")


def test_it_is_small_and_names_its_sources(ready):
    files = (ROOT / "pipelines/en_dpstruct_sm/en_dpstruct_sm").rglob("*")
    assert sum(file.stat().st_size for file in files if file.is_file()) <= 20e6
    assert all(source["license"] for source in ready.meta["sources"])
    assert "model-labelled" in ready.meta["description"] and ready.meta["performance"]
    assert len(ready.get_pipe("ner").labels) == 18


def test_it_writes_every_layer(ready):
    doc = ready(NEWS)
    assert_valid(doc)
    assert [(entity.text, entity.label_) for entity in doc.ents] == [
        ("Lisbon", "GPE"),
        ("Monday", "DATE"),
        ("Anna Berg", "PERSON"),
        ("May", "DATE"),
    ]
    verb = doc[4]
    assert (verb.lemma_, verb.tag_, verb.pos_, verb.dep_) == ("approve", "VBD", "VERB", "ROOT")
    assert verb.morph.get("Tense") == ["Past"]
    assert "a new bridge" in [chunk.text for chunk in doc.noun_chunks]
    assert doc[5:8]._.labels == ("NP",)


@pytest.mark.parametrize(
    "text",
    [
        NEWS.lower(),
        textwrap.fill(NEWS, 30),
        NEWS.replace('"It\'s late,"', "“It’s late,”"),
        NEWS.replace(". ", ".\n\n"),
    ],
)
def test_style_and_layout_leave_the_sentences_and_their_roots(ready, text):
    assert [sentence.root.lower_ for sentence in ready(text).sents] == ["approved", "said", "start"]


def test_a_heading_and_the_items_of_a_list_are_sentences(ready):
    lines = [
        "Plans for the New Bridge",
        "The council wants three things:",
        "- A wider road",
        "- Safer paths for bicycles",
    ]
    doc = ready("{}\n\n{}\n\n{}\n{}".format(*lines))
    assert [sentence.text.strip() for sentence in doc.sents] == lines


def test_its_parser_moves_in_one_call_and_is_saved_there(ready, tmp_path):
    nlp = spacy.blank("en")
    nlp.add_pipe("cky_parser", source=spacy.load("en_dpstruct_sm"))
    nlp.to_disk(tmp_path)
    text = "The council approved a new bridge."
    expected, *found = (each(text) for each in (ready, nlp, spacy.load(tmp_path)))
    assert all(
        spans_of(doc.spans["constituents"]) == spans_of(expected.spans["constituents"]) for doc in found
    )


def test_a_component_that_moves_with_the_encoder_goes_on_sharing_it():
    source, nlp = spacy.load("en_dpstruct_sm"), spacy.blank("en")
    for name in ("tok2vec", "ner"):
        nlp.add_pipe(name, source=source)
    assert nlp.get_pipe("tok2vec").listening_components == ["ner"]
