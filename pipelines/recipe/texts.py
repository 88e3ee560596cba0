"""The endless stream of training texts: gold, model-labelled prose, and laid-out text, in fixed shares."""

import functools
import itertools
import random
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import editing
import layouts
import records
from layouts import Stock, Text
from sentences import Document, Paragraph, Sentence, Word, words_of


class Mixture(NamedTuple):
    shares: dict[str, float]  # of the words
    layouts: dict[Callable[[Stock, random.Random], Text], float]  # how often each makes a laid-out text


MAIN = Mixture(
    {"gold": 0.21, "taught": 0.72, "laid out": 0.07},
    {
        layouts.listing: 4,
        layouts.sections: 2,
        layouts.chat: 2,
        layouts.letter: 1,
        records.table: 2.5,
        records.form: 1.5,
        records.amounts: 3,
        records.shortened_ending: 3.5,
    },
)
# A short last run has more of the layouts, and their hardest kinds.
POLISH = Mixture(
    {"gold": 0.3, "taught": 0.45, "laid out": 0.25},
    {
        **MAIN.layouts,
        functools.partial(layouts.listing, whole_markers=True): 5,
        records.shortened_before_a_noun: 7,
    },
)
_TREEBANKS = ("ewt", "gum")
_MARKER = re.compile(r"\(?(\d{1,2}(\.\d+)*|[a-zA-Z]|[ivx]+)[.)]+")


def gold_and_taught(documents: Sequence[Document]) -> tuple[list[Document], list[Document]]:
    """Part the documents. The treebanks' text is kept once, as gold that has the teacher's labels too."""
    parsed = {
        tuple(word.text for word in sentence.words): sentence
        for document in documents
        if document.source in _TREEBANKS
        for paragraph in document.paragraphs
        for sentence in paragraph
    }

    def with_both(gold: Sentence) -> Sentence:
        taught = parsed.get(tuple(word.text for word in gold.words), gold)
        pairs = zip(gold.words, taught.words, strict=True)
        return gold._replace(words=[Word(*own[:2], *other[2:6], *own[6:]) for own, other in pairs])

    gold, taught = [], []
    for source, paragraphs in documents:
        if source == "gold":
            gold.append(Document(source, [list(map(with_both, paragraph)) for paragraph in paragraphs]))
        elif source not in _TREEBANKS:
            taught.append(Document(source, list(map(_with_markers_joined, paragraphs))))
    return gold, taught


def _with_markers_joined(paragraph: Paragraph) -> Paragraph:
    """The teacher often makes a sentence of the number that opens a paragraph. It belongs to the next."""
    text = "".join(word.text for word in paragraph[0].words)
    if len(paragraph) == 1 or not _MARKER.fullmatch(text):
        return paragraph
    mark = editing.followed_by(editing.marker(text, random.Random(0)), " ")
    return [editing.enclosed(paragraph[1], mark), *paragraph[2:]]


def _passages(document: Document, rng: random.Random) -> Iterator[list[Paragraph]]:
    """Cut a document into runs of sentences, from one to a few, and keep its paragraphs."""
    passage: list[Paragraph] = []
    size, wanted = 0, rng.randint(0, 110)
    for paragraph in document.paragraphs:
        for at, sentence in enumerate(paragraph):
            if passage and size + len(sentence.words) > wanted:
                yield passage
                passage, size, wanted = [], 0, rng.randint(0, 110)
            if not at or not passage:
                passage.append([])
            passage[-1].append(sentence)
            size += len(sentence.words)
    if passage:
        yield passage


def _prose(documents: Sequence[Document], rng: random.Random) -> Iterator[Text]:
    while True:
        passages = [passage for document in documents for passage in _passages(document, rng)]
        rng.shuffle(passages)
        yield from (layouts.prose(passage, rng) for passage in passages)


def stream_texts(
    gold: Sequence[Document], taught: Sequence[Document], mixture: Mixture, rng: random.Random
) -> Iterator[Text]:
    stock, makers, weights = Stock(taught), list(mixture.layouts), list(mixture.layouts.values())
    streams = {
        "gold": _prose(gold, rng),
        "taught": _prose(taught, rng),
        "laid out": (rng.choices(makers, weights)[0](stock, rng) for _ in itertools.count()),
    }
    words = dict.fromkeys(mixture.shares, 0)
    while True:
        name = min(mixture.shares, key=lambda name: words[name] / mixture.shares[name])
        text = layouts.restyled(next(streams[name]), rng)
        words[name] += len(words_of(text))
        yield [*text[:-1], text[-1].followed_by("")]
