"""Layers, the kinds of annotation as options name them, and copies of a Doc with only some of them."""

from collections.abc import Collection
from typing import Any

from spacy.tokens import Doc

from ..roles import is_frame_key
from ..trees.storage import incomplete_key

TOKEN_LAYERS = {
    "tag": ["TAG"],
    "pos": ["POS"],
    "morph": ["MORPH"],
    "lemma": ["LEMMA"],
    "sents": ["SENT_START"],
    "heads": ["HEAD", "DEP"],
    "ents": ["ENT_IOB", "ENT_TYPE", "ENT_KB_ID", "ENT_ID"],
}


def checked_layers(layers: Collection[str], allowed: Collection[str], option: str) -> list[str]:
    """Return the values of an option, each of which must be allowed or name a span group."""
    for layer in layers:
        if layer not in allowed and not layer.startswith("spans:"):
            raise ValueError(f"{option} takes {', '.join(allowed)} and spans:KEY, not {layer!r}.")
    return list(layers)


def layer_of(spans_key: str) -> str:
    return "roles" if is_frame_key(spans_key) else f"spans:{spans_key.removesuffix(incomplete_key(''))}"


def copy_layers(doc: Doc, layers: Collection[str], words: list[str] | None = None) -> Doc:
    """Return a copy of the Doc with its user data and these layers. words: other spellings of its tokens."""
    spaces = None if doc.has_unknown_spaces else [bool(token.whitespace_) for token in doc]
    copy = Doc(doc.vocab, words or [token.text for token in doc], spaces, user_data=dict(doc.user_data))
    attrs: Any = [attr for layer in TOKEN_LAYERS if layer in layers for attr in TOKEN_LAYERS[layer]]
    attrs += [] if words else ["NORM"]
    copy.from_array(attrs, doc.to_array(attrs))  # type: ignore[arg-type]
    for key in doc.spans:
        if layer_of(key) in layers:
            copy.spans[key] = doc.spans[key].copy(copy)
    return copy
