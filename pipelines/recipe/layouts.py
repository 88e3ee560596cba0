"""Clean sentences, laid out as people lay them out, so that the boundaries are known exactly."""

import random
import re
import string
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import editing
from editing import enclosed, followed_by, marker, plain_words
from sentences import Document, Paragraph, Sentence, Word

Text = list[Sentence]

_MOST_COPIES = 8  # of one name in the stock, so that it has common names without being made of them
_FINISHED = re.compile(r"""[.?!"”’)]+""")
_ROMAN = ["i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix", "x", "xi", "xii"]
_NUMBERINGS = ["{}.", "{}.", "{})", "({})", "({})", "{}.)", "[{}]", "{}:"]
_BULLETS = ["-", "-", "-", "*", "*", "•", "•", "–", "+", "·", ">", "▪", "--", "●"]
_GREETINGS = ["Hi", "Hello", "Dear", "Hey", "Good morning", "Thanks"]
_FAREWELLS = ["Best regards", "Regards", "Kind regards", "Thanks", "Best", "Sincerely", "Cheers", "Thank you"]


class Stock:
    """Pieces of the model-labelled sentences, from which lists, chats and tables are put together."""

    def __init__(self, documents: Sequence[Document]) -> None:
        self.sentences: list[Sentence] = []
        self.short: list[Sentence] = []
        self.remarks: list[Sentence] = []
        self.noun_phrases: list[Sentence] = []
        self.orders: list[Sentence] = []
        self.entities: dict[str, list[Sentence]] = defaultdict(list)
        seen: Counter[tuple[str, ...]] = Counter()
        for document in documents:
            for sentence in (sentence for paragraph in document.paragraphs for sentence in paragraph):
                self._add_sentence(sentence, document.source)
                for start, end, label in entities_in(sentence.words):
                    key = (label, *(word.text for word in sentence.words[start:end]))
                    if seen[key] < _MOST_COPIES and (piece := editing.excerpt(sentence, start, end)):
                        seen[key] += 1
                        self.entities[label].append(piece)

    def _add_sentence(self, sentence: Sentence, source: str) -> None:
        words = sentence.words
        if words[-1].text not in ".?!" or not words[0].text[0].isalpha() or not 3 <= len(words) <= 30:
            return
        self.sentences.append(sentence)
        if len(words) <= 14:
            self.short.append(sentence)
            if source == "comments" or (len(words) <= 10 and words[-2].entity != "O"):
                self.remarks.append(sentence)
        for start, end, label in sentence.brackets[1::3]:
            is_order = label == "VP" and words[start].tag == "VB" and 2 <= end - start <= 10
            is_noun = label == "NP" and end - start <= 7 and words[end - 1].tag.startswith("NN")
            if not (is_order or is_noun) or not (piece := editing.excerpt(sentence, start, end)):
                continue
            if is_order:
                piece.words[0] = piece.words[0]._replace(ud_morph="Mood=Imp|VerbForm=Fin")
                self.orders.append(Sentence(piece.words, [(0, end - start, "S"), *piece.brackets]))
            elif words[start].tag in ("DT", "PRP$") and (bare := editing.excerpt(piece, 1, end - start)):
                self.noun_phrases.append(bare)
            else:
                self.noun_phrases.append(piece)

    def name(self, rng: random.Random, longest: int = 3) -> Sentence:
        while len((name := rng.choice(self.entities["PERSON"])).words) > longest:
            pass
        return name


def entities_in(words: Sequence[Word]) -> Iterator[tuple[int, int, str]]:
    for start, word in enumerate(words):
        if word.entity.startswith("B"):
            end = start + 1
            while end < len(words) and words[end].entity.startswith("I"):
                end += 1
            yield start, end, word.entity[2:]


