"""From the trained components to the two ready pipelines, which share the encoder's file."""

import argparse
import json
import re
import shutil
from collections import Counter
from pathlib import Path
from typing import Any

import design
import lemmas
import spacy
import srsly
import torch
from sentences import Word
from spacy.language import Language
from spacy.training import Example
from spacy.util import get_package_path, load_model_from_config
from vectors import fold_vectors

from spacy_dpstruct.evaluation.pipelines import calibrate, read_examples
from spacy_dpstruct.models.compact import compact
from spacy_dpstruct.models.features.feature_table import FeatureTable
from spacy_dpstruct.models.shim import shim_of
from spacy_dpstruct.recipes.configs import find_config
from spacy_dpstruct.training.corpus import read_docs

HERE = Path(__file__).parent
MEGABYTES = 17.5  # for the encoder and the components of both pipelines
SCORES = {
    "en_dpstruct_sm": ["sents_f", "tag_acc", "pos_acc", "morph_acc", "ents_f", "dep_las", "constituents_f"],
    "en_dpstruct_core_sm": ["sents_f", "tag_acc", "ents_f", "dep_las"],
}
# Mail addresses and links are words of the treebank, and so features of its models.
_ADDRESS = re.compile(r"\S@\S|://|www\.")


def forget_addresses(module: torch.nn.Module) -> None:
    """Zero the vector of each feature that holds an address, so that compaction drops it."""
    for table in (part for part in module.modules() if isinstance(part, FeatureTable)):
        for feature, row in table.rows.items():
            if _ADDRESS.search(feature[1:]):
                table.vectors[row] = 0.0


def shrunk(student: Language) -> Language:
    """Return the trained components without the vectors, the addresses and the strings of training."""
    fold_vectors(student)
    forget_addresses(shim_of(student.get_pipe("tok2vec").model.get_ref("embed")).module)
    nlp = load_model_from_config(student.config)
    for name, pipe in nlp.pipeline:
        copy_weights(student, name, pipe)
    compact(nlp, MEGABYTES)
    return nlp


def copy_weights(student: Language, trained: str, pipe: Any) -> None:
    source = student.get_pipe(trained)
    if trained == "tok2vec":
        pipe.model.from_bytes(source.model.to_bytes())
        return
    # Not the component's own bytes, which would bring a copy of the encoder.
    pipe.part_scorer.from_bytes(source.part_scorer.to_bytes())
    pipe.cfg["labels"] = list(source.labels)
    pipe.refresh_task()


def with_encoder(student: Language, **settings: dict[str, str]) -> Language:
    """Return a pipeline with only the encoder, and a config that can train it further."""
    shipped = spacy.util.load_config(find_config("ud"))
    config = {section: shipped[section] for section in ("paths", "corpora", "training")}
    config["training"] |= {"dropout": 0.1, "max_steps": 2000, "score_weights": {}}
    config["training"]["optimizer"]["learn_rate"]["rate"] = 0.001
    nlp = spacy.blank("en", config={**config, "nlp": {"batch_size": 256, **settings}})
    copy_weights(student, "tok2vec", nlp.add_pipe("tok2vec", config={"model": design.ENCODER}))
    return nlp


def add(nlp: Language, student: Language, trained: str, **settings: object) -> None:
    copy_weights(
        student, trained, design.add_component(nlp, trained, trained.removeprefix("ud_"), **settings)
    )


def ud_pipeline(
    student: Language, treebanks: list[Path], lexicon: lemmas.Lexicon, tagged: Counter
) -> Language:
    tokenizer, chunks = "spacy_dpstruct.Tokenizer.v1", "spacy_dpstruct.ud_noun_chunks.v1"
    nlp = with_encoder(student, tokenizer={"@tokenizers": tokenizer}, after_creation={"@callbacks": chunks})
    reader = spacy.blank("en")  # so that the pipeline does not save the corpus's strings
    gold = [doc for folder in treebanks for doc in read_docs(reader, folder / "train.spacy")]
    nlp.tokenizer.initialize(lambda: (Example(doc, doc) for doc in gold))
    add(nlp, student, "senter", hard_breaks=True)
    for trained in ("ud_tagger", "ud_pos", "ud_morphologizer"):
        add(nlp, student, trained)
    lemmatizer = nlp.add_pipe("cached_lemmatizer", "lemmatizer", config={"mode": "rule"})
    lemmatizer.initialize(lookups=lemmas.treebank_tables(lexicon, lemmatizer, gold, tagged))
    add(nlp, student, "ner", hard_breaks=True)
    add(nlp, student, "ud_parser", hard_breaks=True)
    add(nlp, student, "ud_cky_parser", decoding="well_formed")
    nlp.get_pipe("cky_parser").learn_parents(gold)
    return nlp


