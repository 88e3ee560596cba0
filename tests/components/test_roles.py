"""Semantic roles."""

import pickle

import pytest
import spacy
from spacy.tokens import Doc, DocBin
from spacy.training import Example

from spacy_dpstruct.evaluation.scoring import score
from spacy_dpstruct.roles import frames

from ..pipeline.support import (
    ENCODER,
    FRAMES,
    bare,
    examples_of,
    gold,
    loss_of,
    spans_of,
    train,
    with_roles,
    with_spans,
)

SCORER = {"@architectures": "spacy_dpstruct.RoleScorer.v1", "width": 24, "depth": 2}
PATH_SCORER = {"@architectures": "spacy_dpstruct.PathRoleScorer.v1", "width": 24, "depth": 1}


def labeller(steps, scorer=SCORER):
    spacy.util.fix_random_seed(0)
    nlp = spacy.blank("en")
    nlp.add_pipe(
        "crf_tagger", "roles", config={"target": "roles", "model": {"tok2vec": ENCODER, "scorer": scorer}}
    )
    examples = examples_of(with_roles(gold(nlp.vocab)))
    nlp.initialize(lambda: examples)
    train(nlp, examples, steps)
    return nlp


@pytest.fixture(scope="module", params=[SCORER, PATH_SCORER], ids=["lstm", "paths"])
def nlp(request):
    return labeller(50, request.param)


def with_predicates(vocab, *places):
    return with_spans(bare(gold(vocab)), predicates=[(place, place + 1) for place in places])


def walk(doc):
    return [(frame.predicate.text, {a.label: a.text for a in frame.arguments}) for frame in frames(doc)]


EXPECTED = [
    ("left", {"ARG0": "Grey owls", "ARG1": "New York"}),
    ("visit", {"ARG0": "Bees", "ARG1": "Lisbon", "ARGM-PRP": "to dance"}),
    ("dance", {"ARG0": "Bees"}),
]


def test_each_supplied_predicate_gets_a_group_that_survives_saving(nlp):
    doc, none = nlp.pipe([with_predicates(nlp.vocab, 10, 2, 7), with_predicates(nlp.vocab)])
    assert [spans_of(doc.spans[f"roles_{n}"]) for n in range(3)] == FRAMES and none._.frames == []
    sure = [a.confidences for frame in doc._.frames for a in frame.arguments]
    assert all(0.5 < value <= 1 for (value,) in sure)
    (stored,) = DocBin().from_bytes(DocBin(docs=[doc]).to_bytes()).get_docs(nlp.vocab)
    for copy in stored, Doc(nlp.vocab).from_bytes(doc.to_bytes()), pickle.loads(pickle.dumps(doc)):
        assert walk(copy) == EXPECTED
        assert [a.confidences for frame in frames(copy) for a in frame.arguments] == sure
    assert walk(Doc.from_docs([doc, doc])) == EXPECTED * 2


def test_a_doc_that_no_labeller_has_read_says_how_to_get_frames(nlp):
    for doc in (nlp.make_doc("Owls left."), with_predicates(nlp.vocab, 2)):
        assert frames(doc) == []
        with pytest.raises(ValueError, match=r'enable_pipe\("roles"\)'):
            _ = doc._.frames


def test_annotating_again_follows_the_predicates(nlp):
    doc = nlp(with_predicates(nlp.vocab, 2, 7, 10))
    assert walk(nlp(with_spans(doc, predicates=[(7, 8)]))) == EXPECTED[1:2]


def test_a_preset_argument_is_kept_and_the_rest_decoded(nlp):
    doc = with_roles(bare(gold(nlp.vocab)), [[(2, 3, "V"), (0, 2, "UNSEEN")]])
    for _ in range(2):
        assert walk(nlp(doc)) == [("left", {"UNSEEN": "Grey owls", "ARG1": "New York"})]


def test_missing_predicates_are_named_and_frames_outlast_merging(nlp):
    with pytest.raises(ValueError, match="needs predicates"):
        nlp("Owls left.")
    doc = nlp(with_predicates(nlp.vocab, 2))
    for copy in doc, Doc(nlp.vocab).from_bytes(doc.to_bytes()):
        before = walk(copy)
        with copy.retokenize() as retokenizer:
            retokenizer.merge(copy[0:2])
        assert walk(copy) == before


