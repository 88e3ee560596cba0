"""The encoder and the components that are trained together, and then shared out between two pipelines."""

from typing import Any

from spacy.language import Language

WIDTH = 352
ENCODER = {
    "@architectures": "spacy_dpstruct.WordEncoder.v1",
    "embed": {"@architectures": "spacy_dpstruct.FeatureEmbed.v2", "width": 128, "rare_dropout": 8.0},
    "encode": {"@architectures": "spacy_dpstruct.BiLSTM.v1", "width": WIDTH, "depth": 3, "precision": "int8"},
}
_WORD_BY_WORD = {"@architectures": "spacy_dpstruct.TagScorer.v1", "order": 0}
# The factory, the scorer and the settings of each component.
COMPONENTS: dict[str, tuple[str, dict[str, Any], dict[str, Any]]] = {
    "senter": ("crf_tagger", _WORD_BY_WORD, {"target": "sents"}),
    "tagger": ("crf_tagger", _WORD_BY_WORD, {"target": "tag"}),
    "parser": ("eisner_parser", {"@architectures": "spacy_dpstruct.BiaffineArcScorer.v1"}, {}),
    "ner": ("crf_tagger", {"@architectures": "spacy_dpstruct.TagScorer.v1"}, {"target": "ents"}),
    "ud_tagger": ("crf_tagger", _WORD_BY_WORD, {"target": "tag"}),
    "ud_pos": ("crf_tagger", _WORD_BY_WORD, {"target": "pos"}),
    "ud_morphologizer": ("crf_tagger", _WORD_BY_WORD, {"target": "morph"}),
    "ud_parser": ("eisner_parser", {"@architectures": "spacy_dpstruct.BiaffineArcScorer.v1"}, {}),
    "ud_cky_parser": ("cky_parser", {"@architectures": "spacy_dpstruct.BiaffineBracketScorer.v1"}, {}),
}
# These are trained afterwards, on the frozen encoder.
ROLE_COMPONENTS: dict[str, tuple[str, dict[str, Any], dict[str, Any]]] = {
    "predicates": (
        "crf_tagger",
        {
            "@architectures": "spacy_dpstruct.TemplateScorer.v1",
            "templates": ["lower", "prefix4", "suffix3", "lower[-1]", "lower[1]"],
        },
        {"target": "spans", "spans_key": "predicates"},
    ),
    "roles": (
        "crf_tagger",
        {"@architectures": "spacy_dpstruct.PathRoleScorer.v1", "width": 128},
        {"target": "roles"},
    ),
}


def add_component(
    nlp: Language, trained: str, name: str, *, finds_sentences: bool = False, **settings: Any
) -> Any:
    """Add the component that was trained as `trained`, as yet without its weights."""
    factory, scorer, own_settings = (COMPONENTS | ROLE_COMPONENTS)[trained]
    model = {
        "@architectures": "spacy_dpstruct.StructuredModel.v1",
        "tok2vec": {"@architectures": "spacy.Tok2VecListener.v1", "width": WIDTH, "upstream": "tok2vec"},
        "scorer": {**scorer, "precision": "int8"},
    }
    if finds_sentences:
        model["sentence_scorer"] = {**_WORD_BY_WORD, "precision": "int8"}
    return nlp.add_pipe(factory, name, config={"model": model, **own_settings, **settings})