def prose(paragraphs: Sequence[Paragraph], rng: random.Random) -> Text:
    """Join paragraphs: as typed, wrapped to a width, or with a sentence on each line."""
    style = rng.choices(["typed", "wrapped", "lines", "two spaces"], [76, 15, 5, 4])[0]
    between = "\n\n" if rng.random() < 0.7 else "\n"
    runs_on, width = style == "typed" and rng.random() < 0.3, rng.randint(32, 100)
    text: Text = []
    for paragraph in paragraphs:
        gap = {"lines": "\n", "two spaces": "  "}.get(style)
        sentences = [each.followed_by(gap) if gap and each.words[-1].after else each for each in paragraph]
        if style == "wrapped":
            sentences = _wrapped(sentences, width)
        is_finished = _FINISHED.fullmatch(sentences[-1].words[-1].text)
        text += [*sentences[:-1], sentences[-1].followed_by(" " if runs_on and is_finished else between)]
    return text


def _wrapped(sentences: Text, width: int) -> Text:
    words = [word for sentence in sentences for word in sentence.words]
    column, last_space, since = 0, None, 0
    for at, word in enumerate(words):
        column, since = column + len(word.text), since + len(word.text)
        if column > width and last_space is not None:
            words[last_space], column, last_space = words[last_space]._replace(after="\n"), since, None
        if word.after:
            column, last_space, since = column + 1, at, 0
    rest = iter(words)
    return [each._replace(words=[next(rest) for _ in each.words]) for each in sentences]


def _markers(rng: random.Random, *, numbered: bool, whole: bool) -> Iterator[list[Word]]:
    names = rng.choice([range(1, 30)] * 4 + [string.ascii_lowercase] * 2 + [string.ascii_uppercase, _ROMAN])
    pattern = rng.choice(_NUMBERINGS if numbered else _BULLETS)
    gap, seed = rng.choice([" "] * 8 + ["\t", "  "]), rng.random()
    for name in names[rng.choice([0, 0, 0, 0, 1, 2, 4]) :]:
        yield followed_by(marker(pattern.format(name), random.Random(seed), whole=whole), gap)


def listing(stock: Stock, rng: random.Random, *, whole_markers: bool = False) -> Text:
    """Return a list, with bullets, numbers or no markers, and sometimes with a sentence on each side."""
    pool = rng.choice([stock.noun_phrases, stock.noun_phrases, stock.orders, stock.orders, stock.short])
    items = [rng.choice(pool) for _ in range(rng.randint(2, 5))]
    is_inline = rng.random() < 0.25
    if rng.random() < 0.6:
        items = list(map(editing.without_final_stop, items))
    if is_inline or rng.random() < 0.8:
        items = list(map(editing.capitalized, items))
    if is_inline or rng.random() < 0.85:
        markers = _markers(
            rng, numbered=is_inline or whole_markers or rng.random() < 0.6, whole=whole_markers
        )
        items = [enclosed(item, mark) for item, mark in zip(items, markers, strict=False)]
    gap = " " if is_inline else rng.choice(["\n"] * 6 + ["\n\n", "\n  "])
    text = [item.followed_by(gap) for item in items]
    if not is_inline and rng.random() < 0.5:
        opening = editing.without_final_stop(rng.choice(stock.short)).followed_by("")
        text.insert(0, enclosed(opening, [], marker(":", rng)).followed_by(rng.choice(["\n", "\n", "\n\n"])))
    if not is_inline and rng.random() < 0.3:
        text[-1:] = text[-1].followed_by(rng.choice(["\n", "\n\n"])), rng.choice(stock.sentences)
    return text


