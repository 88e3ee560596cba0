"""The sample's layers agree with each other. It is read without the package's own readers."""

import re
from itertools import pairwise
from pathlib import Path

import spacy
from nltk import Tree

ASSETS = Path(__file__).parents[2] / "assets"
FIELDS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")


def read(split):
    for block in (ASSETS / f"sample-{split}.conllu").read_text(encoding="utf8").strip().split("\n\n"):
        comments = dict(re.findall(r"^# (.+?) = (.+)$", block, re.MULTILINE))
        rows = [line.split("\t") for line in block.splitlines() if not line.startswith("#")]
        yield comments, [dict(zip(FIELDS, row, strict=True)) for row in rows]


SPLITS = {split: list(read(split)) for split in ("train", "dev", "test")}
SENTENCES = [sentence for sentences in SPLITS.values() for sentence in sentences]


def test_the_splits_have_their_stated_sizes_and_share_no_sentence():
    assert [len(sentences) for sentences in SPLITS.values()] == [160, 20, 20]
    for key in ("sent_id", "text"):
        assert len({comments[key] for comments, _ in SENTENCES}) == 200


def test_words_and_spaces_are_those_of_the_english_tokenizer():
    nlp = spacy.blank("en")
    for comments, words in SENTENCES:
        expected = [(token.text, bool(token.whitespace_)) for token in nlp(comments["text"] + " ")]
        assert [(word["form"], "SpaceAfter=No" not in word["misc"]) for word in words] == expected


def test_entities_are_iob2_and_cover_every_proper_noun():
    for comments, words in SENTENCES:
        tags = [re.match(r"NER=(O|[BI]-(PERSON|ORG|GPE|DATE))(\||$)", word["misc"])[1] for word in words]
        for word, (previous, tag) in zip(words, pairwise(["O", *tags]), strict=True):
            assert not tag.startswith("I-") or previous[2:] == tag[2:], comments["sent_id"]
            assert word["upos"] != "PROPN" or tag != "O", comments["sent_id"]


def test_heads_form_one_tree():
    for comments, words in SENTENCES:
        assert [word["deprel"] for word in words if word["head"] == "0"] == ["root"], comments["sent_id"]
        reached = {"0"}
        for _ in words:
            reached |= {word["id"] for word in words if word["head"] in reached}
        assert len(reached) == len(words) + 1, comments["sent_id"]


def test_trees_hold_the_same_words_and_tags():
    escapes = {"(": "-LRB-", ")": "-RRB-"}
    for comments, words in SENTENCES:
        expected = [(escapes.get(word["form"], word["form"]), word["xpos"]) for word in words]
        assert Tree.fromstring(comments["constituency"]).pos() == expected


def test_every_phrase_has_one_head_word():
    for comments, words in SENTENCES:
        tree = Tree.fromstring(comments["constituency"])
        for word, position in zip(words, tree.treepositions("leaves"), strict=True):
            tree[position] = word["id"]
        heads = {word["id"]: word["head"] for word in words}
        for phrase in tree.subtrees():
            inside = phrase.leaves()
            assert sum(heads[word] not in inside for word in inside) == 1, (comments["sent_id"], phrase)
