"""Exact distributions over tag sequences, segmentations and trees, on torch tensors.

Each class takes a score for every possible *part*, which is a tag, a segment, an arc or a span. A
structure's score is the sum of its parts' scores, and its probability is proportional to the exp of that
sum. The scores' device picks the kernels. This package imports neither spaCy nor Thinc.

In shapes, B is the number of sentences, T the most words in a sentence, C the number of labels and W the
widest segment. Spans are half-open, and structures are padded with -1. All classes treat unusual input
alike:

- A score of `-inf` forbids its part. A sentence with no legal structure has a log-partition of `-inf`, and
  its marginals and gradients are zero.
- NaN or `+inf` in a part makes the values and gradients of that sentence NaN, and its best structure all
  -1. The gradient of shared transitions is NaN too, unless the sentence has zero weight in the loss.
- Padding, and cells that name no part, may hold anything. They have no effect, and their gradient is zero.
- A sentence of no words has one empty structure, which scores zero.
- Results are in float64 if any score tensor is, and otherwise in float32, even for half-precision scores.
- A wrong shape, type or length raises `ValueError` or `TypeError`. Wrong lengths that are already on a CUDA
  device fail there with an assertion, as a wrong index does.

A result carries a gradient whenever the scores do, so predict under `torch.inference_mode()` or
`torch.no_grad()`, which are quicker. Derivatives are first ones, in reverse mode: `create_graph=True`,
forward mode and the transforms of `torch.func` each raise an error that says so.
"""

from . import _operators  # noqa: F401  (an exported program needs them registered)
from .constituency_tree import ConstituencyTree
from .dependency_tree import DependencyTree
from .linear_chain import LinearChain
from .semi_markov import SemiMarkov
from .spanning_tree import SpanningTree

__all__ = ["ConstituencyTree", "DependencyTree", "LinearChain", "SemiMarkov", "SpanningTree"]
