"""The components as spaCy factories, with their default configs.

spaCy imports this module whenever it makes a `Language`, so it imports a component only to build one.
"""

from collections.abc import Callable
from typing import Any

from spacy.language import Language
from spacy.pipeline import TrainablePipe
from thinc.api import Model

from ..tasks.settings import Settings

_COMMON = "overwrite", "confidence", "temperature", "max_length", "max_cells", "loss", "decoding"
_FOR_SPANS = "incorrect_spans_key", "threshold"
# spaCy keeps `assigns` and score weights by factory, so each factory lists those of all its targets.
_SPANS = ["doc.ents", "token.ent_iob", "token.ent_type", "doc.spans"]
_SENTENCES = ["token.is_sent_start", "doc.sents"]


def _defaults(part_scorer: str, *names: str, depth: int = 1, **settings: Any) -> dict[str, Any]:
    """Return a factory's default config, with a BiLSTM of `depth` layers under the named `PartScorer`.

    names: the fields of `Settings` that the factory takes besides the common ones.
    settings: its other settings, and any defaults of its own.
    """
    model = {
        "@architectures": "spacy_dpstruct.StructuredModel.v1",
        "tok2vec": {
            "@architectures": "spacy_dpstruct.WordEncoder.v1",
            "embed": {"@architectures": "spacy_dpstruct.FeatureEmbed.v1", "width": 128},
            "encode": {"@architectures": "spacy_dpstruct.BiLSTM.v1", "width": 256, "depth": depth},
        },
        "scorer": {"@architectures": f"spacy_dpstruct.{part_scorer}.v1"},
    }
    defaults = {name: getattr(Settings, name) for name in (*_COMMON, *names)}
    return {"model": model, **defaults, "scorer": {"@scorers": "spacy_dpstruct.scorer.v1"}, **settings}


def _build(factory: str, arguments: dict[str, Any]) -> TrainablePipe:
    from .building import build

    return build(factory, **arguments)


@Language.factory(
    "crf_tagger",
    assigns=["token.tag", "token.pos", "token.morph", *_SENTENCES, *_SPANS],
    default_config=_defaults(
        "TagScorer", *_FOR_SPANS, "entity_rate", "hard_breaks", target="tag", spans_key="sc"
    ),
    default_score_weights=dict.fromkeys(
        ("tag_acc", "pos_acc", "morph_acc", "sents_f", "ents_f", "spans_sc_f", "roles_f"), 1.0
    ),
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
    loss: str,
    decoding: str,
    threshold: float | None,
    hard_breaks: bool,
) -> TrainablePipe:
    return _build("crf_tagger", locals())


@Language.factory(
    "semicrf_segmenter",
    assigns=[*_SPANS, "token.tag", "token.pos"],
    default_config=_defaults(
        "SegmentScorer",
        *_FOR_SPANS,
        "entity_rate",
        "hard_breaks",
        "max_width",
        target="ents",
        spans_key="sc",
        word_labels=None,
    ),
    default_score_weights={"ents_f": 1.0, "spans_sc_f": 1.0, "words_f": 1.0},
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
    word_labels: str | None,
    loss: str,
    decoding: str,
    threshold: float | None,
    hard_breaks: bool,
) -> TrainablePipe:
    return _build("semicrf_segmenter", locals())


@Language.factory(
    "eisner_parser",
    assigns=["token.head", "token.dep", *_SENTENCES],
    default_config=_defaults(
        "BiaffineArcScorer", "hard_breaks", "pseudo_projective", depth=2, max_length=250
    ),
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
    loss: str,
    decoding: str,
    pseudo_projective: bool,
    hard_breaks: bool,
) -> TrainablePipe:
    return _build("eisner_parser", locals())


@Language.factory(
    "mst_parser",
    assigns=["token.head", "token.dep", *_SENTENCES],
    default_config=_defaults("BiaffineArcScorer", "hard_breaks", depth=2, max_length=250),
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
    loss: str,
    decoding: str,
    hard_breaks: bool,
) -> TrainablePipe:
    return _build("mst_parser", locals())


@Language.factory(
    "cky_parser",
    assigns=["doc.spans", *_SENTENCES],
    default_config=_defaults(
        "BiaffineBracketScorer",
        *_FOR_SPANS,
        "max_width",
        depth=2,
        max_length=250,
        target="trees",
        spans_key=None,
    ),
    default_score_weights={"constituents_f": 1.0, "spans_sc_f": 1.0},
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
    loss: str,
    decoding: str,
    target: str,
    max_width: int | None,
    threshold: float | None,
) -> TrainablePipe:
    return _build("cky_parser", locals())
