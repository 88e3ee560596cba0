"""Sentences to CoNLL-U."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from ..trees.notation import format_tree
from .conllu_rows import (
    ENTITY_KEYS,
    NO_FINAL_SPACE,
    TREE_COMMENT,
    UNKNOWN_SPACES,
    entity_keys,
    misc_items,
    without_keys,
)
from .sentence import ROOT_LABEL, Sentence
from .span_tags import UNKNOWN, encode_tags
from .treebank import written_tokens

_POS_OUTSIDE_UD = {"SPACE": "X", "EOL": "X", "CONJ": "CCONJ"}


def write_conllu(sentences: Sequence[Sentence]) -> Iterator[str]:
    # Where other words have features or entity tags, `_` would say "none" and not "unknown".
    has_features = any(morph not in ("", "_") for sentence in sentences for morph in sentence.morphs or ())
    has_entities = any(sentence.ents is not None for sentence in sentences)
    entity_key = written_entity_key(sentences)
    for number, sentence in enumerate(sentences, start=1):
        if sentence.conllu is None:
            sentence = _conforming(sentence)
        ends_document = number == len(sentences) or sentences[number].starts_document
        record = sentence.conllu or _new_record(sentence, number, ends_document)
        keys = entity_keys(record)
        yield from _comments(sentence, record["comments"])
        others = defaultdict(list)
        for position, line in record["others"]:
            columns, _, misc = line.rpartition("\t")
            others[position].append(f"{columns}\t{without_keys(misc, keys)}")
        size = len(sentence.words)
        blank = [""] * size
        entity_tags = encode_tags(sentence.ents, sentence.words)
        for index, word in enumerate(sentence.words):
            yield from others[index]
            cells = [
                str(index + 1),
                word,
                (sentence.lemmas or blank)[index],
                (sentence.pos or blank)[index],
                (sentence.tags or blank)[index],
                _features((sentence.morphs or blank)[index]) or (UNKNOWN if has_features else ""),
                *_arc(sentence, index),
                record["deps"][index],
                without_keys(
                    record["misc"][index],
                    keys,
                    f"{entity_key}={entity_tags[index]}" if has_entities else None,
                ),
            ]
            yield "\t".join(cell or "_" for cell in cells)
        yield from others[size]
        yield ""


def _conforming(sentence: Sentence) -> Sentence:
    """The sentence with its text in NFC and only UD's POS tags, as UD requires."""
    return replace(
        sentence,
        words=[_one_line(word) for word in sentence.words],
        multiwords=[each._replace(text=_one_line(each.text)) for each in sentence.multiwords],
        lemmas=[_one_line(lemma) for lemma in sentence.lemmas or ()],
        pos=[_POS_OUTSIDE_UD.get(pos, pos) for pos in sentence.pos or ()],
    )


def _one_line(text: str) -> str:
    return re.sub(r"\s{2,}", " ", unicodedata.normalize("NFC", text).strip())


def _new_record(sentence: Sentence, number: int, ends_document: bool) -> dict[str, Any]:
    """The comments and MISC of a sentence that did not come from CoNLL-U."""
    tokens = list(written_tokens(sentence))
    text = "".join(token.text + " " * token.has_space for token in tokens)
    comments = [*["# newdoc"] * sentence.starts_document, f"# sent_id = {number}", f"# text = {text.strip()}"]
    if sentence.spaces is None:
        comments.append(UNKNOWN_SPACES)
    elif ends_document and not tokens[-1].has_space:
        comments.append(NO_FINAL_SPACE)
        tokens[-1] = tokens[-1]._replace(has_space=True)
    misc, others = ["_"] * len(sentence.words), []
    for form, words, has_space in tokens:
        spacing = "_" if has_space else "SpaceAfter=No"
        if len(words) == 1:
            misc[words.start] = spacing
        else:
            others.append(
                [words.start, "\t".join([f"{words.start + 1}-{words.stop}", form, *"_" * 7, spacing])]
            )
    return {"comments": comments, "deps": ["_"] * len(misc), "misc": misc, "others": others}


def _comments(sentence: Sentence, comments: Sequence[str]) -> list[str]:
    place = next((index for index, text in enumerate(comments) if TREE_COMMENT.match(text)), len(comments))
    tree = format_tree(sentence.to_tree(), "ROOT") if sentence.tree is not None else ""
    return [*comments[:place], *([f"# constituency = {tree}"] if tree else []), *comments[place + 1 :]]


def _arc(sentence: Sentence, index: int) -> tuple[str, str]:
    if sentence.heads is None or sentence.deps is None or not sentence.deps[index]:
        return "_", "_"
    if sentence.heads[index] == index:
        return "0", "root"
    relation = sentence.deps[index]
    return str(sentence.heads[index] + 1), "dep" if relation.upper() == ROOT_LABEL else relation


def _features(morph: str) -> str:
    """UD sorts features without regard to case (Number before NumType), and spaCy with it."""
    if "=" not in morph:
        return morph
    pairs = sorted((feature.split("=", 1) for feature in morph.split("|")), key=lambda pair: pair[0].lower())
    return "|".join(f"{name}={','.join(sorted(values.split(','), key=str.lower))}" for name, values in pairs)


def written_entity_key(sentences: Sequence[Sentence]) -> str:
    """The name that the converted file gave its entity tags."""
    for record in filter(None, (sentence.conllu for sentence in sentences)):
        for misc in record["misc"]:
            for key, _ in misc_items(misc):
                if key and key in entity_keys(record):
                    return key
    return ENTITY_KEYS[0]
