"""The corpus reader."""

import pytest
import spacy
from spacy.tokens import Doc, DocBin

from spacy_dpstruct.training.corpus import make_reader

from ..pipeline.support import gold, spans_of


def layers(examples):
    docs = [example.reference for example in examples]
    return (
        [(t.text, t.tag_, t.head.text, t.dep_, t.ent_type_, t.is_sent_start) for doc in docs for t in doc],
        [(span.text, span.label_) for doc in docs for span in doc.spans["constituents"]],
    )


def test_cutting_and_line_breaks_lose_nothing(project):
    nlp, path = spacy.blank("en"), project / "corpus/train.spacy"
    whole = list(make_reader(path)(nlp))
    runs = list(make_reader(path, max_sentences=3, line_breaks=0.5)(nlp))
    assert layers(runs) == layers(whole)
    assert {len(list(example.reference.sents)) for example in runs} == {1, 2, 3}
    assert {t.text for example in runs for t in example.predicted if t.is_space} == {"\n", "\n\n"}
    for example in runs:
        assert [t.text for t in example.predicted if not t.is_space] == [t.text for t in example.reference]
        assert not example.predicted.has_annotation("SENT_START")


def test_no_cut_goes_through_a_span(tmp_path):
    nlp = spacy.blank("en")
    doc = gold(nlp.vocab)
    doc.spans["quote"] = [doc[4:8]]
    DocBin(docs=[doc, gold(nlp.vocab)]).to_disk(tmp_path / "a.spacy")
    examples = list(make_reader(tmp_path, max_sentences=1)(nlp))
    assert [len(example.reference) for example in examples] == [12, 6, 6]
    assert spans_of(examples[2].reference.spans["sc"]) == [(1, 2, "V")]


def test_the_tokenizer_runs_only_when_asked(tmp_path):
    nlp = spacy.blank("en")
    DocBin(docs=[Doc(nlp.vocab, ["Ex", "Rome"], [False, False])]).to_disk(tmp_path / "a.spacy")
    assert [len(next(make_reader(tmp_path, gold_words=given)(nlp)).predicted) for given in (True, False)] == [
        2,
        1,
    ]


@pytest.mark.parametrize(("name", "message"), [("a.spacy", "damaged"), ("a.conllu", "convert")])
def test_a_bad_file_is_named(tmp_path, name, message):
    (tmp_path / name).write_text("1\tOwls\n")
    with pytest.raises(ValueError, match=f"{name}.*{message}"):
        list(make_reader(tmp_path / name)(spacy.blank("en")))
