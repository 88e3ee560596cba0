"""CoNLL-U to sentences."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from spacy.parts_of_speech import IDS as UNIVERSAL_POS

from ..trees.flat import FlatTree, unescape
from ..trees.notation import NotationError, TreeReader, escape_word
from .columns import check_pos
from .conllu_rows import (
    BARE,
    ENTITY_KEYS,
    NO_FINAL_SPACE,
    TREE_COMMENT,
    UNKNOWN_SPACES,
    Block,
    Row,
    misc_items,
    read_rows,
    without_keys,
)
from .sentence import (
    ROOT_LABEL,
    Sentence,
    SpanLayer,
    document_name,
    space_between_sentences,
    spaces_from_text,
)
from .source import CorpusError, Line, Source
from .span_tags import OUTSIDE, UNKNOWN, decode_tags, is_entity_layer, is_span_tag, span_labels, spread_tag

_FEATURES = re.compile(r"[^=|\s]+=[^=|]+(?:\|[^=|\s]+=[^=|]+)*")
_NOT_GIVEN = ("_", UNKNOWN)


def read_conllu(source: Source) -> list[Sentence]:
    path, blocks = source.path, list(read_rows(source))
    _read_conll_x(source, blocks)
    # What `_` and silence mean in one sentence depends on what the file annotates at all.
    has_features = any(row.feats not in _NOT_GIVEN for block in blocks for row in block.words)
    has_tags = any(row.xpos != "_" for block in blocks for row in block.words)
    has_spaces = any(
        token.misc_value("SpaceAfter", "SpacesAfter") is not None
        for block in blocks
        for token, _ in block.tokens()
    )
    sentences = []
    for block in blocks:
        sentence = _read_words(path, block)
        sentence.spaces = _read_spaces(block, has_spaces)
        if has_features:
            sentence.morphs = [_read_features(path, row) for row in block.words]
        _read_heads(path, block.words, sentence)
        if sentence.conllu is not None and any(row.deps != "_" for row in block.words):
            sentence.conllu["arcs"] = sentence.arcs_checksum()  # of the basic tree that DEPS goes with
        _read_tree(path, block, sentence, has_tags)
        sentences.append(sentence)
    if not has_spaces:
        space_between_sentences(sentences)
    for block, sentence in zip(blocks, sentences, strict=True):
        comments = [text for _, text in block.comments]
        if UNKNOWN_SPACES in comments:
            sentence.spaces = None
        elif NO_FINAL_SPACE in comments and sentence.spaces:
            sentence.spaces[-1] = False
    _read_misc(source, blocks, sentences)
    return sentences


def _read_conll_x(source: Source, blocks: Sequence[Block]) -> None:
    """Where the coarse tags are a treebank's own, blanks the columns that CoNLL-U has given a new meaning."""
    coarse = {row.upos for block in blocks for row in block.words}.difference(_NOT_GIVEN)
    foreign = sorted(coarse - UNIVERSAL_POS.keys())
    if len(foreign) < 2 or 2 * len(foreign) <= len(coarse):  # a few are mistakes, and get an error
        return
    source.note(
        None,
        "the fourth column has no universal POS tags, as in CoNLL-X, so pos_ stays unset; "
        "tag_ comes from the fifth, and features are read only as Name=Value",
    )
    for block in blocks:
        block.words = [
            row._replace(
                upos="_",
                xpos=row.upos if row.xpos == "_" else row.xpos,
                feats=row.feats if _FEATURES.fullmatch(row.feats) else "_",
                deps=row.deps if ":" in row.deps else "_",
            )
            for row in block.words
        ]


def _read_words(path: Path, block: Block) -> Sentence:
    rows = block.words
    # The tree is kept on the Doc, so its comment only holds a place.
    comments = ["# constituency =" if TREE_COMMENT.match(text) else text for _, text in block.comments]
    has_lemmas = any(row.lemma != "_" for row in rows)
    return Sentence(
        words=[row.form for row in rows],
        lemmas=[row.lemma if row.lemma != "_" or (row.form == "_" and has_lemmas) else "" for row in rows],
        tags=["" if row.xpos == "_" else row.xpos for row in rows],
        pos=[check_pos(path, row.line, row.upos) for row in rows],
        starts_document=document_name(comments) is not None,
        conllu={
            "comments": comments,
            "deps": [row.deps for row in rows],
            "misc": [row.misc for row in rows],
            "others": [[position, "\t".join(row[1:])] for position, row in block.others],
        },
    )


