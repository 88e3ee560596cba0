"""Removing from saved Docs the layers that a pipeline writes, since components keep what a Doc already has.

A layer is one kind of annotation, named as in the corpus reader's `layers`.
"""

from collections.abc import Collection, Iterator

from spacy.language import Language
from spacy.pipeline import SpanCategorizer, SpanFinder, SpanRuler
from spacy.tokens import Doc

from .. import roles
from ..annotations.layers import TOKEN_LAYERS, checked_layers, copy_layers, layer_of
from ..annotations.user_data import CONFIDENCES, MARGINALS, drop_layer, keys_of
from ..components.pipe import StructuredPipe
from ..evaluation.pipelines import copy_sentence_starts
from ..span_groups import is_tree

_ASSIGNS = {
    "token.tag": "tag",
    "token.pos": "pos",
    "token.morph": "morph",
    "token.lemma": "lemma",
    "token.is_sent_start": "sents",
    "doc.sents": "sents",
    "token.head": "heads",
    "token.dep": "heads",
    "doc.ents": "ents",
    "token.ent_type": "ents",
}


def checked_keep(names: Collection[str]) -> list[str]:
    """Return the values of `--keep` in one order."""
    return sorted(set(checked_layers(names, [*TOKEN_LAYERS, "words", "roles", "all"], "--keep")))


class Afresh:
    """Prepares Docs so that a pipeline annotates them as it would their bare words.

    keep: the layers that stay as constraints, although the pipeline writes them.
    """

    def __init__(self, nlp: Language, keep: Collection[str]) -> None:
        self.nlp = nlp
        written = {name: set(_written(nlp, name)) for name in nlp.pipe_names}
        # No setting makes a word segmenter keep words, so it must not run.
        self.disabled = [name for name in written if "words" in written[name] and {"words", "all"} & {*keep}]
        self.written = {layer for name in written if name not in self.disabled for layer in written[name]}
        self.cleared = set() if "all" in keep else self.written - set(keep)

    def __call__(self, doc: Doc) -> Doc:
        """Return a copy of the Doc without the pipeline's layers."""
        groups = [key for key in doc.spans if layer_of(key) not in self.cleared]
        layers = [layer for layer in TOKEN_LAYERS if layer not in self.cleared]
        # A parse or a tree that stays would be broken by other sentence boundaries.
        if ("heads" in layers and doc.has_annotation("DEP")) or any(
            is_tree(doc.spans[key]) for key in groups
        ):
            layers = list(dict.fromkeys([*layers, "sents"]))
        copy = self.nlp.make_doc(doc.text) if "words" in self.cleared else doc
        if copy is doc or [token.text for token in copy] == [token.text for token in doc]:
            copy = copy_layers(doc, [*layers, *map(layer_of, groups)])
        else:
            _move_sentences(doc, copy, layers, groups)
        copy.cats, copy.user_data = doc.cats, dict(doc.user_data)
        if "roles" in self.cleared and roles.PREDICATES_KEY not in copy.spans:
            _keep_predicates(doc, copy, f"spans:{roles.PREDICATES_KEY}" in self.cleared)
        # Kept layers lose their records too, or a component would take them for its own output and redo them.
        for layer in self.written:
            drop_layer(copy, layer)
        for key in filter(roles.is_frame_key, groups) if "roles" in self.written else ():
            copy.spans[key].attrs.pop(roles.AUTHOR, None)
        for key in keys_of(copy, CONFIDENCES, MARGINALS):
            if not copy.user_data[key]:
                del copy.user_data[key]
        return copy


def _written(nlp: Language, name: str) -> Iterator[str]:
    pipe = nlp.get_pipe(name)
    if isinstance(pipe, StructuredPipe):
        yield pipe.target.layer
    elif isinstance(pipe, SpanRuler):
        yield from [f"spans:{pipe.key}"] * bool(pipe.key) + ["ents"] * pipe.annotate_ents
    elif isinstance(pipe, SpanFinder):
        yield f"spans:{pipe.cfg['spans_key']}"
    elif isinstance(pipe, SpanCategorizer):  # it replaces its group, and may first read its candidates there
        return
    assigns = pipe.target.assigns if isinstance(pipe, StructuredPipe) else nlp.get_pipe_meta(name).assigns
    yield from (_ASSIGNS[attr] for attr in assigns if attr in _ASSIGNS)


def _move_sentences(doc: Doc, characters: Doc, layers: list[str], groups: list[str]) -> None:
    """Give a word segmenter's input the Doc's sentences. No other layer outlasts the Doc's words."""
    held = [layer for layer in layers if layer != "sents" and doc.has_annotation(TOKEN_LAYERS[layer][0])]
    if held := held + [layer_of(key) for key in groups]:
        raise ValueError(
            f"The pipeline divides the text into words anew, which would lose the Docs' {held[0]}. "
            "Give --keep words, or annotate the plain text."
        )
    if "sents" in layers and doc.has_annotation("SENT_START"):
        copy_sentence_starts(doc, characters)


def _keep_predicates(doc: Doc, copy: Doc, are_predicted: bool) -> None:
    """Predicates are the input of a role labeller, and a Doc may have them only in its frames."""
    if not are_predicted and (frames := roles.frames(doc)):
        copy.spans[roles.PREDICATES_KEY] = [copy[f.predicate.start : f.predicate.end] for f in frames]
