"""The docstrings of the factories, put together here so that each shared setting is described once."""

import inspect
import textwrap
from collections.abc import Iterable

_FACTORIES = {
    "crf_tagger": """Make a linear-chain CRF that tags words, or finds sentences, flat spans or roles.

    An analysis scores the sum of each word's score for its tag, a score for each pair of neighbouring tags,
    and scores for the first and last tag. Spans are BILUO tags, and an illegal sequence has probability zero.

    Args:
        target: The annotation to learn: `tag`, `pos`, `morph`, `sents`, `ents`, `spans` or `roles`. It
            cannot change after training.
        spans_key: For the target `spans`: the span group to read and write. Give two components of one kind
            different keys.
        model: The layers. The default is a `TagScorer` on a BiLSTM of the component's own.
        {settings}

    Examples:
        ```ini
        [components.ner]
        factory = "crf_tagger"
        target = "ents"
        hard_breaks = true
        ```
    """,
    "semicrf_segmenter": """Make a semi-Markov CRF that finds flat spans, or the words of unspaced text.

    An analysis scores the sum of each segment's score for its label, and a score for each pair of
    neighbouring labels. A word outside all spans is a segment of its own.

    Args:
        target: The annotation to learn: `ents`, `spans` or `words`. It cannot change after training.
        spans_key: For the target `spans`: the span group to read and write. Give two components of one kind
            different keys.
        word_labels: For the target `words`: `"tag"` or `"pos"`, to tag the words too. It cannot change
            after training.
        model: The layers. The default is a `SegmentScorer` on a BiLSTM of the component's own.
        {settings}

    Examples:
        ```ini
        [components.chunker]
        factory = "semicrf_segmenter"
        target = "spans"
        spans_key = "chunks"
        ```
    """,
    "eisner_parser": """Make a dependency parser whose trees have one root and no crossing arcs.

    It writes `token.head`, `token.dep_` and sentences, and labels the root `ROOT`. A tree scores the sum of
    its arcs' scores, and those of adjacent siblings if the scorer has any. Each arc of the likeliest tree
    then gets its likeliest label.

    Args:
        model: The layers. The default is a `BiaffineArcScorer` on a BiLSTM of the component's own.
        {settings}

    Examples:
        ```ini
        [components.parser]
        factory = "eisner_parser"
        decoding = "min_risk"
        ```
    """,
    "mst_parser": """Make a dependency parser whose trees have one root, and whose arcs may cross.

    It writes `token.head`, `token.dep_` and sentences, and labels the root `ROOT`. A tree scores the sum of
    its arcs' scores. Each arc of the likeliest tree then gets its likeliest label.

    Args:
        model: The layers. The default is a `BiaffineArcScorer` on a BiLSTM of the component's own.
        {settings}

    Examples:
        ```ini
        [components.parser]
        factory = "mst_parser"
        max_length = 400
        ```
    """,
    "cky_parser": """Make a parser of constituency trees with any branching, or of nested spans.

    A tree scores the sum of its brackets' scores. Each bracket of the likeliest tree then gets its likeliest
    unary chain of labels, such as `S::VP`. Nested spans score the sum of their labelled scores; the set may
    be empty, and a span may have several labels. No two brackets or spans cross.

    Args:
        target: The annotation to learn: `trees`, which also sets sentences, or nested `spans`. It cannot
            change after training.
        spans_key: The span group to read and write. The default is `"constituents"` for trees and `"sc"` for
            spans. Give two components of one kind different keys.
        model: The layers. The default is a `BiaffineBracketScorer` on a BiLSTM of the component's own.
        {settings}

    Examples:
        ```ini
        [components.nested]
        factory = "cky_parser"
        target = "spans"
        ```
    """,
}

_SETTINGS = {
    "overwrite": "Ignore the annotations that a Doc already has. By default the component keeps them, and "
    "decodes around them.",
    "confidence": "Work out the probability of each prediction. Turn it off for a little speed.",
    "temperature": "The number that divides the scores in prediction, which never changes the likeliest "
    "analysis. Raise it if confidences are too high. One that `spacy dpstruct calibrate` has fitted "
    "outranks this setting.",
    "max_length": "The most words in a sentence. A longer one is cut into equal pieces, which are decoded "
    "apart. Raise it for legal text; a parser's time grows with the cube of the length.",
    "max_cells": "About the most scores in one batch. Lower it if memory runs out, and raise it on a GPU. A "
    "sentence is never split for it.",
    "loss": 'What training minimises. `"likelihood"` gives probabilities. With `"margin"`, the gold must '
    "beat every other analysis by that one's count of wrong parts, and confidences mean nothing until you "
    'fit a temperature. `crf_tagger` also takes `"local"`, which is a softmax for each word.',
    "decoding": '`"best"` returns the likeliest analysis. `"min_risk"` returns the legal one with the fewest '
    "expected wrong and missing parts, which often gains a little attachment or bracket score. "
    'For the target `trees`, `"well_formed"` takes the least risk among the trees in which every phrase and '
    "tag has a parent that is regular in the training data. The parser must be trained with that setting.",
    "incorrect_spans_key": "The gold's group of spans that are known to be wrong. For the targets `ents` and "
    '`spans`, `null` means `"incorrect_spans"`, and `""` means none.',
    "threshold": "For the targets `ents` and `spans`: return the legal spans with the largest sum of "
    "probability minus threshold. Lower it for recall, and raise it for precision. It outranks `decoding`.",
    "entity_rate": "The share of words that are inside entities. Set it for gold that marks only some of its "
    "entities, and leaves all other words unknown.",
    "hard_breaks": "End a sentence at every blank line, and let no predicted span cross a blank line or a "
    "tab. Set it for text with headings and tables.",
    "max_width": "The widest span, in words; it does not apply to trees. The default is the widest in the "
    "training data. Lower it if one freak span makes the component slow. It cannot change after "
    "training.",
    "pseudo_projective": "Learn crossing arcs by lifting them, with a mark in the label, and restore them in "
    "prediction. Set it, or take `mst_parser`, if many arcs cross. It cannot change after training.",
    "scorer": "The function that computes the component's scores, such as its F1.",
}


def docstring(factory: str, settings: Iterable[str]) -> str:
    """Return a factory's docstring, which describes those of the shared settings that it takes."""
    lines = [
        textwrap.fill(f"{name}: {_SETTINGS[name]}", 100, initial_indent=" " * 4, subsequent_indent=" " * 8)
        for name in settings
        if name in _SETTINGS
    ]
    return inspect.cleandoc(_FACTORIES[factory]).replace("    {settings}", "\n".join(lines))
