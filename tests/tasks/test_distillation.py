"""A student's loss and gradient against enumeration, and the way of marginals from a teacher to it."""

import itertools
import math

import pytest
import spacy
import torch
from spacy.cli.train import train as spacy_train
from spacy.tokens import Doc, DocBin, Span
from spacy.training import Example
from typer.testing import CliRunner

from spacy_dpstruct.cli import app
from spacy_dpstruct.recipes.configs import make_config
from spacy_dpstruct.training.corpus import make_reader
from spacy_dpstruct.training.mixture import make_mixture

from ..pipeline.support import (
    ENCODER,
    ROOT,
    annotations,
    bare,
    build,
    examples_of,
    gold,
    loss_of,
    sample,
    scramble,
    train,
)
from . import enumeration
from .enumeration import given, mass

WORDS = ["Grey", "owls", "left"]
FLOOR = 0.01


def with_outside(spans):
    return [*spans, *((i, i + 1, "O") for i in range(len(WORDS)) if not any(s <= i < e for s, e, _ in spans))]


def as_biluo(spans):
    return [(i, i == s, i + 1 == e, label) for s, e, label in with_outside(spans) for i in range(s, e)]


# The distribution, and the parts of an analysis by which the teacher prunes.
ORACLES = {
    "tag": (enumeration.tags, list),
    "crf_ents": (enumeration.chain_spans, as_biluo),
    "semi_ents": (enumeration.segments, with_outside),
    "heads": (enumeration.dependency_trees, list),
    "mst": (enumeration.spanning_trees, list),
    "trees": (enumeration.constituency_trees, list),
}


def distribution(variant, pipe, doc):
    found = ORACLES[variant][0](pipe, doc)
    return found if isinstance(found, tuple) else (found, None)


def pruned(variant, trees, labels):
    parts, best = ORACLES[variant][1], max(trees, key=trees.get)
    every = {part for tree in trees for part in parts(tree)}
    kept = {part for part in every if mass(trees, lambda t, part=part: part in parts(t)) >= FLOOR}
    trees = given(trees, lambda tree: kept.union(parts(best)).issuperset(parts(tree)))
    return trees, labels and {
        part: given(p, lambda name, p=p: p[name] >= FLOOR) for part, p in labels.items()
    }


def enumerated_loss(variant, teacher, student):
    (trees, labels), (ours, our_labels) = teacher, student
    loss = -sum(p * math.log(ours[tree]) for tree, p in trees.items())
    for part, names in (labels or {}).items():
        weight = mass(trees, lambda tree, part=part: part in tree)
        loss -= weight * sum(p * math.log(our_labels[part][name]) for name, p in names.items())
    return loss


def parameters(pipe):
    return list(pipe.shim.module.parameters())


def teacher_of(variant, sharpness=2.0, **settings):
    nlp, _ = build(variant, **settings)
    pipe = scramble(nlp.get_pipe(variant))
    for parameter in parameters(pipe):
        parameter.data *= -sharpness
    pipe.saves_marginals = True
    return nlp, pipe


def student_of(variant, **settings):
    nlp, _ = build(variant, **settings)
    return nlp, scramble(nlp.get_pipe(variant))


def moved(doc, nlp):
    return next(DocBin().from_bytes(DocBin(docs=[doc], store_user_data=True).to_bytes()).get_docs(nlp.vocab))


@pytest.mark.parametrize("variant", ORACLES)
def test_the_loss_and_its_gradient_are_the_cross_entropys(variant):
    (theirs, teacher), (nlp, student) = teacher_of(variant, temperature=1.3), student_of(variant)
    whole = distribution(variant, teacher, Doc(theirs.vocab, WORDS))
    target = pruned(variant, *whole)
    assert len(target[0]) > 1

    def expected():
        return enumerated_loss(variant, target, distribution(variant, student, Doc(nlp.vocab, WORDS)))

    taught = moved(theirs(Doc(theirs.vocab, WORDS)), nlp)
    assert loss_of(nlp, variant, taught) == pytest.approx(expected(), abs=2e-3)

    generator, step = torch.Generator().manual_seed(2), 2e-3
    directions = [(p, torch.randn(p.shape, generator=generator)) for p in parameters(student)]
    slope = sum((p.grad * direction).sum().item() for p, direction in directions if p.grad is not None)
    losses = []
    for size in (step, -2 * step):
        for parameter, direction in directions:
            parameter.data += size * direction
        losses.append(expected())
    assert slope == pytest.approx((losses[0] - losses[1]) / (2 * step), rel=0.03, abs=0.02)


