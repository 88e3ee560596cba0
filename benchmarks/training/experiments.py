"""The rows of the tables in docs/models.md."""

import json
from dataclasses import dataclass, field, replace
from typing import Any

from . import gazetteer

GOLD = ("--gold-words", "--gold-sentences")
RAW = ("--gold-sentences",)


@dataclass(frozen=True)
class Experiment:
    name: str
    title: str
    config: str
    corpus: str
    published: str = ""
    vectors: bool = False
    overrides: dict[str, object] = field(default_factory=dict)
    flags: tuple[str, ...] = GOLD
    """For `spacy dpstruct evaluate`."""
    scores: tuple[str, ...] = ("ents_f",)
    model: str = ""
    """The row whose model this one scores, if that is another."""
    stock: tuple[str, ...] = ()
    """A language and stock components, for which spaCy's config takes the place of ours."""
    transformer: str = ""
    """For `spacy dpstruct config --transformer`."""
    needs: str = ""
    """A module to run before training."""


# Scoring the whole dev set at every checkpoint would take a third of the time.
_SHORT_BERT = {"training.max_steps": 800, "training.eval_frequency": 200, "corpora.dev.limit": 20}

_LARGE: dict[str, object] = {
    "components.semicrf_segmenter.model.tok2vec.encode.width": 384,
    "training.max_steps": 5000,
    "training.eval_frequency": 2500,
}

_JOINT = {
    "components.semicrf_segmenter.word_labels": "pos",
    "training.max_steps": 800,
    "training.eval_frequency": 400,
}

_LOCAL: dict[str, object] = {"components.crf_tagger.loss": "local"}
_HUNGARIAN: dict[str, object] = {"nlp.lang": "hu"}
_LIFTED = _HUNGARIAN | {"components.eisner_parser.pseudo_projective": "false"}
_STOCK = ("hu", "morphologizer,parser")
_TAGGED = (*GOLD, "--given", "tag")
_GOLD_PREDICATES = (*GOLD, "--given", "spans:predicates", "--disable", "predicates")
_CHINESE_BERT = "components.semicrf_segmenter.model.tok2vec"
_FEATURES = "components.crf_tagger.model.tok2vec.embed.*.features"
_SPELLING = "lower shape short_shape case hyphen prefix2 prefix3 suffix2 suffix3 suffix4"
_NGRAMS = {"components.spancat.suggester.sizes": json.dumps(list(range(1, 9)))}


def _spelling_and(*templates: str) -> dict[str, object]:
    return {f"{_FEATURES}.templates": json.dumps([*_SPELLING.split(), *templates])}


def _nested(name: str, title: str, config: str = "ner_nested", **options: Any) -> Experiment:
    return Experiment(name, title, config, "litbank", scores=("spans_sc_f",), **options)


