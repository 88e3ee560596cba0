"""The four components as spaCy factories, with their default configs."""

from collections.abc import Callable
from typing import Any

from spacy.language import Language
from thinc.api import Model

from .cky_parser import CKYParser
from .crf_tagger import CRFTagger
from .eisner_parser import EisnerParser
from .role_labeller import RoleLabeller
from .rule_parser import RuleParser
from .semicrf_segmenter import SemiCRFSegmenter
from .settings import Settings
from .word_segmenter import WordSegmenter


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


def _kind(name: str, target: str, *kinds: Any) -> Any:
    for kind in kinds:
        if target in kind.targets:
            return kind
    choices = ", ".join(choice for kind in kinds for choice in kind.targets)
    raise ValueError(f"The target of {name!r} must be one of {choices}, not {target!r}.")


_FLAT: dict[str, Any] = {
    "max_length": 10_000,
    "spans_key": "sc",
    "incorrect_spans_key": None,
    "entity_rate": None,
}


@Language.factory(
    "crf_tagger",
    assigns=["token.tag"],
    default_config=_defaults("TagScorer", depth=1, target="tag", **_FLAT),
    # Weights cannot depend on the target, and a score that is absent counts as nothing.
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
) -> CRFTagger:
    settings = Settings.among(locals())
    return _kind(name, target, CRFTagger, RoleLabeller)(
        nlp.vocab, model, name, settings, target=target, spans_key=spans_key, scorer=scorer
    )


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
) -> SemiCRFSegmenter:
    settings = Settings.among(locals())
    if word_labels is not None and target != "words":
        raise ValueError("word_labels applies only to the target words.")
    return _kind(name, target, SemiCRFSegmenter, WordSegmenter)(
        nlp.vocab,
        model,
        name,
        settings,
        target=target,
        spans_key=(word_labels or "") if target == "words" else spans_key,
        scorer=scorer,
        max_width=max_width,
    )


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
) -> EisnerParser:
    settings = Settings.among(locals())
    return EisnerParser(
        nlp.vocab, model, name, settings, target="heads", scorer=scorer, pseudo_projective=pseudo_projective
    )


@Language.factory(
    "cky_parser",
    assigns=["doc.spans", "token.is_sent_start", "doc.sents"],
    default_config=_defaults(
        "BiaffineBracketScorer", depth=2, max_length=250, spans_key="constituents", incorrect_spans_key=None
    ),
    default_score_weights=_span_weights("constituents"),
)
def make_cky_parser(
    nlp: Language,
    name: str,
    model: Model,
    spans_key: str,
    overwrite: bool,
    confidence: bool,
    temperature: float,
    max_length: int,
    max_cells: int,
    incorrect_spans_key: str | None,
    scorer: Callable | None,
    loss: str = "likelihood",
    decoding: str = "best",
) -> CKYParser:
    settings = Settings.among(locals())
    kind = RuleParser if model.get_ref("scorer").name == "RuleScorer" else CKYParser
    return kind(nlp.vocab, model, name, settings, target="trees", spans_key=spans_key, scorer=scorer)