def _read_spaces(block: Block, has_spaces: bool) -> list[bool] | None:
    tokens = list(block.tokens())
    after_tokens: list[bool] | None
    if has_spaces:
        after_tokens = [
            token.misc_value("SpaceAfter") != "No" and token.misc_value("SpacesAfter") != ""
            for token, _ in tokens
        ]
    else:
        after_tokens = spaces_from_text(
            [text for _, text in block.comments], [token.form for token, _ in tokens]
        )
    if after_tokens is None:
        return None
    spaces = []
    for (token, words), after in zip(tokens, after_tokens, strict=True):
        # "did" + "n't" spell their token. "de" + "le" do not spell "du", and glued would be no word at all.
        is_apart = "".join(word.form for word in words) != token.form
        spaces += [is_apart] * (len(words) - 1) + [after]
    return spaces


def _read_features(path: Path, row: Row) -> str:
    if row.feats in _NOT_GIVEN:
        return "_" if row.feats == "_" else ""
    if not _FEATURES.fullmatch(row.feats):
        raise CorpusError(path, row.line, f"FEATS must look like Case=Nom|Number=Sing, not {row.feats!r}")
    names = [feature.partition("=")[0] for feature in row.feats.split("|")]
    if len(set(names)) < len(names):
        raise CorpusError(path, row.line, f"FEATS names a feature twice in {row.feats!r}; write Case=Acc,Nom")
    return row.feats


def _read_heads(path: Path, rows: Sequence[Row], sentence: Sentence) -> None:
    heads, deps = [], []
    root = None
    for index, row in enumerate(rows):
        if row.head in _NOT_GIVEN:
            head, dep = index, ""
        elif not re.fullmatch("[0-9]{1,9}", row.head) or int(row.head) > len(rows):
            cause = (
                f"HEAD must be 0, the ID of one of the sentence's {len(rows)} words, or _, not {row.head!r}"
            )
            raise CorpusError(path, row.line, cause)
        elif int(row.head) == 0:
            if root is not None:
                cause = f"a second root: {root.form!r} on line {root.line} has HEAD 0 too (unknown is _)"
                raise CorpusError(path, row.line, cause)
            head, dep, root = index, ROOT_LABEL, row
        elif int(row.head) == index + 1:
            raise CorpusError(path, row.line, f"the heads form a cycle: {row.form!r} is its own head")
        else:
            head, dep = int(row.head) - 1, "_" if row.deprel in _NOT_GIVEN else row.deprel
        heads.append(head)
        deps.append(dep)
    if cycle := _find_cycle(heads):
        words = " -> ".join(repr(rows[index].form) for index in [*cycle, cycle[0]][:8])
        raise CorpusError(path, rows[cycle[0]].line, f"the heads form a cycle: {words}")
    for index, row in enumerate(rows):
        if heads[index] != index and deps[index].upper() == ROOT_LABEL:
            raise CorpusError(
                path, row.line, f"the relation is {row.deprel}, but HEAD is {row.head} and not 0"
            )
    sentence.heads, sentence.deps = heads, deps


def _find_cycle(heads: Sequence[int]) -> list[int]:
    reached_from = [-1] * len(heads)
    for start in range(len(heads)):
        trail = []
        word = start
        while reached_from[word] < 0:
            reached_from[word] = start
            trail.append(word)
            word = heads[word]
        if reached_from[word] == start and heads[word] != word:
            return trail[trail.index(word) :]
    return []


def _read_tree(path: Path, block: Block, sentence: Sentence, has_tags: bool) -> None:
    for number, comment in block.comments:
        if not (match := TREE_COMMENT.match(comment)):
            continue
        reader = TreeReader(spaces_in_words=True)
        try:
            trees = list(reader.feed(comment[match.end() :], number))
            reader.finish()
        except NotationError as error:
            raise CorpusError(path, number, str(error)) from None
        if len(trees) != 1 or sentence.tree is not None:
            raise CorpusError(path, number, "a sentence can have only one tree, and the comment must hold it")
        tree = trees[0]
        leaves = _match_leaves(path, number, tree, sentence.words)
        sentence.tree = SpanLayer(
            [(leaves[start], leaves[end - 1] + 1, label) for start, end, label in tree.brackets],
            [(leaves[start], leaves[end - 1] + 1) for start, end in tree.incomplete],
        )
        if not has_tags:
            tags = dict(zip(leaves, tree.tags, strict=True))
            sentence.tags = [tags.get(index, "") for index in range(len(sentence.words))]


