import json

import pytest

from .samples import JSONL, spans

TEXT = "Ann left Lisbon\n\nat noon"


def line(*marked, text=TEXT, **fields):
    keys = ("start", "end", "label", "answer")
    return (
        json.dumps(
            {"text": text, "spans": [dict(zip(keys, span, strict=False)) for span in marked], **fields}
        )
        + "\n"
    )


def iob(doc):
    return "".join(token.ent_iob_ or "?" for token in doc)


def test_a_line_is_a_doc_without_sentences(read):
    first, second = read(JSONL, "jsonl")
    assert (spans(first.ents), iob(first)) == ([("New York", "LOC")], "OOBIO")
    assert second.text == "Owls hunt.\n\nBees hum."
    assert not second.has_annotation("SENT_START")
    assert not second.has_unknown_spaces


def test_incomplete_text_and_wrong_spans(read):
    text = line((0, 3, "PER"), (9, 15, "PER", "reject"), incomplete=True)
    (doc,) = read(text, "jsonl")
    assert (iob(doc), spans(doc.spans["incorrect_spans"])) == ("B?????", [("Lisbon", "PER")])
    (doc,) = read(text, "jsonl", spans_key="sc")
    assert (iob(doc), spans(doc.spans["sc"])) == ("??????", [("Ann", "PER")])
    assert spans(doc.spans["sc_incomplete"]) == [(TEXT, "")]


def test_answers_on_whole_texts(read):
    text = line((0, 3, "LOC"), answer="reject") + line(answer="ignore") + line(answer="reject")
    with pytest.warns(UserWarning, match=r"2 line\(s\) left out.*line 2"):
        (doc,) = read(text, "jsonl")
    assert (iob(doc), spans(doc.spans["incorrect_spans"])) == ("??????", [("Ann", "LOC")])


def test_text_without_spans_is_unannotated_unless_accepted(read):
    with pytest.warns(UserWarning, match="unannotated"):
        docs = read('{"text": "Hi"}\n{"text": "Hi", "answer": "accept"}\n', "jsonl")
    assert list(map(iob, docs)) == ["?", "O"]


def test_offsets_inside_a_token_split_it(read):
    with pytest.warns(UserWarning, match="token split"):
        (doc,) = read(line((4, 8, "LOC"), text="🦉 ExRomeish too"), "jsonl")
    assert [token.text_with_ws for token in doc] == ["🦉 ", "Ex", "Rome", "ish ", "too"]
    assert spans(doc.ents) == [("Rome", "LOC")]


def test_whitespace_edges_are_trimmed_with_one_warning(read):
    with pytest.warns(UserWarning, match="trimmed") as caught:
        docs = read(line((8, 17, "LOC"), (9, 15, "LOC")) * 2, "jsonl")
    assert len(caught) == 1
    assert spans(docs[1].ents) == [("Lisbon", "LOC")]


def test_overlaps_need_a_span_group(read, refuse):
    text = line((0, 3, "PER"), (0, 8, "EVENT"))
    refuse(text, "jsonl", 1, "--spans-key")
    (doc,) = read(text, "jsonl", spans_key="sc")
    assert spans(doc.spans["sc"]) == [
        ("Ann left", "EVENT"),
        ("Ann", "PER"),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (line()[:-4], "not one JSON object"),
        ("[" * 100_000, "nested too deeply"),
        ('{"txt": "a"}', '"text"'),
        ('{"text": "\\ud83e"}', "surrogate"),
        ('{"text": "a", "label": [[0, 1]]}', "a span needs"),
        ('{"text": "a b", "spans": [{"start": 2, "end": 3, "label": "X", "text": "a"}]}', "covers 'b'"),
        (line((0, 3)), "a span needs"),
        (line((0, 99, "X")), "outside the text"),
        (line((0.5, 3, "X")), "whole numbers"),
        (line((0, 3, "")), '"label"'),
        (line((15, 17, "X")), "only whitespace"),
        (line((0, 3, "X"), text="Zoe\u0308"), "its accent"),
        (line((0, 3, "X"), (0, 3, "X", "reject")), "both accepted and rejected"),
        (line(answer="maybe"), '"answer"'),
        (line(incomplete="no"), '"incomplete"'),
    ],
    ids=lambda value: value[:30],
)
def test_broken_lines(refuse, text, cause):
    refuse(line() + text, "jsonl", 2, cause)
