"""Tables for spaCy's rule-based lemmatizer, which caches by word and so is far quicker than a neural one.

A word's lemma counts only if WordNet knows it, or if the treebanks give it several times. Rules by ending are
learnt from those lemmas, for the words that neither knows, and each word that they get wrong is an exception.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from spacy.lookups import Lookups, load_lookups
from spacy.pipeline import Lemmatizer
from spacy.tokens import Doc

_ENDINGS = {
    "noun": "s: ses:s ses:sis ves:f ves:fe xes:x zes:z ches:ch shes:sh oes:o ies:y men:man",
    "verb": "s: es: ies:y ied:y ed: ed:e ing: ing:e",
    "adj": "er: er:e ier:y est: est:e iest:y",
    "adv": "",
}
_REGULAR = {"noun": ("s", "men"), "verb": ("s", "ed", "ing"), "adj": ("er", "est"), "adv": ()}
_BASE_TAGS = {"NN": "noun", "VB": "verb", "JJ": "adj", "RB": "adv"}
_DOUBLED = re.compile(r"(.*([b-df-hj-np-tv-z]))\2(?:ed|ing|er|est)")
# Such a stem doubles its last letter, so "hoping" is not from "hop".
_SHORT_STEM = re.compile(r"[^aeiou]*[aeiou][^aeiouwxy]")
_LONGEST_SUFFIX = 6
_MARGIN = 4  # the words that a longer ending must gain
_FEWEST = 3  # times that the treebanks must give a lemma
_WELL_ATTESTED = 20  # times that they must give one which WordNet would not


class Lexicon:
    """WordNet's lemmas and irregular forms, with the words' frequencies."""

    def __init__(self) -> None:
        tables = load_lookups("en", ["lemma_index", "lemma_exc", "lexeme_prob"])
        self.lemmas = {pos: set(tables.get_table("lemma_index")[pos]) for pos in _ENDINGS}
        self.irregular = {pos: tables.get_table("lemma_exc")[pos] for pos in _ENDINGS}
        self._frequencies = tables.get_table("lexeme_prob")

    def candidates(self, word: str, pos: str) -> list[str]:
        """Return the known lemmas of which the word may be an inflection, the likeliest first."""
        changes = (change.split(":") for change in _ENDINGS[pos].split())
        stems = [word.removesuffix(old) + new for old, new in changes if word.endswith(old)]
        if pos in ("verb", "adj") and (doubled := _DOUBLED.fullmatch(word)):
            stems.append(doubled[1])
        known = [stem for stem in stems if stem in self.lemmas[pos] and len(stem) > 1]
        if pos != "noun" and not word.endswith("s"):
            known = [stem for stem in known if not (_SHORT_STEM.fullmatch(stem) and f"{stem}e" in known)]
        elif word.endswith("ss"):
            known = []
        # Simply adding "s" is the commonest way: "bases" is from "base" more often than from "basis".
        known.sort(key=lambda stem: -self._frequencies.get(stem, -30.0) - 2 * (word == f"{stem}s"))
        irregular = self.irregular[pos].get(word, [])
        if pos == "noun" and word[:-1] in known[:1]:
            return [*known, *irregular]
        return [*sorted(irregular, key=lambda lemma: lemma not in self.lemmas[pos]), *known]

    def lemma(self, word: str, pos: str) -> str | None:
        is_lemma = word in self.lemmas[pos]
        if is_lemma and pos == "verb" and word not in self.irregular[pos]:  # such as "need" and "sing"
            return word
        return next(iter(self.candidates(word, pos)), word if is_lemma else None)


def treebank_tables(
    lexicon: Lexicon, lemmatizer: Lemmatizer, gold: Iterable[Doc], tagged: Counter[tuple[str, str]]
) -> Lookups:
    """Return tables that follow the treebanks. tagged: how often each lower-case word had each tag."""
    lemmas = known_lemmas(lexicon, tagged)
    for word, lemma in lemmas["noun"].items():
        if lemma != word and tagged[word, "NNPS"] > max(tagged[word, "NNP"], 1):
            lemmas["propn"][word] = lemma.capitalize()
    for (pos, word), seen in _gold_lemmas(lemmatizer, gold).items():
        lemma, count = seen.most_common(1)[0]
        if pos == "noun" and lemma == word:
            # Where only one treebank gives a plural its singular, as "person" for "people", that one wins.
            others = (pair for pair in seen.most_common(2)[1:] if pair[1] >= _WELL_ATTESTED)
            lemma, count = next(others, (lemma, count))
        if pos in _ENDINGS:
            # The treebanks also correct spelling, but seldom in the same word.
            is_known = lemma in (word, *lexicon.candidates(word, pos))
            is_plausible = is_known or word not in lemmas[pos] or pos == "adv" or count >= _WELL_ATTESTED
        else:
            is_plausible = pos != "propn" or word == f"{lemma.lower()}s"
        is_contraction = "'" in word
        if is_plausible and (count >= _FEWEST or is_contraction) and not re.search(r"[@/\d]", word + lemma):
            lemmas[pos][word] = lemmas[pos][word.replace("'", "’")] = lemma
    rules = {
        pos: _suffix_rules(words, pos) if pos in _ENDINGS else [["", ""]] for pos, words in lemmas.items()
    }
    rules["noun"].insert(0, ["0s", "0s"])  # a decade is no plural of its first year
    rules["propn"] = []  # a name keeps its capitals
    exceptions = {
        pos: {word: [lemma] for word, lemma in words.items() if _applied(rules[pos], word) != lemma}
        for pos, words in lemmas.items()
    }
    lookups = Lookups()
    for name, table in (("lemma_rules", rules), ("lemma_exc", exceptions), ("lemma_index", {})):
        lookups.add_table(name, table)
    return lookups


def known_lemmas(lexicon: Lexicon, tagged: Counter[tuple[str, str]]) -> dict[str, dict[str, str]]:
    """Return, by part of speech, the lemma of each word for which WordNet has one."""
    words = {word for word, _ in tagged if word.isalpha()}
    lemmas: dict[str, dict[str, str]] = defaultdict(dict)
    for pos in _ENDINGS:
        found = ((word, lexicon.lemma(word, pos)) for word in sorted(words.union(lexicon.irregular[pos])))
        lemmas[pos] = {word: lemma for word, lemma in found if lemma}
    # Without features, the lemmatizer cannot tell that "physics" and "modest" are not inflected.
    for word in words:
        for tag, pos in _BASE_TAGS.items():
            inflected = sum(tagged[word, tag + ending] for ending in "SDGNZR")
            if word in lexicon.lemmas[pos] and tagged[word, tag] > 2 * inflected:
                lemmas[pos][word] = word
    return lemmas


def _gold_lemmas(lemmatizer: Lemmatizer, gold: Iterable[Doc]) -> dict[tuple[str, str], Counter[str]]:
    counts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    is_base: dict[tuple[int, int], bool] = {}  # the lemmatizer puts these in lower case without any table
    for token in (token for doc in gold for token in doc if token.lemma):
        if (kind := (token.pos, token.morph.key)) not in is_base:
            is_base[kind] = lemmatizer.is_base_form(token)
        if not is_base[kind]:
            keeps_case = token.pos_ == "PROPN" or token.lemma_ == "I"
            word, lemma = token.lower_.replace("’", "'"), token.lemma_ if keeps_case else token.lemma_.lower()
            counts[token.pos_.lower(), word][lemma] += 1
    return counts


def mend_stock_tables(lexicon: Lexicon, lemmatizer: Lemmatizer, tagged: Counter[tuple[str, str]]) -> None:
    """Give spaCy's own tables an exception for each word whose lemma would be no word that WordNet knows."""
    index, exceptions = map(lemmatizer.lookups.get_table, ("lemma_index", "lemma_exc"))
    for pos in _ENDINGS:
        index[pos] = dict.fromkeys(index[pos])  # a list would be searched from its start, for each new word
    for pos, lemmas in known_lemmas(lexicon, tagged).items():
        doc = Doc(lemmatizer.vocab, list(lemmas), pos=[pos.upper()] * len(lemmas))
        for token, lemma in zip(doc, lemmas.values(), strict=True):
            if lemmatizer.lemmatize(token)[0] not in index[pos] and lemma in index[pos]:
                exceptions[pos][token.text] = [lemma]
    lemmatizer.cache.clear()


def _suffix_rules(lemmas: dict[str, str], pos: str) -> list[list[str]]:
    """Return old and new endings, longest first. A longer one is kept where its words go another way."""
    endings: dict[str, Counter[str]] = defaultdict(Counter)
    for word, lemma in lemmas.items():
        if lemma != word and not word.endswith(_REGULAR[pos]):
            continue  # or "thought" would make "ink" of "ought"
        stem = max(size for size in range(len(word) + 1) if lemma.startswith(word[:size]))
        for cut in range(max(1, len(word) - _LONGEST_SUFFIX), len(word)):
            endings[word[cut:]][lemma[cut:] if cut <= stem else "?"] += 1
    rules = [["", ""]]
    for old in sorted(endings, key=len):
        new, count = endings[old].most_common(1)[0]
        if new != "?" and count >= _MARGIN + endings[old][_applied(rules, old)]:
            rules.insert(0, [old, new])
    return rules


def _applied(rules: list[list[str]], word: str) -> str | None:
    return next((word[: len(word) - len(old)] + new for old, new in rules if word.endswith(old)), None)
