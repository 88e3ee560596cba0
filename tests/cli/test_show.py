import re
import sys
from html.parser import HTMLParser

import pytest
import spacy
from spacy.tokens import Doc, Span

from spacy_dpstruct.cli.analysis import analyse, as_text
from spacy_dpstruct.cli.page import as_page
from spacy_dpstruct.multiwords import mark_multiwords
from spacy_dpstruct.roles import StoredFrame, store_frames
from spacy_dpstruct.trees import set_tree

from ..pipeline.support import build, gold
from .test_commands import run

MARKUP = "<script>'a'&\"b\"{0}"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, text):
        self.texts.append(text.strip())


def shown(doc):
    """The text and the page for a Doc that stands in for a pipeline's output."""
    nlp = spacy.blank("en")
    nlp.tokenizer = lambda _: doc
    sentences = analyse(nlp, doc.text)
    if "constituents" in doc.spans:
        sentences = [
            sentence._replace(tree_keys=["constituents"], tables=sentence.tables[:-1])
            for sentence in sentences
        ]
    return "\n".join(map(as_text, sentences)), as_page(sentences)


def test_the_command_shows_every_layer_with_its_confidence(tmp_path):
    nlp, _ = build("tag", "crf_ents", "heads", "trees")
    nlp.disable_pipe("trees")
    nlp.to_disk(tmp_path / "model")
    text = "Grey owls\nleft New York"
    printed = run("show", tmp_path / "model", text, "--output", tmp_path / "page.html").stdout
    assert printed.split()[:5] == ["Word", "Tag", "Entity", "Head", "Relation"]
    assert " York)" in printed
    html = (tmp_path / "page.html").read_text("utf-8")
    assert "<h2>Tree</h2>" in html
    words = [token for token in nlp(text) if not token.is_space]
    arcs = [word for word in words if word.head != word]
    assert arcs
    for word in words:
        assert f"<title>{word} {word.tag_}: {word._.tag_confidence:.2f}</title>" in html
    for word in arcs:
        assert f"<title>{word.dep_}({word.head}, {word}): {word._.dep_confidence:.2f}</title>" in html
    assert all(value[0] == "#" for name, value in Page(html).attributes if name.endswith(("href", "src")))

    assert (
        "is the input"
        in run("show", tmp_path / "model", "x", "-o", tmp_path / "model/meta.json", code=1).stderr
    )
    assert "is empty" in run("show", tmp_path / "model", " ", code=1).stderr
    assert "Error" in run("show", tmp_path / "absent", "x", code=1).stderr


def test_a_pipeline_without_layers_shows_its_words(tmp_path):
    printed = run("show", "blank:en", "Owls hunt", "-o", tmp_path / "page.html").stdout
    assert printed.split() == ["Word", "----", "Owls", "hunt"]
    page = Page((tmp_path / "page.html").read_text("utf-8"))
    assert "Owls hunt" in page.texts and "h2" not in page.tags


def test_frames_and_spans_stand_under_their_sentences():
    doc = gold(spacy.blank("en").vocab)
    del doc.spans["constituents"]
    spans = [Span(doc, *span) for span in [(7, 8, "V"), (6, 7, "ARG0"), (8, 9, "ARG1"), (9, 11, "C-ARG1")]]
    store_frames(doc, [StoredFrame(spans, [1.0, 1.0, 0.95, 0.3], "roles")])
    printed, html = shown(doc)
    first, second = (" ".join(part.split()) for part in printed.split("Word")[1:])
    assert first.endswith("Spans: sc NP Grey owls NP New York")
    assert second.endswith("Frame: visit ARG0 Bees ARG1 Lisbon C-ARG1 to dance (0.30) Spans: sc V visit")
    rows = re.findall(r'<tr style="opacity: ([\d.]+)" title="(\S+: [\d.]+)"', html)
    assert [title for _, title in rows] == ["ARG0: 1.00", "ARG1: 0.95", "C-ARG1: 0.30"]
    assert float(rows[0][0]) == 1 > float(rows[1][0]) > 0.5 > float(rows[2][0]) > 0


def test_multiword_tokens_show_their_words():
    words, spaces = ["Vou", "à", " ", "praia"], [True, False, False, False]
    doc = Doc(spacy.blank("en").vocab, words, spaces, heads=[0, 3, 3, 0], deps=["ROOT", "case", "det", "obl"])
    mark_multiwords(doc, [(1, ["a", "a"])])
    printed, html = shown(doc)
    assert [line.split()[0] for line in printed.splitlines()[2:]] == ["Vou", "a", "a", "praia"]
    assert {"Vou à praia", "case(praia, a)", "det(praia, a)"} <= set(Page(html).texts)


@pytest.mark.parametrize("has_extra", [True, False])
def test_words_and_labels_stay_text(has_extra, monkeypatch, recwarn):
    if not has_extra:
        monkeypatch.setitem(sys.modules, "svgling", None)
        monkeypatch.setitem(sys.modules, "nltk", None)
    both = [MARKUP] * 2
    doc = Doc(spacy.blank("en").vocab, both, tags=both, heads=[0, 0], deps=both, ents=[f"B-{MARKUP}", "O"])
    store_frames(doc, [StoredFrame([Span(doc, 0, 1, "V"), Span(doc, 1, 2, MARKUP)], [1.0, 0.5], "roles")])
    set_tree(doc, "constituents", [Span(doc, 0, 2, MARKUP)], [0.25])
    page = Page(shown(doc)[1])
    assert "script" not in page.tags
    assert page.texts.count(MARKUP) >= 10
    assert ("title", f"{MARKUP}: 0.50") in page.attributes
    assert f"{MARKUP}: 0.25" in (page.texts if has_extra else [value for _, value in page.attributes])
    assert any("extra `trees`" in str(warning.message) for warning in recwarn) != has_extra
