"""From a model's doubts to an annotation tool, and from its answers back to the model."""

import json

import pytest
import spacy
from spacy.cli.train import train as spacy_train
from spacy.tokens import Doc, DocBin
from typer.testing import CliRunner

from spacy_dpstruct.cli import app
from spacy_dpstruct.formats import read_corpus

from ..pipeline.support import ROOT, build, loss_of

TEXTS = [
    "The bank opened on Monday.",
    "Zorp Quux met Blat in Frobnitz.",
    "Yes.",
    "Anna Berg left\nLisbon für immer.",
]


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)))
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture
def texts(tmp_path):
    records = (json.dumps({"text": text, "meta": {"number": number}}) for number, text in enumerate(TEXTS))
    (path := tmp_path / "texts.jsonl").write_text("\n".join(records))
    return path


def test_rank_puts_the_most_entropy_a_word_first(model_path, trained, texts):
    def doubt(text):
        doc = trained(text)
        entropies = trained.get_pipe("semicrf_segmenter").entropy(doc)
        return sum(entropy for _, entropy in entropies) / sum(not token.is_space for token in doc)

    records = [json.loads(line) for line in run("rank", model_path, texts).splitlines()]
    assert [record["text"] for record in records] == sorted(TEXTS, key=doubt, reverse=True)
    for record in records:
        assert TEXTS[record["meta"]["number"]] == record["text"]
        entities = trained(record["text"]).ents
        assert [(s["start"], s["end"], s["label"]) for s in record["spans"]] == [
            (e.start_char, e.end_char, e.label_) for e in entities
        ]
    assert len(run("rank", model_path, texts, "--limit", 2).splitlines()) == 2


@pytest.mark.parametrize("layout", ["prodigy", "doccano", "label-studio"])
def test_what_rank_writes_is_read_back(model_path, trained, texts, layout):
    run("rank", model_path, texts, "--format", layout, "-o", output := texts.with_name("ranked.jsonl"))
    docs = list(read_corpus(output, "jsonl", trained, keep_predicted=True))
    assert sorted(doc.text for doc in docs) == sorted(TEXTS)
    assert all([e.text for e in doc.ents] == [e.text for e in trained(doc.text).ents] for doc in docs)


def test_rank_writes_what_the_tools_import(model_path, texts):
    records = [{"text": text, **({"page": 7} if number else {})} for number, text in enumerate(TEXTS)]
    (array := texts.with_name("array.json")).write_text(json.dumps(records, indent=1))
    rows = [json.loads(line) for line in run("rank", model_path, array, "--format", "doccano").splitlines()]
    assert len({frozenset(row) for row in rows}) == 1
    tasks = json.loads(run("rank", model_path, array, "--format", "label-studio"))
    assert [task["data"]["text"] for task in tasks] == [row["text"] for row in rows]
    scores = [task["predictions"][0]["score"] for task in tasks]
    assert scores == sorted(set(scores)) and scores[0] >= 0 and scores[-1] <= 1


def test_evaluate_trades_recall_for_precision(model_path, project):
    scores = json.loads(run("evaluate", model_path, project / "corpus/dev.spacy", "--thresholds", "--json"))
    lowest, *_, highest = scores["thresholds"]["semicrf_segmenter"]
    assert lowest["r"] >= scores["ents_r"] > highest["r"] and lowest["p"] < scores["ents_p"]


def test_a_sourced_component_learns_a_new_label(tmp_path):
    nlp, _ = build("crf_ents")
    nlp.to_disk(tmp_path / "old")
    doc = Doc(nlp.vocab, ["Bees", "like", "clover", "."], ents=["O", "O", "B-PLANT", "O"])
    DocBin(docs=[doc]).to_disk(corpus := tmp_path / "new.spacy")
    config = spacy.util.load_config(ROOT / "configs/ner_crf.cfg")
    config["nlp"]["pipeline"], config["components"] = (
        ["crf_ents"],
        {"crf_ents": {"source": str(tmp_path / "old")}},
    )
    config["training"].update(max_steps=40, eval_frequency=40, dropout=0.0)
    config["training"]["optimizer"]["learn_rate"]["rate"] = 0.05
    config.to_disk(tmp_path / "config.cfg")
    spacy_train(
        tmp_path / "config.cfg",
        tmp_path / "new",
        overrides={"paths.train": str(corpus), "paths.dev": str(corpus)},
    )
    assert [(e.text, e.label_) for e in spacy.load(tmp_path / "new/model-last")(doc.text).ents] == [
        ("clover", "PLANT")
    ]


@pytest.mark.parametrize("variant", ["crf_ents", "semi_ents"])
def test_rejected_spans_teach_without_a_setting(variant, tmp_path):
    span = {"start": 0, "end": 4, "label": "GPE"}
    (path := tmp_path / "answers.jsonl").write_text(
        json.dumps({"text": "Owls hunt.", "spans": [span], "answer": "reject"})
    )
    for settings, learns in (({}, True), ({"incorrect_spans_key": ""}, False)):
        nlp, _ = build(variant, **settings)
        assert (loss_of(nlp, variant, *read_corpus(path, "jsonl", nlp)) > 0) == learns
