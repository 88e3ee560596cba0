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


def test_other_languages_keep_their_rules():
    assert spacy.blank("de", config=CONFIG).vocab.get_noun_chunks is spacy.blank("de").vocab.get_noun_chunks
