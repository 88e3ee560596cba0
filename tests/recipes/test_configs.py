"""Every shipped config learns its corpus and reloads, and each task does so on a transformer too."""

import pickle

import numpy
import pytest
import spacy
from spacy.tokens import DocBin
from spacy.training.initialize import init_nlp

from spacy_dpstruct.recipes.configs import make_config

from ..pipeline.support import ROOT, annotations, chinese, gold, with_roles

CONFIGS = ROOT / "configs"
NAMES = sorted(path.relative_to(CONFIGS).with_suffix("").as_posix() for path in CONFIGS.rglob("*.cfg"))
TASKS = "all ud dependencies constituents ner_crf ner_semicrf srl words_zh words_zh_ner".split()


def narrowed(section):
    for key, value in section.items():
        if isinstance(value, dict):
            narrowed(value)
        elif key in ("width", "hidden") and isinstance(value, int):
            section[key] = min(value, 32)


@pytest.fixture(scope="module")
def vectors(tmp_path_factory):
    nlp, folder, rng = spacy.blank("en"), tmp_path_factory.mktemp("vectors"), numpy.random.default_rng(0)
    for token in gold(nlp.vocab)[1:]:
        nlp.vocab.set_vector(token.lower_, rng.normal(size=6).astype("float32"))
    nlp.to_disk(folder)
    return str(folder)


def corpus_paths(name, folder):
    vocab, path = spacy.blank("xx").vocab, folder / "corpus.spacy"
    doc = chinese(vocab) if "_zh" in name else with_roles(gold(vocab))
    for token in doc:
        token.lemma_ = token.text.removesuffix("s")
    DocBin(docs=[doc]).to_disk(path)
    return {"paths.train": str(path), "paths.dev": str(path)}


@pytest.mark.parametrize("name", NAMES)
def test_learns_and_reloads(name, request, tmp_path, vectors):
    overrides = corpus_paths(name, tmp_path)
    if "bert" in name:
        overrides["components.transformer.model.name"] = request.getfixturevalue("tiny_bert")
    elif "cnn" in name:
        overrides["paths.vectors"] = vectors
    config = spacy.util.load_config(CONFIGS / f"{name}.cfg", overrides=overrides)
    assert_learns_and_reloads(config, 0.002 if "bert" in name else 0.01, tmp_path)


@pytest.mark.parametrize("name", TASKS)
def test_learns_and_reloads_on_a_transformer(name, tiny_bert, tmp_path):
    config = make_config(name, transformer=tiny_bert, overrides=corpus_paths(name, tmp_path))
    assert "WordEncoder" not in config.to_str() and "mixed_precision" not in config.to_str()
    assert_learns_and_reloads(config, 0.02, tmp_path)


def assert_learns_and_reloads(config, rate, tmp_path):
    narrowed(config["components"])
    nlp = init_nlp(config)
    training = nlp.config["training"]
    (reader,) = spacy.util.resolve_dot_names(nlp.config.interpolate(), ["corpora.dev"])
    examples, optimizer = list(reader(nlp)), nlp.resume_training()
    optimizer.learn_rate = rate
    empty = spacy.training.Example(nlp.make_doc(""), nlp.make_doc(""))
    weighted = [key for key, weight in training["score_weights"].items() if weight]
    for _ in range(15):
        for _ in range(10):
            nlp.update(
                [*examples, empty], sgd=optimizer, drop=0.05, annotates=training["annotating_components"]
            )
        scores = nlp.evaluate(examples)
        if all(scores[key] == 1.0 for key in weighted):
            break
    assert {key: scores[key] for key in weighted} == dict.fromkeys(weighted, 1.0)
    nlp.to_disk(tmp_path / "model")
    loaded = spacy.load(tmp_path / "model")
    ours, theirs = (
        [annotations(doc) for doc in pipeline.pipe(["", *(e.predicted for e in reader(pipeline)), ""])]
        for pipeline in (nlp, loaded)
    )
    assert ours == theirs
    # Where processes are spawned, `n_process` pickles the components of a pipeline that may have run.
    for _, pipe in loaded.pipeline:
        assert pickle.loads(pickle.dumps(pipe)).model.to_bytes() == pipe.model.to_bytes()
