"""spaCy's English lemmatizer, with a cache that cannot grow without bound."""

from collections.abc import Callable
from typing import Any

import numpy
from spacy.attrs import LEMMA, MORPH, ORTH, POS
from spacy.lang.en.lemmatizer import EnglishLemmatizer
from spacy.language import Language
from spacy.tokens import Doc, Token

_REMEMBERED = 2**15  # words, each with its part of speech and features, before the cache starts again
_LONGEST = 40  # characters in a word that is remembered


@Language.factory(
    "cached_lemmatizer",
    assigns=["token.lemma"],
    default_config={"mode": "rule", "overwrite": False, "scorer": {"@scorers": "spacy.lemmatizer_scorer.v1"}},
    default_score_weights={"lemma_acc": 1.0},
)
def make_cached_lemmatizer(
    nlp: Language, name: str, mode: str, overwrite: bool, scorer: Callable | None
) -> "CachedLemmatizer":
    """Make a faster English `lemmatizer`, whose cache holds at most 32,768 words.

    It is a subclass of spaCy's, with the same files and results. The cache of spaCy's own grows for ever,
    even inside `nlp.memory_zone()`. To use this one in a saved pipeline, change the `factory` in that
    pipeline's `config.cfg`, and delete the lemmatizer's line `model = null`.

    Args:
        mode: `"rule"` or `"lookup"`, as in spaCy.
        overwrite: Replace the lemmas that a Doc already has.
        scorer: The function that scores the lemmas, as in spaCy.

    Examples:
        ```ini
        [components.lemmatizer]
        factory = "cached_lemmatizer"
        mode = "rule"
        ```
    """
    if nlp.lang != "en":
        raise ValueError(f"cached_lemmatizer has the rules of English. For {nlp.lang!r}, use lemmatizer.")
    return CachedLemmatizer(nlp.vocab, None, name, mode=mode, overwrite=overwrite, scorer=scorer)


class CachedLemmatizer(EnglishLemmatizer):
    """A `Lemmatizer` with the same tables, files and results.

    spaCy's own remembers every inflected word for ever, even inside `memory_zone`, and no other word.
    """

    def __call__(self, doc: Doc) -> Doc:
        if not self._validated:
            return super().__call__(doc)  # which checks the tables
        try:
            lemmas, *columns = doc.to_array([LEMMA, ORTH, POS, MORPH]).T.tolist()
            add = doc.vocab.strings.add
            for i, key in enumerate(zip(*columns, strict=True)):
                if self.overwrite or not lemmas[i]:
                    lemmas[i] = add((self.cache.get(key) or self._remember(key, doc[i]))[0])
            keys: Any = numpy.array(lemmas, dtype=numpy.uint64)
            return doc.from_array([LEMMA], keys) if lemmas else doc
        except Exception as error:
            return self.get_error_handler()(self.name, self, [doc], error)

    def _remember(self, key: tuple[int, ...], token: Token) -> list[str]:
        if len(self.cache) >= _REMEMBERED:
            self.cache = {}  # not emptied, since another thread may be reading it
        lemmas = self.cache[key] = self.lemmatize(token)
        if len(token) > _LONGEST:
            self.cache.pop(key, None)
        return lemmas
