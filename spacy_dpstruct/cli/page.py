"""The page that `show` writes. displaCy escapes words but no labels, so the labels are escaped here."""

import warnings
from html import escape
from typing import Any

from spacy.displacy import get_doc_settings
from spacy.displacy.render import DependencyRenderer, EntityRenderer
from spacy.tokens import Doc, Span

from ..trees.drawing import draw, opacity, scores_of
from ..trees.flat import walk
from ..trees.storage import read_node
from .analysis import Labelled, Sentence

_PAGE = """<!DOCTYPE html>
<html lang="{lang}">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
body {{ margin: 2rem; font-family: Arial, sans-serif; color: black; background: white }}
h2 {{ margin: 1.2rem 0 0.4rem; font-size: 0.9rem; color: #357 }}
section {{ margin-top: 1.5rem; border-top: 1px solid #ccc }}
figure {{ margin: 0; overflow-x: auto }}
.entities {{ font-size: 1.15rem; overflow-wrap: anywhere }}
mark {{ padding: 0.3em 0.5em; border-radius: 0.35em }}
mark b {{ margin-inline-start: 0.5em; font-size: 0.7em }}
th {{ min-width: 7rem; text-align: start }}
.displacy {{ margin-top: 0.6em; overflow: visible; font-size: 14px }}
.displacy-label {{ letter-spacing: 0 }}
.displacy-tag {{ font-size: 12px }}
footer {{ margin-top: 2rem; font-size: 0.8rem; color: #555 }}
</style>
</head>
<body>
{body}
<footer>The paler a part, the more the model doubts it. Point at a part to see its confidence.</footer>
</body>
</html>
"""
_ENTITY = '<mark style="background: {bg}; opacity: {opacity}" title="{title}">{text}<b>{label}</b></mark>'
_LONGEST_WORD = 24  # displaCy spaces all words alike, so one long address would stretch the whole picture


def as_page(sentences: list[Sentence]) -> str:
    """Return HTML that needs no other file: the text with its entities, and then each sentence's pictures."""
    doc = sentences[0].span.doc
    body = [_entities(doc)]
    for sentence in sentences:
        parts = []
        if doc.has_annotation("DEP") or doc.has_annotation("TAG") or doc.has_annotation("POS"):
            heading = "Dependencies" if doc.has_annotation("DEP") else "Tags"
            parts.append((heading, _Dependencies(sentence).svg()))
        parts += [("Tree", _tree(sentence.span, key)) for key in sentence.tree_keys]
        parts += [(heading, _table(rows)) for heading, rows in sentence.tables]
        if parts:
            figures = (f"<h2>{escape(heading)}</h2>\n<figure>{markup}</figure>" for heading, markup in parts)
            body += ["<section>", *figures, "</section>"]
    return _PAGE.format(lang=escape(doc.lang_), title=escape(doc.text[:80]), body="\n".join(body))


def _title(label: str, confidence: float | None) -> str:
    return escape(label if confidence is None else f"{label}: {confidence:.2f}")


def _faded(label: str, confidence: float | None) -> str:
    """Return the attributes of an HTML element that show a confidence."""
    return f'style="opacity: {opacity(confidence)}" title="{_title(label, confidence)}"'


def _entities(doc: Doc) -> str:
    entities = [
        {
            "start": span.start_char,
            "end": span.end_char,
            "label": escape(span.label_),
            "params": {
                "opacity": opacity(span._.confidence),
                "title": _title(span.label_, span._.confidence),
            },
        }
        for span in doc.ents
    ]
    parsed = {"text": doc.text, "ents": entities, "settings": get_doc_settings(doc)}
    return EntityRenderer({"template": _ENTITY}).render([parsed])


class _Dependencies(DependencyRenderer):
    """displaCy's picture of a sentence, with each word and each arc in a group that shows its confidence."""

    def __init__(self, sentence: Sentence) -> None:
        self.forms, self.words = sentence.forms, list(sentence.forms)
        self.dependents = [word for word in self.words if word.head != word and word.head in self.forms]
        distance = max(80, 8 * min(_LONGEST_WORD, max(map(len, self.forms.values()))))
        spacing = {"distance": distance, "offset_x": distance // 2, "word_spacing": 20, "arrow_spacing": 6}
        super().__init__({**spacing, "arrow_width": 6, "arrow_stroke": 1.5})
        self.direction = get_doc_settings(sentence.span.doc)["direction"]

    def svg(self) -> str:
        places = {word: place for place, word in enumerate(self.words)}
        words = [{"text": self.forms[word], "tag": word.tag_ or word.pos_} for word in self.words]
        arcs: list[dict[str, Any]] = []
        for word in self.dependents:
            start, end = sorted((places[word], places[word.head]))
            side = "left" if word.i < word.head.i else "right"
            arcs.append({"start": start, "end": end, "label": escape(word.dep_), "dir": side})
        return self.render_svg(f"sentence-{self.words[0].i}", words, arcs)

    def render_word(self, text: str, tag: str, lemma: str | None, i: int) -> str:
        word = self.words[i]
        short = text if len(text) <= _LONGEST_WORD else f"{text[: _LONGEST_WORD - 1]}…"
        confidence = word._.tag_confidence if word.tag_ else word._.pos_confidence
        return _group(super().render_word(short, escape(tag), lemma, i), f"{text} {tag}", confidence)

    def render_arrow(self, label: str, start: int, end: int, direction: str, i: int) -> str:
        word = self.dependents[i]
        arc = f"{word.dep_}({self.forms[word.head]}, {self.forms[word]})"
        # Inside a short arc the letters would overlap, so the label goes above.
        svg = super().render_arrow(label, start, end, direction, i).replace('dy="1.25em"', 'dy="-0.3em"')
        return _group(svg, arc, word._.dep_confidence)


def _group(svg: str, label: str, confidence: float | None) -> str:
    return f'<g opacity="{opacity(confidence)}"><title>{_title(label, confidence)}</title>{svg}</g>'


def _tree(sentence: Span, key: str) -> str:
    """Return a drawing, or brackets where the extra is missing or the tree is too deep to draw."""
    try:
        return draw(sentence, fade=True, key=key).svg
    except (ModuleNotFoundError, ValueError) as error:
        warnings.warn(f"The page has brackets in place of a drawing. {error}", stacklevel=1)
    tree, place = read_node(sentence, key)
    scores = scores_of(sentence.doc, key)[place]
    pieces = []
    for event, index in walk(tree.brackets, len(tree.words)):
        if event == "word":
            pieces.append(escape(tree.words[index]))
        else:
            label = tree.brackets[index][2]
            bracket = f"[{escape(label)}" if event == "open" else "]"
            pieces.append(f"<b {_faded(label, scores[index])}>{bracket}</b>")
    return " ".join(pieces)


def _table(rows: list[Labelled]) -> str:
    cells = (
        f"<tr {_faded(label, confidence)}><th>{escape(label)}</th><td>{escape(text)}</td></tr>"
        for label, text, confidence in rows
    )
    return f"<table>{''.join(cells)}</table>"
