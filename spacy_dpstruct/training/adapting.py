"""Teaching a trained `crf_tagger` more entity types, while every weight that it has stays as it is."""

import math
import zlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy
import torch
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example
from spacy.util import fix_random_seed, minibatch
from thinc.api import Adam, set_dropout_rate

from ..annotations.labelled_types import keep_types, taught_types
from ..annotations.sentences import fill_starts, write_starts
from ..annotations.words import Words
from ..components import learning
from ..components.gold import Gold
from ..components.taggers import CRFTagger
from ..models.compact import compact_layer
from ..models.score.adapted_scorer import build_adapted_scorer
from ..progress import progress
from .corpus import as_input, cut, unannotated
from .rewriting import with_layers

LEARNT = "adapted_on"  # in the component's `cfg`: checksums of the sentences that it was adapted on
_RATE, _DROPOUT, _BATCH_WORDS = 0.004, 0.6, 300
_MOST_HELD_OUT = 500
# A type takes an old one's entities if the old model is this sure of that for this share of its mentions.
_SURE, _SHARE = 0.8, 0.3


def entity_tagger(nlp: Language) -> CRFTagger:
    """Return the component to adapt."""
    for _, pipe in reversed(nlp.pipeline):
        if isinstance(pipe, CRFTagger) and pipe.target.name == "ents" and pipe.shim.built:
            return pipe
    raise ValueError(
        "This pipeline has no trained crf_tagger for entities, as en_dpstruct_core_sm and the config ner_crf "
        "have. To train any other component further, see `spacy dpstruct config`."
    )


def sentence_examples(nlp: Language, pipe: CRFTagger, docs: list[Doc], types: Sequence[str]) -> list[Example]:
    """Return an example for each sentence with any gold, annotated by the components before `pipe`."""
    inputs, references = [], []
    for doc in docs:
        doc = as_input(nlp, doc, gold_words=doc.has_unknown_spaces)
        if not doc.has_annotation("SENT_START") and not taught_types(doc):  # a cut would lose marginals
            words = Words([doc])
            write_starts(words, fill_starts(words, (words.firsts[:0],) * 2, hard_breaks=True))
        for reference in cut(doc, lambda: 1):
            if any(token.ent_iob and not token.is_space for token in reference):
                keep_types(reference, types)
                references.append(reference)
                inputs.append(unannotated(nlp, reference, gold_words=doc.has_unknown_spaces))
    with nlp.select_pipes(enable=nlp.pipe_names[: nlp.pipe_names.index(pipe.name)]):
        annotated = list(progress(nlp.pipe(inputs, batch_size=64), "Encoding", total=len(inputs)))
    return list(map(Example, annotated, references))


def checksum(example: Example) -> int:
    return zlib.crc32("".join(example.text.split()).encode())


def hold_out(pipe: CRFTagger, examples: list[Example]) -> tuple[list[Example], list[Example]]:
    """Split off a fifth of the sentences, with its share of each type, from those that are new to `pipe`."""
    types = {checksum(example): sorted({e.label_ for e in example.reference.ents}) for example in examples}
    new = sorted(set(types).difference(pipe.cfg.get(LEARNT, ())), key=lambda key: (types[key], key))
    if len(new) < 5:
        raise ValueError(
            f"The corpus has {len(new)} labelled sentences that the pipeline has not learnt yet, which is "
            "too few to hold any out. Label more, or give --dev."
        )
    held = set(new[:: -max(5, math.ceil(len(new) / _MOST_HELD_OUT))])
    return [e for e in examples if checksum(e) not in held], [e for e in examples if checksum(e) in held]