@pytest.mark.parametrize("variant", [*ORACLES, "sents"])
def test_a_batch_of_taught_and_gold_docs_has_the_sum_of_their_losses(variant):
    (theirs, _), (nlp, _) = teacher_of(variant), student_of(variant)
    texts = ["Bees hum.", "", "Grey owls\nleft New York. Stop", "Stop"]
    docs = [moved(doc, nlp) for doc in theirs.pipe(texts)]
    alone = [loss_of(nlp, variant, moved(theirs(text), nlp)) for text in texts]
    total = sum(alone) + loss_of(nlp, variant, gold(nlp.vocab))
    assert loss_of(nlp, variant, *docs, gold(nlp.vocab)) == pytest.approx(total, rel=1e-4)


@pytest.mark.parametrize("variant", ["tag", "semi_ents", "heads", "trees"])
def test_a_student_comes_to_its_teachers_probabilities(variant):
    (theirs, teacher), (nlp, _) = teacher_of(variant, sharpness=1.0), build(variant)
    target = pruned(variant, *distribution(variant, teacher, Doc(theirs.vocab, WORDS)))[0]
    train(nlp, examples_of(moved(theirs(Doc(theirs.vocab, WORDS)), nlp)), steps=120)
    learnt = distribution(variant, nlp.get_pipe(variant), Doc(nlp.vocab, WORDS))[0]
    assert max(target.values()) < 0.9
    assert {tree: learnt[tree] for tree in target} == pytest.approx(target, abs=0.05)


def test_tags_without_transitions_teach_and_learn():
    nlps = [spacy.blank("en") for _ in range(2)]
    for nlp in nlps:
        scorer = {"@architectures": "spacy_dpstruct.TagScorer.v1", "order": 0}
        nlp.add_pipe("crf_tagger", "tag", config={"model": {"tok2vec": ENCODER, "scorer": scorer}})
        nlp.initialize(lambda nlp=nlp: examples_of(gold(nlp.vocab)))
    teacher, student = (scramble(nlp.get_pipe("tag")) for nlp in nlps)
    teacher.saves_marginals, teacher.temperature = True, 2.0
    p, q = (
        enumeration.raw_scores(pipe, Doc(pipe.vocab, WORDS)).potentials[0].div(pipe.temperature).softmax(1)
        for pipe in (teacher, student)
    )
    doc = nlps[0](Doc(nlps[0].vocab, WORDS))
    assert [token._.tag_confidence for token in doc] == pytest.approx(p.max(1).values.tolist())
    assert [token.tag_ for token in doc] == [teacher.labels[tag] for tag in p.argmax(1)]
    assert teacher.kbest(bare(doc), 2)[0][1] == pytest.approx(p.max(1).values.prod().item(), rel=1e-4)
    p = p * (p >= FLOOR)
    expected = -(p / p.sum(1, keepdim=True) * q.log()).sum().item()
    assert loss_of(nlps[1], "tag", moved(doc, nlps[1])) == pytest.approx(expected, rel=1e-4)


def test_marginals_follow_a_doc_that_is_cut_joined_or_laid_out_anew(tmp_path):
    (theirs, _), (nlp, _) = teacher_of("heads"), student_of("heads")
    first, second = (moved(theirs(text), nlp) for text in ("Bees hum loudly.", "Owls hunt at night."))
    joined = Doc.from_docs([first, second])
    plain = joined.copy()
    plain.user_data.clear()
    assert loss_of(nlp, "heads", joined) != pytest.approx(loss_of(nlp, "heads", plain))
    assert loss_of(
        nlp, "heads", Example(nlp.make_doc(joined.text.replace(" ", "\n", 1)), joined)
    ) != pytest.approx(loss_of(nlp, "heads", Example(nlp.make_doc(joined.text.replace(" ", "\n", 1)), plain)))
    DocBin(docs=[joined], store_user_data=True).to_disk(tmp_path / "a.spacy")
    cut = [loss_of(nlp, "heads", example) for example in make_reader(tmp_path, max_sentences=1)(nlp)]
    assert cut == pytest.approx([loss_of(nlp, "heads", doc) for doc in (first, second)], rel=1e-4)


