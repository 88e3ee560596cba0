"""Small pipelines and Docs for the component tests."""

import string
from pathlib import Path

import pytest
import spacy
import torch
from spacy.tokens import Doc, Span
from spacy.training import Example

from spacy_dpstruct.formats import read_corpus
from spacy_dpstruct.roles import set_frames

ROOT = Path(__file__).parents[2]
FACTORIES = ["crf_tagger", "semicrf_segmenter", "eisner_parser", "cky_parser"]
ENCODER = {
    "@architectures": "spacy_dpstruct.WordEncoder.v1",
    "embed": {"@architectures": "spacy_dpstruct.FeatureEmbed.v1", "width": 24},
    "encode": {"@architectures": "spacy_dpstruct.BiLSTM.v1", "width": 32, "depth": 1},
}
LISTENER = {"@architectures": "spacy.Tok2VecListener.v1", "width": 32, "upstream": "tok2vec"}
# Each way of writing an annotation: the factory, its settings and its score.
VARIANTS = {
    "tag": ("crf_tagger", {}, "tag_acc"),
    "pos": ("crf_tagger", {"target": "pos"}, "pos_acc"),
    "morph": ("crf_tagger", {"target": "morph"}, "morph_acc"),
    "sents": ("crf_tagger", {"target": "sents"}, "sents_f"),
    "crf_ents": ("crf_tagger", {"target": "ents"}, "ents_f"),
    "crf_spans": ("crf_tagger", {"target": "spans"}, "spans_sc_f"),
    "semi_ents": ("semicrf_segmenter", {}, "ents_f"),
    "semi_spans": ("semicrf_segmenter", {"target": "spans"}, "spans_sc_f"),
    "heads": ("eisner_parser", {}, "dep_las"),
    "mst": ("mst_parser", {}, "dep_las"),
    "nested": ("cky_parser", {"target": "spans"}, "spans_sc_f"),
    "trees": ("cky_parser", {}, "constituents_f"),
}


def sample(nlp, split="train", **options):
    return list(read_corpus(ROOT / "assets" / f"sample-{split}.conllu", "conllu", nlp, **options))


def bare(doc):
    return Doc(doc.vocab, [t.text for t in doc], [bool(t.whitespace_) for t in doc])


def examples_of(*references):
    return [Example(bare(doc), doc) for doc in references]


def with_spans(doc, **groups):
    for key, spans in groups.items():
        doc.spans[key] = [Span(doc, *span) for span in spans]
    return doc


def gold(vocab):
    """Two sentences with every annotation."""
    doc = Doc(
        vocab,
        words="Grey owls left New York . Bees visit Lisbon to dance .".split(),
        tags="JJ NNS VBD NNP NNP . NNS VBP NNP TO VB .".split(),
        pos="ADJ NOUN VERB PROPN PROPN PUNCT NOUN VERB PROPN PART VERB PUNCT".split(),
        morphs=["", "Number=Plur", "Tense=Past", "", "", "", "Number=Plur", "", "", "", "VerbForm=Inf", ""],
        heads=[1, 2, 2, 4, 2, 2, 7, 7, 7, 10, 7, 7],
        deps="amod nsubj ROOT compound obj punct nsubj ROOT obj mark advcl punct".split(),
        ents="B-BIRD I-BIRD O B-GPE I-GPE O O O B-GPE O O O".split(),
    )
    first = [(0, 6, "S"), (0, 2, "NP"), (2, 5, "VP"), (3, 5, "NP")]
    second = [(6, 12, "S"), (6, 7, "NP"), (7, 11, "VP"), (8, 9, "NP"), (9, 11, "S"), (9, 11, "VP")]
    return with_spans(doc, constituents=first + second, sc=[(0, 2, "NP"), (3, 5, "NP"), (7, 8, "V")])


FRAMES = [
    [(2, 3, "V"), (0, 2, "ARG0"), (3, 5, "ARG1")],
    [(7, 8, "V"), (6, 7, "ARG0"), (8, 9, "ARG1"), (9, 11, "ARGM-PRP")],
    [(10, 11, "V"), (6, 7, "ARG0")],
]


def with_roles(doc, frames=FRAMES):
    set_frames(doc, [[Span(doc, *span) for span in frame] for frame in frames])
    return doc


