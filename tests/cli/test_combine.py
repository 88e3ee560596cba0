import itertools
import random
import re

import numpy
import pytest
import spacy
import torch
from spacy.tokens import Doc, DocBin, Span
from spacy.training import Example

from spacy_dpstruct.models.batch import SequenceScores
from spacy_dpstruct.tasks import biluo
from spacy_dpstruct.tasks.chunks import Chunks
from spacy_dpstruct.training.combining import combine
from spacy_dpstruct.training.corpus import read_docs
from spacy_dpstruct.training.source_model import expect

from .test_adapt import entities, run, write

NLP = spacy.blank("en")


def labelled(text, *spans, **options):
    doc = Doc(NLP.vocab, text.split(), **options)
    doc.ents = [Span(doc, *span) for span in spans]
    return doc


def test_the_e_step_equals_enumeration():
    torch.manual_seed(0)
    scores = SequenceScores(torch.randn(8, 3), torch.randn(3, 3), torch.randn(3), torch.randn(3))
    scores.transitions[0, 2] = scores.start[2] = -torch.inf
    emissions, steps, first, last = (each.double().numpy() for each in scores)
    tags, pairs, start = numpy.zeros((8, 3)), numpy.zeros((3, 3)), numpy.zeros(3)
    for words in [0, 1, 2], [3], [4, 5, 6, 7]:
        paths = [list(path) for path in itertools.product(range(3), repeat=len(words))]
        odds = numpy.exp(
            [
                emissions[words, p].sum() + steps[p[:-1], p[1:]].sum() + first[p[0]] + last[p[-1]]
                for p in paths
            ]
        )
        for path, probability in zip(paths, odds / odds.sum(), strict=True):
            tags[words, path] += probability
            start[path[0]] += probability
            for pair in itertools.pairwise(path):
                pairs[pair] += probability
    counts = expect(scores, Chunks(numpy.isin(numpy.arange(8), [0, 3, 4]), 100))
    for found, expected in zip(counts, (tags, pairs, start), strict=True):
        assert found.numpy() == pytest.approx(expected, abs=1e-5)


def test_trust_is_learnt_and_the_result_beats_every_source(tmp_path):
    rng, sources, truth = random.Random(0), {0.1: [], 0.15: [], 0.2: [], 0.5: []}, []
    for number in range(300):
        text, label = f"Then N{number} met us again", rng.choice("AB")
        truth.append([(f"N{number}", label)])
        for noise, docs in sources.items():
            wrong = rng.choice([[], [(1, 2, "AB".replace(label, ""))]])
            docs.append(labelled(text, *(wrong if rng.random() < noise else [(1, 2, label)])))
    for noise, docs in sources.items():
        DocBin(docs=docs).to_disk(tmp_path / f"{noise}.spacy")
    report = run("combine", *sorted(tmp_path.iterdir()), "--output", tmp_path / "all.spacy")
    for noise in sources:
        recalls = re.findall(rf"{noise}\.spacy +[AB] +\S+ +(\S+)", report)
        assert [float(each) for each in recalls] == pytest.approx([1 - noise] * 2, abs=0.1)
    combined = list(read_docs(NLP, tmp_path / "all.spacy"))
    errors = [
        sum(entities(d) != t for d, t in zip(docs, truth, strict=True)) for docs in (combined, sources[0.1])
    ]
    assert errors[0] < errors[1] / 2

    nlp = spacy.blank("en", vocab=NLP.vocab)
    pipe = nlp.add_pipe("crf_tagger", config={"target": "ents"})
    examples = [Example(Doc(doc.vocab, [token.text for token in doc]), doc) for doc in combined]
    nlp.initialize(lambda: examples)
    assert pipe.labels == ("A", "B") and len(pipe.read_gold(examples).taught) == 300


def test_sources_may_differ_in_texts_types_tokens_and_sentences():
    people = [
        labelled("Orla saw Ann-Marie . She has a Zapper .", (0, 1, "PER"), (2, 3, "PER"),
                 sent_starts=[i in (0, 4) for i in range(9)]),
        labelled("Only Bram is here", (1, 2, "PER")),
    ]  # fmt: skip
    others = [
        labelled("She has a Zapper .", (3, 4, "GADGET")),
        labelled("Orla saw Ann - Marie .", (2, 5, "PER")),
    ]
    gadgets = [labelled("She has a Zap per .", (3, 5, "GADGET"))]
    docs, verdicts = combine([people, others, gadgets])
    assert [entities(doc)[-1:] for doc in docs] == [
        [("Ann-Marie", "PER")],
        [("Zapper", "GADGET")],
        [("Bram", "PER")],
    ]
    assert [verdict[:3] for verdict in verdicts] == [(3, 1, 0), (2, 0, 0), (1, 0, 0)]
    assert [list(doc.user_data["dpstruct_types_v1"]) for doc in docs] == [["GADGET", "PER"]] * 2 + [["PER"]]


def test_it_works_in_a_process_that_has_just_predicted_entities():
    biluo.penalties.cache_clear()
    with torch.inference_mode():
        biluo.penalties(1, torch.device("cpu"))
    (doc,), _ = combine([[labelled("Orla left", (0, 1, "PER"))]] * 2)
    assert entities(doc) == [("Orla", "PER")]


def test_sources_without_a_common_text_are_refused(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.txt").write_text(f"{name} B-PER\nleft O\n")
    output = tmp_path / "all.spacy"
    assert "No text is in two" in run("combine", *tmp_path.iterdir(), "--output", output, status=1)
    assert not output.exists()


def test_adapt_learns_from_the_marginals_of_a_models_predictions(tmp_path):
    nlp = spacy.blank("xx")
    pipe = nlp.add_pipe("crf_tagger", config={"target": "ents"})
    pipe.add_label("PER")
    nlp.initialize()
    nlp.to_disk(tmp_path / "source")
    first, second = (write(tmp_path / name, "GADGET", ["Zapper", "Fonix"]) for name in ("a.jsonl", "b.jsonl"))
    run("combine", first, second, "--output", tmp_path / "all.spacy")
    docs = list(read_docs(NLP, tmp_path / "all.spacy"))
    run("export", tmp_path / "all.spacy", "--format", "prodigy", "--output", tmp_path / "predicted.jsonl")
    assert "with 8 entities" in run(
        "combine", tmp_path / "predicted.jsonl", first, "-o", tmp_path / "b.spacy"
    )
    for doc in docs:  # only the marginals are left to learn from
        doc.ents = []
        del doc.user_data["._.", "dpstruct_parts_v1", 0, None]
    DocBin(docs=docs, store_user_data=True).to_disk(tmp_path / "soft.spacy")
    run("adapt", tmp_path / "source", tmp_path / "soft.spacy", tmp_path / "model", "--dev", first)
    adapted = spacy.load(tmp_path / "model")
    assert ("Fonix", "GADGET") in entities(adapted("Is the Fonix any good?"))
    weights = adapted.get_pipe("crf_tagger").shim.module.base.state_dict()
    assert all(torch.equal(old, weights[name]) for name, old in pipe.shim.module.state_dict().items())