def sections(stock: Stock, rng: random.Random) -> Text:
    """Return headings, in Markdown, numbered or bare, each with a little prose."""
    style = rng.choices(["markdown", "bold", "numbered", "bare"], [4, 1, 2, 3])[0]
    case = rng.choice([editing.capitalized, editing.in_title_case, editing.in_title_case, _in_capitals])
    gap, text = rng.choice(["\n", "\n\n"]), []
    for _ in range(rng.randint(1, 3)):
        heading = case(rng.choice(stock.noun_phrases if rng.random() < 0.85 else stock.orders)).followed_by(
            ""
        )
        number = rng.choice(["{}", "{}.", "{}.{}", "{}.{}."]).format(rng.randint(1, 12), rng.randint(1, 9))
        if style == "bold":
            heading = enclosed(heading, stars := marker("**", rng), stars)
        elif style != "bare":
            mark = "#" * rng.randint(1, 3) if style == "markdown" else number
            heading = enclosed(heading, followed_by(marker(mark, rng), " "))
        text.append(heading.followed_by(gap))
        if body := [rng.choice(stock.sentences).followed_by(" ") for _ in range(rng.choice([0, 1, 1, 1, 2]))]:
            text += prose([body], rng)
    return text


def _in_capitals(sentence: Sentence) -> Sentence:
    return editing.respelt(sentence, [word.text.upper() for word in sentence.words])


def chat(stock: Stock, rng: random.Random) -> Text:
    """Return lines of a conversation, often with no capital and no full stop."""
    speakers = [stock.name(rng, rng.choice([1, 1, 2])) for _ in range(rng.randint(2, 3))]
    is_named, is_timed, is_casual = rng.random() < 0.7, rng.random() < 0.2, rng.random() < 0.6
    text = []
    for turn in range(rng.randint(2, 5)):
        line = rng.choice(stock.remarks)
        if is_casual:
            line = editing.without_final_stop(line)
            first, *rest = (word.text for word in line.words)
            line = editing.respelt(line, [first.lower() if line.words[0].entity == "O" else first, *rest])
        if is_named:
            name = followed_by(speakers[turn % len(speakers)].words, "")
            line = enclosed(line, [*name, *followed_by(marker(":", rng), " ")])
        if is_timed:
            time = plain_words(f"{rng.randint(0, 23):02}:{rng.randint(0, 59):02}", "TIME")
            line = Sentence(
                [*plain_words("["), *time, *plain_words("] "), *editing.without_syntax(line.words)]
            )
        text.append(line.followed_by("\n"))
    return text


def letter(stock: Stock, rng: random.Random) -> Text:
    """Return a short mail, with its greeting and the lines of its signature."""
    name = followed_by(editing.without_syntax(stock.name(rng, 2).words), "")
    greeting = Sentence(
        [*plain_words(rng.choice(_GREETINGS) + " "), *name, *plain_words(rng.choice(",,,:!"))]
    )
    body = prose([[rng.choice(stock.short).followed_by(" ") for _ in range(rng.randint(1, 2))]], rng)
    signature = [Sentence(plain_words(rng.choice(_FAREWELLS) + rng.choice([",", ",", ""]))), stock.name(rng)]
    if rng.random() < 0.3:
        signature.append(editing.in_title_case(rng.choice(stock.noun_phrases)))
    signature += [rng.choice(stock.entities[label]) for label in ("ORG", "GPE") if rng.random() < 0.4]
    gap = rng.choice(["\n", "\n\n"])
    lines = [line.followed_by("\n") for line in signature]
    return [greeting.followed_by(gap), *body[:-1], body[-1].followed_by(gap), *lines]


def restyled(text: Text, rng: random.Random) -> Text:
    """Sometimes change the case or the quotation marks, or space the words as a tokenized corpus does."""
    style = rng.choices(["none", "quotes", "lower", "upper", "spaced"], [81, 11, 3.5, 1, 3.5])[0]
    if style == "quotes":
        return list(map(editing.with_other_quotes, text))
    if style == "lower":
        return [editing.respelt(each, [word.text.lower() for word in each.words]) for each in text]
    if style == "spaced":
        return [each._replace(words=[w._replace(after=w.after or " ") for w in each.words]) for each in text]
    return list(map(_in_capitals, text)) if style == "upper" else text
