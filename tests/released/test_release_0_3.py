"""What release 0.3 saved with its new layers and its tokenizer opens with the same output."""

import json
from pathlib import Path

import pytest
import spacy
from spacy.tokens import DocBin
from spacy.vocab import Vocab

import spacy_dpstruct
from spacy_dpstruct.formats import format_corpus

from .outputs import output
from .test_released import assert_same

FOLDERS = Path(__file__).parent
TEXTS = {
    "release_0_3": [
        "Ela cala-se perto do porto. Do rio, vamos à praia.",
        "Ele senta-se\n\nno barco\tdo rio.",
    ],
    "release_0_3_roles": ["Grey owls left New York .", "Bees left Lisbon to visit owls . New York dance ."],
}


def with_forms(doc):
    return {**output(doc), "conllu": format_corpus([doc], "conllu")}


def assert_as_saved(name, docs):
    found, wanted = list(map(with_forms, docs)), json.loads((FOLDERS / name / "output.json").read_text())
    assert_same(found, wanted)
    assert [each["conllu"] for each in found] == [each["conllu"] for each in wanted]


@pytest.mark.parametrize("name", TEXTS)
def test_the_pipeline_gives_the_same_output_and_saves_again(name, tmp_path):
    spacy.load(FOLDERS / name / "pipeline").to_disk(tmp_path)
    for folder in (FOLDERS / name / "pipeline", tmp_path):
        assert_as_saved(name, spacy.load(folder).pipe(TEXTS[name]))


@pytest.mark.parametrize("name", TEXTS)
def test_its_docs_open_whole(name):
    spacy_dpstruct.register_extensions()
    assert_as_saved(name, DocBin().from_disk(FOLDERS / name / "docs.spacy").get_docs(Vocab()))
