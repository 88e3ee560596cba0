import pickle

import spacy
from spacy.tokens import Doc

CONFIG = {"nlp": {"after_creation": {"@callbacks": "spacy_dpstruct.ud_noun_chunks.v1"}}}


def test_objects_and_names_are_chunks_after_saving_too(tmp_path):
    spacy.blank("en", config=CONFIG).to_disk(tmp_path)
    doc = Doc(
        spacy.load(tmp_path).vocab,
        "She gave the owl 's old nest to Ada Lovelace".split(),
        pos="PRON VERB DET NOUN PART ADJ NOUN ADP PROPN PROPN".split(),
        heads=[1, 1, 3, 6, 3, 6, 1, 8, 1, 8],
        deps="nsubj ROOT det nmod:poss case amod obj case obl flat".split(),
    )
    assert [chunk.text for chunk in doc.noun_chunks] == ["She", "the owl 's old nest", "Ada Lovelace"]


def parsed(vocab, words, pos, heads, deps):
    return Doc(vocab, words.split(), pos=pos.split(), heads=heads, deps=deps.split())


def chunks(doc):
    return [chunk.text for chunk in doc.noun_chunks]


def test_a_noun_inside_a_modifier_leaves_the_chunk_to_the_head():
    vocab = spacy.blank("en", config=CONFIG).vocab
    deps = "det nummod obl:unmarked amod nsubj ROOT"
    doc = parsed(
        vocab, "A six foot deep trench opened", "DET NUM NOUN ADJ NOUN VERB", [4, 2, 3, 4, 5, 5], deps
    )
    assert chunks(doc) == ["A six foot deep trench"]


def test_a_parse_in_spacys_own_scheme_keeps_spacys_chunks():
    vocab = spacy.blank("en", config=CONFIG).vocab
    doc = parsed(vocab, "Eat only ripe figs", "VERB ADV ADJ NOUN", [0, 3, 3, 0], "ROOT advmod amod dobj")
    assert chunks(doc) == ["only ripe figs"]


def test_a_sourced_parser_brings_its_chunks():
    source, nlp = spacy.load("en_dpstruct_sm"), spacy.blank("en")
    for name in ("tok2vec", "pos", "parser"):
        nlp.add_pipe(name, source=source)
    doc = nlp("The ferry carried a truck to the island.")
    for each in (doc, doc.copy(), pickle.loads(pickle.dumps(doc))):
        assert chunks(each) == ["The ferry", "a truck", "the island"]


def test_german_parsed_by_universal_dependencies_has_chunks():
    vocab = spacy.blank("de", config=CONFIG).vocab
    doc = parsed(
        vocab, "Eulen fangen kleine Mäuse", "NOUN VERB ADJ NOUN", [1, 1, 3, 1], "nsubj ROOT amod obj"
    )
    assert chunks(doc) == ["Eulen", "kleine Mäuse"]


def test_a_language_whose_rules_read_universal_dependencies_keeps_them():
    assert spacy.blank("fr", config=CONFIG).vocab.get_noun_chunks is spacy.blank("fr").vocab.get_noun_chunks
