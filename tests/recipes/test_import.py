"""`spacy dpstruct import`, against an enumeration of the checkpoint's own legal tag sequences."""

import itertools
import logging
import re
import shutil

import pytest
import spacy
import torch
from spacy.tokens import Doc, Span
from spacy.training.initialize import init_nlp
from typer.testing import CliRunner

from spacy_dpstruct.cli import app
from spacy_dpstruct.recipes.checkpoints import import_checkpoint, read_tags
from spacy_dpstruct.recipes.configs import continuing_config

from ..pipeline.support import examples_of, gold, spans_of, train

transformers = pytest.importorskip("transformers")

WORDS = ["owls", "of", "new", "york"]
IOB = ["I-GPE", "O", "B-BIRD", "I-BIRD", "B-GPE"]
# The tags, and a pattern for one span. In it, a tag is its prefix and its label's initial.
SCHEMES = {
    "iob2": (IOB, r"B(.)(?:I\1)*"),
    "iob1": (IOB, r"(?:I|(?<=(.))B(?=\1))(.)(?:I\2)*"),
    "io": (["O", "I-GPE", "I-BIRD"], r"I(.)(?:I\1)*"),
    "bioes": (["O", *(f"{p}-{label}" for p in "SBEI" for label in ("GPE", "BIRD"))], r"S.|B(.)(?:I\1)*E\1"),
}


def save(tiny_bert, folder, tags, kind="BertForTokenClassification"):
    torch.manual_seed(0)
    config = transformers.AutoConfig.from_pretrained(tiny_bert, id2label=dict(enumerate(tags)))
    model = getattr(transformers, kind)(config).eval()
    model.classifier.weight.data *= 10
    model.classifier.bias.data -= torch.tensor([3.0 * (tag == "O") for tag in tags])  # so that spans win
    shutil.copytree(tiny_bert, folder)
    model.save_pretrained(folder)
    return model


def save_modernbert(tiny_bert, folder, tags):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    ids = dict(pad_token_id=0, bos_token_id=2, cls_token_id=2, eos_token_id=3, sep_token_id=3)
    config = transformers.ModernBertConfig(
        vocab_size=64, norm_eps=0.01, id2label=dict(enumerate(tags)), **sizes, **ids
    )
    model = transformers.ModernBertForTokenClassification(config).eval()
    model.head.norm.weight.data.uniform_(1, 3)
    shutil.copytree(tiny_bert, folder)
    model.save_pretrained(folder)
    return model


