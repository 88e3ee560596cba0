"""From annotation tools and back to them."""

import json
from contextlib import nullcontext
from unittest.mock import ANY

import pytest
from spacy.tokens import DocBin, Span
from spacy.tokens.underscore import Underscore

from spacy_dpstruct.formats import CorpusError, format_corpus, read_corpus, stream_docs, to_record

from .samples import spans

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

TEXT = "Ada left."
REGION = {"type": "labels", "value": {"start": 0, "end": 3, "text": "Ada", "labels": ["PER"]}}
LAYOUTS = ["jsonl", "prodigy", "doccano", "label-studio"]


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def iob(doc):
    return "".join(token.ent_iob_ or "?" for token in doc)


@pytest.mark.parametrize(
    "record",
    [
        {"text": TEXT, "label": [[0, 3, "PER"]], "Comments": []},
        {"data": TEXT, "label": [[0, 3, "PER"]]},
        {"text": TEXT, "labels": [[0, 3, "PER"]]},
        {"text": TEXT, "label": [], "entities": [{"start_offset": 0, "end_offset": 3, "label": "PER"}]},
        {"text": TEXT, "label": [REGION["value"]], "annotation_id": 1},
        {"data": {"body": TEXT}, "annotations": [{"result": [REGION, {"type": "relation"}]}]},
        {"data": {"text": TEXT}, "completions": [{"result": [REGION]}, {"was_cancelled": True}]},
        {"tokens": ["Ada", "left", "."], "ner_tags": ["B-PER", "O", "O"], "pos_tags": [3, 1, 2]},
        {"text": TEXT, "words": ["Ada", "left", "."], "labels": ["S-PER", "O", "O"]},
    ],
)
def test_layouts_agree(read, record):
    for content in lines(record), json.dumps([record], indent=2):
        (doc,) = read(content, "jsonl")
        assert (iob(doc), spans(doc.ents)) == ("BOO", [("Ada", "PER")])
    (doc,) = read(lines(record), "jsonl", spans_key="sc")
    assert spans(doc.spans["sc"]) == [("Ada", "PER")]


def test_numbered_tags_need_their_names(read, refuse):
    text = lines({"tokens": ["Ada", "left"], "ner_tags": [1, 0]})
    refuse(text, "jsonl", 1, "--tag-names")
    (doc,) = read(text, "jsonl", tag_names="O,B-PER")
    assert (iob(doc), doc.has_unknown_spaces) == ("BO", True)
    refuse(lines({"tokens": ["Ada", "left"], "ner_tags": ["O"]}), "jsonl", 1, "2 words, but 1 tags")


def test_label_studio_tasks_that_are_not_done(read):
    tasks = [
        {"annotations": [{"result": []}, {"result": [REGION], "ground_truth": True}, {"result": []}]},
        {"annotations": [{"result": [], "was_cancelled": True}]},
        {"annotations": [], "predictions": [{"result": [REGION]}]},
    ]
    with pytest.warns(UserWarning) as caught:
        docs = read(json.dumps([{"data": {"text": TEXT}, **task} for task in tasks]), "jsonl")
    assert list(map(iob, docs)) == ["BOO", "???"]
    assert [str(warning.message)[-8:] for warning in caught] == ["record 2", "record 3"]
    with pytest.raises(CorpusError, match="record 2: expected"):
        read(json.dumps([{"text": TEXT}, {}]), "jsonl")


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"_view_id": "ner"}, "B??"),
        ({"_view_id": "blocks", "_is_binary": True}, "B??"),
        ({"_view_id": "ner_manual"}, "BOO"),
        ({"_view_id": "ner", "incomplete": False}, "BOO"),
    ],
)
def test_a_yes_to_one_span_leaves_the_rest_unknown(read, fields, expected):
    record = {"text": TEXT, "spans": [{"start": 0, "end": 3, "label": "PER"}], "answer": "accept", **fields}
    assert list(map(iob, read(lines(record, record | {"spans": []}), "jsonl"))) == [expected, "OOO"]


