"""Save what release 0.3 added to format 2: python -m tests.released.make_release_0_3

The folder is never made again.
"""

import json
import tempfile
from pathlib import Path

import spacy
from spacy.tokens import DocBin, Span
from spacy.training import Example

from spacy_dpstruct.formats import read_corpus
from spacy_dpstruct.training.corpus import as_input, unannotated

from ..tokenizer.conftest import CONFIG, conllu
from .make import PAIRS, SHARED, encoder, layer
from .test_release_0_3 import FOLDERS, TEXTS, with_forms

FOLDER = FOLDERS / "release_0_3"
SENTENCES = ["Ele cala-se perto do rio+.", "Do porto+, vamos à praia+.", "Ela senta-se no barco+."] * 3


def main():
    spacy.util.fix_random_seed(0)
    nlp = spacy.blank("xx", config=CONFIG)
    embed = {"@architectures": "spacy_dpstruct.FeatureEmbed.v2", "width": 6}
    nlp.add_pipe("tok2vec", config={"model": encoder(embed, layer("BiLSTM", width=12))})
    arcs = {"scorer": layer("BiaffineArcScorer", **PAIRS), "sentence_scorer": layer("TagScorer", order=0)}
    nlp.add_pipe("eisner_parser", config={"hard_breaks": True, "model": {"tok2vec": SHARED, **arcs}})
    adapted = layer("AdaptedScorer", base=layer("TagScorer"), base_labels=1, revised=[0])
    nlp.add_pipe("crf_tagger", config={"target": "ents", "model": {"tok2vec": SHARED, "scorer": adapted}})
    nlp.add_pipe(
        "form_lemmatizer", config={"model": {"@architectures": "spacy.Tagger.v2", "tok2vec": SHARED}}
    )
    with tempfile.TemporaryDirectory() as scratch:
        (path := Path(scratch, "train.conllu")).write_text(conllu(SENTENCES), encoding="utf-8")
        references = [as_input(nlp, doc, gold_words=True) for doc in read_corpus(path, "conllu", nlp)]
    types = {"rio": "LOC", "praia": "LOC", "barco": "PRODUCT"}
    for doc in references:
        doc.ents = [
            Span(doc, token.i, token.i + 1, types[token.text]) for token in doc if token.text in types
        ]
    examples = [Example(unannotated(nlp, doc, gold_words=True), doc) for doc in references]
    optimizer = nlp.initialize(examples.copy)
    optimizer.learn_rate = 0.01
    for _ in range(100):
        nlp.update(examples, sgd=optimizer)
    FOLDER.mkdir()
    nlp.to_disk(FOLDER / "pipeline")
    docs = list(spacy.load(FOLDER / "pipeline").pipe(TEXTS[FOLDER.name]))
    (FOLDER / "output.json").write_text(json.dumps(list(map(with_forms, docs))) + "\n")
    DocBin(docs=docs, store_user_data=True).to_disk(FOLDER / "docs.spacy")


if __name__ == "__main__":
    main()
