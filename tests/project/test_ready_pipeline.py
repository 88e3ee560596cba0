"""The committed English pipelines, on text as people have it."""

import functools
import json
import re
import textwrap
import tomllib

import pytest
import spacy
from spacy.tokens import Doc
from spacy.training import Example

from spacy_dpstruct.models.features.feature_table import FeatureTable
from spacy_dpstruct.trees import search

from ..pipeline.support import ROOT, assert_valid, spans_of

UD, CORE = "en_dpstruct_sm", "en_dpstruct_core_sm"
NEWS = (
    "The council in Lisbon approved a new bridge on Monday. "
    '"It\'s late," Anna Berg said. Work will start in May.'
)
loaded = functools.cache(spacy.load)


@pytest.fixture(params=[UD, CORE])
def name(request):
    return request.param


@pytest.fixture
def ready(name):
    return loaded(name)


def files_of(name):
    return [
        path
        for path in (ROOT / "pipelines" / name / name).rglob("*")
        if path.is_file() and path.suffix != ".pyc"
    ]


def test_it_is_small_and_names_its_sources(name, ready):
    sizes = {file: file.stat().st_size for file in files_of(name)}
    of_roles = sum(size for file, size in sizes.items() if file.parent.name in ("predicates", "roles"))
    assert sum(sizes.values()) - of_roles <= 20e6 and of_roles <= 3e6
    assert all(source["license"] for source in ready.meta["sources"])
    assert "model-labelled" in ready.meta["description"] and ready.meta["performance"]
    assert len(ready.get_pipe("ner").labels) == 18


def test_both_have_the_same_encoder():
    first, second = ((ROOT / "pipelines" / name / name / "tok2vec/model").read_bytes() for name in (UD, CORE))
    assert first == second


def test_no_file_has_an_address(name, ready):
    # The features' words are compressed, so they are read from the loaded tables.
    models = [pipe.model for _, pipe in ready.components if getattr(pipe, "model", None)]
    shims = [shim for model in models for node in model.walk() for shim in node.shims]
    tables = [part for shim in shims for part in shim.module.modules() if isinstance(part, FeatureTable)]
    assert tables and not [row for table in tables for row in table.rows if re.search(r".\w@\w|://", row)]
    texts = [file.read_bytes() for file in files_of(name)] + [
        "\n".join(each.rows).encode() for each in tables
    ]
    # The tokenizer keeps the shape of an address, "aa@aa.aa".
    address = re.compile(rb"@(?<=[\w.]{3}@)[\w-]{2,}\.(?!aa\b)[a-z]{2,3}\b", re.IGNORECASE)
    assert not [found[0] for text in texts if (found := address.search(text))]


def test_installing_it_takes_no_stranger_and_suits_every_supported_spacy(name):
    project = tomllib.loads((ROOT / "pipelines" / name / "pyproject.toml").read_text("utf-8"))["project"]
    meta = json.loads((ROOT / "pipelines" / name / name / "meta.json").read_text("utf-8"))
    assert "dpstruct" not in str([project["dependencies"], meta.get("requirements")])
    assert all(
        spacy.util.is_compatible_version(version, meta["spacy_version"]) for version in ("3.8.0", "3.9.0")
    )


def test_it_writes_every_layer(ready):
    doc = ready(NEWS)
    assert_valid(ready.get_pipe("cky_parser")(doc))
    assert [(entity.text, entity.label_) for entity in doc.ents] == [
        ("Lisbon", "GPE"),
        ("Monday", "DATE"),
        ("Anna Berg", "PERSON"),
        ("May", "DATE"),
    ]
    verb = doc[4]
    assert (verb.lemma_, verb.tag_, verb.pos_, verb.dep_) == ("approve", "VBD", "VERB", "ROOT")
    assert verb.morph.get("Tense") == ["Past"]
    assert "a new bridge" in [chunk.text for chunk in doc.noun_chunks]


def test_the_ud_pipeline_has_the_treebanks_words_relations_and_trees():
    doc = loaded(UD)("The co-author didn't sign a contract in Oslo.")
    assert [token.text for token in doc[:4]] == ["The", "co-author", "did", "n't"]
    assert [token.dep_ for token in doc[5:8]] == ["det", "obj", "case"]
    assert doc[7:9]._.labels == ("PP",)


def test_a_clause_has_its_verb_in_a_verb_phrase():
    doc = loaded(UD)("Carve one in your chosen medium. You see. The chain I need, they eat.")
    assert search(doc, "VP < (VB < Carve)") and not search(doc, "S < /^VB/")


@pytest.mark.parametrize("how", [{"config": {"nlp.disabled": []}}, {"enable": ["predicates", "roles"]}])
def test_its_roles_are_off_until_they_are_enabled_and_work_without_the_parser(how):
    text = "Halden Bank sold two ferries in May."
    with pytest.raises(ValueError, match="enable_pipe"):
        _ = loaded(UD)(text)._.frames
    nlp = spacy.load(UD, **how)
    doc, expected = nlp(text), {"ARG0": "Halden Bank", "ARG1": "two ferries", "ARGM-TMP": "in May"}
    with doc.retokenize() as retokenizer:
        retokenizer.merge(doc[0:2])
    for each in (doc, Doc(nlp.vocab).from_bytes(doc.to_bytes())):
        ((predicate, arguments),) = each._.frames
        assert predicate.text == "sold" and {own.label: own.text for own in arguments} == expected
    assert [len(each._.frames) for each in nlp.pipe(["", " \n", "Hello!", "Owls\n\nhunt mice."])][:3] == [
        0
    ] * 3


