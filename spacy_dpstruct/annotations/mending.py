"""Fitting span groups to a Doc's tokens after it was retokenized."""

import numpy
from spacy.attrs import IDX, LENGTH
from spacy.tokens import Doc, Span, SpanGroup

from .._compat import span_characters
from ..roles import is_frame_key
from ..trees.storage import TREE_KEY, is_tree, restamp
from .confidences import consolidate
from .user_data import CONFIDENCES, keys_of


def mend(doc: Doc) -> Doc:
    """A span keeps its characters. One with an edge inside a token grows, or goes if it is a bracket."""
    layout = numpy.asarray(doc.to_array([IDX, LENGTH]), dtype=numpy.int64).reshape(-1, 2)
    starts, ends = layout[:, 0], layout.sum(1)
    for key, group in list(doc.spans.items()):
        rows = span_characters(group)
        characters = numpy.array([row[3:] for row in rows], dtype=numpy.int64).reshape(-1, 2)
        first_characters, last_characters = characters[:, 0], characters[:, 1]
        firsts, lasts = ends.searchsorted(first_characters, "right"), starts.searchsorted(last_characters)
        kept = numpy.arange(len(rows))
        if was_tree := key == TREE_KEY or is_tree(group):
            kept = kept[numpy.isin(first_characters, starts) & numpy.isin(last_characters, ends)]
        spans = [
            Span(doc, min(firsts[i], lasts[i]), lasts[i], rows[i][2], kb_id=rows[i][1], span_id=rows[i][0])
            for i in kept.tolist()
        ]
        attrs = dict(group.attrs)
        if len(scores := attrs.get("scores", ())) == len(rows) > len(kept):
            attrs["scores"] = [scores[i] for i in kept.tolist()]
        doc.spans[key] = SpanGroup(doc, name=group.name, spans=spans, attrs=attrs)
        if was_tree:
            restamp(doc.spans[key])
    consolidate(doc)
    return doc


def mend_if_ours(doc: Doc) -> Doc:
    """A Doc that none of our components has annotated stays as it is."""
    return mend(doc) if keys_of(doc, CONFIDENCES) or any(map(is_frame_key, doc.spans)) else doc