def _steps(steps: int, evaluations: int = 1) -> dict[str, object]:
    return {"training.max_steps": steps, "training.eval_frequency": steps // evaluations}


def _parser(config: str, title: str, published: str = "", *, vectors: bool = False) -> Experiment:
    name = config + "_vectors" * vectors
    return Experiment(
        name, title, f"papers/{config}", "ud-english-ewt", published, vectors, scores=("dep_uas", "dep_las")
    )


def _brackets(config: str, title: str, published: str = "") -> Experiment:
    name = config.removeprefix("papers/")
    return Experiment(name, title, config, "propbank-ewt", published, True, scores=("constituents_f",))


def _hungarian(
    name: str, title: str, overrides: dict[str, object], stock: tuple[str, ...] = ()
) -> Experiment:
    scores = "pos_acc", "morph_acc", "dep_las", "dep_crossing_r"
    config = "init config" if stock else "papers/pseudo_projective"
    return Experiment(
        name, title, config, "ud-hungarian-szeged", overrides=overrides, scores=scores, stock=stock
    )


TIMED = ("parsers", "classical")
"""The tables that compare speeds and sizes."""

TABLES = {
    "transformers": [
        Experiment(
            "roles_transformer",
            "Arguments of gold predicates",
            "srl",
            "propbank-ewt",
            overrides=_steps(900, 3),
            flags=_GOLD_PREDICATES,
            scores=("roles_f",),
            transformer="distilbert/distilroberta-base",
        ),
        Experiment(
            "words_transformer",
            "Chinese words",
            "words_zh",
            "uner-chinese-gsdsimp",
            overrides=_steps(800, 4) | {f"{_CHINESE_BERT}.transformer_config.num_hidden_layers": 4},
            flags=RAW,
            scores=("words_f",),
            transformer="google-bert/bert-base-chinese",
        ),
    ],
    "entities": [
        Experiment(
            "bert_crf", "BERT-CRF, 800 steps", "ner_bert_crf", "conll2003", "91.9", False, _SHORT_BERT
        ),
        Experiment("bilstm_crf", "BiLSTM-CRF", "papers/bilstm_crf", "conll2003", "88.83", True),
        Experiment(
            "gazetteer",
            "The same, with a gazetteer",
            "papers/bilstm_crf",
            "conll2003",
            "90.10",
            True,
            _spelling_and("gazetteer") | {f"{_FEATURES}.gazetteer": gazetteer.FOLDER},
            needs=gazetteer.__name__,
        ),
        Experiment("bilstm_cnn_crf", "BiLSTM-CNN-CRF", "papers/bilstm_cnn_crf", "conll2003", "91.21", True),
        Experiment(
            "chunks",
            "BiLSTM-CNN-CRF with POS tags",
            "papers/bilstm_cnn_crf_tags",
            "conll2000",
            "94.46",
            True,
            flags=_TAGGED,
        ),
        Experiment("srnn", "Semi-CRF, SRNN", "papers/semicrf_srnn", "conll2003", "88.63", True),
        Experiment("scnn", "Semi-CRF, SCNN", "papers/semicrf_scnn", "conll2003", "87.68", True),
        Experiment("sconcate", "Semi-CRF, SCONCATE", "papers/semicrf_sconcate", "conll2003", "89.07", True),
        Experiment(
            "sconcate_large",
            "SCONCATE, 384 wide, 5,000 steps",
            "papers/semicrf_sconcate",
            "conll2003",
            vectors=True,
            overrides=_LARGE,
        ),
        Experiment(
            "segment_embeddings",
            "SCONCATE with segment embeddings",
            "papers/semicrf_segment_embeddings",
            "conll2003",
            "89.77",
            True,
        ),
    ],
    "nested": [
        _nested(
            "spancat",
            "Stock spaCy",
            "init config",
            stock=("en", "spancat"),
            overrides=_NGRAMS | _steps(6000, 10),
        ),
        _nested("nested", "Nested spans"),
        _nested("nested_vectors", "The same, with vectors", published="68.3", vectors=True),
        _nested(
            "nested_transformer",
            "The same, on MiniLM",
            transformer="sentence-transformers/all-MiniLM-L6-v2",
            overrides=_steps(1200, 3),
        ),
    ],
    "words": [
        Experiment(
            "words", "Words", "words_zh", "uner-chinese-gsdsimp", "92.9", flags=RAW, scores=("words_f",)
        ),
        Experiment(
            "words_pos",
            "Words / with their POS",
            "words_zh",
            "ud-chinese-gsdsimp",
            overrides=_JOINT,
            flags=RAW,
            scores=("words_f", "pos_acc"),
        ),
        Experiment(
            "words_ner",
            "Words / entities after them",
            "words_zh_ner",
            "uner-chinese-gsdsimp",
            flags=RAW,
            scores=("words_f", "ents_f"),
        ),
    ],
    "roles": [
        Experiment(
            "roles_gold",
            "Arguments of gold predicates",
            "srl",
            "propbank-ewt",
            vectors=True,
            model="roles",
            flags=_GOLD_PREDICATES,
            scores=("roles_f",),
        ),
        Experiment(
            "roles",
            "Predicates / their arguments",
            "srl",
            "propbank-ewt",
            vectors=True,
            scores=("spans_predicates_f", "roles_f"),
        ),
    ],
    "parsers": [
        _parser("sparse_arcs", "Sparse features"),
        _parser("feed_forward_atomic", "Feed-forward, atomic", "92.14 / 90.92"),
        _parser("feed_forward_phrases", "The same, with phrases", "92.59 / 91.37"),
        _parser("feed_forward_siblings", "The same, second order", "93.29 / 92.13"),
        _parser("bilstm_mlp", "BiLSTM and MLP", "93.1 / 91.0"),
        _parser("lstm_minus", "LSTM-minus", "93.51 / 92.45"),
        _parser("biaffine_siblings", "Biaffine, second order, with vectors", "96.07 / 94.51", vectors=True),
        _brackets("papers/span_crf", "Span CRF, with vectors", "94.07"),
        _brackets("papers/span_differences", "Span differences, with vectors"),
        _brackets("papers/anchored_rules", "Anchored rules, with vectors"),
    ],
    "crossing": [
        # That takes twice the CPU time of ours.
        _hungarian("stock", "Stock spaCy", {"training.max_steps": 2400}, _STOCK),
        _hungarian("lifted", "Lifted arcs", _LIFTED),
        _hungarian("restored", "Restored arcs", _HUNGARIAN),
        replace(_hungarian("spanning", "Spanning trees", _HUNGARIAN), config="papers/spanning_trees"),
    ],
    "classical": [
        Experiment("hmm", "HMM", "papers/hmm", "ud-english-ewt", scores=("tag_acc",)),
        Experiment("sparse_crf", "Sparse CRF", "papers/sparse_crf_tags", "conll2000", "93.69", flags=_TAGGED),
        Experiment(
            "window_local_chunks",
            "Window, word-level loss",
            "papers/window",
            "conll2000",
            "89.13",
            False,
            _LOCAL,
        ),
        Experiment("window_chunks", "Window, sentence-level loss", "papers/window", "conll2000", "90.33"),
        Experiment(
            "window_local", "Window, word-level loss", "papers/window", "conll2003", "79.53", False, _LOCAL
        ),
        Experiment("window", "Window, sentence-level loss", "papers/window", "conll2003", "81.47"),
        Experiment("window_vectors", "The same, with vectors", "papers/window", "conll2003", "88.67", True),
        Experiment("lstm", "LSTM", "papers/lstm_crf", "conll2003", overrides=_LOCAL),
        Experiment("lstm_crf", "LSTM-CRF", "papers/lstm_crf", "conll2003"),
        Experiment(
            "lstm_crf_context",
            "The same, with context features",
            "papers/lstm_crf",
            "conll2003",
            "84.10",
            overrides=_spelling_and("lower[1]", "lower[2]", "shape[1]", "shape[2]", "lower|lower[1]"),
        ),
        Experiment("bilstm", "BiLSTM", "papers/bilstm_crf", "conll2003", overrides=_LOCAL),
        Experiment("bilstm_crf_plain", "BiLSTM-CRF", "papers/bilstm_crf", "conll2003", "84.26"),
        Experiment("second_order", "BiLSTM, second-order chain", "papers/second_order_crf", "conll2003"),
    ],
}
