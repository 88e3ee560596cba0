"""The components as spaCy factories, with their default configs.

spaCy imports this module whenever it makes a `Language`, so it imports a component only to build one.
"""

import inspect
from collections.abc import Callable
from typing import Any

from spacy.language import Language
from spacy.pipeline import TrainablePipe
from thinc.api import Model

from ..tasks.settings import Settings
from .factory_docs import docstring

_TYPES = {"nlp": Language, "name": str, "model": Model, "scorer": Callable | None, **Settings.__annotations__}
_TYPES |= {"target": str, "spans_key": str | None, "word_labels": str | None}
_COMMON = "overwrite", "confidence", "temperature", "max_length", "max_cells", "loss", "decoding"
_FOR_SPANS = "incorrect_spans_key", "threshold"
_FOR_FLAT_SPANS = *_FOR_SPANS, "entity_rate", "hard_breaks"
_SPANS = ["doc.ents", "token.ent_iob", "token.ent_type", "doc.spans"]
_SENTENCES = ["token.is_sent_start", "doc.sents"]


def _factory(
    factory: str,
    part_scorer: str,
    *fields: str,
    assigns: list[str],
    scores: dict[str, float | None],
    depth: int,
    **own: Any,
) -> Callable[..., TrainablePipe]:
    """Register a factory, whose default model is a BiLSTM of `depth` layers under the named `PartScorer`.

    fields: the fields of `Settings` that it takes besides the common ones.
    assigns, scores: those of all its targets, because spaCy keeps them by factory.
    own: its other settings, and any defaults of its own.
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
    config = {field: getattr(Settings, field) for field in (*_COMMON, *fields)}
    config |= {"model": model, "scorer": {"@scorers": "spacy_dpstruct.scorer.v1"}, **own}

    def make(**arguments: Any) -> TrainablePipe:
        from .building import build

        return build(factory, **arguments)

    make.__doc__ = docstring(factory, config)
    # spaCy checks a config's keys and types against the factory's signature.
    make.__annotations__ = types = {key: _TYPES[key] for key in ("nlp", "name", *config)}
    make.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, annotation=types[key]) for key in types]
    )
    register = Language.factory(factory, assigns=assigns, default_config=config, default_score_weights=scores)
    return register(make)


make_crf_tagger = _factory(
    "crf_tagger",
    "TagScorer",
    *_FOR_FLAT_SPANS,
    assigns=["token.tag", "token.pos", "token.morph", *_SENTENCES, *_SPANS],
    scores=dict.fromkeys(
        ["tag_acc", "pos_acc", "morph_acc", "sents_f", "ents_f", "spans_sc_f", "roles_f"], 1.0
    ),
    depth=1,
    target="tag",
    spans_key="sc",
)
make_semicrf_segmenter = _factory(
    "semicrf_segmenter",
    "SegmentScorer",
    *_FOR_FLAT_SPANS,
    "max_width",
    assigns=[*_SPANS, "token.tag", "token.pos"],
    scores=dict.fromkeys(["ents_f", "spans_sc_f", "words_f"], 1.0),
    depth=1,
    target="ents",
    spans_key="sc",
    word_labels=None,
)
_ARCS: dict[str, Any] = {
    "assigns": ["token.head", "token.dep", *_SENTENCES],
    "scores": {"dep_uas": 0.5, "dep_las": 0.5},
    "depth": 2,
    "max_length": 250,
}
make_eisner_parser = _factory(
    "eisner_parser", "BiaffineArcScorer", "hard_breaks", "pseudo_projective", **_ARCS
)
make_mst_parser = _factory("mst_parser", "BiaffineArcScorer", "hard_breaks", **_ARCS)
make_cky_parser = _factory(
    "cky_parser",
    "BiaffineBracketScorer",
    *_FOR_SPANS,
    "max_width",
    assigns=["doc.spans", *_SENTENCES],
    scores=dict.fromkeys(["constituents_f", "spans_sc_f"], 1.0),
    depth=2,
    max_length=250,
    target="trees",
    spans_key=None,
)
