import numpy
import pytest
import spacy
import torch
from spacy.tokens import Doc

from spacy_dpstruct.models.embed.character_cnn import build_character_cnn
from spacy_dpstruct.models.embed.template_embed import build_template_embed
from spacy_dpstruct.models.features.columns import Columns
from spacy_dpstruct.models.features.phrases import Phrases
from spacy_dpstruct.models.features.templates import Templates

from ..pipeline.support import ENCODER, examples_of, gold, train

VOCAB = spacy.blank("en").vocab


def features(doc, *templates, gazetteer=None, lengths=None):
    module = Templates(templates, gazetteer)
    module.gazetteer.prepare(None)
    found = module(Columns([doc]).__getitem__, numpy.array(lengths or [len(doc)]))
    return [[value.partition("=")[2] for value in values] for values in found]


def test_templates_read_neighbours_within_a_sequence_and_annotations():
    doc = gold(VOCAB)
    pairs, ents, chunks, shapes = features(
        doc, "lower[-1]|tag", "ents[1]", "spans:sc", "short_shape", lengths=[6, 6]
    )
    assert pairs[:2] + pairs[6:7] == ["<s>|JJ", "grey|NNS", "<s>|NNS"]
    assert ents[2:8] == ["B-GPE", "L-GPE", "O", "</s>", "O", "U-GPE"]
    assert chunks[:3] + shapes[:2] == ["B-NP", "L-NP", "O", "Xx", "x"]


@pytest.mark.parametrize("template", ["colour", "lower[x]", "lower|", ""])
def test_a_bad_template_is_named(template):
    with pytest.raises(ValueError, match="in the template"):
        build_template_embed(8, [template])


def test_a_missing_annotation_is_not_silent():
    with pytest.raises(ValueError, match="reads the feature 'tag', which these Docs lack"):
        features(Doc(VOCAB, ["owls"]), "tag")


@pytest.mark.parametrize("text", ["new york\nnew\nLISBON", "\ufeffNew  York \r\n\r\nnew\r\nLisbon\r\n"])
def test_a_gazetteer_marks_the_longest_phrase_of_each_list(tmp_path, text):
    (tmp_path / "place.txt").write_bytes(text.encode())
    (tmp_path / "team.txt").write_text("York")
    (found,) = features(gold(VOCAB), "gazetteer", gazetteer=str(tmp_path))
    assert found[2:5] + found[8:9] == ["", "B-place;", "L-place;U-team;", "U-place;"]


def test_bad_word_lists_are_named(tmp_path):
    with pytest.raises(ValueError, match="no folder of"):
        features(gold(VOCAB), "gazetteer", gazetteer=str(tmp_path))
    (tmp_path / "a.txt").write_text("Zoë", encoding="utf-16")
    with pytest.raises(ValueError, match=r"a\.txt must be saved as UTF-8"):
        features(gold(VOCAB), "gazetteer", gazetteer=str(tmp_path))


def test_a_gazetteer_finds_unseen_names_and_is_saved_with_the_model(tmp_path):
    (lists := tmp_path / "places.txt").write_text("Lisbon\nNew York\nquito\n")
    embed = {"@architectures": "spacy_dpstruct.TemplateEmbed.v1", "width": 16, "templates": ["gazetteer"]}
    nlp = spacy.blank("en")
    config = {"target": "ents", "model": {"tok2vec": ENCODER | {"embed": embed | {"gazetteer": str(lists)}}}}
    nlp.add_pipe("crf_tagger", config=config)
    examples = examples_of(gold(nlp.vocab))
    nlp.initialize(lambda: examples)
    train(nlp, examples)
    nlp.to_disk(tmp_path / "model")
    lists.unlink()
    loaded = spacy.load(tmp_path / "model")
    assert [
        name in [entity.text for entity in loaded(examples[0].text.replace("Lisbon", name)).ents]
        for name in ("Quito", "Oslo")
    ] == [True, False]


def test_phrases_are_found_wherever_they_occur():
    rng = numpy.random.default_rng(0)
    for _ in range(50):
        words, entries = (
            ["".join(rng.choice(["a", "b"], rng.integers(1, n))) for _ in range(8)] for n in (3, 6)
        )
        spans = [(i, j, "".join(words[i:j])) for i in range(8) for j in range(i + 1, 9)]
        assert list(Phrases(entries).find(words)) == [span for span in spans if span[2] in entries]


def test_the_character_cnn_equals_a_convolution_of_each_word():
    words = ["a", "owl", "hummingbirds", "ab", "owl", "x" * 39]
    model, doc = build_character_cnn(5, 4), Doc(VOCAB, words)
    model.initialize([doc])
    model.begin_update([doc])
    module = model.shims[0].module
    module.table.vectors.normal_()
    for word, vector in zip(words, model.predict([doc])[0], strict=True):
        characters = module.table.vectors[module.table.look_up(["<>", "<>", *word, "<>", "<>"], grow=False)]
        windows = [module.filters(characters[i : i + 3].flatten()) for i in range(len(word) + 2)]
        assert vector == pytest.approx(torch.stack(windows).amax(0).detach().numpy(), abs=1e-5)