def test_a_verb_is_light_only_if_its_object_is_a_predicate():
    nlp = spacy.load(UD, config={"nlp.disabled": []})
    book, look = (nlp(text)._.frames[0].arguments for text in ("John gave Mary a book.", "She took a look."))
    assert [(each.label, each.text) for each in book] == [
        ("ARG0", "John"),
        ("ARG2", "Mary"),
        ("ARG1", "a book"),
    ]
    assert look[-1].label == "ARGM-PRR"


def test_the_core_pipeline_has_spacys_components_tokens_and_labels():
    nlp = loaded(CORE)
    assert nlp.pipe_names == ["tok2vec", "tagger", "parser", "attribute_ruler", "lemmatizer", "ner"]
    doc = nlp("The co-author didn't sign a contract in Oslo.")
    assert [token.text for token in doc] == [token.text for token in spacy.blank("en")(doc.text)]
    assert [token.dep_ for token in doc[5:11]] == ["neg", "ROOT", "det", "dobj", "prep", "pobj"]
    assert not doc.spans


@pytest.mark.parametrize(
    ("enabled", "layers"),
    [
        (["ner"], {"ENT_IOB"}),
        (["tok2vec", "parser"], {"DEP", "SENT_START"}),
        (["tok2vec", "tagger", "attribute_ruler", "lemmatizer"], {"TAG", "POS", "LEMMA"}),
    ],
)
def test_the_core_pipelines_components_run_in_spacys_selections(enabled, layers):
    nlp = spacy.load(CORE, enable=enabled)
    doc, whole = nlp(NEWS), loaded(CORE)(NEWS)
    assert {
        layer
        for layer in ("ENT_IOB", "SENT_START", "DEP", "TAG", "POS", "LEMMA")
        if doc.has_annotation(layer)
    } == layers
    assert all((doc.to_array(layer) == whole.to_array(layer)).all() for layer in layers)


def test_the_core_pipelines_senter_takes_the_place_of_its_parser():
    nlp = spacy.load(CORE, exclude=["parser"])
    nlp.enable_pipe("senter")
    assert [sentence.text for sentence in nlp(NEWS).sents] == [each.text for each in loaded(CORE)(NEWS).sents]


@pytest.mark.parametrize("without", [[], ["morphologizer"]])
def test_lemmas_are_words(ready, without):
    text = "Senators studied the news, fled the series and hoped that geese had swum. We’d waded."
    with ready.select_pipes(disable=[name for name in without if name in ready.pipe_names]):
        lemmas = {token.text: token.lemma_ for token in ready(text)}
    words = "Senators studied news fled series hoped geese swum ’d waded".split()
    assert [lemmas[word] for word in words[:-2]] == "senator study news flee series hope goose swim".split()
    assert lemmas["’d"] in ("would", "have") and lemmas["waded"] == "wade"


def test_it_learns_on_after_resume_training(name):
    nlp = spacy.load(name, enable=["tok2vec", "ner"])
    words = ["We", "met", "Zorblat", "today"]
    example = Example(Doc(nlp.vocab, words), Doc(nlp.vocab, words, ents=["O", "O", "B-LAW", "O"]))
    optimizer = nlp.resume_training()
    for _ in range(40):
        nlp.update([example], sgd=optimizer)
    assert [(entity.text, entity.label_) for entity in nlp(Doc(nlp.vocab, words)).ents] == [
        ("Zorblat", "LAW")
    ]


@pytest.mark.parametrize(
    "text",
    [
        NEWS.lower(),
        textwrap.fill(NEWS, 30),
        NEWS.replace('"It\'s late,"', "“It’s late,”"),
        NEWS.replace(". ", ".\n\n"),
    ],
)
def test_style_and_layout_leave_the_sentences_and_their_roots(ready, text):
    assert [sentence.root.lower_ for sentence in ready(text).sents] == ["approved", "said", "start"]


@pytest.mark.parametrize(
    ("layout", "sentences"),
    [
        (
            "{}\n\n{}\n\n{}\n{}",
            ["Plans for the Bridge", "The council wants two things:", "- A wider road", "- Safer paths"],
        ),
        ("{}\n{}", ["(i) Drain the tank", "(ii) Replace the valve"]),
        ("{} {}", ["Her firm was bought by Halden Corp.", "Nobody was told."]),
        ("{}\n\n{}", ["The council approved a", "new bridge."]),
    ],
)
def test_layout_ends_sentences(ready, layout, sentences):
    assert [sentence.text.strip() for sentence in ready(layout.format(*sentences)).sents] == sentences


def test_an_entity_stays_in_its_cell_but_crosses_a_wrapped_line(ready):
    assert [entity.text for entity in ready("Ingrid Holm\tParis\tCHF 2,400").ents] == [
        "Ingrid Holm",
        "Paris",
        "CHF 2,400",
    ]
    wrapped = "The letter was signed by Ingrid\nHolm, who chairs the board and\nowns the ferry."
    assert [entity.text for entity in ready(wrapped).ents] == ["Ingrid\nHolm"]


def test_its_parser_moves_in_one_call_and_is_saved_there(tmp_path):
    nlp = spacy.blank("en")
    nlp.add_pipe("cky_parser", source=loaded(UD))
    nlp.to_disk(tmp_path)
    text = "The council approved a new bridge."
    expected, *found = (each(text) for each in (loaded(UD), nlp, spacy.load(tmp_path)))
    assert all(
        spans_of(doc.spans["constituents"]) == spans_of(expected.spans["constituents"]) for doc in found
    )


def test_a_component_that_moves_with_the_encoder_goes_on_sharing_it():
    source, nlp = spacy.load(UD), spacy.blank("en")
    for name in ("tok2vec", "ner"):
        nlp.add_pipe(name, source=source)
    assert nlp.get_pipe("tok2vec").listening_components == ["ner"]
