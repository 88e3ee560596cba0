"""The exports of Argilla, INCEpTION and NER Annotator, and rarer ones of Label Studio and doccano."""

import json

import pytest

from spacy_dpstruct.formats import CorpusError, read_corpus, stream_docs
from spacy_dpstruct.formats.summary import Summary

from .samples import spans, tabbed

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

TEXT = "Ada met Bo."
ADA, BO = {"start": 0, "end": 3, "label": "PER"}, {"start": 8, "end": 10, "label": "PET"}
BOTH = [("Ada", "PER"), ("Bo", "PET")]
PAIR = [TEXT, {"entities": [[0, 3, "PER"], [8, 10, "PET"]]}]


def iob(doc):
    return "".join(token.ent_iob_ or "?" for token in doc)


def flat(*responses, **fields):
    """responses: each a user, a status and spans."""
    users, states, values = zip(*responses, strict=True) if responses else (None,) * 3
    answers = {"who.responses": values, "who.responses.users": users, "who.responses.status": states}
    return {"id": "a", "status": "completed", "body": TEXT, **answers, **fields}


def nested(responses, status="completed", **fields):
    responses = {name: [{"value": value, "user_id": "u"}] for name, value in responses.items()}
    return {"id": "a", "fields": {"body": TEXT}, "responses": responses, "status": status, **fields}


@pytest.mark.parametrize(
    "value",
    [
        PAIR,
        [PAIR],
        {"classes": ["PER", "PET"], "annotations": [None, PAIR]},
        [[TEXT, {"words": ["Ada", "met", "Bo", "."], "entities": ["U-PER", "O", "U-PET", "O"]}]],
        [flat(("u", "submitted", [ADA, BO]), **{"mood.responses": ["calm"], "who.suggestion": [ADA]})],
        [nested({"mood": ["calm"], "who": [ADA, BO]}, suggestions={"who": {"value": [BO]}})],
    ],
)
@pytest.mark.parametrize("indent", [None, 1])
def test_layouts_agree(read, value, indent):
    (doc,) = read(json.dumps(value, indent=indent), "jsonl")
    assert (spans(doc.ents), iob(doc)) == (BOTH, "BOBO")


def test_argilla_reads_only_what_was_submitted(read):
    records = [
        flat(("u", "submitted", [ADA]), ("v", "draft", [BO])),
        flat(("u", "submitted", []), id="b"),
        flat(("u", "discarded", [BO]), id="c"),
        flat(id="d", **{"who.suggestion": [BO]}),
    ]
    with pytest.warns(UserWarning):
        assert list(map(iob, read(json.dumps(records), "jsonl"))) == ["BOOO", "OOOO", "????", "????"]
    records = [nested({"who": [ADA]}), nested({"who": [BO]}, "pending", id="b")]
    with pytest.warns(UserWarning):
        assert list(map(iob, read(json.dumps(records), "jsonl"))) == ["BOOO", "????"]


def test_argilla_needs_one_question_and_one_opinion(read):
    text = json.dumps([nested({"who": [ADA], "pets": []}), nested({"who": [], "pets": [BO]}, id="b")])
    with pytest.raises(CorpusError, match="--spans-field pets"):
        read(text, "jsonl")
    assert list(map(iob, read(text, "jsonl", spans_field="pets"))) == ["OOOO", "OOBO"]
    with pytest.raises(CorpusError, match="u and v disagree"):
        read(json.dumps([flat(("u", "submitted", [ADA]), ("v", "submitted", [BO]))]), "jsonl")


def region(span, to_name="text", from_name="label"):
    value = {"start": span["start"], "end": span["end"], "labels": [span["label"]]}
    return {"type": "labels", "to_name": to_name, "from_name": from_name, "value": value}


def task(data, *results):
    return json.dumps([{"data": data, "annotations": [{"result": results}]}])


@pytest.mark.parametrize("address", ["/data/upload/3/9f-my note.txt", "s3://bucket/notes/first.txt"])
def test_label_studio_without_its_text(read, address):
    brief = json.dumps([{"text": address, "label": [region(ADA)["value"]], "annotation_id": 1}])
    for text in task({"text": address}, region(ADA)), brief:
        with pytest.raises(CorpusError, match="record 1: the export lacks the text"):
            read(text, "jsonl")


def test_label_studio_with_two_texts(read):
    data, summary = {"head": "Cat show", "text": TEXT}, Summary()
    text = task(data, region(ADA | {"label": "PET"}, "head"), region(BO))
    assert spans(read(text, "jsonl", summary=summary)[0].ents) == [("Bo", "PET")]
    assert 'not read: the spans on "head"' in summary.lines()
    assert spans(read(text, "jsonl", text_key="head")[0].ents) == [("Cat", "PET")]
    text = task(data, region(ADA, "first", "one"), region(BO, "second", "two"))
    with pytest.raises(CorpusError, match="several texts; --spans-field one or --spans-field two"):
        read(text, "jsonl")
    assert spans(read(text, "jsonl", spans_field="two")[0].ents) == [("Bo", "PET")]


