"""Scores from raw text as the CoNLL 2018 shared task and UD's `udeval` give them."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from spacy.language import Language
from spacy.scorer import PRFScore
from spacy.tokens import Doc

from ..formats.from_docs import split_docs
from ..formats.sentence import Sentence
from ..formats.treebank import records_of, starts_paragraph, written_text, written_tokens

_MOST_SENTENCES = 500  # in one text, for a treebank that marks no documents


class _Word(NamedTuple):
    start: int  # of its token, in the text without whitespace
    end: int
    is_multiword: bool
    form: str
    head: int | None  # the root is its own head
    relation: str


class _Analysis(NamedTuple):
    sentences: set[tuple[int, int]]
    tokens: set[tuple[int, int]]
    words: list[_Word]


def score_raw_text(nlp: Language, references: Iterable[Doc]) -> dict[str, float]:
    """Annotate each document's text, with blank lines between its paragraphs, and compare with the gold.

    There are no scores unless all the references were converted from CoNLL-U that knows its spaces.
    """
    references = list(references)
    if not all(records_of(doc) and not doc.has_unknown_spaces for doc in references):
        return {}
    documents = list(_documents(split_docs(references, layers=("conllu", "heads"))))
    tallies = {name: PRFScore() for name in ("token", "words", "sents", "dep_uas", "dep_las")}
    has_sentences = has_parse = False
    for sentences, doc in zip(documents, nlp.pipe(map(written_text, documents)), strict=True):
        has_sentences |= doc.has_annotation("SENT_START", require_complete=True)
        has_parse |= doc.has_annotation("DEP")
        gold, found = _analysis(sentences), _analysis(split_docs([doc], layers=("heads",)))
        aligned = dict(_aligned(gold.words, found.words))
        pairs = [(gold.words[own], found.words[other]) for own, other in aligned.items()]
        attached = [
            (own, other) for own, other in pairs if own.head in aligned and aligned[own.head] == other.head
        ]
        sizes = len(gold.words), len(found.words)
        for name, (right, wanted, given) in {
            "token": (len(gold.tokens & found.tokens), len(gold.tokens), len(found.tokens)),
            "sents": (len(gold.sentences & found.sentences), len(gold.sentences), len(found.sentences)),
            "words": (len(pairs), *sizes),
            "dep_uas": (len(attached), *sizes),
            "dep_las": (sum(own.relation == other.relation for own, other in attached), *sizes),
        }.items():
            tallies[name] += PRFScore(tp=right, fp=given - right, fn=wanted - right)
    names = ["token", "words", *["sents"] * has_sentences]
    scores = {f"{name}_{part}": value for name in names for part, value in tallies[name].to_dict().items()}
    if has_parse and all(sentence.deps and all(sentence.deps) for each in documents for sentence in each):
        scores |= {name: tallies[name].fscore for name in ("dep_uas", "dep_las")}
    return scores


def _documents(sentences: Iterable[Sentence]) -> Iterator[list[Sentence]]:
    document: list[Sentence] = []
    for sentence in sentences:
        limit = (
            _MOST_SENTENCES // 2 if sentence.conllu and starts_paragraph(sentence.conllu) else _MOST_SENTENCES
        )
        if document and (sentence.starts_document or len(document) >= limit):
            yield document
            document = []
        document.append(sentence)
    if document:
        yield document


def _analysis(sentences: Iterable[Sentence]) -> _Analysis:
    analysis, end = _Analysis(set(), set(), []), 0
    for sentence in sentences:
        first_word, first_character = len(analysis.words), end
        for token in written_tokens(sentence):
            start, end = end, end + len("".join(token.text.split()))
            analysis.tokens.add((start, end))
            for at in token.words:
                head = None if sentence.heads is None else first_word + sentence.heads[at]
                relation = sentence.deps[at].partition(":")[0] if sentence.deps else ""
                form = "".join(sentence.words[at].lower().split())
                analysis.words.append(_Word(start, end, len(token.words) > 1, form, head, relation))
        analysis.sentences.add((first_character, end))
    return analysis


def _aligned(gold: Sequence[_Word], found: Sequence[_Word]) -> Iterator[tuple[int, int]]:
    """Pair the words that have the same characters or, inside multiword tokens, the same forms."""
    inside = {at for word in (*gold, *found) if word.is_multiword for at in range(word.start, word.end)}
    plain = {word[:2]: index for index, word in enumerate(found) if not word.is_multiword}
    # A region is a run of multiword tokens, up to a point where both sides start a token.
    shared = {word.start for word in gold} & {word.start for word in found}
    regions = list(itertools.accumulate(at in shared for at in range(gold[-1].end + 1)))
    members: dict[int, tuple[list[int], list[int]]] = {}
    for side, words in enumerate((gold, found)):
        for index, word in enumerate(words):
            if word.start in inside and word.end - 1 in inside:
                members.setdefault(regions[word.start], ([], []))[side].append(index)
            elif not side and word[:2] in plain:
                yield index, plain[word[:2]]
    for own, others in members.values():
        forms = [gold[index].form for index in own], [found[index].form for index in others]
        yield from ((own[left], others[right]) for left, right in _common_subsequence(*forms))


def _common_subsequence(left: list[str], right: list[str]) -> list[tuple[int, int]]:
    """Return the index pairs of a longest common subsequence."""
    best: list[list[tuple[int, int]]] = [[] for _ in range(len(right) + 1)]
    for row in reversed(range(len(left))):
        below, best = best, [[] for _ in best]
        for column in reversed(range(len(right))):
            skipped = max(below[column], best[column + 1], key=len)
            best[column] = [(row, column), *below[column + 1]] if left[row] == right[column] else skipped
    return best[0]