def reminders(nlp: Language, pipe: CRFTagger, examples: list[Example], types: Sequence[str]) -> list[Example]:
    """Return general English as the old model annotates it, to show what the new types are not.

    A few sentences about gadgets name no people, and would teach that every name is a gadget. But a type
    such as "writer" rightly takes what was a PERSON, so a sentence with a PERSON says nothing of that type.
    examples: those of the corpus, annotated by the old model.
    """
    if nlp.lang != "en":
        return []
    mentions: dict[str, dict[str, str]] = {name: {} for name in types}  # with the old model's label, if sure
    for example in examples:
        sure = [entity for entity in example.predicted.ents if (entity._.confidence or 1) > _SURE]
        for new in example.reference.ents:
            olds = (old.label_ for old in sure if old.start_char < new.end_char <= old.end_char)
            mentions[new.label_].setdefault(new.text, next(olds, ""))
    takes = {
        name: {label for label, count in Counter(own.values()).items() if count > _SHARE * len(own)}
        for name, own in mentions.items()
    }
    texts = (Path(__file__).parent / "general_english.txt").read_text(encoding="utf-8").splitlines()
    found = []
    with nlp.select_pipes(enable=nlp.pipe_names[: nlp.pipe_names.index(pipe.name) + 1]):
        for doc in nlp.pipe(texts):
            reference, labels = with_layers(doc, ["ents"]), {entity.label_ for entity in doc.ents}
            keep_types(reference, [name for name in types if takes[name].isdisjoint(labels)])
            found.append(Example(doc, reference))
    return found


class Adapter:
    """Puts an `AdaptedScorer` for some types on top of a component's scorer, and trains it."""

    def __init__(self, nlp: Language, pipe: CRFTagger, types: Sequence[str]) -> None:
        self.pipe, self.base, self.inputs = pipe, pipe.shim.module, pipe.shim.cfg["inputs"]
        self.was_compact = pipe.shim.is_compact  # then float16 loses nothing of the old weights
        revised = [number for number, label in enumerate(pipe.labels) if label in types]
        options = {"base_labels": len(pipe.labels), "revised": revised}
        layer = build_adapted_scorer(pipe.part_scorer, len(pipe.labels), revised)
        pipe.model.replace_node(pipe.part_scorer, layer)
        pipe.part_scorer = layer
        for label in types:
            pipe.add_label(label)
        model = nlp.get_pipe_config(pipe.name)["model"]
        model["scorer"] = {
            "@architectures": "spacy_dpstruct.AdaptedScorer.v1",
            "base": model["scorer"],
            **options,
        }

    def train(self, examples: list[Example], description: str) -> Gold:
        """Train a new scorer on the examples, whose token vectors are computed once. Return their gold."""
        pipe, gold = self.pipe, self.pipe.read_gold(examples)
        groups = (Words([example.predicted for example in group]) for group in minibatch(examples, 64))
        vectors = torch.cat([pipe.encoding.predict(words, pipe.name) for words in groups])
        fix_random_seed(0)
        pipe.shim.build(inputs=self.inputs, outputs=pipe.task.outputs)
        pipe.shim.module.base, pipe.shim.module.frozen = self.base, True
        set_dropout_rate(pipe.part_scorer, _DROPOUT)
        optimizer, plan = Adam(_RATE, grad_clip=5.0, use_averages=False), _batches(gold)
        with learning.without_subnormals():
            for step, chosen in enumerate(progress(plan, description, unit=" steps")):
                taught = numpy.isin(chosen, gold.taught)
                for is_taught in set(taught.tolist()):
                    some = chosen[taught == is_taught]
                    terms = learning.loss_terms(
                        pipe.task, pipe.part_scorer, gold, some, vectors, is_taught=is_taught
                    )
                    terms[terms.isfinite()].sum().backward()
                optimizer.learn_rate = _RATE * (1 - step / len(plan))
                pipe.part_scorer.finish_update(optimizer)
        if self.was_compact:
            compact_layer(pipe.shim, "table")
        return gold


def _batches(gold: Gold) -> list[numpy.ndarray]:
    """Return the sentences of every step: 15 passes, or more of a tiny corpus and fewer of a large one."""
    sentences = numpy.union1d(gold.annotated, gold.taught)
    if not len(sentences):
        raise ValueError("The corpus has no sentence whose labels fit the pipeline's tokens.")
    steps = min(len(sentences), math.ceil(gold.chunked.chunks.lengths[sentences].sum() / _BATCH_WORDS))
    passes, rng = math.ceil(max(min(15, 1000 / steps), 3, 150 / steps)), numpy.random.default_rng(0)
    return [batch for _ in range(passes) for batch in numpy.array_split(rng.permutation(sentences), steps)]
