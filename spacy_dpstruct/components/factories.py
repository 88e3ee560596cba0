"""The components as spaCy factories, with their default configs.

spaCy imports this module whenever it makes a `Language`, so it imports a component only to build one.
"""

from collections.abc import Callable
from typing import Any

from spacy.language import Language
from spacy.pipeline import TrainablePipe
from thinc.api import Model


def _defaults(scorer: str, *, depth: int, max_length: int, **others: Any) -> dict[str, Any]:
    return {
        "model": {
            "@architectures": "spacy_dpstruct.StructuredModel.v1",
            "tok2vec": {
                "@architectures": "spacy_dpstruct.WordEncoder.v1",
                "embed": {"@architectures": "spacy_dpstruct.FeatureEmbed.v1", "width": 128},
                "encode": {"@architectures": "spacy_dpstruct.BiLSTM.v1", "width": 256, "depth": depth},
            },
            "scorer": {"@architectures": f"spacy_dpstruct.{scorer}.v1"},
        },
        "overwrite": False,
        "confidence": True,
        "temperature": 1.0,
        "max_length": max_length,
        "max_cells": 2**20,
        "loss": "likelihood",
        "decoding": "best",
        "scorer": {"@scorers": "spacy_dpstruct.scorer.v1"},
        **others,
    }


def _span_weights(*names: str) -> dict[str, float | None]:
    return {f"{name}_{key}": 1.0 if key == "f" else None for name in names for key in ("f", "p", "r")}


def _build(factory: str, arguments: dict[str, Any]) -> TrainablePipe:
    from .building import build

    return build(factory, **arguments)


_FLAT: dict[str, Any] = {
    "max_length": 10_000,
    "spans_key": "sc",
    "incorrect_spans_key": None,
    "entity_rate": None,
    "threshold": None,
}


@Language.factory(
    "crf_tagger",
    assigns=["token.tag"],
    default_config=_defaults("TagScorer", depth=1, target="tag", **_FLAT),
    # Those of all targets, for a sourced component. One that is built here gets its own target's.
    default_score_weights={"tag_acc": 1.0, "pos_acc": 1.0, "morph_acc": 1.0}
    | _span_weights("sents", "ents", "spans_sc", "roles"),
)
def make_crf_tagger(
    nlp: Language,
    name: str,
    model: Model,
    target: str,
    spans_key: str,
    overwrite: bool,
    confidence: bool,
    temperature: float,
    max_length: int,
    max_cells: int,
    incorrect_spans_key: str | None,
    entity_rate: float | None,
    scorer: Callable | None,
    loss: str = "likelihood",
    decoding: str = "best",
    threshold: float | None = None,
) -> TrainablePipe:
    return _build("crf_tagger", locals())


@Language.factory(
    "semicrf_segmenter",
    assigns=["doc.ents", "token.ent_iob", "token.ent_type"],
    default_config=_defaults(
        "SegmentScorer", depth=1, target="ents", max_width=None, word_labels=None, **_FLAT
    ),
    default_score_weights=_span_weights("ents", "spans_sc", "words"),
)
def make_semicrf_segmenter(
    nlp: Language,
    name: str,
    model: Model,
    target: str,
    spans_key: str,
    max_width: int | None,
    overwrite: bool,
    confidence: bool,
    temperature: float,
    max_length: int,
    max_cells: int,
    incorrect_spans_key: str | None,
    entity_rate: float | None,
    scorer: Callable | None,
    word_labels: str | None = None,
    loss: str = "likelihood",
    decoding: str = "best",
    threshold: float | None = None,
) -> TrainablePipe:
    return _build("semicrf_segmenter", locals())


@Language.factory(
    "eisner_parser",
    assigns=["token.head", "token.dep", "token.is_sent_start", "doc.sents"],
    default_config=_defaults("BiaffineArcScorer", depth=2, max_length=250, pseudo_projective=False),
    default_score_weights={"dep_uas": 0.5, "dep_las": 0.5},
)
def make_eisner_parser(
    nlp: Language,
    name: str,
    model: Model,
    overwrite: bool,
    confidence: bool,
    temperature: float,
    max_length: int,
    max_cells: int,
    scorer: Callable | None,
    loss: str = "likelihood",
    decoding: str = "best",
    pseudo_projective: bool = False,
) -> TrainablePipe:
    return _build("eisner_parser", locals())


@Language.factory(
    "mst_parser",
    assigns=["token.head", "token.dep", "token.is_sent_start", "doc.sents"],
    default_config=_defaults("BiaffineArcScorer", depth=2, max_length=250),
    default_score_weights={"dep_uas": 0.5, "dep_las": 0.5},
)
def make_mst_parser(
    nlp: Language,
    name: str,
    model: Model,
    overwrite: bool,
    confidence: bool,
    temperature: float,
    max_length: int,
    max_cells: int,
    scorer: Callable | None,
    loss: str = "likelihood",
    decoding: str = "best",
) -> TrainablePipe:
    return _build("mst_parser", locals())


@Language.factory(
    "cky_parser",
    assigns=["doc.spans", "token.is_sent_start", "doc.sents"],
    default_config=_defaults(
        "BiaffineBracketScorer",
        depth=2,
        max_length=250,
        target="trees",
        spans_key=None,
        max_width=None,
        threshold=None,
        incorrect_spans_key=None,
    ),
    default_score_weights=_span_weights("constituents", "spans_sc"),
)
def make_cky_parser(
    nlp: Language,
    name: str,
    model: Model,
    spans_key: str | None,
    overwrite: bool,
    confidence: bool,
    temperature: float,
    max_length: int,
    max_cells: int,
    incorrect_spans_key: str | None,
    scorer: Callable | None,
    loss: str = "likelihood",
    decoding: str = "best",
    target: str = "trees",
    max_width: int | None = None,
    threshold: float | None = None,
) -> TrainablePipe:
    return _build("cky_parser", locals())
