"""From a treebank's Docs to the tokenizer's model."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

from spacy.tokens import Doc

from ..formats.treebank import as_written
from ..multiwords import form_of, multiword_ranges
from .chain import fit_weights
from .model import Model
from .places import Place, Rules, classes_of, folded
from .readings import Reading, choice_place, count_readings

_FEWEST = 3  # tokens of a kind, before the rules look for that kind


class _Token(NamedTuple):
    start: int
    end: int
    forms: list[str]


def learn_model(docs: Iterable[Doc], exceptions: Collection[str]) -> Model | None:
    """Return the model for these Docs' tokens and words, or None if no Doc knows its spaces."""
    written = (as_written(doc) for doc in docs if not doc.has_unknown_spaces)
    if not (texts := [(doc.text, _tokens_of(doc)) for doc in written]):
        return None
    rules = _rules_for(texts)._replace(exceptions=frozenset(map(folded, exceptions)))
    places: list[Place] = []
    cuts: list[bool] = []
    divided: list[list[tuple[str, Reading | None]]] = []
    for text, tokens in texts:
        ends, proposed = {token.end for token in tokens}, set()
        for start, end, coming in rules.stretches(text):
            own = [] if coming is None else rules.places(text[start:end], coming)
            places += own
            cuts += [start + place.offset in ends for place in own]
            proposed.update([end, *(start + place.offset for place in own)])
        divided.append(_with_readings(text, tokens, proposed))
    readings = count_readings(pair for pairs in divided for pair in pairs)
    choices, answers = [], []
    for pairs in divided:
        tokens_as_written = [token for token, _ in pairs]
        for at, (token, reading) in enumerate(pairs):
            if folded(token) in readings.ambiguous:
                choices.append(choice_place(tokens_as_written, at))
                answers.append(reading is not None)
    return Model(rules, fit_weights(places, cuts), readings, fit_weights(choices, answers))


def _tokens_of(doc: Doc) -> list[_Token]:
    ends, tokens, start = dict(multiword_ranges(doc)), [], 0
    while start < len(doc):
        words = doc[start : ends.get(start, start + 1)]
        if text := words.text.rstrip():
            forms = list(map(form_of, words)) if len(words) > 1 else [text]
            tokens.append(_Token(words.start_char, words.start_char + len(text), forms))
        start = words.end
    return tokens


def _rules_for(texts: list[tuple[str, list[_Token]]]) -> Rules:
    joins: Counter[str] = Counter()
    unspaced = 0
    for text, tokens in texts:
        classes = classes_of(text)
        for start, end, _ in tokens:
            unspaced += classes[end - 1 : end + 1] == "hh"
            if " " in classes[start:end]:
                joins.update(
                    classes[at - 1] + classes[at + 1] for at in range(start + 1, end) if classes[at] == " "
                )
    common = (pair for pair, count in joins.items() if count >= _FEWEST and set(pair) <= set("aAm0p"))
    return Rules(unspaced >= _FEWEST, tuple(sorted(common)))


def _with_readings(text: str, tokens: list[_Token], proposed: set[int]) -> list[tuple[str, Reading | None]]:
    """Return the tokens as the chain can find them. Those that part where no rule looks come as one."""
    found: list[tuple[str, Reading | None]] = []
    run: list[_Token] = []
    for token in tokens:
        run.append(token)
        if token.end in proposed:
            written, forms = text[run[0].start : token.end], [form for each in run for form in each.forms]
            is_multiword = len(forms) > len(run)
            found.append((written, Reading.of(written, forms, is_multiword) if len(forms) > 1 else None))
            run = []
    return found
