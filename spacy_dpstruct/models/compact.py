"""Make a trained pipeline small on disk, by pruning and rounding its feature tables."""

import tempfile
from pathlib import Path

import torch
from spacy.language import Language
from thinc.api import Model

from .features.feature_table import FeatureTable
from .score.segment_embed import SegmentEmbed
from .shim import ModuleShim
from .storage import QUANTA, Saved, State, from_json_tensor, to_json_tensor

_COARSENESS = (-12.0, 12.0)  # its logarithm, from rounding every row to 8 bits to keeping no row
_HALVINGS = 11
# A row whose root mean square is fewer quanta than this costs more bits than it saves in error.
_WORTH_KEEPING = 0.55


def compact(nlp: Language, megabytes: float) -> float:
    """Change `nlp` so that `to_disk` writes at most `megabytes` million bytes, and return how many it writes.

    Our layers' weights become float16. The feature tables are rounded as finely as the remaining room allows.
    """
    models = [own for _, pipe in nlp.components if isinstance(own := getattr(pipe, "model", None), Model)]
    found = (shim for model in models for node in model.walk() for shim in node.shims)
    shims = list(dict.fromkeys(shim for shim in found if isinstance(shim, ModuleShim) and shim.built))
    if not shims:
        raise ValueError("This pipeline has no trained layer of spacy_dpstruct's to compact.")
    others = _size_on_disk(nlp) - sum(len(shim.to_bytes()) for shim in shims)

    def saved_at(log_coarseness: float) -> tuple[list[bytes], float]:
        saved = [Saved(shim.cfg, _rounded(shim, 2**log_coarseness), True).to_bytes() for shim in shims]
        return saved, (others + sum(map(len, saved))) / 1e6

    fine, coarse = _COARSENESS
    best, smallest = saved_at(coarse)
    if not smallest <= megabytes:
        raise ValueError(
            f"This pipeline does not fit in {megabytes:g} MB: it takes {smallest:.3g} MB with no features."
        )
    for _ in range(_HALVINGS):
        middle = (fine + coarse) / 2
        saved, size = saved_at(middle)
        if size <= megabytes:
            best, coarse = saved, middle
        else:
            fine = middle
    for shim, data in zip(shims, best, strict=True):
        shim.from_bytes(data)
    return _size_on_disk(nlp) / 1e6


def compact_layer(shim: ModuleShim, table: str) -> None:
    """Make one layer's weights float16, and round the table of this name to 8 bits."""
    state = shim.module.state_dict()
    own = {key: state[f"{table}.{key}"].cpu() for key in ("features", "vectors", "squares")}
    state.update({f"{table}.{key}": value for key, value in _round_table(own, 0.0).items()})
    shim.from_bytes(Saved(shim.cfg, state, True).to_bytes())


def _size_on_disk(nlp: Language) -> int:
    with tempfile.TemporaryDirectory() as folder:
        nlp.to_disk(folder)
        return sum(file.stat().st_size for file in Path(folder).rglob("*") if file.is_file())


def _rounded(shim: ModuleShim, coarseness: float) -> State:
    """The module's state, with each learnt table rounded, except a lexicon: its rows say what is in it."""
    state = shim.module.state_dict()
    lexicons = [part.table for part in shim.module.modules() if isinstance(part, SegmentEmbed)]
    for name, part in shim.module.named_modules():
        if isinstance(part, FeatureTable) and part.rate_scale and part not in lexicons:
            table = {key: state[f"{name}.{key}"].cpu() for key in ("features", "vectors", "squares")}
            state.update({f"{name}.{key}": value for key, value in _round_table(table, coarseness).items()})
    return state


def _round_table(table: State, coarseness: float) -> State:
    """Give each row a quantum at which rounding costs the same loss, and drop those that round to little.

    A row's summed squared gradients estimate the loss's curvature, as in LeCun et al.'s Optimal Brain Damage.
    So a frequent feature keeps 8 bits a number, a rare one 2 or 3, and the rarest go.
    """
    vectors, squares = table["vectors"], table["squares"]
    finest = torch.linalg.vector_norm(vectors, torch.inf, 1) / 126  # which leaves room to round the quantum
    quanta = torch.maximum(coarseness * (squares + 1e-20).rsqrt(), finest).bfloat16().float()
    sizes = vectors.norm(dim=1) / vectors.shape[1] ** 0.5 / quanta
    sizes[0] = torch.inf  # the row for unseen features stays first
    # Rows of like size lie together, where they share a Huffman code.
    kept = sizes.argsort(descending=True, stable=True)[: int((sizes > _WORTH_KEEPING).sum())]
    features = from_json_tensor(table["features"])
    return {
        "features": to_json_tensor([features[row] for row in kept.tolist()]),
        "vectors": vectors[kept],
        "squares": squares[kept],
        QUANTA: quanta[kept],
    }