def test_other_tokens_presets_and_annotating_again_leave_only_plain_annotations():
    (theirs, teacher), (nlp, _) = teacher_of("semi_ents"), student_of("semi_ents")

    def is_plain(doc, predicted=None):
        doc = moved(doc, nlp)
        losses = [loss_of(nlp, "semi_ents", Example(predicted or bare(doc), doc))]
        doc.user_data.clear()
        return losses[0] == pytest.approx(loss_of(nlp, "semi_ents", Example(predicted or bare(doc), doc)))

    doc = theirs("Grey owls left")
    assert not is_plain(doc)
    assert is_plain(doc, Doc(nlp.vocab, ["Grey", "ow", "ls", "left"]))
    preset = theirs.make_doc("Grey owls left")
    preset.ents = [Span(preset, 0, 1, "GPE")]
    assert is_plain(theirs(preset))
    teacher.saves_marginals = False
    assert is_plain(theirs(doc))


def relabelled(spans, doc):
    first, *others = spans
    return [Span(doc, first.start, first.end, "S" if first.label_ != "S" else "NP"), *others]


CORRECTIONS = {
    "tag": lambda doc: setattr(doc[0], "tag_", "NNS" if doc[0].tag_ != "NNS" else "JJ"),
    "heads": lambda doc: setattr(next(w for w in doc if w.head != w), "dep_", "dep"),
    "semi_ents": lambda doc: doc.set_ents(doc.ents[1:]),
    "crf_ents": lambda doc: doc.spans.update(incorrect_spans=[Span(doc, 0, 3, "GPE")]),
    "trees": lambda doc: doc.spans.update(constituents=relabelled(doc.spans["constituents"], doc)),
}


@pytest.mark.parametrize("variant", CORRECTIONS)
def test_a_corrected_sentence_is_learnt_as_corrected_and_the_next_one_as_taught(variant):
    (theirs, _), (nlp, _) = teacher_of(variant), student_of(variant)
    doc = moved(theirs(Doc(theirs.vocab, WORDS * 2, sent_starts=[True, False, False] * 2)), nlp)
    pipe = nlp.get_pipe(variant)
    assert pipe.read_gold(examples_of(doc)).taught.tolist() == [0, 1]
    CORRECTIONS[variant](doc)
    found = pipe.read_gold(examples_of(doc))
    assert found.taught.tolist() == [1] and 0 in found.annotated


def test_a_student_that_lacks_the_teachers_labels_says_so():
    theirs, _ = teacher_of("tag", sharpness=0.1)
    nlp, _ = build("tag", references=lambda vocab: [Doc(vocab, ["a", "b"], tags=["JJ", "NNS"])])
    with pytest.raises(ValueError, match=r"teacher's marginals have labels that 'tag' lacks: .*NNP"):
        loss_of(nlp, "tag", moved(theirs("Grey owls left"), nlp))


def test_marginals_of_another_structure_give_way_to_plain_annotations():
    (theirs, _), (nlp, _) = teacher_of("crf_ents"), student_of("semi_ents")
    doc = moved(theirs("Grey owls"), nlp)
    with pytest.warns(UserWarning, match="another kind of structure"):
        loss = loss_of(nlp, "semi_ents", doc)
    doc.user_data.clear()
    assert loss == pytest.approx(loss_of(nlp, "semi_ents", doc))


def test_a_reader_keeps_only_the_layers_that_it_is_told_to(tmp_path):
    theirs, _ = teacher_of("tag")
    doc = gold(theirs.vocab)
    doc.user_data.update(theirs(bare(doc)).user_data)
    DocBin(docs=[doc], store_user_data=True).to_disk(tmp_path / "a.spacy")
    nlp, _ = build("tag", "semi_ents", "heads", "trees")
    (example,) = make_reader(tmp_path, layers=["ents", "spans:constituents"])(nlp)
    assert [loss > 0 for loss in nlp.update([example]).values()] == [False, True, False, True]
    with pytest.raises(ValueError, match="`layers` takes"):
        make_reader(tmp_path, layers=["deps"])


