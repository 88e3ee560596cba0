"""From the trained student to the ready pipeline: no vectors, a lemmatizer, a size limit."""

import argparse
import json
import shutil
from pathlib import Path

import spacy
from lemmas import lemma_tables
from spacy.language import Language
from spacy.util import load_model_from_config
from vectors import fold_vectors

from spacy_dpstruct.evaluation.pipelines import calibrate, evaluate, our_components, read_examples
from spacy_dpstruct.files import replacing
from spacy_dpstruct.models.compact import compact
from spacy_dpstruct.training.corpus import read_docs

HERE = Path(__file__).parent
PACKAGE = HERE.parent / "en_dpstruct_sm"
MEGABYTES = 17.0
GOLD_WEIGHT = 5  # a gold lemma against a taught one


def for_prediction(student: Language) -> Language:
    """A copy without the vectors and the strings of training."""
    fold_vectors(student)
    config = student.config.copy()
    config["paths"] = dict.fromkeys(config["paths"])
    nlp = load_model_from_config(config)
    for name, pipe in student.pipeline:
        nlp.get_pipe(name).from_bytes(pipe.to_bytes(exclude=["vocab"]), exclude=["vocab"])
    return nlp


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("student", "ewt", "dev"):
        parser.add_argument(name, type=Path)
    parser.add_argument("taught", type=Path, nargs="+")
    args = parser.parse_args()
    nlp, reader = for_prediction(spacy.load(args.student)), spacy.blank("en")
    lemmatizer = nlp.add_pipe("lemmatizer", after="morphologizer", config={"mode": "rule"})
    corpora = [(args.ewt / "train.spacy", GOLD_WEIGHT), *((path, 1) for path in args.taught)]
    tables = lemma_tables(lemmatizer, ((read_docs(reader, path), weight) for path, weight in corpora))
    lemmatizer.initialize(lookups=tables)
    nlp.meta.update(json.loads((HERE / "meta.json").read_text(encoding="utf-8")))
    compact(nlp, MEGABYTES)

    # On a copy, or the pipeline would save the strings of these corpora.
    copy = load_model_from_config(nlp.config).from_bytes(nlp.to_bytes())
    dev = [args.ewt / "dev.spacy", args.dev]
    calibrate(
        copy, [e for path in dev for e in read_examples(copy, path, gold_words=True, gold_sentences=False)]
    )
    for pipe in our_components(nlp):
        pipe.temperature = copy.get_pipe(pipe.name).temperature
    scores = evaluate(copy, read_examples(copy, dev[0], gold_words=True, gold_sentences=True))
    print("EWT dev:", {key: round(value, 4) for key, value in scores.items() if isinstance(value, float)})
    with replacing(PACKAGE) as draft:
        nlp.to_disk(draft)
        shutil.copy(PACKAGE / "__init__.py", draft)


if __name__ == "__main__":
    main()
