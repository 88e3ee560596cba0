"""From a treebank, through `spacy train` with the config `ud`, to CoNLL-U and its scores."""

import io
import json
import sys

import pytest
import spacy
from spacy.cli.train import train
from spacy.tokens import Doc, DocBin
from spacy.training.initialize import init_nlp
from typer.testing import CliRunner
from udtools import udeval
from udtools.cli import main as udvalidate

from spacy_dpstruct.cli import app
from spacy_dpstruct.evaluation.raw_text import score_raw_text
from spacy_dpstruct.formats import format_corpus, read_corpus
from spacy_dpstruct.formats.from_docs import split_docs
from spacy_dpstruct.formats.treebank import as_written, written_text
from spacy_dpstruct.recipes.configs import continuing_config

from .conftest import conllu


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)))
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture(scope="module")
def folder(treebank, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ud")
    run("convert", treebank, folder / "train.spacy", "--format", "conllu", "--lang", "pt")
    run("config", "ud", folder / "ud.cfg", "--lang", "pt")
    overrides = {f"paths.{split}": str(folder / "train.spacy") for split in ("train", "dev")}
    overrides |= {"training.max_steps": 60, "training.eval_frequency": 60, "training.dropout": 0.0}
    overrides |= {"components.tok2vec.model.encode.width": 32, "training.optimizer.learn_rate.rate": 0.02}
    with pytest.warns(UserWarning, match="has no labels"):
        train(folder / "ud.cfg", folder, overrides=overrides)
    return folder


def test_the_raw_text_has_its_multiword_tokens_and_paragraphs(treebank):
    docs = read_corpus(treebank, "conllu", spacy.blank("pt"))
    text = written_text(split_docs(docs, layers=("conllu",))[:3])
    assert text == "Ele move-se perto do rio. Do rio, vamos à praia.\n\nO sr. Reis mora nos rios. "


def test_a_trained_pipeline_gives_back_its_treebank(folder):
    scores = json.loads(run("evaluate", folder / "model-last", folder / "train.spacy", "--json"))
    assert [scores[key] for key in ("token_f", "words_f", "sents_f", "dep_las", "pos_acc")] == [1.0] * 5


def test_lemmas_come_from_the_forms_however_the_words_are_written(folder):
    nlp, lemmas = spacy.load(folder / "model-last"), "de o vale , vamos a a praia .".split()
    for text in ("Do vale, vamos à praia.", Doc(nlp.vocab, ["De", *lemmas[1:]])):
        assert [token.lemma_ for token in nlp(text)] == lemmas


def test_a_doc_as_written_keeps_what_the_user_put_on_it(treebank):
    doc = next(iter(read_corpus(treebank, "conllu", spacy.blank("pt"))))
    doc.cats["RIVER"], doc.user_data["author"] = 1.0, "Reis"
    written = as_written(doc)
    assert " do rio" in written.text and (written.cats, written.user_data["author"]) == (
        {"RIVER": 1.0},
        "Reis",
    )


def test_its_output_is_valid(folder, tmp_path, monkeypatch):
    docs = spacy.load(folder / "model-last").pipe(
        ["Ele cala-se. Do rio, vamos à praia", "Vamos à\nfeira (do)"]
    )
    (path := tmp_path / "out.conllu").write_text(format_corpus(docs, "conllu"), encoding="utf-8")
    monkeypatch.setattr(sys, "argv", ["udvalidate", "--lang", "pt", "--level", "2", str(path)])
    assert udvalidate() == 0


def test_the_scores_are_udevals_where_the_tokens_differ(folder, tmp_path):
    sentences = [
        "Ela nos! vale do+-+rio",
        "Tem 12 000 guarda+-+sol+.",
        "O sr+. Reis mora nos vales",
        "Ele cala+-+se à",
    ]
    (path := tmp_path / "test.conllu").write_text(conllu(sentences), encoding="utf-8")
    nlp = spacy.load(folder / "model-last")
    references = list(read_corpus(path, "conllu", nlp))
    found = format_corpus([nlp(written_text(split_docs(references, layers=("conllu",))))], "conllu")
    files = (io.StringIO(text) for text in (path.read_text(encoding="utf-8"), found))
    theirs = udeval.evaluate(*(udeval.load_conllu(file, "", {}) for file in files))
    ours = score_raw_text(nlp, references)
    names = {
        "token_f": "Tokens",
        "words_f": "Words",
        "sents_f": "Sentences",
        "dep_uas": "UAS",
        "dep_las": "LAS",
    }
    assert 0 < ours["words_f"] < 1
    assert {key: ours[key] for key in names} == pytest.approx(
        {key: theirs[name].f1 for key, name in names.items()}
    )


def test_further_training_keeps_the_tokenizer(folder, tmp_path):
    DocBin(docs=[spacy.blank("pt")("do rio")]).to_disk(path := tmp_path / "other.spacy")
    config, _ = continuing_config(folder / "model-last", overrides={"paths.train": str(path)})
    assert init_nlp(config).tokenizer.to_bytes() == (folder / "model-last/tokenizer").read_bytes()
