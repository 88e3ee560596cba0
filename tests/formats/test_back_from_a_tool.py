"""What goes to a tool keeps the record's own fields, and what comes back is gold only if it was reviewed."""

import json

import pytest
from spacy.tokens import Span

from spacy_dpstruct.formats import CorpusError, format_corpus, stream_docs, to_record

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def iob(doc):
    return "".join(token.ent_iob_ or "?" for token in doc)


@pytest.fixture
def predict(tmp_path, nlp):
    """Gives the Docs of some records, each with its first word as a predicted entity."""

    def predict(*records, **options):
        (path := tmp_path / "pool.jsonl").write_text(lines(records))
        docs = list(stream_docs(path, nlp, **options))
        for doc in docs:
            doc.ents = [Span(doc, 0, 1, "PER")]
        return docs

    return predict


@pytest.mark.parametrize(
    ("layout", "moved"),
    [
        ("jsonl", {"text", "spans"}),
        ("label-studio", {"text", "spans"}),
        ("prodigy", {"text", "spans", "tokens", "relations", "answer"}),
        ("doccano", {"text", "spans", "label", "filename"}),
    ],
)
def test_no_own_field_is_dropped_or_overwritten(predict, read, layout, moved):
    own = {
        "text": "A title",
        "tokens": ["Ada", "sang"],
        "relations": [[0, 1]],
        "answer": "Ada",
        "label": "music",
    }
    own |= {"score": 5, "meta": {"score": 4}, "spans": [[4, 8, "OLD"]], "filename": "a.txt"}
    (doc,) = predict({"body": "Ada sang", **own}, text_key="body")
    record = to_record(doc, layout, score=0.5)
    fields = record.get("data", record)
    assert (fields["text"], fields["meta"].pop("dpstruct_score", fields.get("dpstruct_score", 0.5))) == (
        "Ada sang",
        0.5,
    )
    assert {key: fields[f"original_{key}" if key in moved else key] for key in own} == own
    with pytest.warns(UserWarning, match='"text" as "original_text"'):
        text = format_corpus([doc], layout)
    assert iob(read(text, "jsonl", keep_predicted=True)[0]) == "BO"


def test_export_gives_back_a_converted_records_tokens_relations_and_answer(read):
    tokens = [{"text": "Ada", "start": 0, "end": 3, "id": 0, "ws": False}]
    own = {"text": "Ada", "tokens": tokens, "relations": [{"head": 0, "child": 0}], "answer": "accept"}
    docs = read(lines([own | {"spans": [{"start": 0, "end": 3, "label": "PER"}]}]), "jsonl")
    for layout in "jsonl", "prodigy":
        record = json.loads(format_corpus(docs, layout))
        assert {key: record[key] for key in own} == own


def test_every_record_for_doccano_has_every_key_and_no_null(predict):
    docs = predict({"text": "Ada", "meta": {"page": 7}, "year": None}, {"text": "Bo", "year": 1990})
    first, second = map(json.loads, format_corpus(docs, "doccano").splitlines())
    assert first.keys() == second.keys()
    assert (first["year"], second["year"], second["meta"]) == ("", 1990, "")


def test_label_studio_takes_only_a_score_from_0_to_1(predict):
    with pytest.raises(ValueError, match="from 0 to 1"):
        to_record(*predict({"text": "Ada"}), "label-studio", score=1.4)


def test_predictions_that_come_back_unchanged_from_doccano_are_not_gold(predict, read):
    docs = predict({"text": "🦉 Ada sang"}, {"text": "Bo left"}, {"text": "Cy ran"})
    sent = [json.loads(line) | {"Comments": []} for line in format_corpus(docs, "doccano").splitlines()]
    with pytest.raises(CorpusError, match="--keep-predicted"):
        read(lines(sent), "jsonl")
    sent[1]["label"], sent[2]["annotation_approver"] = [], "kim"
    with pytest.warns(UserWarning, match=r"1 line.* nobody changed .* line 1"):
        assert list(map(iob, read(lines(sent), "jsonl"))) == ["???", "OO", "BO"]
    assert list(map(iob, read(lines(sent), "jsonl", keep_predicted=True))) == ["BOO", "OO", "BO"]


@pytest.mark.parametrize("layout", ["jsonl", "prodigy"])
def test_an_earlier_answer_does_not_vouch_for_new_predictions(predict, read, layout):
    sent = [
        to_record(doc, layout)
        for doc in predict({"text": "Ada sang", "answer": "accept"}, {"text": "Bo left"})
    ]
    with pytest.warns(UserWarning, match="2 line.* model-labelled"):
        assert list(map(iob, read(lines(sent), "jsonl"))) == ["BO", "BO"]
    sent[1]["answer"] = "accept"
    with pytest.warns(UserWarning, match="nobody changed"):
        assert list(map(iob, read(lines(sent), "jsonl"))) == ["??", "BO"]


def test_unannotated_texts_do_not_come_back_from_doccano_as_texts_without_entities(nlp, read):
    with pytest.raises(CorpusError, match="--keep-predicted"):
        read(lines([to_record(nlp("Ada sang"), "doccano")]), "jsonl")
