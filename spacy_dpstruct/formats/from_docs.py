"""Docs to sentences, without their whitespace tokens."""

import re
import warnings
from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import accumulate, pairwise

from spacy.tokens import Doc, Span, SpanGroup, Token

from ..multiwords import form_of, is_word, multiword_ranges
from ..span_groups import is_current
from ..trees.storage import checked_group, incomplete_key, retokenized_error
from .sentence import ROOT_LABEL, SOURCE_KEY, Multiword, Sentence, SpanLayer
from .treebank import records_of

_LINE_BREAKS = re.compile(r"[\t\n\r\v\f\x1c-\x1e\x85\u2028\u2029]+")

_RETOKENIZED = "Doc(s) have other tokens than when converted, and lose their CoNLL-U comments and extra rows"
_REATTACHED = "word(s) were a second root or had a head in another sentence, and now depend on the root"
_REPARSED = "sentence(s) no longer have the file's heads, so DEPS and empty nodes are left out throughout"
_CUT = "span(s) ran over the end of a sentence, and were cut there"


def split_docs(
    docs: Iterable[Doc],
    *,
    layers: Collection[str],
    group_keys: Collection[str] = (),
    tree_key: str | None = None,
) -> list[Sentence]:
    """The Docs' sentences. `layers` names those to read among "conllu", "heads" and "ents"."""
    changes: Counter[str] = Counter()
    sentences = []
    for number, doc in enumerate(docs, start=1):
        try:
            division = _Division(doc, "conllu" in layers, changes)
            if "heads" in layers and doc.has_annotation("DEP"):
                division.read_heads()
            if "ents" in layers and doc.has_annotation("ENT_IOB"):
                division.read_entities()
            division.read_groups(group_keys, tree_key)
        except ValueError as error:
            raise ValueError(f"Doc {number}: {error}") from None
        sentences += division.sentences
    if "conllu" in layers:
        changes[_REPARSED] = _drop_stale_graphs(sentences)
    for change, count in (+changes).items():
        warnings.warn(f"{count} {change}", stacklevel=2)
    return sentences


def _drop_stale_graphs(sentences: Sequence[Sentence]) -> int:
    """Count the sentences whose tree has changed, and if there are any, remove the enhanced graphs.

    All of them go, as UD wants a graph for every sentence or for none.
    """
    stale = sum(
        each.conllu is not None and each.conllu.get("arcs") not in (None, each.arcs_checksum())
        for each in sentences
    )
    for sentence in sentences if stale else ():
        if (record := sentence.conllu) is not None:
            multiwords = [other for other in record["others"] if "-" in other[1].partition("\t")[0]]
            sentence.conllu = record | {"deps": ["_"] * len(record["deps"]), "others": multiwords}
    return stale


