"""The tokenizer as spaCy sees it: it is trained by `nlp.initialize`, and saved with the pipeline."""

import functools
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

from spacy.attrs import SENT_START
from spacy.language import Language
from spacy.scorer import Scorer
from spacy.tokens import Doc
from spacy.training import Example
from spacy.util import get_lang_class, registry, resolve_dot_names
from spacy.vocab import Vocab

from ..multiwords import mark_multiwords
from .learning import learn_model
from .model import Model

_REMEMBERED = 2**15  # stretches whose cuts are kept, and tokens whose divisions are
_LONGEST_REMEMBERED = 40
_UNTRAINED = b"untrained"  # an empty file is a damaged one


@registry.tokenizers("spacy_dpstruct.Tokenizer.v1")
def make_tokenizer() -> Callable[[Language], "LearntTokenizer"]:
    """Make a tokenizer that learns a treebank's tokens and multiword tokens when training starts.

    Rules propose each place where a token might end, and a chain CRF chooses among them. A table then divides
    multiword tokens into words, and rules by ending divide those that the treebank lacks. `doc.text` is
    always the input, and a word whose form is not its characters has that form in `token.norm_`.

    The tokenizer is saved with the pipeline, and further training keeps it. Until it is trained, or if the
    corpus does not record its spaces, it follows spaCy's rules for the language.

    Examples:
        ```ini
        [nlp.tokenizer]
        @tokenizers = "spacy_dpstruct.Tokenizer.v1"
        ```
    """
    return _create


def _create(nlp: Language) -> "LearntTokenizer":
    return LearntTokenizer(nlp.vocab, nlp.lang or "xx")


def _has_sign(word: str) -> bool:
    """Tell whether an exception is an abbreviation or an emoticon. French has 15,000 others, with hyphens."""
    return word.endswith(".") or not word[0].isalpha()


def _with_multiwords(doc: Doc, multiwords: list[tuple[int, Sequence[str]]]) -> Doc:
    """Mark each multiword token by its first Token and its forms. No sentence may start inside one."""
    if multiwords:
        mark_multiwords(doc, multiwords)
        starts: Any = doc.to_array(SENT_START)
        for start, forms in multiwords:
            starts.view("int64")[start + 1 : start + len(forms)] = -1
        doc.from_array([SENT_START], starts)
    return doc


class LearntTokenizer:
    """Finds a treebank's tokens in raw text, and divides its multiword tokens into words.

    Until it is trained, it follows spaCy's rules for the language.
    """

    def __init__(self, vocab: Vocab, lang: str, model: Model | None = None) -> None:
        self.vocab, self.lang = vocab, lang
        self._use(model)

    def __reduce__(self) -> tuple[Any, ...]:
        return LearntTokenizer, (self.vocab, self.lang, self.model)

    def _use(self, model: Model | None) -> None:
        self.model = model
        if model is not None:
            self._cuts = functools.lru_cache(_REMEMBERED)(model.cuts)
            self._division = functools.lru_cache(_REMEMBERED)(model.division)

    @functools.cached_property
    def _by_rules(self) -> Callable[[str], Doc]:
        return get_lang_class(self.lang).from_config(vocab=self.vocab).tokenizer

    def __call__(self, text: str) -> Doc:
        if (model := self.model) is None:
            return self._by_rules(text)
        spans = list(self._token_spans(model, text))
        tokens = [text[start:end] for start, end in spans]
        starts = [start for start, _ in spans] + [len(text)]
        gaps = [text[end:start] for (_, end), start in zip(spans, starts[1:], strict=True)]
        words, spaces = ([text[: starts[0]]], [False]) if starts[0] else ([], [])
        multiwords: list[tuple[int, Sequence[str]]] = []
        for at, (token, gap) in enumerate(zip(tokens, gaps, strict=True)):
            division = self._division(token) if len(token) <= _LONGEST_REMEMBERED else model.division(token)
            if division is not None and (not division.is_ambiguous or model.divides(tokens, at)):
                shares = division.shares
                if len(division.forms) == len(token) + 1 and gap:
                    shares, gap = [*token, gap[0]], gap[1:]
                if shares:
                    multiwords += [(len(words), division.forms)] * division.is_multiword
                    words += shares[:-1]
                    spaces += [False] * (len(shares) - 1)
                    token = shares[-1]
            words.append(token)
            spaces.append(gap[:1] == " ")
            if gap and gap != " ":
                words.append(gap.removeprefix(" "))
                spaces.append(False)
        return _with_multiwords(Doc(self.vocab, words, spaces), multiwords)

    def _token_spans(self, model: Model, text: str) -> Iterator[tuple[int, int]]:
        for first, end, coming in model.rules.stretches(text):
            start = first
            if coming is not None:
                is_short = end - first <= _LONGEST_REMEMBERED
                for cut in (self._cuts if is_short else model.cuts)(text[first:end], coming):
                    yield start, first + cut
                    start = first + cut + text[first + cut].isspace()
            yield start, end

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
        self._use(learn_model((example.reference for example in get_examples()), kept_whole))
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
            self._use(None if data == _UNTRAINED else Model.from_bytes(data))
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