def test_label_studio_regions_of_another_kind_are_not_read_as_no_entity(read):
    remark, other = ({"type": "taxonomy", "value": span | {"taxonomy": [["A"]]}} for span in (ADA, BO))
    assert iob(read(task({"text": TEXT}, region(ADA), remark), "jsonl")[0]) == "BOOO"
    assert iob(read(task({"text": TEXT}, region(ADA), other), "jsonl")[0]) == "B???"


def test_numbered_labels(read, refuse):
    text = json.dumps({"text": TEXT, "label": [[0, 3, 1], [8, 10, 0]]})
    assert spans(read(text, "jsonl")[0].ents) == [("Ada", "1"), ("Bo", "0")]
    for names in "PET,PER", "1=PER, 0=PET":
        assert spans(read(text, "jsonl", tag_names=names)[0].ents) == BOTH
    refuse(text, "jsonl", 1, "0 is a number without a name", tag_names="1=PER")


@pytest.mark.parametrize(
    "value",
    [[{"text": "One", "id": 1}, {"text": "Two"}], ["One", "Two"], [{"data": {"body": "One"}}, ["Two", {}]]],
)
@pytest.mark.parametrize("indent", [None, 1])
def test_texts_to_annotate_may_be_an_array(tmp_path, nlp, value, indent):
    (path := tmp_path / "a.json").write_text(json.dumps(value, indent=indent))
    assert [doc.text for doc in stream_docs(path, nlp)] == ["One", "Two"]


ENTITIES = "#T_SP=de.tudarmstadt.ukp.dkpro.core.api.ner.type.NamedEntity|identifier|value\n"
TAGS = "#T_SP=de.tudarmstadt.ukp.dkpro.core.api.lexmorph.type.pos.POS|PosValue\n"


def webanno(layers, rows):
    return f"#FORMAT=WebAnno TSV 3.3\n{layers}\n\n{tabbed(rows)}"


@pytest.mark.parametrize("format", ["webanno", "columns"])
def test_webanno(read, format):
    rows = r"""
#Text=...
1-1 0-2 🦉 SYM _ _
1-2 3-6 Ada NNP Q1[1] NEW\_PER[1]
1-3 7-11 Lane NNP Q1[1] NEW\_PER[1]
1-4 11-12 \; : _ _

#Text=...
2-1 14-16 Bo NNP * PET
2-2 17-19 Mo NNP * PET
2-3 20-28 Bonn-fan NN * LOC
2-3.1 20-24 Bonn _ * LOC
2-4 29-32 Zed NN * *
"""
    with pytest.warns(UserWarning) as caught:
        (doc,) = read(webanno(TAGS + ENTITIES, rows), format)
    assert ["no label" in str(each.message) for each in caught] == [True, False]  # the other: a split token
    assert [each.text for each in doc.sents] == ["🦉 Ada Lane;", "Bo Mo Bonn-fan Zed"]
    assert spans(doc.ents) == [("Ada Lane", "NEW_PER"), ("Bo", "PET"), ("Mo", "PET"), ("Bonn", "LOC")]
    assert iob(doc) == "OBIOBBBO?"


def test_webanno_layers_and_stacks(read, refuse):
    layers = (
        ENTITIES + "#T_SP=webanno.custom.Quote|\n#T_RL=webanno.custom.Likes|kind|BT_webanno.custom.Quote\n"
    )
    text = webanno(layers, "1-1 0-3 Ada *[1]|*[2] ORG[1]|PER[2] _ _ _\n1-2 4-7 Ltd *[1] ORG[1] * _ _\n")
    with pytest.raises(CorpusError, match=r"--spans-field NamedEntity\.value or --spans-field Quote"):
        read(text, "webanno")
    assert spans(read(text, "webanno", spans_field="Quote")[0].ents) == [("Ltd", "Quote")]
    refuse(text, "webanno", 7, "--spans-key", spans_field="NamedEntity")
    (doc,) = read(text, "webanno", spans_field="NamedEntity", spans_key="sc")
    assert spans(doc.spans["sc"]) == [("Ada Ltd", "ORG"), ("Ada", "PER")]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("1-2 4-6 Bo _", "2 column"),
        ("1-2 4-9 Bo _ _", "do not fit"),
        ("#FORMAT=WebAnno~TSV", "second document"),
    ],
)
def test_broken_webanno(refuse, row, cause):
    refuse(webanno(ENTITIES, f"1-1 0-3 Ada * PER\n{row}\n"), "webanno", 6, cause)


def test_the_files_of_a_folder_must_have_the_same_layer(tmp_path, nlp):
    (tmp_path / "a.tsv").write_text(webanno(ENTITIES, "1-1 0-3 Ada * PER\n"))
    (tmp_path / "b.tsv").write_text(webanno("#T_SP=webanno.custom.Mood|kind\n", "1-1 0-2 Oh glad\n"))
    with pytest.raises(CorpusError, match="several layers"):
        list(read_corpus(tmp_path, "webanno", nlp))


def test_webanno_has_a_file_for_each_annotator(tmp_path, nlp):
    for name, label in {"kim": "PER", "lee": "ORG"}.items():
        (tmp_path / f"{name}.tsv").write_text(webanno(ENTITIES, f"1-1 0-3 Ada * {label}\n"))
    with pytest.raises(CorpusError, match="kim and lee disagree"):
        list(read_corpus(tmp_path, "webanno", nlp))
