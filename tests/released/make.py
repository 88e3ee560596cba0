"""Save tiny pipelines with the newest layers, their Docs and their output: python -m tests.released.make

It writes a new folder for a new format version. A folder that has been released is never made again.
"""

import contextlib
import json
import tempfile
from pathlib import Path

import numpy
import spacy
from spacy.tokens import DocBin
from spacy.training import Example

from spacy_dpstruct.components.saving import FORMAT
from spacy_dpstruct.evaluation.pipelines import our_components
from spacy_dpstruct.models.compact import compact

from ..pipeline.support import chinese, examples_of, gold, with_roles, write_tiny_bert
from .outputs import PIPELINES, TEXTS, after_each_component, losses_on


def layer(name, /, **options):
    return {"@architectures": f"spacy_dpstruct.{name}.v1", **options}


def part(name, **options):
    return {"@misc": f"spacy_dpstruct.{name}.v1", **options}


def encoder(embed, encode):
    return layer("WordEncoder", embed=embed, encode=encode)


SHARED = {"@architectures": "spacy.Tok2VecListener.v1", "width": 12, "upstream": "tok2vec"}
PAIRS = {"hidden": 6, "label_hidden": 6}
TEMPLATES = {"templates": ["lower[-1]|case", "suffix2", "short_shape", "gazetteer"], "gazetteer": "names.txt"}
SEGMENTS = {
    "a": part("SRNN", width=2),
    "b": part("SCNN"),
    "c": part("SCONCATE"),
    "d": part("SegmentEmbed", width=2),
}
ARCS = {
    "a": part("ArcMLP", hidden=4, window=1, stretches="averages", activation="tanh_cube"),
    "b": part("ArcMLP", hidden=4, stretches="differences"),
    "c": part("SparseArcs", bits=8, tags="shape"),
}
CHARACTERS = encoder(layer("CharacterCNN", width=6, character_width=3), layer("Window", width=8, window=1))
SPELLING = encoder(layer("TemplateEmbed", width=6, **TEMPLATES), layer("LSTM", width=6))
STATIC = encoder(layer("StaticEmbed"), layer("BiLSTM", width=8, depth=1))
SPARSE = layer("SparseScorer", transition_templates=["case"], **TEMPLATES)
# name: factory, settings, tok2vec, scorer
COMPONENTS = {
    "sents": ("crf_tagger", {"target": "sents"}, SHARED, layer("TagScorer")),
    "hmm": ("crf_tagger", {}, layer("NoEncoder"), layer("HMMScorer")),
    "tag": ("crf_tagger", {}, CHARACTERS, layer("TagScorer")),
    "pos": ("crf_tagger", {"target": "pos"}, SPELLING, layer("TagScorer")),
    "morph": ("crf_tagger", {"target": "morph"}, STATIC, layer("TagScorer", order=2)),
    "sparse": ("crf_tagger", {"target": "ents"}, layer("NoEncoder"), SPARSE),
    "ents": ("semicrf_segmenter", {}, SHARED, layer("SegmentScorer", hidden=6)),
    "spans": (
        "semicrf_segmenter",
        {"target": "spans"},
        SHARED,
        layer("ComposedSegmentScorer", hidden=6, representations=SEGMENTS),
    ),
    "terms": (
        "eisner_parser",
        {},
        SHARED,
        layer("ComposedArcScorer", terms=ARCS, siblings=2, label_hidden=6),
    ),
    "heads": ("eisner_parser", {}, SHARED, layer("BiaffineArcScorer", **PAIRS)),
    "rules": ("cky_parser", {}, SHARED, layer("AnchoredRuleScorer", hidden=4, bits=8)),
    "differences": ("cky_parser", {}, SHARED, layer("SpanDifferenceScorer", **PAIRS)),
    "trees": ("cky_parser", {}, SHARED, layer("BiaffineBracketScorer", **PAIRS)),
    "predicates": ("crf_tagger", {"target": "spans", "spans_key": "predicates"}, SHARED, layer("TagScorer")),
    "roles": ("crf_tagger", {"target": "roles"}, SHARED, layer("RoleScorer", width=6, depth=2)),
}
ADDED_BY_2 = {
    "tag": ("crf_tagger", {}, SHARED, layer("TagScorer", order=0)),
    "ents": ("crf_tagger", {"target": "ents", "threshold": 0.3}, SHARED, layer("TagScorer")),
    "nested": ("cky_parser", {"target": "spans"}, SHARED, layer("BiaffineBracketScorer", **PAIRS)),
    "mst": ("mst_parser", {}, SHARED, layer("BiaffineArcScorer", **PAIRS)),
    "pruned": ("cky_parser", {}, SHARED, layer("AnchoredRuleScorer", hidden=4, bits=8, prune=0.01)),
}
ENCODER = encoder(layer("FeatureEmbed", width=6), layer("BiLSTM", width=12))