class _Division:
    """One Doc's words, divided into sentences."""

    def __init__(self, doc: Doc, reports_records: bool, changes: Counter[str]) -> None:
        self._doc, self._changes = doc, changes
        source = doc.user_data.get(SOURCE_KEY, {})
        records = records_of(doc)
        changes[_RETOKENIZED] += reports_records and bool(source.get("conllu")) and not records
        # The file's sentences win over the Doc's: ids and comments belong to them, and a scorer expects them.
        if records:
            edges = [0, *accumulate(len(record["misc"]) for record in records)]
        else:
            edges = [token.i for token in doc if token.i == 0 or token.is_sent_start] + [len(doc)]
        # A CoNLL-U file's own words keep their rows, or the ids after them would change.
        are_words = [is_word(token) or (bool(records) and reports_records) for token in doc]
        self._words = [token for token in doc if are_words[token.i]]
        self._words_before = [0, *accumulate(are_words)]
        multiwords = dict(multiword_ranges(doc))
        self._starts: list[int] = []
        self.sentences: list[Sentence] = []
        for index, (start, end) in enumerate(pairwise(self._words_before[edge] for edge in edges)):
            if start < end:
                sentence = _read_tokens(self._words[start:end], are_words)
                _read_multiwords(sentence, self._words[start:end], multiwords)
                sentence.conllu = records[index] if records else None
                sentence.starts_document = not self.sentences and source.get("starts_document", True)
                self._starts.append(start)
                self.sentences.append(sentence)

    def read_heads(self) -> None:
        for start, sentence in zip(self._starts, self.sentences, strict=True):
            tokens = self._words[start : start + len(sentence.words)]
            heads, deps = list(range(len(tokens))), [token.dep_ for token in tokens]
            loose = []
            for index, token in enumerate(tokens):
                if not deps[index]:
                    continue
                head = self._head_word(token) - start
                if head != index and 0 <= head < len(tokens):
                    heads[index] = head
                else:
                    loose.append(index)
            if loose:
                root = next((index for index in loose if tokens[index].head == tokens[index]), loose[0])
                for index in loose:
                    heads[index], deps[index] = root, ROOT_LABEL if index == root else "dep"
                self._changes[_REATTACHED] += len(loose) - 1
            sentence.heads, sentence.deps = heads, deps

    def _head_word(self, token: Token) -> int:
        """The nearest ancestor that is a word, since spaCy's own parser may make whitespace a head."""
        for ancestor in token.ancestors:
            if self._words_before[ancestor.i] < self._words_before[ancestor.i + 1]:
                return self._words_before[ancestor.i]
        return self._words_before[token.i]

    def read_entities(self) -> None:
        doc = self._doc
        unknown = [doc[token.i : token.i + 1] for token in self._words if token.ent_iob == 0]
        for sentence, layer in zip(self.sentences, self._layers(doc.ents, unknown), strict=True):
            sentence.ents = layer

    def read_groups(self, keys: Collection[str], tree_key: str | None) -> None:
        doc = self._doc
        for key in keys:
            if key in doc.spans:
                for sentence, layer in zip(
                    self.sentences, self._group_layers(doc.spans[key], key), strict=True
                ):
                    sentence.groups[key] = layer
        if tree_key is not None and tree_key in doc.spans:
            layers = self._group_layers(checked_group(doc[:], tree_key), tree_key)
            for sentence, layer in zip(self.sentences, layers, strict=True):
                sentence.tree = layer

    def _group_layers(self, group: SpanGroup, key: str) -> list[SpanLayer]:
        if not is_current(group):
            raise retokenized_error(key)
        return self._layers(group, self._doc.spans.get(incomplete_key(key), ()))

    def _layers(self, spans: Iterable[Span], unknown: Iterable[Span]) -> list[SpanLayer]:
        layers = [SpanLayer() for _ in self.sentences]
        for span in spans:
            pieces = self._pieces(span)
            self._changes[_CUT] += len(pieces) > 1
            for index, start, end in pieces:
                layers[index].spans.append((start, end, span.label_))
        for span in unknown:
            for index, start, end in self._pieces(span):
                layers[index].unknown.append((start, end))
        return layers

    def _pieces(self, span: Span) -> list[tuple[int, int, int]]:
        """Each sentence that the span has words in, with those words' place there."""
        start, end = self._words_before[span.start], self._words_before[span.end]
        pieces = []
        while start < end:
            index = bisect_right(self._starts, start) - 1
            offset = self._starts[index]
            stop = min(end, offset + len(self.sentences[index].words))
            pieces.append((index, start - offset, stop - offset))
            start = stop
        return pieces


def _read_tokens(tokens: Sequence[Token], are_words: Sequence[bool]) -> Sentence:
    sentence = Sentence(
        words=[_LINE_BREAKS.sub(" ", token.text) for token in tokens],
        lemmas=[_LINE_BREAKS.sub(" ", token.lemma_) for token in tokens],
        tags=[token.tag_ for token in tokens],
        pos=[token.pos_ for token in tokens],
        morphs=[(str(token.morph) or "_") if token.has_morph() else "" for token in tokens],
    )
    if not tokens[0].doc.has_unknown_spaces:
        sentence.spaces = [
            bool(token.whitespace_) or (token.i + 1 < len(are_words) and not are_words[token.i + 1])
            for token in tokens
        ]
    return sentence


def _read_multiwords(sentence: Sentence, tokens: Sequence[Token], ends: Mapping[int, int]) -> None:
    """Give the words of multiword tokens their forms. ends: the end of each in the Doc, by its start."""
    for start, first in enumerate(tokens):
        if first.i not in ends:
            continue
        words = first.doc[first.i : ends[first.i]]
        end, text, forms = start + len(words), words.text, list(map(form_of, words))
        if end > len(tokens):  # a sentence's end parts them, so they stay as they are written
            continue
        sentence.words[start:end] = forms
        sentence.multiwords.append(Multiword(start, end, text.strip()))
        if sentence.spaces is not None:
            sentence.spaces[start : end - 1] = ["".join(forms) != text] * (len(words) - 1)
            sentence.spaces[end - 1] |= text[-1].isspace()