def distribution(model, tiny_bert, tags, pattern):
    pieces = transformers.AutoTokenizer.from_pretrained(tiny_bert)(WORDS, is_split_into_words=True)
    logits = model(torch.tensor([pieces["input_ids"]])).logits[0].detach()
    logits = logits[[pieces.word_ids().index(word) for word in range(len(WORDS))]].tolist()
    scores = {}
    for path in itertools.product(range(len(tags)), repeat=len(WORDS)):
        text = "".join("--" if tags[tag] == "O" else tags[tag][0] + tags[tag][2].lower() for tag in path)
        if not re.sub(pattern, "", text).strip("-"):
            spans = [(m.start() // 2, m.end() // 2) for m in re.finditer(pattern, text)]
            key = tuple((start, end, tags[path[start]][2:]) for start, end in spans)
            scores[key] = sum(row[tag] for row, tag in zip(logits, path, strict=True))
    return dict(zip(scores, torch.tensor(list(scores.values())).softmax(0).tolist(), strict=True))


@pytest.mark.parametrize("scheme", SCHEMES)
def test_the_distribution_over_spans_is_the_checkpoints(scheme, tiny_bert, tmp_path):
    tags, pattern = SCHEMES[scheme]
    expected = distribution(save(tiny_bert, tmp_path / "c", tags), tiny_bert, tags, pattern)
    nlp, _ = import_checkpoint(str(tmp_path / "c"), scheme="iob1" if scheme == "iob1" else None)
    encoded = nlp.get_pipe("transformer")(Doc(nlp.vocab, WORDS))
    found = {tuple(spans_of(doc.ents)): p for doc, p in nlp.get_pipe("crf_tagger").kbest(encoded, 20)}
    assert found == pytest.approx({key: expected[key] for key in found}, abs=1e-4)
    assert list(found.values()) == pytest.approx(sorted(expected.values())[::-1][:20], abs=1e-4)
    doc = nlp(Doc(nlp.vocab, WORDS))
    assert doc.ents and tuple(spans_of(doc.ents)) == max(expected, key=expected.get)
    marginals = [sum(p for key, p in expected.items() if span in key) for span in spans_of(doc.ents)]
    assert [span._.confidence for span in doc.ents] == pytest.approx(marginals, abs=1e-4)
    preset = Doc(nlp.vocab, WORDS)
    preset.set_ents([Span(preset, 1, 3, "GPE")], default="missing")
    fitting = [key for key in expected if (1, 3, "GPE") in key]
    assert tuple(spans_of(nlp(preset).ents)) == max(fitting, key=expected.get)
    assert [len(doc) for doc in nlp.pipe(["", "owls", "a\n\n\u200b b"])] == [0, 1, 4]


def run(*arguments, status=0):
    result = CliRunner().invoke(app, ["import", *map(str, arguments)])
    assert result.exit_code == status, (result.output, result.exception)
    return result.output


def test_the_pipeline_stands_alone_and_trains_further(tiny_bert, tmp_path):
    save(tiny_bert, tmp_path / "c", IOB)
    assert "is the input" in run(tmp_path / "c", tmp_path / "c", status=1)
    assert "GPE, BIRD in IOB2" in run(tmp_path / "c", tmp_path / "out")
    shutil.rmtree(tmp_path / "c")
    spacy.tokens.DocBin(docs=[gold(spacy.blank("en").vocab)]).to_disk(tmp_path / "gold.spacy")
    paths = dict.fromkeys(("paths.train", "paths.dev"), str(tmp_path / "gold.spacy"))
    nlp = init_nlp(continuing_config(tmp_path / "out", overrides=paths)[0])
    examples = examples_of(gold(nlp.vocab))
    train(nlp, examples, steps=40, rate=0.03)
    assert nlp.evaluate(examples)["ents_f"] == 1.0


def test_other_checkpoints_are_refused(tiny_bert, tmp_path):
    save(tiny_bert, tmp_path / "texts", IOB, "BertForSequenceClassification")
    save(tiny_bert, tmp_path / "unnamed", ["LABEL_0", "LABEL_1"])
    for checkpoint in (tiny_bert, tmp_path / "texts"):
        assert "no token classifier" in run(checkpoint, tmp_path / "out", status=1)
    assert "--tag-names" in run(tmp_path / "unnamed", tmp_path / "out", status=1)
    assert "has 2 labels" in run(tmp_path / "unnamed", tmp_path / "out", "--tag-names", "O,B,I", status=1)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "tags",
    ["NOUN VERB", "O", "B-A I-A", "O B-A A", "O I-A E-A", "O B-A B_A I-A", "O A-B A-I", "O b-a i-a", "O O A"],
)
def test_labels_in_no_scheme_are_refused(tags):
    with pytest.raises(ValueError, match="no known scheme"):
        read_tags(tags.split())


@pytest.mark.parametrize(
    "labels, options, tags, said",
    [
        ("GPE O BIRD", (), "I-GPE O I-BIRD", "GPE, BIRD in IO\n"),
        ("<pad> O B-GPE X I-GPE [SEP]", (), "- O B-GPE - I-GPE -", "never predicted: <pad>, X, [SEP]"),
        ("LABEL_0 LABEL_1 LABEL_2", ("--tag-names", "B-GPE, I-GPE, O"), "B-GPE I-GPE O", "GPE in IOB2"),
        ("O B-GPE I-GPE", (), "O B-GPE I-GPE", "GPE in IOB2"),
    ],
    ids=["bare", "special", "numbered", "modernbert"],
)
def test_other_labels_and_heads_give_the_checkpoints_scores(
    labels, options, tags, said, tiny_bert, tmp_path, request, caplog, monkeypatch
):
    if "modernbert" in request.node.name:
        model = save_modernbert(tiny_bert, tmp_path / "c", labels.split())
    else:
        model = save(tiny_bert, tmp_path / "c", labels.split())
    monkeypatch.setattr(logging.getLogger("transformers"), "propagate", True)
    caplog.clear()
    assert said in run(tmp_path / "c", tmp_path / "out", *options)
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]
    rows = [row for row, tag in enumerate(tags.split()) if tag != "-"]
    model.classifier.register_forward_hook(lambda layer, inputs, logits: logits[..., rows])
    pattern = SCHEMES["iob2" if "B-" in tags else "io"][1]
    expected = distribution(model, tiny_bert, [tag for tag in tags.split() if tag != "-"], pattern)
    nlp = spacy.load(tmp_path / "out")
    best = nlp.get_pipe("crf_tagger").kbest(nlp.get_pipe("transformer")(Doc(nlp.vocab, WORDS)), 5)
    found = {tuple(spans_of(doc.ents)): p for doc, p in best}
    assert found == pytest.approx(dict(sorted(expected.items(), key=lambda item: -item[1])[:5]), abs=1e-4)
