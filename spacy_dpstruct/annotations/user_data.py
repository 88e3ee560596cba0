"""Our keys in `doc.user_data`.

They have the form of a token extension's, because spaCy keeps those in `Doc.from_docs` and `Span.as_doc`,
and shifts their offset. So a Doc may have several of one name, and offsets in a value count from its key's.
A value maps layers to their data. It may be shared with another Doc, so it is replaced and never changed.
"""

from typing import Any

from spacy.tokens import Doc

CONFIDENCES = "dpstruct_parts_v1"
MARGINALS = "dpstruct_marginals_v1"


def key_at(name: str, offset: int) -> Any:
    return "._.", name, offset, None


def keys_of(doc: Doc, *names: str) -> list[Any]:
    return [
        key for key in list(doc.user_data) if isinstance(key, tuple) and len(key) == 4 and key[1] in names
    ]


def drop_layer(doc: Doc, layer: str) -> None:
    """Forget a layer's confidences and marginals."""
    for key in keys_of(doc, CONFIDENCES, MARGINALS):
        if layer in doc.user_data[key]:
            doc.user_data[key] = {name: data for name, data in doc.user_data[key].items() if name != layer}
