"""The tokenizer as spaCy sees it: it is trained by `nlp.initialize`, and saved with the pipeline."""

import functools
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, Self

from spacy.language import Language
from spacy.scorer import Scorer
from spacy.tokens import Doc
from spacy.training import Example
from spacy.util import get_lang_class, registry, resolve_dot_names
from spacy.vocab import Vocab

from ..multiwords import mark_multiword, share_characters
from .learning import learn_model
from .model import Model
from .readings import Reading

_REMEMBERED = 2**15  # tokens whose readings are kept, before the tokenizer starts again
_LONGEST_REMEMBERED = 40
_UNTRAINED = b"untrained"  # an empty file is a damaged one


@registry.tokenizers("spacy_dpstruct.Tokenizer.v1")
def make_tokenizer() -> Callable[[Language], "LearntTokenizer"]:
    """Return the function that makes the tokenizer, for `[nlp.tokenizer]`."""
    return _create


def _create(nlp: Language) -> "LearntTokenizer":
    return LearntTokenizer(nlp.vocab, nlp.lang or "xx")


def _has_sign(word: str) -> bool:
    """Tell whether an exception is an abbreviation or an emoticon. French has 15,000 others, with hyphens."""
    return word.endswith(".") or not word[0].isalpha()


class LearntTokenizer:
    """Finds a treebank's tokens in raw text, and divides its multiword tokens into words.

    Until it is trained, it follows spaCy's rules for the language.
    """

    def __init__(self, vocab: Vocab, lang: str) -> None:
        self.vocab, self.lang = vocab, lang
        self.model: Model | None = None
        self._readings: dict[str, tuple[Reading | None, bool]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return LearntTokenizer, (self.vocab, self.lang), {"model": self.model}

    @functools.cached_property
    def _by_rules(self) -> Callable[[str], Doc]:
        return get_lang_class(self.lang).from_config(vocab=self.vocab).tokenizer

    def __call__(self, text: str) -> Doc:
        if self.model is None:
            return self._by_rules(text)
        spans = self.model.tokens(text)
        tokens = [text[start:end] for start, end in spans]
        words: list[str] = []
        spaces: list[bool] = []
        multiwords: list[tuple[int, list[str]]] = []
        starts = [*(start for start, _ in spans), len(text)]
        if starts[0]:
            words.append(text[: starts[0]])
            spaces.append(False)
        for at, (token, reading) in enumerate(self._with_readings(self.model, tokens)):
            gap = text[spans[at][1] : starts[at + 1]]
            if reading is not None:
                forms = reading.forms(token)
                if len(forms) == len(token) + 1 and gap:
                    token, gap = token + gap[0], gap[1:]
                if shares := share_characters(token, forms):
                    multiwords += [(len(words), forms)] * reading.is_multiword
                    words += shares[:-1]
                    spaces += [False] * (len(shares) - 1)
                    token = shares[-1]
            words.append(token)
            spaces.append(gap[:1] == " ")
            if gap and gap != " ":
                words.append(gap.removeprefix(" "))
                spaces.append(False)
        doc = Doc(self.vocab, words, spaces)
        for start, forms in multiwords:
            mark_multiword(doc, start, forms)
            for word in doc[start + 1 : start + len(forms)]:
                word.is_sent_start = False
        return doc

    def _with_readings(self, model: Model, tokens: list[str]) -> Iterator[tuple[str, Reading | None]]:
        if len(known := self._readings) > _REMEMBERED:
            known = self._readings = {}  # not emptied, since another thread may be reading it
        for at, token in enumerate(tokens):
            if (found := known.get(token)) is None:
                found = model.reading(token)
                if len(token) <= _LONGEST_REMEMBERED:
                    known[token] = found
            reading, is_ambiguous = found
            yield token, None if is_ambiguous and not model.divides(tokens, at) else reading

    def pipe(self, texts: Iterable[str], batch_size: int = 1000) -> Iterator[Doc]:
        return map(self, texts)

    def initialize(
        self, get_examples: Callable[[], Iterable[Example]], *, nlp: Language | None = None
    ) -> None:
        """Learn from the examples' references, unless the tokenizer was loaded with a model."""
        if self.model is not None:
            return
        if nlp is not None and nlp.config["training"].get("max_epochs") == -1:
            # Of a streamed corpus, spaCy shows only the first 100 examples.
            config = nlp.config.interpolate()
            (reader,) = resolve_dot_names(config, [config["training"]["train_corpus"]])
            get_examples = functools.partial(reader, nlp)
        exceptions = get_lang_class(self.lang).Defaults.tokenizer_exceptions or {}
        kept_whole = [word for word, tokens in exceptions.items() if len(tokens) == 1 and _has_sign(word)]
        self.model = learn_model((example.reference for example in get_examples()), kept_whole)
        if self.model is None:
            warnings.warn(
                "The corpus does not say where its spaces are, so the tokenizer cannot learn from it. "
                "It will follow spaCy's rules for the language.",
                stacklevel=2,
            )

    def score(self, examples: Iterable[Example], **_: Any) -> dict[str, Any]:
        return Scorer.score_tokenization(examples)

    def to_bytes(self, **_: Any) -> bytes:
        return _UNTRAINED if self.model is None else self.model.to_bytes()

    def from_bytes(self, data: bytes, **_: Any) -> Self:
        try:
            self.model, self._readings = Model.from_bytes(data) if data != _UNTRAINED else None, {}
        except (ValueError, TypeError, AttributeError) as error:
            raise ValueError(f"The saved tokenizer is damaged, or is of another kind: {error}") from error
        return self

    def to_disk(self, path: str | Path, **_: Any) -> None:
        Path(path).write_bytes(self.to_bytes())

    def from_disk(self, path: str | Path, **_: Any) -> Self:
        try:
            return self.from_bytes(Path(path).read_bytes())
        except ValueError as error:
            raise ValueError(f"Cannot load {path}. {error}") from error
