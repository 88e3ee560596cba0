"""Save the roles and well-formed trees of release 0.3: python -m tests.released.make_release_0_3_roles

The folder is never made again.
"""

import json

import spacy
from spacy.tokens import DocBin

from ..pipeline.support import examples_of, gold, train, with_roles
from .make import ENCODER, PAIRS, SHARED, layer, with_components
from .test_release_0_3 import FOLDERS, TEXTS, with_forms

TEMPLATES = layer("TemplateScorer", templates=["lower", "suffix2[-1]"], width=4, hidden=6)
COMPONENTS = {
    "tag": ("crf_tagger", {}, SHARED, layer("TagScorer")),
    "heads": ("eisner_parser", {}, SHARED, layer("BiaffineArcScorer", **PAIRS)),
    "trees": ("cky_parser", {"decoding": "well_formed"}, SHARED, layer("BiaffineBracketScorer", **PAIRS)),
    "predicates": ("crf_tagger", {"target": "spans", "spans_key": "predicates"}, SHARED, TEMPLATES),
    "roles": ("crf_tagger", {"target": "roles"}, SHARED, layer("PathRoleScorer", width=6, depth=1)),
}


def main(folder):
    spacy.util.fix_random_seed(0)
    nlp = spacy.blank("xx")
    nlp.add_pipe("tok2vec", config={"model": ENCODER})
    examples = examples_of(with_roles(gold(nlp.vocab)))
    examples[0].predicted.from_array(["HEAD", "DEP"], examples[0].reference.to_array(["HEAD", "DEP"]))
    with_components(nlp, COMPONENTS).initialize(examples.copy)
    train(nlp, examples, 100)
    folder.mkdir()
    nlp.to_disk(folder / "pipeline")
    docs = list(spacy.load(folder / "pipeline").pipe(TEXTS[folder.name]))
    (folder / "output.json").write_text(json.dumps(list(map(with_forms, docs))) + "\n")
    DocBin(docs=docs, store_user_data=True).to_disk(folder / "docs.spacy")


if __name__ == "__main__":
    main(FOLDERS / "release_0_3_roles")
