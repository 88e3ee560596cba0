"""Copies of a corpus's Docs: with fewer annotations, or written and laid out as people also do."""

import random
from collections.abc import Collection

from spacy.tokens import Doc

from ..annotations.layers import TOKEN_LAYERS, copy_layers, layer_of
from ..annotations.user_data import MARGINALS, keys_of
from ..multiwords import copy_multiwords, form_of, mark_multiwords, multiword_ranges

_STRAIGHT = str.maketrans("“”‘’", "\"\"''")


def with_layers(doc: Doc, layers: Collection[str]) -> Doc:
    """A copy in which all other annotations are unknown."""
    copy = copy_layers(doc, [*layers, "sents"] if {"heads", "roles"} & {*layers} else layers)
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
    copy = copy_layers(doc, [*TOKEN_LAYERS, *map(layer_of, doc.spans)], words)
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