def test_whitespace_and_a_very_long_sentence(nlp):
    doc = nlp(with_spans(nlp.make_doc("Grey owls \n left\n\nNew York ."), predicates=[(3, 4)]))
    assert walk(doc) == EXPECTED[:1]
    doc = nlp(with_spans(nlp.make_doc("owls and " * 2500 + "Bees visit Lisbon"), predicates=[(5001, 5002)]))
    assert all(span.start >= 5001 - 250 for span in doc.spans["roles_0"])


def test_probabilities_sum_to_one_and_agree_with_confidences():
    nlp = labeller(3)
    pipe = nlp.get_pipe("roles")
    doc = with_spans(nlp.make_doc("Grey owls left York"), predicates=[(2, 3)])
    analyses = [(spans_of(each.spans["roles_0"]), p) for each, p in pipe.kbest(doc, 1000)]
    # With three labels, two words have 4 * 4 + 3 labellings and one word has 4.
    assert len(analyses) == 19 * 4 and sum(p for _, p in analyses) == pytest.approx(1, abs=1e-4)
    for each, _ in pipe.kbest(doc, 5):
        group = each.spans["roles_0"]
        expected = [sum(p for spans, p in analyses if span in spans) for span in spans_of(group)]
        assert group.attrs["scores"] == pytest.approx(expected, abs=1e-4)
    ((predicate, entropy),) = pipe.entropy(doc)
    assert predicate.text == "left" and entropy > 0


def test_a_frame_is_learnt_alike_in_any_batch_and_misaligned_ones_are_skipped():
    nlp = labeller(1)
    each = [loss_of(nlp, "roles", with_roles(gold(nlp.vocab), [frame])) for frame in FRAMES]
    assert loss_of(nlp, "roles", with_roles(gold(nlp.vocab)), gold(nlp.vocab)) == pytest.approx(
        sum(each), rel=1e-4
    )
    reference = with_roles(gold(nlp.vocab), FRAMES[:1])
    glued = Doc(
        nlp.vocab, [token.text for token in reference[:2]] + ["leftNew"] + [t.text for t in reference[4:]]
    )
    assert loss_of(nlp, "roles", Example(glued, reference)) == 0


@pytest.mark.parametrize(
    ("predicted", "precision", "recall"),
    [
        ([(2, 3, "V"), (0, 1, "ARG1"), (1, 2, "R-ARG1"), (4, 5, "C-ARG1")], 1, 1),
        ([(2, 4, "V"), (0, 1, "C-ARG1"), (1, 2, "R-ARG1"), (4, 5, "C-ARG1"), (5, 6, "C-V")], 1, 1),
        ([(2, 3, "V"), (0, 1, "ARG1"), (1, 2, "R-ARG1")], 1 / 2, 1 / 2),
        ([(2, 3, "V"), (0, 1, "ARG1"), (1, 2, "R-ARG1"), (4, 5, "ARG1")], 1 / 3, 1 / 2),
        ([(2, 3, "V"), (1, 2, "R-ARG1")], 1, 1 / 2),
        ([(3, 4, "V"), (0, 1, "ARG1"), (1, 2, "R-ARG1"), (4, 5, "C-ARG1")], 0, 0),
    ],
)
def test_scores_follow_conll_2005(predicted, precision, recall):
    vocab = spacy.blank("en").vocab
    reference = with_roles(gold(vocab), [[(2, 3, "V"), (0, 1, "ARG1"), (1, 2, "R-ARG1"), (4, 5, "C-ARG1")]])
    assert walk(reference) == [("left", {"ARG1": "Grey ... York", "R-ARG1": "owls"})]
    scores = score([Example(with_roles(bare(reference), [predicted]), reference)], target="roles")
    assert (scores["roles_p"], scores["roles_r"]) == pytest.approx((precision, recall))


def test_a_span_has_the_alternatives_of_its_doc_and_only_its_own_predicates(nlp):
    doc, pipe = nlp(with_predicates(nlp.vocab, 2)), nlp.get_pipe("roles")
    assert [p for _, p in pipe.kbest(doc[:], 3)] == pytest.approx([p for _, p in pipe.kbest(doc, 3)])
    assert [walk(each) for each, _ in pipe.kbest(doc[3:6], 2)] == [[]]


def test_a_scorer_that_cannot_see_the_predicate_is_refused():
    with pytest.raises(ValueError, match="RoleScorer"):
        spacy.blank("en").add_pipe("crf_tagger", config={"target": "roles"})