def chinese(vocab):
    words = "猫头鹰 离开 了 北京 。 蜜蜂 在 2024 年 访问 New York 。".split()
    return Doc(
        vocab,
        words,
        spaces=[word == "New" for word in words],
        pos="NOUN VERB AUX PROPN PUNCT NOUN ADP NUM NOUN VERB PROPN PROPN PUNCT".split(),
        sent_starts=[word in ("猫头鹰", "蜜蜂") for word in words],
        ents="O O O B-LOC O O O O O O B-LOC I-LOC O".split(),
    )


def build(*variants, listen=False, references=None, **settings):
    """An initialised pipeline with small encoders. Each component is named after its variant."""
    spacy.util.fix_random_seed(0)
    nlp = spacy.blank("en")
    if listen:
        nlp.add_pipe("tok2vec", config={"model": ENCODER})
    for variant in variants:
        factory, own, _ = VARIANTS[variant]
        model = {"tok2vec": LISTENER if listen else ENCODER}
        nlp.add_pipe(factory, variant, config={**own, **settings, "model": model})
    examples = examples_of(*(references or (lambda vocab: [gold(vocab)]))(nlp.vocab))
    nlp.initialize(lambda: examples)
    return nlp, examples


def train(nlp, examples, steps=40, rate=0.01):
    optimizer = nlp.create_optimizer()
    optimizer.learn_rate = rate
    return [nlp.update(examples, sgd=optimizer, losses={}) for _ in range(steps)][-1]


def loss_of(nlp, name, *references):
    """The loss without a step."""
    examples = [r if isinstance(r, Example) else Example(bare(r), r) for r in references]
    return nlp.get_pipe(name).update(examples)[name]


def scramble(pipe):
    """Random scorer weights, so that the distribution is neither flat nor sharp."""
    generator = torch.Generator().manual_seed(1)
    for parameter in pipe.model.get_ref("scorer").shims[0].module.parameters():
        parameter.data = torch.randn(parameter.shape, generator=generator) * (
            0.15 if parameter.ndim > 1 else 0.5
        )
    return pipe


def flattened(pipe):
    """The scorer's module, with every score at zero."""
    module = pipe.model.get_ref("scorer").shims[0].module
    for parameter in module.parameters():
        parameter.data.zero_()
    return module


def spans_of(spans):
    return [(span.start, span.end, span.label_) for span in spans]


def annotations(doc):
    tokens = [(t.tag_, t.pos_, str(t.morph), t.is_sent_start, t.head.i, t.dep_) for t in doc]
    return tokens, spans_of(doc.ents), {key: spans_of(group) for key, group in doc.spans.items()}


def confidences(doc):
    spans = [*doc.ents, *(span for group in doc.spans.values() for span in group)]
    of_tokens = [(t._.tag_confidence, t._.head_confidence, t._.dep_confidence) for t in doc]
    return [value for row in of_tokens for value in row] + [span._.confidence for span in spans]


def assert_valid(doc):
    """The output of all four components is well formed."""
    for sentence in doc.sents:
        words = [t for t in sentence if not t.is_space]
        assert sum(t.head == t for t in sentence) == 1
        assert all(sentence.start <= t.head.i < sentence.end for t in sentence)
        assert not words or not any(t.head.is_space for t in sentence)
        assert all(t.tag_ and 0 <= t._.dep_confidence <= t._.head_confidence <= 1 for t in words)
        if words:
            assert sentence._.parse_string.count("(") == sentence._.parse_string.count(")") >= len(words)
    brackets = doc.spans["constituents"]
    for span in [*doc.ents, *brackets]:
        assert not span[0].is_space and not span[-1].is_space
        assert not any(t.is_sent_start for t in span[1:])
        assert 0 <= span._.confidence <= 1
    open_ends = [len(doc)]
    for span in brackets:
        while open_ends[-1] <= span.start:
            open_ends.pop()
        assert span.end <= open_ends[-1]
        open_ends.append(span.end)


def write_tiny_bert(folder, width=32):
    """Save a random BERT whose word pieces are letters."""
    transformers = pytest.importorskip("transformers")
    spacy.util.fix_random_seed(0)
    letters = string.ascii_lowercase + "."
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{letter}" for letter in letters)]
    transformers.BertTokenizer(
        {piece: i for i, piece in enumerate(pieces)}, model_max_length=512
    ).save_pretrained(folder)
    sizes = {
        "hidden_size": width,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "intermediate_size": width,
    }
    transformers.BertModel(transformers.BertConfig(vocab_size=len(pieces), **sizes)).save_pretrained(folder)
    return str(folder)
