"""Several noisy corpora over the same texts, as one corpus with entities and marginals."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy
import torch
from spacy.attrs import LOWER
from spacy.tokens import Doc

from ..annotations import confidences
from ..annotations.alignment import Alignment
from ..annotations.labelled_types import LABELLED_TYPES
from ..annotations.marginals import write_marginals
from ..annotations.parts import covered
from ..annotations.targets import make_target
from ..annotations.words import Words
from ..components import decoding
from ..models.batch import SentenceBatch
from ..models.rows import Ints
from ..tasks import biluo
from ..tasks.chain import ChainTask
from ..tasks.chunks import ChunkedDocs
from ..tasks.labels import Labels
from ..tasks.settings import Settings
from ..tasks.task import ScoredBatch
from .corpus import cut
from .rewriting import with_layers
from .source_model import UNKNOWN, fit, types_of

_AUTHOR = "combine"
Versions = dict[int, Doc]  # one text, by the number of each source that has it


class Trust(NamedTuple):
    """A source's estimated precision and recall for one type, over the words that it covers."""

    label: str
    precision: float
    recall: float


class Verdict(NamedTuple):
    """What became of one source."""

    texts: int
    unmatched: int  # the texts that no other source has
    unusable: int  # the entities that do not fit the tokens or sentences of the combined corpus
    trust: list[Trust]


def combine(sources: list[list[Doc]]) -> tuple[list[Doc], list[Verdict]]:
    """Return a Doc for each text, with the tokens of the first source that has it. Sources share a Vocab."""
    texts = _match([[doc for doc in docs if doc.has_annotation("ENT_IOB")] for docs in sources])
    if all(len(versions) == 1 for versions in texts):
        raise ValueError("No text is in two of the sources, so there is nothing to combine.")
    names = sorted({entity.label_ for docs in sources for doc in docs for entity in doc.ents})
    docs = [with_layers(versions[min(versions)], ["sents"]) for versions in texts]
    task = ChainTask(make_target("ents"), Labels(docs[0].vocab, names), Settings())
    chunked = decoding.read_presets(task, Words(docs), _AUTHOR)
    words, chunks = chunked.words, chunked.chunks
    found = [_observe(task, chunked, texts, source) for source in range(len(sources))]
    observed = torch.from_numpy(numpy.stack([tags for tags, _ in found]))
    forms = torch.from_numpy(numpy.unique(words.of_words(LOWER), return_inverse=True)[1])
    scores, marginals = fit(observed, forms, chunks, len(names))

    def batches() -> Iterator[ScoredBatch]:
        for chosen in chunks.batches(numpy.arange(len(chunks)), task.cells, 2**20, tight=True):
            batch = SentenceBatch(chunks.lengths[chosen], observed.device)
            own = scores._replace(potentials=batch.pad(scores.potentials[chunks.words(chosen)]))
            yield ScoredBatch(chosen, batch, own, task.structure(own, batch))

    parts, soft = decoding.decode(task, chunked, batches(), _AUTHOR, teaches=True)
    parts = task.join(chunked, parts, _AUTHOR)
    assert soft is not None
    confidences.record(_AUTHOR, task.target, words, parts)
    task.target.write(words, parts, chunks.sentence_starts, overwrite=True)
    write_marginals(words, "ents", "chain", soft)
    covers = [{entity.label_ for doc in source for entity in doc.ents} for source in sources]
    for doc, versions in zip(docs, texts, strict=True):
        doc.user_data[LABELLED_TYPES] = sorted(set().union(*(covers[source] for source in versions)))

    sizes = Counter(source for versions in texts for source in versions)
    alone = Counter(min(versions) for versions in texts if len(versions) == 1)
    return docs, [
        Verdict(sizes[n], alone[n], unusable, list(_trust(observed[n], marginals, names)))
        for n, (_, unusable) in enumerate(found)
    ]


def _match(sources: list[list[Doc]]) -> list[Versions]:
    """Group the Docs by their text, whitespace aside. One that matches nothing is tried by its sentences."""

    def letters(doc: Doc) -> str:
        return "".join(doc.text.split())

    holders = Counter(text for docs in sources for text in set(map(letters, docs)))
    split = [
        [[doc] if holders[letters(doc)] > 1 else cut(doc, lambda: 1) for doc in docs] for docs in sources
    ]
    holders = Counter(text for docs in split for text in {letters(doc) for pieces in docs for doc in pieces})
    texts: dict[tuple[str, int], Versions] = {}
    for source, docs in enumerate(sources):
        seen: Counter[str] = Counter()  # the second copy of a text goes with the other sources' second
        for whole, pieces in zip(docs, split[source], strict=True):
            for doc in pieces if any(holders[letters(piece)] > 1 for piece in pieces) else [whole]:
                if text := letters(doc):
                    texts.setdefault((text, seen[text]), {})[source] = doc
                    seen[text] += 1
    return list(texts.values())


def _observe(task: ChainTask, chunked: ChunkedDocs, texts: list[Versions], source: int) -> tuple[Ints, int]:
    """Return a source's tag for each word, and the number of its entities that do not fit the words."""
    docs = chunked.words.docs
    theirs = Words([versions.get(source, doc) for versions, doc in zip(texts, docs, strict=True)])
    known = task.target.read(theirs)
    entities, known = len(known.parts), Alignment(chunked.words, theirs).project(known, spans=True)
    task.drop_unrepresentable(known, chunked.chunks, is_gold=True)
    first, end, labels = (
        known.parts["first"],
        known.parts["second"],
        task.labels.numbers(known.parts["label"]),
    )
    tags = numpy.where(known.complete, 0, UNKNOWN)
    tags[covered(first, end)] = biluo.encode(end - first, labels)
    return tags, entities - len(first)


def _trust(tags: torch.Tensor, marginals: torch.Tensor, names: list[str]) -> Iterator[Trust]:
    for number, name in enumerate(names):
        if (says := types_of(tags) == number + 1).any():
            is_so = marginals[:, 1 + 4 * number : 5 + 4 * number].sum(1)
            right = float(is_so[says].sum())
            yield Trust(name, right / int(says.sum()), right / max(float(is_so[tags != UNKNOWN].sum()), 1e-9))