def with_layers():
    nlp = spacy.blank("xx")
    reference, rng = with_roles(gold(nlp.vocab)), numpy.random.default_rng(0)
    for token in reference:
        nlp.vocab.set_vector(token.lower_, rng.normal(size=3).astype("float32"))
    nlp.add_pipe("tok2vec", config={"model": ENCODER})
    return with_components(nlp, COMPONENTS), examples_of(reference)


def with_words():
    nlp = spacy.blank("zh")
    model = {"tok2vec": ENCODER, "scorer": layer("SegmentScorer", hidden=6)}
    config = {"target": "words", "word_labels": "pos", "model": model}
    nlp.add_pipe("semicrf_segmenter", config=config).add_words(["离开了"])
    reference = chinese(nlp.vocab)
    return nlp, [Example(nlp.make_doc(reference.text), reference)]


def with_components(nlp, components):
    for name, (factory, settings, tok2vec, scorer) in components.items():
        model = {"tok2vec": tok2vec, "scorer": scorer}
        nlp.add_pipe(factory, name, config={**settings, "overwrite": True, "model": model})
    return nlp


def to_compact():
    nlp = spacy.blank("xx")
    nlp.add_pipe("tok2vec", config={"model": ENCODER})
    return with_components(nlp, ADDED_BY_2), examples_of(gold(nlp.vocab))


def with_transformers():
    nlp, pooling = spacy.blank("xx"), {"@layers": "reduce_mean.v1"}
    bert = {"name": write_tiny_bert("bert", width=8), "get_spans": part("windows"), "bfloat16": False}
    nlp.add_pipe("transformer", config={"model": layer("Transformer", **bert)})
    listener = {"@architectures": "spacy-transformers.TransformerListener.v1", "pooling": pooling}
    components = {
        "ents": ("crf_tagger", {"target": "ents"}, listener, layer("SchemeScorer", scheme="iob2")),
        "tag": ("crf_tagger", {}, layer("TransformerEncoder", pooling=pooling, **bert), layer("TagScorer")),
    }
    return with_components(nlp, components), examples_of(gold(nlp.vocab))


BUILDERS = {
    "layers": with_layers,
    "words": with_words,
    "compact": to_compact,
    "transformer": with_transformers,
}


def main(folder):
    folder.mkdir()
    for name in PIPELINES[FORMAT]:
        spacy.util.fix_random_seed(0)
        with tempfile.TemporaryDirectory() as lists, contextlib.chdir(lists):
            nlp, examples = BUILDERS[name]()
            Path("names.txt").write_text("New York\nOslo\n")
            optimizer = nlp.initialize(examples.copy)
        optimizer.learn_rate = 0.01
        for _ in range(100):
            nlp.update(examples, sgd=optimizer)
        nlp.pipeline[-1][1].temperature = 1.5
        if name == "compact":
            compact(nlp, 0.25)
        nlp.to_disk(folder / name)
        nlp = spacy.load(folder / name)
        for pipe in our_components(nlp):
            pipe.saves_marginals = True
        outputs, docs = after_each_component(nlp, TEXTS[name])
        (folder / f"{name}.json").write_text(json.dumps(outputs) + "\n")
        for doc in docs:
            doc.user_data.pop(("._.", "trf_data", None, None), None)
        (saved := DocBin(docs=docs, store_user_data=True)).to_disk(folder / f"{name}.spacy")
        if name == "compact":
            (folder / "losses.json").write_text(json.dumps(losses_on(nlp, saved)) + "\n")


if __name__ == "__main__":
    main(Path(__file__).with_name(f"format{FORMAT}"))
