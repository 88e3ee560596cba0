"""Docs that are retokenized, joined or cut after they were annotated."""

import pickle

import pytest
import spacy
from spacy.tokens import Doc, DocBin, Span

import spacy_dpstruct

from .pipeline.support import build, confidences, gold, spans_of, train, with_roles


@pytest.fixture(scope="module")
def parser():
    nlp, examples = build("sents", "tag", "pos", "semi_ents", "semi_spans", "heads", "trees", listen=True)
    train(nlp, examples)
    return nlp, examples[0].reference.text


def reloaded(nlp):
    config = nlp.config.merge({"nlp": {"after_creation": {"@callbacks": "spacy_dpstruct.ud_noun_chunks.v1"}}})
    return spacy.util.load_model_from_config(config).from_bytes(nlp.to_bytes())


def scored_brackets(doc):
    group = doc.spans["constituents"]
    return {(span.text, span.label_): p for span, p in zip(group, group.attrs["scores"], strict=True)}


def copies(doc):
    saved = DocBin(docs=[doc], store_user_data=True).to_bytes()
    return [doc.copy(), pickle.loads(pickle.dumps(doc)), next(DocBin().from_bytes(saved).get_docs(doc.vocab))]


@pytest.mark.parametrize("merger", ["merge_entities", "merge_noun_chunks"])
def test_spacys_merging_components_leave_a_tree_over_the_merged_words(parser, merger):
    nlp, text = reloaded(parser[0]), parser[1]
    nlp.add_pipe(merger)
    doc = nlp(text)
    assert [token.text for token in doc][:4] == ["Grey owls", "left", "New York", "."]
    for copy in [*copies(doc), *nlp.pipe([text] * 2, n_process=2, batch_size=1)]:
        assert spans_of(copy.spans["constituents"])[:4] == [
            (0, 4, "S"),
            (0, 1, "NP"),
            (1, 3, "VP"),
            (2, 3, "NP"),
        ]
        assert [child.text for child in next(copy.sents)._.children] == ["Grey owls", "left New York", "."]
        assert [span.text for span in copy.spans["sc"]] == ["Grey owls", "New York", "visit"]
        assert copy.spans["constituents"][1]._.confidence > 0.5


def test_merging_by_hand_drops_only_the_brackets_that_are_cut(parser):
    doc = parser[0](parser[1])
    before = scored_brackets(doc)
    with doc.retokenize() as retokenizer:
        retokenizer.merge(doc[1:3])
    for copy in [*copies(doc), doc]:
        after = scored_brackets(copy)
        assert set(before) - set(after) == {("Grey owls", "NP"), ("left New York", "VP")}
        assert after == pytest.approx({key: before[key] for key in after})
        assert copy.spans["sc"][0].text == "Grey owls left"
        assert next(copy.sents)._.parse_string.startswith("(S (JJ Grey)")


def spans_in(doc):
    return list(doc.spans["constituents"])


READERS = {
    "iteration": spans_in,
    "index": lambda doc: [doc.spans["constituents"][i] for i in range(len(doc.spans["constituents"]))],
    "copy": lambda doc: spans_in(doc.copy()),
    "bytes": lambda doc: spans_in(Doc(doc.vocab).from_bytes(doc.to_bytes())),
}


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("keeps_length", [False, True])
@pytest.mark.parametrize("is_copy", [False, True])
def test_brackets_keep_their_words_after_a_split(parser, reader, keeps_length, is_copy):
    doc = parser[0](parser[1])
    doc = doc.copy() if is_copy else doc
    before = [(span.text, span.label_) for span in doc.spans["constituents"]]
    with doc.retokenize() as retokenizer:
        retokenizer.split(doc[0], ["Gr", "ey"], heads=[(doc[0], 1), doc[1]])
    if keeps_length:
        with doc.retokenize() as retokenizer:
            retokenizer.merge(doc[10:12])
    assert [(span.text, span.label_) for span in READERS[reader](doc)] == before


def test_scores_are_read_after_the_doc_has_gone(parser):
    group = parser[0](parser[1]).spans["constituents"]
    assert len(group) == len(group.attrs["scores"]) > 0


def test_mend_after_splitting_keeps_roles_and_ids():
    doc = with_roles(gold(spacy.blank("en").vocab))
    doc.spans["own"] = [Span(doc, 8, 9, "GPE", kb_id="Q597", span_id="capital")]
    texts = {key: [span.text for span in group] for key, group in doc.spans.items()}
    with doc.retokenize() as retokenizer:
        retokenizer.split(doc[0], ["Gr", "ey"], heads=[(doc[0], 1), doc[1]])
    spacy_dpstruct.mend(doc)
    assert {key: [span.text for span in group] for key, group in doc.spans.items()} == texts
    assert (doc.spans["own"][0].kb_id_, doc.spans["own"][0].id_) == ("Q597", "capital")


def test_a_stock_pipelines_groups_are_left_alone(parser):
    nlp = spacy.blank("en")
    doc = Doc(nlp.vocab, ["New", "York", "is", "big"], ents=["B-GPE", "I-GPE", "O", "O"])
    doc.spans["own"] = [doc[2:3]]
    assert spans_of(nlp.add_pipe("merge_entities")(doc).spans["own"]) == [(2, 3, "")]


def test_joined_docs_come_to_have_one_record(parser):
    docs = list(parser[0].pipe([parser[1]] * 30))
    joined = Doc.from_docs(docs)
    assert joined[-1]._.tag_confidence == docs[-1][-1]._.tag_confidence
    assert len(joined.user_data) == 1  # so no later call searches 30
    assert sorted(confidences(joined)) == sorted(value for doc in docs for value in confidences(doc))


def test_a_sentence_sheds_the_rest_of_its_docs_confidences(parser):
    doc = parser[0](" ".join([parser[1]] * 60))
    first, *_, last = doc.sents
    for sentence, shed in ((first, spacy_dpstruct.mend), (last, lambda part: part[0]._.tag_confidence)):
        part = sentence.as_doc(copy_user_data=True)
        shed(part)
        assert len(pickle.dumps(part.user_data)) < 2000
        assert [token._.dep_confidence for token in part] == [token._.dep_confidence for token in sentence]
