"""Offsets that were counted in another way, and texts that several people labelled."""

import json

import pytest

from spacy_dpstruct.formats import CorpusError, read_corpus

from .samples import spans

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

NAMES = {"Zoë Brandt sails to Málaga today.": ["Zoë Brandt", "Málaga"], "Ask Tom, not me.": ["Tom"]}


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def counted(names, size=len, shift=(0, 0), quoted=False):
    def span(text, name):
        start = size(text[: text.index(name)])
        edges = {"start": start + shift[0], "end": start + size(name) + shift[1], "label": "X"}
        return edges | {"text": name} if quoted else edges

    return lines(*({"text": text, "spans": [span(text, name) for name in names[text]]} for text in names))


def in_bytes(text):
    return len(text.encode())


@pytest.mark.parametrize("quoted", [False, True])
@pytest.mark.parametrize(
    ("names", "size", "end", "advice", "options"),
    [
        (NAMES, len, -1, "--inclusive-ends", {"inclusive_ends": True}),
        (NAMES, in_bytes, 0, "--offsets bytes", {"offsets": "bytes"}),
        (
            NAMES,
            in_bytes,
            -1,
            "--offsets bytes --inclusive-ends",
            {"offsets": "bytes", "inclusive_ends": True},
        ),
        ({"昨天 李明 去了 北京": ["李明", "北京"]}, in_bytes, 0, "--offsets bytes", {"offsets": "bytes"}),
    ],
)
def test_other_ways_of_counting_are_refused_with_their_option(
    read, names, size, end, advice, options, quoted
):
    text = counted(names, size, (0, end), quoted)
    with pytest.raises(CorpusError, match=f"line 1: .* they fit with {advice}$"):
        read(text, "jsonl")
    assert [[each.text for each in doc.ents] for doc in read(text, "jsonl", **options)] == list(
        names.values()
    )


def test_offsets_that_no_option_mends_are_refused(read):
    with pytest.raises(CorpusError, match=r"3 of 3 spans miss their words.* count from 1"):
        read(counted(NAMES, shift=(1, 0)), "jsonl")


@pytest.mark.parametrize(
    "names",
    [
        NAMES
        | {"Annas Hund bellt.": ["Anna"], "Peters Katze auch.": ["Peter"]}
        | {"Ada met Bo.": ["Ada", "Bo"]},
        {"철수는 서울에 갔다": ["철수", "서울"], "영희가 부산을 떠났다": ["영희", "부산"]},
    ],
)
def test_spans_that_are_meant_to_end_inside_words_are_read(read, names):
    with pytest.warns(UserWarning, match="token split"):
        docs = read(counted(names), "jsonl")
    assert [[each.text for each in doc.ents] for doc in docs] == list(names.values())


TEXT = "Ada met Bo."
ADA, BO = {"start": 0, "end": 3, "label": "PER"}, {"start": 8, "end": 10, "label": "PER"}


def task(*versions):
    results = [
        {"completed_by": name, "result": [{"value": each} for each in marks]} for name, marks in versions
    ]
    return lines({"data": {"text": TEXT}, "annotations": results})


def rows(key):
    return lambda *versions: lines(*({"text": TEXT, "spans": marks, key: name} for name, marks in versions))


def users(*versions):
    marks = [each | {"user": name} for name, marks in versions for each in marks]
    return lines({"text": TEXT, "annotations": marks})


@pytest.mark.parametrize("layout", [task, rows("_annotator_id"), rows("annotator"), users])
def test_annotators_who_disagree_need_a_choice(read, layout):
    text = layout(("kim", [ADA]), ("lee", [BO]))
    with pytest.raises(CorpusError, match=r"kim and lee disagree on 'Ada' as PER.* --annotator kim,lee"):
        read(text, "jsonl")
    for choice, names in {
        "kim": ["Ada"],
        "max,lee,kim": ["Bo"],
        "last": ["Bo"],
        "all": ["Ada", "Bo"],
    }.items():
        (doc,) = read(text, "jsonl", annotator=choice)
        assert [each.text for each in doc.ents] == names
    (doc,) = read(layout(("kim", [ADA, BO]), ("lee", [BO, ADA])), "jsonl")
    assert len(doc.ents) == 2
    assert len(read(text, "jsonl", without_gold=True)) == 1


def test_repeated_texts_and_yes_or_no_answers_are_no_disagreement(read):
    assert len(read(lines({"text": TEXT, "spans": [ADA]}, {"text": TEXT, "spans": [BO]}), "jsonl")) == 2
    assert len(read(lines({"text": TEXT, "spans": [ADA], "id": 1}) * 2, "jsonl")) == 2
    asked = {"text": TEXT, "_input_hash": 5, "_view_id": "ner", "answer": "accept"}
    assert len(read(lines(asked | {"spans": [ADA]}, asked | {"spans": [BO]}), "jsonl")) == 2


@pytest.mark.parametrize("format", ["jsonl", "brat"])
def test_a_file_or_folder_for_each_annotator(tmp_path, nlp, format):
    for name, (start, end) in {"kim": (0, 3), "lee": (8, 10)}.items():
        if format == "jsonl":
            (tmp_path / f"{name}.jsonl").write_text(
                lines({"id": 1, "text": TEXT, "label": [[start, end, "X"]]})
            )
        else:
            (tmp_path / name).mkdir()
            (tmp_path / name / "a.txt").write_text(TEXT)
            (tmp_path / name / "a.ann").write_text(f"T1\tX {start} {end}\t{TEXT[start:end]}\n")
    with pytest.raises(CorpusError, match="kim and lee disagree"):
        list(read_corpus(tmp_path, format, nlp))
    assert [spans(doc.ents) for doc in read_corpus(tmp_path, format, nlp, annotator="lee")] == [[("Bo", "X")]]
