"""Tables for spaCy's rule-based lemmatizer, counted from lemmatised Docs.

It caches by word, and so takes a fraction of the time of a neural lemmatizer.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable

from spacy.lookups import Lookups
from spacy.pipeline import Lemmatizer
from spacy.tokens import Doc

_INFLECTED = ("noun", "verb", "adj", "adv")
_LONGEST_SUFFIX = 5
_MARGIN = 4  # the words that a longer ending must gain, so that a teacher's slips make no rule


def lemma_tables(lemmatizer: Lemmatizer, corpora: Iterable[tuple[Iterable[Doc], int]]) -> Lookups:
    """corpora: Docs, with the number of times that each of their words counts; over 1 for gold."""
    counts: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    is_base: dict[tuple[int, int], bool] = {}  # the lemmatizer puts these in lower case without any table
    attested: set[str] = set()
    for docs, weight in corpora:
        for token in (token for doc in docs for token in doc if token.lemma and not token.is_space):
            attested.update((token.lower_, token.lemma_.lower()) if weight > 1 else (token.lower_,))
            if (kind := (token.pos, token.morph.key)) not in is_base:
                is_base[kind] = lemmatizer.is_base_form(token)
            if not is_base[kind]:
                # A name keeps its own capitals unless its lemma is another word.
                is_same = token.pos_ == "PROPN" and token.lemma_.lower() == token.lower_
                counts[token.pos_.lower()][token.lower_]["" if is_same else token.lemma_] += weight
    rules, exceptions = {}, {}
    for pos, words in counts.items():
        lemmas = {word: lemma for word, seen in words.items() if (lemma := seen.most_common(1)[0][0])}
        # A teacher's wrong lemma, such as "ferrie", is seldom a word. One that the gold has counts anyway.
        lemmas = {word: lemma for word, lemma in lemmas.items() if lemma.lower() in attested}
        if pos != "propn":
            rules[pos] = _suffix_rules(lemmas) if pos in _INFLECTED else [["", ""]]
        own = rules.get(pos, [])
        exceptions[pos] = {word: [lemma] for word, lemma in lemmas.items() if _applied(own, word) != lemma}
    lookups = Lookups()
    for name, table in (("lemma_rules", rules), ("lemma_exc", exceptions), ("lemma_index", {})):
        lookups.add_table(name, table)
    return lookups


def _suffix_rules(lemmas: dict[str, str]) -> list[list[str]]:
    """Old and new endings, longest first. A longer one is kept where its words mostly go another way."""
    endings: dict[str, Counter[str]] = defaultdict(Counter)
    for word, lemma in lemmas.items():
        stem = max(size for size in range(len(word) + 1) if lemma.lower().startswith(word[:size]))
        for cut in range(max(1, len(word) - _LONGEST_SUFFIX), len(word)):
            endings[word[cut:]][lemma.lower()[cut:] if cut <= stem else "?"] += 1
    rules = [["", ""]]
    for old in sorted(endings, key=len):
        new, count = endings[old].most_common(1)[0]
        if new != "?" and count >= _MARGIN + endings[old][_applied(rules, old)]:
            rules.insert(0, [old, new])
    return rules


def _applied(rules: list[list[str]], word: str) -> str | None:
    return next((word[: len(word) - len(old)] + new for old, new in rules if word.endswith(old)), None)
