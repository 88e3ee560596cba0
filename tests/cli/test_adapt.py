import json
import re

import numpy
import pytest
import spacy
import torch
from spacy.tokens import Doc
from spacy.training import Example
from typer.testing import CliRunner

from spacy_dpstruct.cli import app
from spacy_dpstruct.models.batch import SentenceBatch
from spacy_dpstruct.models.score.adapted_scorer import build_adapted_scorer
from spacy_dpstruct.models.score.scheme_scorer import build_scheme_scorer
from spacy_dpstruct.models.score.tag_scorer import build_tag_scorer
from spacy_dpstruct.models.shim import shim_of
from spacy_dpstruct.training.inputs import read_labelled

NEWS = "Maria Lopez paid $4 million for the farm in Texas on March 3, 2019, and sold 40 percent last year."
FRAMES = ["She dropped her {} today.", "Is the {} any good?", "My {} broke.", "We sell the {} in Paris."]


def run(*arguments, status=0):
    result = CliRunner().invoke(app, list(map(str, arguments)))
    assert result.exit_code == status, (result.output, result.exception)
    return result.output


def write(path, label, names, frames=FRAMES):
    records = [
        {"text": frame.format(name), "label": [[frame.index("{"), frame.index("{") + len(name), label]]}
        for frame in frames
        for name in names
    ]
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def entities(doc):
    return [(entity.text, entity.label_) for entity in doc.ents]


def test_evaluate_and_calibrate_can_leave_out_the_types_that_a_corpus_does_not_label(tmp_path):
    labelled, data = (
        write(tmp_path / "a.jsonl", "GPE", ["Lisbon"], ["Anna Berg flew to {}."]),
        tmp_path / "a.spacy",
    )
    run("convert", labelled, data, "--format", "jsonl")
    for options, precision in ([], 0.5), (["--labels", "GPE"], 1.0):
        run("evaluate", "en_dpstruct_core_sm", data, "--thresholds", "-o", tmp_path / "scores.json", *options)
        scores = json.loads((tmp_path / "scores.json").read_text())
        assert scores["ents_p"] == scores["thresholds"]["ner"][4]["p"] == precision
    calibrating = "calibrate", "en_dpstruct_core_sm", data, "-o", tmp_path / "fitted", "--labels"
    assert "No temperature can be fitted" in run(*calibrating, "GPE", status=1)
    assert "--labels takes types" in run(*calibrating, "GEP", status=1)


@pytest.fixture(scope="module")
def adapted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("adapted")
    corpus = write(folder / "gadgets.jsonl", "GADGET", ["Zapper", "Quillpad Mini", "Fonix", "Brewbot"])
    return folder / "model", run("adapt", "en_dpstruct_sm", corpus, folder / "model")


def test_a_new_type_is_learnt_and_all_else_stays(adapted):
    folder, report = adapted
    source, nlp = spacy.load("en_dpstruct_sm"), spacy.load(folder)
    assert entities(nlp("He lent me his Fonix on Monday.")) == [("Fonix", "GADGET"), ("Monday", "DATE")]
    assert entities(nlp(NEWS)) == entities(source(NEWS)) and len(entities(nlp(NEWS))) > 4
    assert nlp.component_names == source.component_names
    for name in set(nlp.component_names) - {"ner"}:
        assert nlp.get_pipe(name).to_bytes(exclude=["vocab"]) == source.get_pipe(name).to_bytes(
            exclude=["vocab"]
        )
    old, new = (
        source.get_pipe("ner").shim.module.state_dict(),
        nlp.get_pipe("ner").shim.module.base.state_dict(),
    )
    assert all(torch.equal(weights, new[name]) for name, weights in old.items())
    sizes = [sum(f.stat().st_size for f in each.rglob("*") if f.is_file()) for each in (source.path, folder)]
    assert sizes[1] < 1.01 * sizes[0]
    assert "Quillpad" not in (folder / "vocab/strings.json").read_text("utf-8")
    assert re.search(r"GADGET +4 +0\.0 +100\.0", report) and "are still found" in report


