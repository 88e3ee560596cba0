"""Annotations and confidences in other processes and in other Docs."""

import pickle
import subprocess
import sys

import pytest
from spacy.tokens import Doc, DocBin

from ..pipeline.support import annotations, confidences

TEXTS = ["The train left Lisbon at noon. It was late.", "", "Did the bank open in March?"]

READER = """
import pickle, sys, spacy, spacy_dpstruct
from spacy.tokens import Doc, DocBin
vocab = spacy.blank("en").vocab
assert not spacy.tokens.Span.has_extension("labels")
spacy_dpstruct.register_extensions()
raw, pickled, packed = pickle.load(sys.stdin.buffer)
for doc in (Doc(vocab).from_bytes(raw), pickle.loads(pickled), *DocBin().from_bytes(packed).get_docs(vocab)):
    spans = [*doc.ents, *doc.spans["constituents"]]
    trees = [s._.parse_string for s in doc.sents]
    print(trees, [t._.dep_confidence for t in doc], [s._.confidence for s in spans])
"""

WORKERS = """
import multiprocessing, sys, spacy, torch

def read(doc):
    return doc.to_json(), [round(t._.dep_confidence, 3) for t in doc]

if __name__ == "__main__":
    torch.set_num_threads(2)
    nlp = spacy.load(sys.argv[1])
    texts = ["The train left Lisbon at noon, and the bank in the old town was shut. It was late.", ""] * 200
    expected = [read(doc) for doc in nlp.pipe(texts)]
    for method in ("fork", "spawn"):
        multiprocessing.set_start_method(method, force=True)
        assert [read(doc) for doc in nlp.pipe(texts, n_process=2, batch_size=100)] == expected, method
        print(method)
"""


def test_saved_docs_read_the_same_in_a_new_process(trained):
    doc = trained(TEXTS[0])
    forms = doc.to_bytes(), pickle.dumps(doc), DocBin(docs=[doc], store_user_data=True).to_bytes()
    output = subprocess.run([sys.executable, "-c", READER], input=pickle.dumps(forms), capture_output=True)
    spans = [*doc.ents, *doc.spans["constituents"]]
    parts = (
        [s._.parse_string for s in doc.sents],
        [t._.dep_confidence for t in doc],
        [s._.confidence for s in spans],
    )
    assert output.stdout.decode().splitlines() == [" ".join(map(str, parts))] * 3, output.stderr.decode()


def test_workers_agree_with_a_parent_that_has_used_threads(model_path, tmp_path):
    (tmp_path / "workers.py").write_text(WORKERS)
    command = [sys.executable, tmp_path / "workers.py", model_path]
    output = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert output.stdout.split() == ["fork", "spawn"], output.stderr


@pytest.mark.filterwarnings("error")
def test_confidences_follow_their_words_into_joined_and_cut_docs(trained):
    docs = list(trained.pipe(TEXTS))
    joined = Doc.from_docs(docs)
    assert [t._.dep_confidence for t in joined] == [t._.dep_confidence for doc in docs for t in doc]
    assert [s._.confidence for s in joined.ents] == [s._.confidence for doc in docs for s in doc.ents]
    sentence = list(docs[0].sents)[1]
    cut = sentence.as_doc(copy_user_data=True)
    assert [t._.tag_confidence for t in cut] == [t._.tag_confidence for t in sentence]


def test_without_user_data_trees_and_group_scores_remain(trained):
    doc = trained(TEXTS[0])
    (loaded,) = DocBin().from_bytes(DocBin(docs=[doc]).to_bytes()).get_docs(trained.vocab)
    assert annotations(loaded) == annotations(doc) and set(confidences(loaded)) == {None}
    assert list(loaded.spans["constituents"].attrs["scores"]) == doc.spans["constituents"].attrs["scores"]