def test_restyled_docs_keep_their_annotations(tmp_path):
    nlp = spacy.blank("en")
    quoted = nlp('Straße said "it\'s so".')
    DocBin(docs=[gold(nlp.vocab), quoted] * 40).to_disk(tmp_path / "a.spacy")
    examples = list(make_reader(tmp_path, restyle=1.0)(nlp))
    assert {example.text for example in examples[1::2]} == {
        'straße said "it\'s so".',
        "Straße said “it’s so”.",
        'Straße SAID "IT\'S SO".',
    }
    assert all(annotations(example.reference) == annotations(gold(nlp.vocab)) for example in examples[::2])


def test_shuffling_gives_each_pass_the_same_docs_in_a_new_order(tmp_path):
    nlp = spacy.blank("en")
    docs = sample(nlp, sentences_per_doc=1)[:20]
    DocBin(docs=docs, store_user_data=True).to_disk(tmp_path / "a.spacy")
    reader = make_reader(tmp_path, shuffle=True)
    first, second = ([(e.text, repr(annotations(e.reference))) for e in reader(nlp)] for _ in range(2))
    assert first != second
    assert sorted(first) == sorted(second) == sorted((doc.text, repr(annotations(doc))) for doc in docs)


def test_a_mixture_streams_in_its_shares():
    nlp, made = spacy.blank("en", config={"training": {"max_epochs": -1}}), []

    def reader(text, count):
        return lambda nlp: (made.append(text) or Example(nlp(text), nlp(text)) for _ in range(count))

    mixture = make_mixture({"a": reader("a a a a", 3), "b": reader("b", 600)}, {"a": 1, "b": 3})
    assert len(list(itertools.islice(mixture(nlp), 10))) == len(made)
    words = [token.text for example in mixture(nlp) for token in example.predicted]
    assert words.count("b") == 600 and words.count("a") == pytest.approx(200, abs=4)
    with pytest.raises(ValueError, match="'a' of the mixture is empty"):
        list(make_mixture({"a": reader("a", 0)}, {"a": 1})(nlp))
    with pytest.raises(ValueError, match="must name just the corpora"):
        make_mixture({"a": reader("a", 1)}, {"b": 1})


@pytest.mark.parametrize("name", ["papers/hmm", "papers/anchored_rules"])
def test_counts_and_grammars_come_from_the_whole_mixture(name):
    def initialized(streamed):
        spacy.util.fix_random_seed(0)
        config = make_config(name, overrides={"training.max_epochs": -1})
        nlp = spacy.util.load_model_from_config(config)
        docs = sample(nlp, sentences_per_doc=1)[:130]
        mixture = make_mixture({"gold": lambda nlp: examples_of(*docs)}, {"gold": 1})
        nlp.initialize(lambda: itertools.islice(mixture(nlp), 100) if streamed else examples_of(*docs))
        pipe = nlp.pipeline[-1][1]
        return pipe.cfg.get("rules") or [v.tolist() for v in pipe.shim.module.state_dict().values()]

    assert initialized(streamed=True) == initialized(streamed=False)


def test_annotate_then_train(project, model_path, trained, tmp_path):
    texts = ["Stop."] * 120 + [doc.text for doc in sample(trained)]  # spaCy looks for labels in the first 100
    (tmp_path / "raw.txt").write_text("\n".join(texts))
    arguments = [model_path, tmp_path / "raw.txt", tmp_path / "taught", "--marginals", "--workers", 1]
    result = CliRunner().invoke(app, ["annotate", *map(str, arguments), "--shard-size", "3000"])
    assert result.exit_code == 0, result.output
    config = spacy.util.load_config(ROOT / "configs/all.cfg")
    taught = {"@readers": "spacy_dpstruct.Corpus.v1", "path": str(tmp_path / "taught")}
    config["corpora"]["train"] = {
        "@readers": "spacy_dpstruct.Mixture.v1",
        "corpora": {"taught": taught},
        "shares": {"taught": 1},
    }
    config["components"]["tok2vec"]["model"] = ENCODER
    config["training"].update(max_epochs=-1, max_steps=30, eval_frequency=30)
    config["training"]["optimizer"]["learn_rate"]["rate"] = 0.03
    config.to_disk(tmp_path / "student.cfg")
    spacy_train(
        tmp_path / "student.cfg",
        tmp_path / "student",
        overrides={"paths.dev": str(project / "corpus/dev.spacy")},
    )
    student = spacy.load(tmp_path / "student/model-last")
    assert set(student.get_pipe("crf_tagger").labels) == set(trained.get_pipe("crf_tagger").labels)
    assert student.meta["performance"]["tag_acc"] > 0.4
