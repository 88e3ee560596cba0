"""What `show` gathers about each sentence, and how it prints that."""

from collections.abc import Callable
from typing import NamedTuple

import wasabi
from spacy.language import Language
from spacy.tokens import Span, Token

from ..annotations.getters import register_confidences
from ..multiwords import form_of, is_word, multiword_ranges
from ..roles import PREDICATES_KEY, frames, is_frame_key
from ..trees.drawing import scores_of
from ..trees.getters import get_parse_string
from ..trees.storage import sentences_over

# A confidence below this is printed.
DOUBTFUL = 0.9


class Labelled(NamedTuple):
    label: str
    text: str
    confidence: float | None


class Sentence(NamedTuple):
    span: Span
    forms: dict[Token, str]  # of the words: "de" and "le" for the French "du", and no whitespace
    tree_keys: list[str]
    tables: list[tuple[str, list[Labelled]]]  # each frame and each other span group, with a heading


def analyse(nlp: Language, text: str) -> list[Sentence]:
    """Run a pipeline on a text, with the components for trees and roles even if they are disabled."""
    register_confidences()
    tree_keys = []
    for name, component in nlp.components:
        target = getattr(component, "target", None)
        kind, key = getattr(target, "name", None), getattr(target, "key", "")
        if kind in ("trees", "roles") or key == PREDICATES_KEY:
            nlp.enable_pipe(name)
        if kind == "trees" and key not in tree_keys:
            tree_keys.append(key)
    doc = nlp(text)

    # The words of a multiword token share out its characters, so their own text says little.
    shared = {word.i: form_of(word) for start, end in multiword_ranges(doc) for word in doc[start:end]}
    sentences: list[Sentence] = []
    sentence_of: dict[int, Sentence] = {}
    for span in sentences_over(doc[:]):
        forms = {token: shared.get(token.i, token.text) for token in span if is_word(token)}
        sentences.append(Sentence(span, forms, tree_keys, []))
        sentence_of |= dict.fromkeys(range(span.start, span.end), sentences[-1])

    found = frames(doc)
    for predicate, arguments in found:
        rows = [
            Labelled(f"C-{label}" if number else label, span.text, confidence)
            for label, spans, confidences in arguments
            for number, (span, confidence) in enumerate(zip(spans, confidences, strict=True))
        ]
        sentence_of[predicate.start].tables.append((f"Frame: {predicate.text}", rows))
    for key, group in doc.spans.items():
        if key in tree_keys or is_frame_key(key) or (found and key == PREDICATES_KEY):
            continue
        scores = scores_of(doc, key)
        for sentence in sentences:
            rows = [
                Labelled(span.label_, span.text, score)
                for span, score in zip(group, scores, strict=True)
                if sentence_of.get(span.start) is sentence
            ]
            if rows:
                sentence.tables.append((f"Spans: {key}", rows))
    return sentences


def as_text(sentence: Sentence) -> str:
    """Lay out a row for each word, with a column for each layer that the Doc has, and then the rest."""
    doc, forms = sentence.span.doc, sentence.forms
    entities = {entity.start: entity._.confidence for entity in doc.ents}

    def entity(word: Token) -> str:
        return word.ent_type_ and _marked(f"{word.ent_iob_}-{word.ent_type_}", entities.get(word.i))

    # The attribute that the pipeline must have set, the column's heading, and its cell.
    columns: list[tuple[str, str, Callable[[Token], str]]] = [
        ("ORTH", "Word", lambda word: _marked(forms[word], word._.word_confidence)),
        ("LEMMA", "Lemma", lambda word: word.lemma_),
        ("TAG", "Tag", lambda word: _marked(word.tag_, word._.tag_confidence)),
        ("POS", "POS", lambda word: _marked(word.pos_, word._.pos_confidence)),
        ("ENT_IOB", "Entity", entity),
        ("DEP", "Head", lambda word: _marked(forms.get(word.head, word.head.text), word._.head_confidence)),
        ("DEP", "Relation", lambda word: _marked(word.dep_, word._.dep_confidence)),
    ]
    columns = [column for column in columns if doc.has_annotation(column[0])]
    rows = [[cell(word) for _, _, cell in columns] for word in forms]
    table = wasabi.table(rows, header=[heading for _, heading, _ in columns], divider=True, max_col=60)
    blocks = ["\n".join(line.rstrip() for line in table.strip("\n").split("\n"))]
    blocks += [get_parse_string(sentence.span, key) for key in sentence.tree_keys]
    for heading, spans in sentence.tables:
        lines = [f"  {label:10} {_marked(text, confidence)}" for label, text, confidence in spans]
        blocks.append("\n".join([heading, *lines]))
    return "\n\n".join(blocks) + "\n"


def _marked(text: str, confidence: float | None) -> str:
    """Put a text on one line, followed by its confidence if that is doubtful."""
    text = " ".join(text.split())
    return f"{text} ({confidence:.2f})" if confidence is not None and confidence < DOUBTFUL else text