def _match_leaves(path: Path, line: int, tree: FlatTree, words: Sequence[str]) -> list[int]:
    """The word that each leaf of the tree stands for."""
    leaves = [index for index, word in enumerate(words) if not word.isspace()]
    if len(leaves) != len(tree.words):
        raise CorpusError(
            path, line, f"the tree has {len(tree.words)} words, but the sentence has {len(leaves)}"
        )
    for leaf, index in zip(tree.words, leaves, strict=True):
        if leaf not in (words[index], unescape(words[index]), unescape(escape_word(words[index]))):
            raise CorpusError(path, line, f"the tree has {leaf!r} where word {index + 1} is {words[index]!r}")
    return leaves


def _read_misc(source: Source, blocks: Sequence[Block], sentences: Sequence[Sentence]) -> None:
    key, without_gold = source.options.spans_field, source.options.without_gold
    values = defaultdict(list)
    for block in blocks:
        for row in (*block.words, *(row for _, row in block.multiwords.values())):
            for name, value in misc_items(row.misc):
                if name is not None and name not in ("SpaceAfter", "SpacesAfter"):
                    values[name].append(value)
    if key is None and values.keys().isdisjoint(ENTITY_KEYS):
        key = next((name for name in ("NE", "ne", BARE) if _are_tags(values.get(name, []))), None)
        if key is None:  # a column of CoNLL-U Plus, or such a column after its export
            added = {name for block in blocks for name in block.added_keys}
            own = [name for name in values if name in added or ":" in name]
            layers = [name for name in own if is_entity_layer(values[name])]
            key = next(iter(layers or [name for name in own if set(values[name]) == {OUTSIDE}]), None)
    elif key is not None and key not in values:
        raise CorpusError(source.path, None, f"no word has {key}= in MISC, which --spans-field names")
    keys = ENTITY_KEYS if key is None else (key,)
    _read_entities(source, blocks, sentences, keys)
    unread = [name for name in values if name not in keys and is_entity_layer(values[name])]
    if unread and source.options.spans_field is None and not without_gold:
        cause = f"the span tags under {unread[0]}= are not read"
        advice = f"--spans-field '{unread[0]}' reads them"
        if read := [name for name in keys if name in values]:
            source.refuse(None, f"{cause}; --spans-field '{read[0]}' leaves them out, and {advice} instead")
        else:  # the entities stay unknown, and the tags travel with the Doc
            source.note(None, f"{cause}; {advice}")
    for name in values:
        if name not in keys:
            source.note_unread(f"{name}= in MISC", values[name])
    for record in filter(None, (sentence.conllu for sentence in sentences)):
        if key is not None:
            record["entity_key"] = key
        if without_gold and (found := [name for name in (*keys, *unread) if name in values]):
            # A tag that says "unknown" keeps the key's name and place for the export.
            blank = f"{found[0]}={UNKNOWN}" if found[0] in keys and found[0] != BARE else None
            record["misc"] = [without_keys(misc, found, blank) for misc in record["misc"]]
            for other in record["others"]:
                columns, _, misc = other[1].rpartition("\t")
                other[1] = f"{columns}\t{without_keys(misc, found)}"


def _are_tags(values: Sequence[str]) -> bool:
    return set(values) == {OUTSIDE} or (bool(span_labels(values)) and all(map(is_span_tag, values)))


def _read_entities(
    source: Source, blocks: Sequence[Block], sentences: Sequence[Sentence], keys: Sequence[str]
) -> None:
    tagged = [_entity_tags(block, keys) for block in blocks]
    given = {tag for tags in tagged for _, tag in tags} - {None}
    if not given:
        return
    # Some files tag only the entities. In one that writes O, a word without a tag was not annotated.
    silence = UNKNOWN if given & {OUTSIDE, source.options.outside} else OUTSIDE
    filled: list[list[Line]] = [
        [(line, silence if tag is None else tag) for line, tag in tags] for tags in tagged
    ]
    for sentence, layer in zip(sentences, decode_tags(source, filled), strict=True):
        sentence.ents = layer


def _entity_tags(block: Block, keys: Sequence[str]) -> list[tuple[int, str | None]]:
    tags: list[tuple[int, str | None]] = []
    for token, words in block.tokens():
        own = [(word.line, word.misc_value(*keys)) for word in words]
        # Stanza tags a multiword token, not its words.
        shared = token.misc_value(*keys) if all(tag is None for _, tag in own) else None
        tags += own if shared is None else [(token.line, tag) for tag in spread_tag(shared, len(words))]
    return tags
