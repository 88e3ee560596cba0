"""A tiny invented treebank in Portuguese, and a pipeline that has learnt it."""

import itertools

import pytest
import spacy
from spacy.training import Example

from spacy_dpstruct.formats import read_corpus

CONFIG = {"nlp": {"tokenizer": {"@tokenizers": "spacy_dpstruct.Tokenizer.v1"}}}
MULTIWORDS = {"do": "de o", "Do": "De o", "à": "a a", "nos!": "em os"}
NOUNS = ["rio", "barco", "guarda-sol", "porto", "campo", "vale"]
VERBS = ["move", "cala", "senta", "deita", "lava", "muda"]


def conllu(sentences):
    """Each sentence is its tokens, with `+` for no space between two. Its first word heads the others."""
    lines = []
    for number, sentence in enumerate(sentences):
        tokens = [token for run in sentence.split(" ") for token in run.replace("+", "+ ").split(" ")]
        tokens = [token.replace("~", " ") for token in tokens]
        text = "".join(token[:-1] if token.endswith("+") else token + " " for token in tokens).replace(
            "!", ""
        )
        lines += ["# newdoc"] * (number % 6 == 0) + ["# newpar"] * (number % 2 == 0)
        lines += [f"# sent_id = {number}", f"# text = {text.strip()}"]
        count = 0
        for token in tokens:
            misc, token = "SpaceAfter=No" if token.endswith("+") else "_", token.rstrip("+")
            forms = (
                [token[:-3], "se"] if token.endswith("-se") else MULTIWORDS.get(token, "").split() or [token]
            )
            if len(forms) > 1:
                lines.append(
                    "\t".join([f"{count + 1}-{count + len(forms)}", token.rstrip("!"), *"_" * 7, misc])
                )
            for count, form in enumerate(forms, count + 1):  # noqa: B020
                arc = ("0", "root") if count == 1 else ("1", "dep")
                row = [
                    str(count),
                    form,
                    form.lower(),
                    "X",
                    "_",
                    "_",
                    *arc,
                    "_",
                    misc if len(forms) == 1 else "_",
                ]
                lines.append("\t".join(row))
        lines.append("")
    return "\n".join(lines) + "\n"


@pytest.fixture(scope="session")
def treebank(tmp_path_factory):
    patterns = [
        "Ele {verb}-se perto do {noun}+.",
        "Do {noun}+, vamos à praia+.",
        "O sr. Reis mora nos! {noun}s+.",
        "Ela nos {verb} (+{noun}+)+.",
        "Tem 12~000 {noun}s e 3,5 metros+.",
    ]
    sentences = [
        pattern.format(noun=noun, verb=verb)
        for (noun, verb), pattern in itertools.product(zip(NOUNS, VERBS, strict=True), patterns)
    ]
    path = tmp_path_factory.mktemp("treebank") / "train.conllu"
    path.write_text(conllu(sentences), encoding="utf-8")
    return path


@pytest.fixture(scope="session")
def nlp(treebank):
    nlp = spacy.blank("pt", config=CONFIG)
    nlp.initialize(lambda: [Example(doc, doc) for doc in read_corpus(treebank, "conllu", nlp)])
    return nlp