def test_utf16_offsets(read):
    def record(text, start, end):
        return {"text": text, "spans": [{"start": start, "end": end, "label": "X"}]}

    # The second line fits in either unit, so the first decides.
    text = lines(record("🦉 Ada left", 3, 6), record("🦉🦉 a b", 5, 6))
    with pytest.warns(UserWarning, match="UTF-16"):
        assert [doc.ents[0].text for doc in read(text, "jsonl")] == ["Ada", "a"]
    assert [doc.ents[0].text for doc in read(text, "jsonl", offsets="utf16")] == ["Ada", "a"]
    assert read(lines(record("🦉🦉 a b", 5, 6)), "jsonl")[0].ents[0].text == "b"
    for text, start in ("🦉🦉 a b", 5), ("🦉 a b", 2):  # doccano's habit, unless it does not fit
        assert read(lines({"text": text, "label": [[start, start + 1, "X"]]}), "jsonl")[0].ents[0].text == "a"


def test_long_texts_are_split_between_spans(read):
    text = "\nAda left. Yahoo! Japan grew.\n\nA title\nOwls hunt."
    record = {"text": text, "id": 4, "label": [[11, 23, "ORG"], [39, 43, "BIRD"]], "incomplete": True}
    docs = read(lines(record), "jsonl", split_sentences=True, sentences_per_doc=3, spans_key="sc")
    assert [[sentence.text.strip() for sentence in doc.sents] for doc in docs] == [
        ["Ada left.", "Yahoo! Japan grew.", "A title"],
        ["Owls hunt."],
    ]
    assert "".join(doc.text for doc in docs) == text
    assert [spans(doc.spans["sc"]) for doc in docs] == [[("Yahoo! Japan", "ORG")], [("Owls", "BIRD")]]
    assert [doc.spans["sc_incomplete"][0].text.strip() for doc in docs] == [doc.text.strip() for doc in docs]
    assert to_record(docs[1], "doccano", spans_key="sc") == {
        "dpstruct_predicted": ANY,
        "text": "Owls hunt.",
        "id": 4,
        "text_start": 39,
        "label": [[0, 4, "BIRD"]],
    }


