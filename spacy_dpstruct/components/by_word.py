"""Prediction for a tagger without transitions, which needs neither sentences nor a structure.

It gives what `decoding` would, without sorting, copying and padding the words' vectors.
"""

import numpy
import torch
from thinc.api import Model
from torch import Tensor

from ..annotations.parts import Parts, make_parts
from ..models.score.tag_scorer import TagScorer
from ..models.shim import shim_of
from ..tasks.chain import ChainTask
from ..tasks.chunks import ChunkedDocs
from ..tasks.task import AnyTask
from .decoding import refuse_impossible

_BLOCK = 2**16  # scores that are handled together, so that they stay in the cache


def applies(task: AnyTask, part_scorer: Model, chunked: ChunkedDocs) -> bool:
    """Tell whether each word's tag depends on that word's vector alone."""
    is_free = len(chunked.words) and not len(chunked.presets) and not chunked.constraints
    if type(task) is not ChainTask or task.target.spans or not is_free:
        return False
    module = shim_of(part_scorer).module
    return type(module) is TagScorer and module.order == 0


def decode(
    task: AnyTask,
    part_scorer: Model,
    chunked: ChunkedDocs,
    vectors: Tensor,
    temperature: float,
    component: str,
) -> Parts:
    """Return each word's likeliest tag, with its probability. vectors: [tokens, width]."""
    emissions, tokens = shim_of(part_scorer).module.emissions, chunked.words.tokens
    tags, totals = numpy.empty(len(tokens), dtype=numpy.int64), numpy.empty(len(tokens), dtype=numpy.float32)
    size = max(1, _BLOCK // task.outputs)
    with torch.no_grad(), numpy.errstate(invalid="ignore"):
        for first in range(0, len(tokens), size):
            block, own = slice(first, first + size), tokens[first : first + size]
            rows = vectors if len(own) == vectors.shape[0] else vectors[own[0] : own[-1] + 1]
            scores = emissions(rows).cpu().numpy()[own - own[0]]
            if task.target.name == "sents":  # the first word of a Doc or a paragraph continues no sentence
                scores[chunked.chunks.sentence_starts[block], 0] = -numpy.inf
            tags[block] = best = scores.argmax(1)
            scores -= scores[numpy.arange(len(best)), best, None]
            totals[block] = numpy.exp(scores / numpy.float32(temperature)).sum(1)
    if len(unscored := numpy.isnan(totals).nonzero()[0]):
        refuse_impossible(chunked, chunked.chunks.of_word[unscored], component)
    words, confidence = numpy.arange(len(tags)), 1 / totals if task.settings.confidence else numpy.nan
    keys = task.labels.keys[tags]
    return make_parts(words, words, keys, confidence=confidence, unlabelled_confidence=confidence)