def core_pipeline(student: Language, lexicon: lemmas.Lexicon, tagged: Counter) -> Language:
    stock, nlp = spacy.load("en_core_web_sm"), with_encoder(student)
    nlp.vocab.lookups = stock.vocab.lookups
    add(nlp, student, "tagger")
    # As spaCy's parser does, this one finds its own sentences. It has a copy of the senter's weights.
    stock_scorer = {"@scorers": "spacy.parser_scorer.v1"}  # it leaves punctuation out
    add(nlp, student, "parser", hard_breaks=True, finds_sentences=True, scorer=stock_scorer)
    add(nlp, student, "senter", hard_breaks=True)
    sentence_scorer = nlp.get_pipe("parser").model.get_ref("sentence_scorer")
    sentence_scorer.from_bytes(student.get_pipe("senter").part_scorer.to_bytes())
    patterns = stock.get_pipe("attribute_ruler").patterns
    # spaCy's rules know only the straight apostrophe, and give a contraction with a curly one no lemma.
    curly = [
        {**pattern, "patterns": json.loads(text.replace("'", "’"))}
        for pattern in patterns
        if re.search(r"[a-z]'|'[a-z]", text := json.dumps(pattern["patterns"]))
    ]
    nlp.add_pipe("cached_attribute_ruler", "attribute_ruler").add_patterns([*patterns, *curly])
    lemmas.mend_stock_tables(lexicon, stock.get_pipe("lemmatizer"), tagged)
    nlp.add_pipe("cached_lemmatizer", "lemmatizer", config={"mode": "rule"}).initialize(
        lookups=stock.get_pipe("lemmatizer").lookups
    )
    add(nlp, student, "ner", hard_breaks=True)
    add(nlp, student, "ud_cky_parser", decoding="well_formed")
    return nlp


def count_tags(documents: Path, vectors: Language) -> Counter[tuple[str, str]]:
    """Return how often each lower-case word has each tag. Words that only have a vector have the tag ""."""
    text, tag = map(Word._fields.index, ("text", "ud_tag"))
    tagged = Counter((vectors.vocab.strings[key], "") for key in vectors.vocab.vectors)
    for _, paragraphs in srsly.read_jsonl(documents):
        words = (word for paragraph in paragraphs for words, _ in paragraph for word in words)
        tagged.update((word[text].lower(), word[tag]) for word in words)
    return tagged


def fit_temperatures(nlp: Language, paths: list[Path], names: list[str]) -> None:
    # On a copy, or the pipeline would save the strings of these corpora.
    copy = load_model_from_config(nlp.config).from_bytes(nlp.to_bytes())
    with copy.select_pipes(enable=["tok2vec", *names]):
        examples = (read_examples(copy, path, gold_words=True, gold_sentences=False) for path in paths)
        for name in calibrate(copy, [example for each in examples for example in each]):
            nlp.get_pipe(name).temperature = copy.get_pipe(name).temperature


def write(nlp: Language, name: str, folder: Path) -> None:
    """Replace the package's files. The scores of its components weigh equally in any further training."""
    weights = nlp.config["training"]["score_weights"]
    wanted = SCORES[name]
    weights.update(dict.fromkeys(weights), **dict.fromkeys(wanted, round(1 / len(wanted), 2)))
    about = json.loads((HERE / "meta.json").read_text(encoding="utf-8"))
    own = about.pop("pipelines")[name]
    nlp.meta.update(about, name=name.removeprefix("en_"), description=own["description"])
    nlp.meta["sources"] += own["sources"]
    package, loader = folder / name / name, (HERE.parent / name / name / "__init__.py").read_bytes()
    shutil.rmtree(package, ignore_errors=True)
    package.mkdir(parents=True)
    nlp.to_disk(package)
    (package / "__init__.py").write_bytes(loader)
    # WordNet's licence asks for its notice in every copy, and so does that of spaCy's own tables.
    (stock,) = get_package_path("en_core_web_sm").glob("en_core_web_sm-*")
    wordnet = "# WordNet" + (stock / "LICENSES_SOURCES").read_text(encoding="utf-8").partition("# WordNet")[2]
    notices = f"{wordnet.strip()}\n\n# spaCy's tables\n\n{(stock / 'LICENSE').read_text(encoding='utf-8')}"
    (package / "LICENSES_SOURCES").write_text(notices, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("student", type=Path, help="the output of train.py")
    parser.add_argument("documents", type=Path, help="the output of convert.py")
    parser.add_argument("taught_dev", type=Path, help="en_core_web_trf's Docs to calibrate on")
    parser.add_argument("treebanks", type=Path, nargs="+", help="folders with train.spacy and dev.spacy")
    parser.add_argument("--output", type=Path, default=HERE.parent, help="the folder of the distributions")
    args = parser.parse_args()
    trained = spacy.load(args.student)
    lexicon, tagged = lemmas.Lexicon(), count_tags(args.documents, trained)
    student = shrunk(trained)

    ud, core = ud_pipeline(student, args.treebanks, lexicon, tagged), core_pipeline(student, lexicon, tagged)
    syntax = ["senter", "tagger", "pos", "morphologizer", "parser", "cky_parser"]
    fit_temperatures(ud, [folder / "dev.spacy" for folder in args.treebanks], syntax)
    fit_temperatures(core, [args.taught_dev], ["tagger", "parser", "ner"])
    ud.get_pipe("ner").temperature = core.get_pipe("ner").temperature
    for name in ("senter", "cky_parser"):
        core.get_pipe(name).temperature = ud.get_pipe(name).temperature
        core.disable_pipe(name)
    core.get_pipe("cky_parser").cfg["parents"] = ud.get_pipe("cky_parser").cfg["parents"]
    core.get_pipe("parser").cfg["sentence_temperature"] = ud.get_pipe("senter").temperature
    core.get_pipe("tagger").add_label("_SP")  # whitespace gets this tag, which spaCy's tagger lists
    write(ud, "en_dpstruct_sm", args.output)
    write(core, "en_dpstruct_core_sm", args.output)


if __name__ == "__main__":
    main()
