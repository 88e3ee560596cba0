"""Copies of a corpus's Docs: with fewer annotations, or written and laid out as people also do."""

import random
from collections.abc import Callable, Collection, Sequence

from spacy.tokens import Doc

from ..annotations.user_data import MARGINALS, keys_of
from ..multiwords import copy_multiwords, form_of, mark_multiwords, multiword_ranges
from ..roles import is_frame_key

_ATTRS = {
    "tag": ["TAG"],
    "pos": ["POS"],
    "morph": ["MORPH"],
    "lemma": ["LEMMA"],
    "sents": ["SENT_START"],
    "heads": ["HEAD", "DEP", "SENT_START"],
    "ents": ["ENT_IOB", "ENT_TYPE"],
    "roles": ["SENT_START"],
}
_STRAIGHT = str.maketrans("“”‘’", "\"\"''")


def checked_layers(layers: Sequence[str]) -> list[str]:
    for layer in layers:
        if layer not in _ATTRS and not layer.startswith("spans:"):
            raise ValueError(f"`layers` takes {', '.join(_ATTRS)} and spans:KEY, not {layer!r}.")
    return list(layers)


def with_layers(doc: Doc, layers: Collection[str]) -> Doc:
    """A copy in which all other annotations are unknown."""

    def is_kept(key: str) -> bool:
        return f"spans:{key.removesuffix('_incomplete')}" in layers or (
            is_frame_key(key) and "roles" in layers
        )

    copy = _copied(
        doc, [token.text for token in doc], [layer for layer in layers if layer in _ATTRS], is_kept
    )
    for key in keys_of(copy, MARGINALS):
        copy.user_data[key] = {layer: data for layer, data in copy.user_data[key].items() if layer in layers}
    return copy


def restyled(doc: Doc, rng: random.Random) -> Doc:
    """A copy in lower case, with the other kind of quotation marks or, more rarely, in capitals."""
    old = [token.text for token in doc]
    style = rng.choices([str.lower, None, str.upper], [0.45, 0.45, 0.1])[0]
    new = list(map(style, old)) if style else _other_quotes(doc)
    # Offsets in the text must hold, since marginals are saved by them.
    words = [changed if len(changed) == len(word) else word for word, changed in zip(old, new, strict=True)]
    if words == old:
        return doc
    copy = _copied(doc, words, _ATTRS, lambda _: True)
    multiwords = []
    for start, end in multiword_ranges(doc):
        forms = [form_of(word) for word in doc[start:end]]
        is_spelt = forms == old[start:end]
        multiwords.append((start, words[start:end] if is_spelt else list(map(style or str, forms))))
    mark_multiwords(copy, multiwords)
    return copy


def _other_quotes(doc: Doc) -> list[str]:
    words = [token.text.translate(_STRAIGHT) for token in doc]
    if doc.text.translate(_STRAIGHT) == doc.text:
        for token in doc:
            follows_space = not token.i or doc[token.i - 1].text_with_ws[-1].isspace()
            opens = follows_space and not token.whitespace_ and len(token) == 1
            words[token.i] = token.text.replace('"', "“" if opens else "”").replace(
                "'", "‘" if opens else "’"
            )
    return words


def _copied(doc: Doc, words: list[str], layers: Collection[str], keeps_group: Callable[[str], bool]) -> Doc:
    copy = Doc(
        doc.vocab, words, None if doc.has_unknown_spaces else [bool(token.whitespace_) for token in doc]
    )
    if attrs := list(dict.fromkeys(attr for layer in layers for attr in _ATTRS[layer])):
        copy.from_array(attrs, doc.to_array(attrs))  # type: ignore[arg-type]
    for key in filter(keeps_group, doc.spans):
        copy.spans[key] = doc.spans[key].copy(copy)
    copy.user_data.update(doc.user_data)
    copy_multiwords(doc, copy)
    return copy


def with_line_breaks(doc: Doc, reference: Doc, rng: random.Random) -> Doc:
    """Blank lines only ever part sentences. Single breaks part them in some texts and wrap others."""
    starts = {token.idx for token in reference if token.is_sent_start}
    wrap = rng.randint(8, 16) if rng.random() < 0.25 else 0
    words: list[str] = []
    spaces: list[bool] = []
    for token in doc:
        if spaces and spaces[-1] and not token.is_space:
            if token.idx in starts and rng.random() < 0.7:
                gap = "\n\n" if wrap or rng.random() < 0.5 else "\n"
            else:
                gap = "\n" if wrap and token.i % wrap == 0 else ""
            if gap:
                words.append(gap)
                spaces[-1:] = [False, False]
        words.append(token.text)
        spaces.append(bool(token.whitespace_))
    broken = Doc(doc.vocab, words, spaces)
    copy_multiwords(doc, broken)
    return broken
