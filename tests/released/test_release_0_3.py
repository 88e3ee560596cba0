"""What release 0.3 saved with its new layers and its tokenizer opens with the same output."""

import json
from pathlib import Path

import spacy
from spacy.tokens import DocBin
from spacy.vocab import Vocab

import spacy_dpstruct
from spacy_dpstruct.formats import format_corpus

from .outputs import output
from .test_released import assert_same

FOLDER = Path(__file__).with_name("release_0_3")
TEXTS = ["Ela cala-se perto do porto. Do rio, vamos à praia.", "Ele senta-se\n\nno barco\tdo rio."]


def with_forms(doc):
    return {**output(doc), "conllu": format_corpus([doc], "conllu")}


def assert_as_saved(docs):
    found, wanted = list(map(with_forms, docs)), json.loads((FOLDER / "output.json").read_text())
    assert_same(found, wanted)
    assert [each["conllu"] for each in found] == [each["conllu"] for each in wanted]


def test_the_pipeline_gives_the_same_output_and_saves_again(tmp_path):
    spacy.load(FOLDER / "pipeline").to_disk(tmp_path)
    for folder in (FOLDER / "pipeline", tmp_path):
        assert_as_saved(spacy.load(folder).pipe(TEXTS))


def test_its_docs_open_whole():
    spacy_dpstruct.register_extensions()
    assert_as_saved(DocBin().from_disk(FOLDER / "docs.spacy").get_docs(Vocab()))
