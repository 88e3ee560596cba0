"""`spacy dpstruct corpus`, on tiny stand-ins for the public corpora."""

import io
import tarfile

import pytest
from spacy.tokens import DocBin
from spacy.vocab import Vocab
from typer.testing import CliRunner

from spacy_dpstruct.cli import app
from spacy_dpstruct.recipes.corpora import CORPORA, SPLITS

pytestmark = pytest.mark.usefixtures("server")  # so that a mistake reaches no real host


def run(*arguments, status=0):
    result = CliRunner().invoke(app, ["corpus", *map(str, arguments)])
    assert result.exit_code == status, (result.output, result.exception)
    return result.output


def read(folder, split):
    return list(DocBin().from_disk(folder / f"{split}.spacy").get_docs(Vocab()))


def spans(group):
    return [(span.text, span.label_) for span in group]


def pack(path, files):
    path.parent.mkdir(exist_ok=True)
    with tarfile.open(path, "w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))


def test_without_a_name_it_lists_the_corpora():
    assert [line.split()[0] for line in run().splitlines()] == list(CORPORA)
    assert "FOLDER" in run("sample", status=1)


def test_ewt_keeps_every_sentence_and_adds_the_trees_that_fit(tmp_path):
    first = (
        "1\tOwls\towl\tNOUN\tNNS\tNumber=Plur\t2\tnsubj\t_\t_\n2\thoot\thoot\tVERB\tVBP\t_\t0\troot\t_\t_\n"
    )
    second = "1\tHush\thush\tINTJ\tUH\t_\t0\troot\t_\t_\n"
    (tmp_path / "ewt").mkdir()
    for name in CORPORA["ewt"].files:
        (tmp_path / "ewt" / name).write_text(f"# newdoc id = email-a\n{second}\n{first}\n")
    rows = "{0} 0 0 [WORD] NNS (TOP(S(NP*) - -\n{0} 0 1 [WORD] VBP (VP*))) - -\n\n".format(
        "ewt/email/00/a.xml"
    )
    pack(tmp_path / "ewt/skeletons.tar.gz", {"data/google/ewt/email/00/a.xml.gold_skel": rows * 2})
    assert "left out" not in run("ewt", tmp_path / "out", "--source", tmp_path)
    (doc,) = read(tmp_path / "out", "dev")
    assert [(token.lemma_, token.head.i) for token in doc] == [("hush", 0), ("owl", 2), ("hoot", 2)]
    assert spans(doc.spans["constituents"]) == [("Owls hoot", "S"), ("Owls", "NP"), ("hoot", "VP")]
    assert [span.text for key in doc.spans if key != "constituents" for span in doc.spans[key]] == ["Hush"]


def test_litbank_is_split_by_novel_and_keeps_nested_spans(tmp_path):
    rows = "{}\tB-PER\tB-FAC\t\n's\tO\tI-FAC\t\nhouse\tO\tI-FAC\t\n\n"
    novels = {"11_alice": "Alice", "32_herland": "Terry", "74_tom": "Tom"}
    pack(tmp_path / "entities.tar.gz", {f"tsv/{key}.tsv": rows.format(name) for key, name in novels.items()})
    assert "differs from the pinned release" in run("litbank", tmp_path / "out", "--source", tmp_path)
    for split, name in zip(SPLITS, novels.values(), strict=True):
        (doc,) = read(tmp_path / "out", split)
        assert spans(doc.spans["sc"]) == [(f"{name} 's house", "FAC"), (name, "PER")]


def test_uner_loses_its_stray_labels_and_a_broken_split_changes_nothing(tmp_path):
    for name in CORPORA["uner-english-ewt"].files:
        (tmp_path / name).write_text(
            "1\tThai\tB-OTH\t-\tx\n2\tin\tO\n3\tOslo\tB-LOC\t-\tx\n4\t.\tB-O\t-\tx\n"
        )
    arguments = "uner-english-ewt", tmp_path / "out", "--source", tmp_path
    run(*arguments)
    (tmp_path / "en_ewt-ud-train.iob2").write_text("1\tBergen\tB-LOC\n")
    (tmp_path / "en_ewt-ud-test.iob2").write_bytes(b"1\t\xff\tO\n")
    assert "en_ewt-ud-test.iob2, line 1" in run(*arguments, status=1)
    assert spans(read(tmp_path / "out", "train")[0].ents) == [("Oslo", "LOC")]


def test_raw_text_becomes_docs_without_annotation(tmp_path, monkeypatch):
    texts = {split: [f"A {split} text.\n\nMore."] for split in SPLITS}
    monkeypatch.setattr("spacy_dpstruct.recipes.conversion.read_texts", lambda folder: texts)
    for name in CORPORA["raw-english"].files:
        (tmp_path / name).touch()
    run("raw-english", tmp_path / "out", "--source", tmp_path)
    (doc,) = read(tmp_path / "out", "test")
    assert [doc.text] == texts["test"] and not doc.has_annotation("SENT_START")