@pytest.mark.parametrize("spans_key", [None, "sc"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_round_trip_keeps_spans_and_fields(read, layout, spans_key):
    marks = [(2, 11, "PER"), *[(2, 5, "FIRST")] * bool(spans_key)]
    own = {"id": "a7", "meta": {"source": ["é", 1]}, "answer": "accept", "relations": [{"head": 0}]}
    records = [
        {"text": "🦉 Ada Byron\u2028left", **own, "_task_hash": 5}
        | {"spans": [dict(zip(("start", "end", "label"), mark, strict=True)) for mark in marks]},
        {"text": "Owls hunt.", "spans": []},
    ]
    docs = read(lines(*records), "jsonl", spans_key=spans_key)
    text = format_corpus(docs, layout, spans_key=spans_key)
    with pytest.warns(UserWarning, match="model-labelled") if layout == "label-studio" else nullcontext():
        again = read(text, layout, spans_key=spans_key)
    written = [json.loads(json.dumps(to_record(doc, "jsonl", spans_key=spans_key))) for doc in again]
    for record in written:
        record.pop("tokens", None)  # Prodigy's
    assert {key: value for key, value in written[1].items() if value != ""} == records[1]
    assert [span["text"] for span in written[0].pop("spans")] == ["Ada Byron", "Ada"][: len(marks)]
    assert written[0] == {"text": records[0]["text"], **own}


def test_unknown_and_rejected_spans_are_kept_or_reported(read):
    marks = [{"start": 0, "end": 3, "label": "PER"}, {"start": 4, "end": 8, "label": "X", "answer": "reject"}]
    docs = read(lines({"text": TEXT, "spans": marks, "incomplete": True}), "jsonl")
    (again,) = read(format_corpus(docs, "jsonl"), "jsonl")
    assert (iob(again), spans(again.spans["incorrect_spans"])) == ("B??", [("left", "X")])
    with pytest.warns(UserWarning) as caught:
        format_corpus(docs, "doccano")
    assert [str(warning.message).split()[3] for warning in caught] == ["unknown", "rejected"]


def test_records_have_each_tools_fields(nlp, monkeypatch):
    monkeypatch.setitem(Underscore.span_extensions, "confidence", (None, None, lambda span: 0.75, None))
    doc = nlp("🦉 Ada")
    doc.ents = [Span(doc, 1, 2, "PER")]
    place = {"start": 2, "end": 5, "text": "Ada"}
    prodigy = to_record(doc, "prodigy", score=0.5)
    assert prodigy["spans"] == [place | {"label": "PER", "score": 0.75, "token_start": 1, "token_end": 1}]
    assert (prodigy["tokens"][1], prodigy["meta"]) == (place | {"id": 1, "ws": False}, {"score": 0.5})
    assert to_record(doc, "doccano") == {"text": doc.text, "label": [[3, 6, "PER"]]}
    region = {"id": "span0", "from_name": "label", "to_name": "text", "type": "labels", "score": 0.75}
    assert to_record(doc, "label-studio", score=0.5) == {
        "data": {"text": doc.text},
        "predictions": [{"result": [region | {"value": place | {"labels": ["PER"]}}], "score": 0.5}],
    }


def test_streaming_gives_fresh_docs_one_at_a_time(tmp_path, nlp):
    record = {"text": TEXT, "id": 1, "label": [[0, 3, "OLD"]], "answer": "accept"}
    (tmp_path / "a.jsonl").write_text(lines(record) + "broken\n")
    docs = stream_docs(tmp_path / "a.jsonl", nlp)
    (doc,) = DocBin(store_user_data=True, docs=[next(docs)]).get_docs(nlp.vocab)
    assert (iob(doc), json.loads(json.dumps(to_record(doc, "jsonl")))) == (
        "???",
        {"text": TEXT, "id": 1, "original_label": [[0, 3, "OLD"]], "original_answer": "accept"},
    )
    with pytest.raises(CorpusError, match="line 2"):
        next(docs)
    (tmp_path / "a.txt").write_text("One\n\nTwo\n")
    assert [doc.text for doc in stream_docs(tmp_path / "a.txt", nlp)] == ["One", "Two"]


@pytest.fixture
def brat(tmp_path, nlp):
    def brat(text, annotations, **options):
        (tmp_path / "a.txt").write_bytes(text.encode())
        (tmp_path / "a.ann").write_bytes(annotations.encode())
        return list(read_corpus(tmp_path, "brat", nlp, **options))

    return brat


@pytest.mark.parametrize(
    ("start", "ending", "offset"),
    [("", "\n", 7), ("", "\r\n", 8), ("", "\r\n", 7), ("\ufeff", "\n", 8), ("", "\n", 8)],
)
def test_brat_offsets_as_any_system_counted_them(brat, start, ending, offset):
    (doc,) = brat(f"{start}🦉 hunt{ending}Ada left", f"T1\tPER {offset} {offset + 3}\tAda{ending}A1\tSure T1")
    assert (spans(doc.ents), [each.text for each in doc.sents]) == (
        [("Ada", "PER")],
        ["🦉 hunt\n", "Ada left"],
    )


def test_brat_fragments(brat):
    with pytest.warns(UserWarning, match=r"discontinuous.*T2 \(red ... owls\)"):
        (doc,) = brat(
            "New\nYork has red or old owls", "T1\tLOC 0 3;4 8\tNew York\nT2\tX 13 16;24 28\tred owls"
        )
    assert (iob(doc), len(list(doc.sents))) == ("BIIO?OO?", 1)


@pytest.mark.parametrize(
    ("line", "cause"),
    [("T2\tX 0 3\tBob", "T2 covers 'Ada'"), ("T2\tX 0 8\tAda left", "--spans-key"), ("Ada PER", "expected")],
)
def test_broken_brat_files(brat, line, cause):
    with pytest.raises(CorpusError, match=rf"a\.ann, line \d: .*{cause}"):
        brat(TEXT, f"T1\tPER 0 3\tAda\n{line}\n")
