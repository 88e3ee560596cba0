"""Sentences to CoNLL-U."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from ..trees.notation import format_tree
from .conllu_rows import ENTITY_KEYS, TREE_COMMENT
from .sentence import ROOT_LABEL, Sentence
from .span_tags import UNKNOWN, encode_tags


def write_conllu(sentences: Sequence[Sentence]) -> Iterator[str]:
    # Where other words have features or entity tags, `_` would say "none" and not "unknown".
    has_features = any(morph not in ("", "_") for sentence in sentences for morph in sentence.morphs or ())
    has_entities = any(sentence.ents is not None for sentence in sentences)
    entity_key = _entity_key(sentences)
    for number, sentence in enumerate(sentences, start=1):
        record = sentence.conllu or _new_record(sentence, number)
        yield from _comments(sentence, record["comments"])
        others = defaultdict(list)
        for position, line in record["others"]:
            columns, _, misc = line.rpartition("\t")
            others[position].append(f"{columns}\t{_with_entity(misc, None)}")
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
                _with_entity(
                    record["misc"][index], f"{entity_key}={entity_tags[index]}" if has_entities else None
                ),
            ]
            yield "\t".join(cell or "_" for cell in cells)
        yield from others[size]
        yield ""


def _new_record(sentence: Sentence, number: int) -> dict[str, Any]:
    """The comments and MISC of a sentence that did not come from CoNLL-U."""
    comments = ["# newdoc"] if sentence.starts_document else []
    comments.append(f"# sent_id = {number}")
    spaces = sentence.spaces or [True] * len(sentence.words)
    if sentence.spaces is not None:
        text = "".join(word + " " * space for word, space in zip(sentence.words, spaces, strict=True))
        comments.append(f"# text = {text.strip()}")
    misc = ["_" if space else "SpaceAfter=No" for space in spaces]
    return {"comments": comments, "deps": ["_"] * len(misc), "misc": misc, "others": []}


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


def _entity_key(sentences: Sequence[Sentence]) -> str:
    """The name that the converted file gave its entity tags."""
    for sentence in sentences:
        for misc in sentence.conllu["misc"] if sentence.conllu else ():
            for item in filter(_is_entity, misc.split("|")):
                return item.partition("=")[0]
    return ENTITY_KEYS[0]


def _is_entity(item: str) -> bool:
    return "=" in item and item.partition("=")[0] in ENTITY_KEYS


def _with_entity(misc: str, entity: str | None) -> str:
    """MISC with this entity item, or none, in place of the one that the file had."""
    items = [] if misc == "_" else misc.split("|")
    place = next((index for index, item in enumerate(items) if _is_entity(item)), len(items))
    items = [item for item in items if not _is_entity(item)]
    if entity is not None:
        items.insert(place, entity)
    return "|".join(items) or "_"
