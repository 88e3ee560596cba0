"""The cached attribute ruler and lemmatizer against spaCy's own."""

import pickle
import random

import pytest
import spacy
from spacy.lookups import Lookups
from spacy.pipeline import AttributeRuler, Lemmatizer
from spacy.tokens import Doc

from spacy_dpstruct.pipeline import attribute_ruler, lemmatizer

WORDS = ["Owls", "owls", "hunt", "hunted", "mice", "a", "A", "\n", ",", "7"]
TAGS, DEPS = ["NN", "NNS", "VBD", "DT", ""], ["nsubj", "dobj", "ROOT"]
RULES = [
    ([{"TAG": "NNS"}], {"POS": "NOUN", "MORPH": "Number=Plur"}, 0),
    ([{"TAG": "NN"}], {"POS": "NOUN", "MORPH": "Number=Sing"}, -1),
    ([{"TAG": {"IN": ["VBD", "DT"]}, "DEP": {"NOT_IN": ["dobj"]}}], {"POS": "VERB"}, 0),
    ([{"LOWER": "owls"}, {"LOWER": {"REGEX": "^hunt"}}], {"LEMMA": "prey", "POS": "X"}, 1),
    ([{"ORTH": "A", "TAG": "DT"}], {"TAG": "NN", "LEMMA": "one"}, 0),
    ([{"IS_SPACE": True}], {"POS": "SPACE"}, 0),
    ([{"IS_PUNCT": False, "LOWER": {"NOT_IN": ["mice", "a"]}, "DEP": "ROOT"}], {"MORPH": "Root=Yes"}, 0),
    ([{"LOWER": "mice", "OP": "?"}, {"LOWER": "a"}], {"NORM": "an"}, -1),
    ([{"LOWER": "hunted"}], {"POS": "AUX"}, 0),
    ([{"LOWER": {"REGEX": "^mi"}}], {"LEMMA": "rodent"}, 0),
    ([{"DEP": "nsubj"}, {"IS_DIGIT": True}], {"POS": "NUM"}, 1),
    ([{"LENGTH": {">": 5}}], {"LEMMA": "long"}, 0),
    ([{"IS_SENT_START": True}], {"NORM": "first"}, 0),
    ([{"tag": "DT", "OP": "+"}], {"POS": "DET"}, -1),
]


def random_docs(vocab, count):
    draw = random.Random(0)
    for size in (draw.randrange(7) for _ in range(count)):
        words, tags, deps = (draw.choices(values, k=size) for values in (WORDS, TAGS, DEPS))
        yield Doc(vocab, words, tags=tags, deps=deps, heads=[0] * size)


def analysis(doc):
    return doc.to_array(["TAG", "POS", "MORPH", "LEMMA", "NORM"]).tolist()


def test_the_ruler_equals_spacys_as_rules_are_added(monkeypatch):
    monkeypatch.setattr(attribute_ruler, "_REMEMBERED", 20)
    nlp = spacy.blank("en")
    ours, theirs = nlp.add_pipe("cached_attribute_ruler"), nlp.add_pipe("attribute_ruler")
    assert isinstance(ours, AttributeRuler)
    for pattern, attrs, index in RULES:
        for ruler in ours, theirs:
            ruler.add([pattern], attrs, index)
        for doc in random_docs(nlp.vocab, 60):
            assert analysis(ours(doc.copy())) == analysis(theirs(doc))
    assert len(ours._index.kinds) < 30
    assert ours.to_bytes(exclude=["vocab"]) == theirs.to_bytes(exclude=["vocab"])
    copy = pickle.loads(pickle.dumps(ours))
    assert copy(Doc(copy.vocab, ["owls"], tags=["NNS"]))[0].pos_ == "NOUN"
    ours.clear()
    assert not ours(Doc(nlp.vocab, ["owls"], tags=["NNS"]))[0].pos


def with_lemmatizer(factory, **config):
    nlp, lookups = spacy.blank("en"), Lookups()
    nlp.add_pipe("attribute_ruler").add_patterns(
        [
            {"patterns": [pattern], "attrs": attrs}
            for pattern, attrs, _ in [([{}], {"POS": "X"}, 0), *RULES[:5]]
        ]
    )
    lookups.add_table("lemma_rules", {"noun": [["s", ""]], "verb": [["ed", ""]]})
    lookups.add_table("lemma_exc", {"noun": {"mice": ["mouse"]}})
    nlp.add_pipe(factory, "lemmatizer", config=config).initialize(lookups=lookups)
    return nlp


@pytest.mark.parametrize("overwrite", [False, True])
def test_the_lemmatizer_equals_spacys(overwrite, tmp_path):
    with_lemmatizer("cached_lemmatizer", overwrite=overwrite).to_disk(tmp_path)
    ours, theirs = spacy.load(tmp_path), with_lemmatizer("lemmatizer", overwrite=overwrite)
    assert isinstance(ours.get_pipe("lemmatizer"), Lemmatizer)
    found, expected = (
        [[token.lemma_ for token in nlp(doc)] for doc in random_docs(nlp.vocab, 100)]
        for nlp in (ours, theirs)
    )
    assert found == expected and any("mouse" in lemmas for lemmas in found)


def test_the_lemmatizer_keeps_few_words_and_no_long_one_across_memory_zones(monkeypatch):
    monkeypatch.setattr(lemmatizer, "_REMEMBERED", 10)
    nlp = with_lemmatizer("cached_lemmatizer")
    for number in range(30):
        stems = ["wombat", f"wombat{number}", "z" * 500]
        with nlp.memory_zone():
            doc = nlp(Doc(nlp.vocab, [f"{stem}s" for stem in stems], tags=["NNS"] * 3))
            assert [token.lemma_ for token in doc] == stems
        kept = nlp.get_pipe("lemmatizer").cache.values()
        assert len(kept) <= 10 and all(len(lemmas[0]) < 50 for lemmas in kept)


def test_the_lemmatizer_refuses_other_languages_and_missing_tables():
    with pytest.raises(ValueError, match="For 'de', use lemmatizer"):
        spacy.blank("de").add_pipe("cached_lemmatizer")
    nlp = spacy.blank("en")
    with pytest.raises(ValueError, match="E1004"):
        nlp.add_pipe("cached_lemmatizer")(nlp.make_doc("owls"))
