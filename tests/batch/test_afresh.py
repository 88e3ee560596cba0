"""On saved Docs, `annotate` writes the pipeline's layers afresh and keeps the others."""

import pytest
import spacy
from spacy.tokens import DocBin

from spacy_dpstruct.recipes.configs import make_config
from spacy_dpstruct.roles import frames
from spacy_dpstruct.trees import set_tree

from ..cli.test_commands import run
from ..pipeline.support import (
    ENCODER,
    annotations,
    bare,
    build,
    chinese,
    confidences,
    examples_of,
    gold,
    scramble,
    spans_of,
    with_roles,
)


@pytest.fixture
def annotate(tmp_path):
    """Return a function that annotates one Doc by the command. It gives the new Doc, or the refusal."""

    def annotated(nlp, doc, *options, code=0):
        (folder := tmp_path / str(len(list(tmp_path.iterdir())))).mkdir()
        nlp.to_disk(folder / "model")
        DocBin(docs=[doc], store_user_data=True).to_disk(folder / "in.spacy")
        paths = (folder / name for name in ("model", "in.spacy", "out"))
        result = run("annotate", *paths, "--workers", 1, *options, code=code)
        if code:
            return result.stderr
        (shard,) = (folder / "out").glob("*.spacy")
        return next(DocBin().from_disk(shard).get_docs(nlp.vocab))

    return annotated


def untrained(*variants):
    nlp, _ = build(*variants)
    for _, pipe in nlp.pipeline:
        scramble(pipe)
    return nlp


def test_our_components_annotate_as_they_would_the_bare_words(annotate):
    nlp = untrained("sents", "tag", "pos", "morph", "semi_ents", "crf_spans", "heads", "trees")
    doc = gold(nlp.vocab)
    found, expected = annotate(nlp, doc), nlp(bare(doc))
    assert annotations(found) == annotations(expected) != annotations(doc)
    assert confidences(found) == pytest.approx(confidences(expected), abs=1e-4)


def test_stock_components_annotate_as_they_would_the_bare_words(annotate):
    nlp = spacy.blank("en")
    small = {"width": 8, "depth": 1, "embed_size": 50}
    for name in ("tagger", "parser", "ner"):
        nlp.add_pipe(name, config={"model": {"tok2vec": small}})
    nlp.add_pipe("span_ruler", config={"spans_key": "sc", "overwrite": False})
    doc = gold(nlp.vocab)
    del doc.spans["constituents"]
    nlp.initialize(lambda: examples_of(doc))
    nlp.get_pipe("span_ruler").add_patterns([{"label": "VERB", "pattern": "dance"}])
    expected = bare(doc).from_array(["POS", "MORPH"], doc.to_array(["POS", "MORPH"]))
    assert annotations(annotate(nlp, doc)) == annotations(nlp(expected)) != annotations(doc)


def test_a_parse_or_tree_that_stays_keeps_its_sentences(annotate):
    nlp = untrained("sents", "heads")
    doc = gold(nlp.vocab)
    set_tree(doc, "constituents", list(doc.spans["constituents"]))
    assert spans_of(nlp(bare(doc)).sents) != spans_of(doc.sents)
    found = annotate(nlp, doc)
    assert [s._.parse_string for s in found.sents] == [s._.parse_string for s in doc.sents]
    assert [word.head.i for word in found] != [word.head.i for word in doc]
    nlp.remove_pipe("heads")
    del doc.spans["constituents"]
    assert annotations(annotate(nlp, doc)) == annotations(doc)


def test_kept_layers_are_constraints_even_from_a_component_of_the_same_name(annotate):
    nlp = untrained("tag", "heads")
    first, _ = build("tag")
    doc = first(bare(gold(nlp.vocab)))
    assert [w.tag_ for w in annotate(nlp, doc)] != [w.tag_ for w in doc]
    assert [w.tag_ for w in annotate(nlp, doc, "--keep", "tag")] == [w.tag_ for w in doc]
    assert annotations(annotate(nlp, gold(nlp.vocab), "--keep", "all")) == annotations(gold(nlp.vocab))
    assert "--keep takes" in annotate(nlp, doc, "--keep", "tags", code=1)


def test_roles_are_labelled_afresh_for_the_docs_predicates(annotate):
    nlp = spacy.blank("en")
    model = {"tok2vec": ENCODER, "scorer": {"@architectures": "spacy_dpstruct.RoleScorer.v1", "width": 16}}
    nlp.add_pipe("crf_tagger", config={"target": "roles", "model": model})
    doc = with_roles(gold(nlp.vocab))
    nlp.initialize(lambda: examples_of(doc))
    expected = gold(nlp.vocab)
    expected.spans["predicates"] = doc.spans.pop("predicates").copy(expected)
    found, expected = annotate(nlp, doc), nlp(expected)
    assert len(frames(found)) == 3
    for key in ("roles_0", "roles_1", "roles_2"):
        assert spans_of(found.spans[key]) == spans_of(expected.spans[key])
    assert spans_of(found.spans["roles_1"]) != spans_of(doc.spans["roles_1"])


def test_words_are_divided_afresh_unless_other_layers_rest_on_them(annotate):
    nlp = spacy.util.load_model_from_config(make_config("words_zh"))
    doc = chinese(nlp.vocab)
    nlp.initialize(lambda: [spacy.training.Example(nlp.make_doc(doc.text), doc)])
    scramble(nlp.get_pipe("semicrf_segmenter"))
    words = [word.text for word in doc]
    assert [w.text for w in annotate(nlp, bare(doc))] == [w.text for w in nlp(doc.text)] != words
    assert "--keep words" in annotate(nlp, doc, code=1)
    assert annotations(annotate(nlp, doc, "--keep", "words")) == annotations(doc)
