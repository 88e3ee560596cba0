"""Gold that labels only some entity types: a word outside its entities may be inside one of another type."""

from collections.abc import Collection, Sequence

import numpy
from spacy.tokens import Doc

from ..models.rows import Bools
from .marginals import saved_marginals
from .user_data import drop_layer

LABELLED_TYPES = "dpstruct_types_v1"  # in user data: a list of the types; a Doc without it labels all


def taught_types(doc: Doc) -> set[str]:
    """Return the entity types in a Doc's marginals of tags."""
    records = (names for _, kind, names, *_ in saved_marginals(doc, "ents") if kind == "chain")
    return {name[2:] for names in records for name in names if name[1] == "-"}


def keep_types(reference: Doc, types: Collection[str]) -> None:
    """Make a reference say nothing about entities of other types than these."""
    others = [entity for entity in reference.ents if entity.label_ not in types]
    if others or taught_types(reference).difference(types):
        reference.set_ents([], outside=others, default="unmodified")
        drop_layer(reference, "ents")
    own = reference.user_data.get(LABELLED_TYPES, types)
    reference.user_data[LABELLED_TYPES] = [name for name in types if name in own]


def unlabelled_types(references: Sequence[Doc], types: Sequence[str]) -> Bools | None:
    """Tell for each Doc and type [Docs, types] whether the Doc says nothing of it. None stands for never."""
    labelled = [doc.user_data.get(LABELLED_TYPES) for doc in references]
    if all(own is None for own in labelled):
        return None
    flags = numpy.array([[own is not None and name not in own for name in types] for own in labelled])
    return flags if flags.any() else None