def test_an_adapted_pipeline_is_adapted_again_and_trained_further(adapted, tmp_path):
    birds = write(tmp_path / "birds.jsonl", "BIRD", ["heron", "owl"], ["The {} flew off.", "I saw a {}."])
    run("adapt", adapted[0], birds, tmp_path / "model", "--dev", birds, "--labels", "BIRD")
    nlp = spacy.load(tmp_path / "model")
    assert entities(nlp("The heron flew off with my Zapper.")) == [("heron", "BIRD"), ("Zapper", "GADGET")]
    example = Example.from_dict(nlp.make_doc("We like tofu."), {"entities": [(8, 12, "FOOD")]})
    assert nlp.get_pipe("ner").update([example], sgd=nlp.resume_training())["ner"] > 0
    assert nlp.get_pipe("ner").labels[-3:] == ("GADGET", "BIRD", "FOOD")
    assert "transitions of ner" in run("weights", tmp_path / "model")


@pytest.mark.parametrize(
    "base",
    [*(lambda n=n: build_tag_scorer(order=n) for n in range(3)), lambda: build_scheme_scorer("iob1")],
)
def test_only_the_scores_of_new_and_revised_labels_change(base):
    torch.manual_seed(0)
    shim = shim_of(build_adapted_scorer(base(), base_labels=2, revised=[1]))
    shim.build(inputs=6, outputs=13)
    for parameter in shim.module.parameters():
        parameter.data.normal_()
    batch = SentenceBatch(numpy.array([3, 2]), torch.device("cpu"), lambda _: numpy.array(list("abcde")))
    words = torch.randn(5, 6)
    old, new = shim.module.base(words, batch), shim.module(words, batch)
    assert torch.equal(new.potentials[..., :5], old.potentials[..., :5])
    assert (new.potentials[..., 5:9] != old.potentials[..., 5:]).all() and new.potentials.shape == (2, 3, 13)
    kept = new.transitions[..., :5, :5]
    if old.transitions is None:
        assert not kept.any()
    else:
        assert torch.equal(kept[: len(old.transitions)], old.transitions[..., :5, :5])


def test_refusals_name_their_cause(adapted, tmp_path):
    corpus = adapted[0].parent / "gadgets.jsonl"
    spacy.blank("en").to_disk(blank := tmp_path / "blank")
    for arguments, message in [
        ((blank, corpus, tmp_path / "out"), "no trained crf_tagger"),
        ((adapted[0], corpus, adapted[0]), "holds the input"),
        ((adapted[0], corpus, tmp_path / "out", "--labels", "GAGDET"), "The corpus has: GADGET"),
        ((adapted[0], corpus, tmp_path / "out"), "0 labelled sentences that the pipeline has not learnt"),
    ]:
        assert message in run("adapt", *arguments, status=1)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "files",
    [
        {"a.txt": "Orla B-PER\nleft O\n"},
        {"a.conll": "\ufeff-DOCSTART- -X- O O\r\n\r\nOrla NNP I-NP I-PER\r\nleft VBD I-VP O\r\n"},
        {
            "a.conll": "# a\n1\tOrla\t_\t_\t_\t_\t2\tnsubj\t_\tname=B-PER\n"
            "2\tleft\t_\t_\t_\t_\t0\troot\t_\tname=O\n"
        },
        {"a.ndjson": '{"text": "Orla left", "label": [[0, 4, "PER"]]}\n'},
        {"a.JSON": '[\n {"text": "Orla left", "label": [[0, 4, "PER"]]}\n]'},
        {"a.txt": "Orla left\n", "a.ann": "T1\tPER 0 4\tOrla\n"},
    ],
)
def test_a_files_format_is_found(files, tmp_path):
    for name, text in files.items():
        (tmp_path / name).write_bytes(text.encode())
    for path in tmp_path, *tmp_path.iterdir():
        (doc,) = read_labelled(spacy.blank("en"), path)
        assert isinstance(doc, Doc) and entities(doc) == [("Orla", "PER")]
