"""Cutting and joining sentences so that their annotations stay right."""

import random
import re
from collections.abc import Sequence

import spacy
from sentences import Sentence, Word

_TOKENIZER = spacy.blank("en").tokenizer
_PUNCTUATION_TAGS = {"(": "-LRB-", "[": "-LRB-", ")": "-RRB-", "]": "-RRB-", ".": ".", ":": ":", ",": ","}
_STRAIGHT = str.maketrans("“”‘’", "\"\"''")


def plain_words(text: str, entity_type: str = "") -> list[Word]:
    """Return the words of a text, as one entity or as none, with no syntax."""
    return [
        Word(
            token.text, token.whitespace_, f"{'I' if token.i else 'B'}-{entity_type}" if entity_type else "O"
        )
        for token in _TOKENIZER(text)
    ]


def without_syntax(words: Sequence[Word]) -> list[Word]:
    return [Word(word.text, word.after, word.entity) for word in words]


def followed_by(words: Sequence[Word], whitespace: str) -> list[Word]:
    return [*words[:-1], words[-1]._replace(after=whitespace)]


def excerpt(sentence: Sentence, start: int, end: int) -> Sentence | None:
    """Return some words as a sentence, if they have one head in both parses and cut no entity."""
    words = sentence.words[start:end]
    if not words or any(word.entity.startswith("I") for word in (words[0], *sentence.words[end : end + 1])):
        return None
    for head, dep in (("head", "dep"), ("ud_head", "ud_dep")):
        offsets = [getattr(word, head) for word in words]
        roots = [at for at, offset in enumerate(offsets) if not offset or not 0 <= at + offset < len(words)]
        if len(roots) != 1:
            return None
        words[roots[0]] = words[roots[0]]._replace(**{head: 0, dep: "ROOT"})
    inside = [(a - start, b - start, label) for a, b, label in sentence.brackets if start <= a and b <= end]
    around = [label for a, b, label in sentence.brackets if a <= start and end <= b]
    if around and (not inside or inside[0][:2] != (0, len(words))):
        inside.insert(0, (0, len(words), around[-1]))
    return Sentence(words, inside)


def without_final_stop(sentence: Sentence) -> Sentence:
    has_stop = sentence.words[-1].tag == "."
    return (has_stop and excerpt(sentence, 0, len(sentence.words) - 1)) or sentence


def marker(text: str, rng: random.Random, *, whole: bool = False) -> list[Word]:
    """Return a list's marker, such as "(a)", or other marks, as words that wait for a sentence's root.

    whole: keep a number with its signs, as GUM does, and so the learnt tokenizer sometimes.
    """
    # spaCy's tokenizer parts "##", and the treebanks keep it whole.
    pattern = r"\w+(?:[.:]\d+)*|(\W)\1*"
    by_rule = [match[0] for match in re.finditer(pattern, text)]
    pieces = by_rule if rng.random() < 0.4 else [token.text for token in _TOKENIZER(text)]
    if whole:
        pieces = [text[:-1], ")"] if text.endswith(".)") else [text]
    number = next((at for at, piece in enumerate(pieces) if any(map(str.isalnum, piece))), None)
    words = []
    for at, piece in enumerate(pieces):
        if at == number:
            morph = "NumForm=Digit|NumType=Card" if piece[0].isdigit() else "_"
            words.append(Word(piece, "", "O", "LS", 0, "meta", "LS", "NUM", morph, 0, "discourse"))
        else:
            tag, head = _PUNCTUATION_TAGS.get(piece, "NFP"), 0 if number is None else number - at
            words.append(Word(piece, "", "O", tag, 0, "punct", tag, "PUNCT", "_", head, "punct"))
    return words


def enclosed(sentence: Sentence, before: Sequence[Word], after: Sequence[Word] = ()) -> Sentence:
    """Return the sentence with more words around it. Those without a head hang on its root."""
    words = [*before, *sentence.words, *after]
    for head, dep in (("head", "dep"), ("ud_head", "ud_dep")):
        root = len(before) + [getattr(word, head) for word in sentence.words].index(0)
        for at, word in enumerate(words):
            if not getattr(word, head) and not len(before) <= at < len(before) + len(sentence.words):
                words[at] = word._replace(**{head: root - at, dep: getattr(word, dep).replace("ROOT", "dep")})
    brackets = [(a + len(before), b + len(before), label) for a, b, label in sentence.brackets]
    if brackets:
        is_item = any(word.tag == "LS" for word in before)
        brackets[:1] = [(0, len(words), brackets[0][2]), *[(0, len(before), "LST")] * is_item]
    return Sentence(words, brackets)


def respelt(sentence: Sentence, texts: Sequence[str]) -> Sentence:
    return sentence._replace(
        words=[Word(text, *word[1:]) for text, word in zip(texts, sentence.words, strict=True)]
    )


def capitalized(sentence: Sentence) -> Sentence:
    first, *rest = (word.text for word in sentence.words)
    return respelt(sentence, [first[0].upper() + first[1:], *rest])


def in_title_case(sentence: Sentence) -> Sentence:
    texts = [
        w.text if w.tag in ("DT", "IN", "CC", "TO") or not w.text.islower() else w.text.capitalize()
        for w in sentence.words
    ]
    return capitalized(respelt(sentence, texts))


def with_other_quotes(sentence: Sentence) -> Sentence:
    """Return the sentence with straight quotation marks for curly ones, or the other way round."""
    texts = [word.text.translate(_STRAIGHT) for word in sentence.words]
    for at, word in enumerate(sentence.words):
        if texts[at] == word.text:
            opens = "``" in (word.tag, word.ud_tag)
            texts[at] = word.text.replace('"', "“" if opens else "”").replace("'", "‘" if opens else "’")
    return respelt(sentence, texts)
