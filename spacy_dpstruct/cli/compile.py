"""`spacy dpstruct compile`."""

import os
from collections.abc import Iterator
from typing import Annotated, Any

import typer
from typer import Option

from ..progress import progress
from .messages import plain_messages


def compile_kernels(
    float64: Annotated[
        bool,
        Option(
            "--float64",
            help="Compile every kernel for float64 too. `rank` and other entropies need that, as do "
            "`annotate --marginals`, training on rejected spans, and float64 scores.",
        ),
    ] = False,
) -> None:
    """Compile the CPU kernels now, so that no later call waits.

    \b
    Example:
      spacy dpstruct compile

    This takes about a minute, and covers prediction and training. The environment variable `NUMBA_CACHE_DIR`
    names the folder for the kernels. Without it, they go beside the package or, if that is read-only, into
    the user's cache folder.
    """
    import torch

    from ..kernels.compiling import SWITCH
    from ..kernels.cpu import viterbi
    from ..structures import LinearChain

    os.environ[SWITCH] = "always"
    with plain_messages():
        folder = viterbi.best.stats.cache_path
        if folder is None or not os.access(folder, os.W_OK):
            raise ValueError("The kernel cache cannot be written. Set NUMBA_CACHE_DIR to a folder that can.")
        dtypes = [torch.float32, torch.float64] if float64 else [torch.float32]
        for structure in progress([each for dtype in dtypes for each in _structures(dtype)], "Compiling"):
            best = structure.argmax()
            structure.marginals()
            structure.log_prob(best).sum().backward()
            structure.kbest(2)
            structure.sample(1)
            if isinstance(structure, LinearChain):
                with torch.no_grad():  # as in prediction
                    structure.conditionals(best)
    typer.echo(f"The kernels are in {folder}")


def _structures(dtype: Any) -> Iterator[Any]:
    """A small batch of each kind. A kernel depends on the scores' type, and on none of their sizes."""
    import torch

    from ..structures import ConstituencyTree, DependencyTree, LinearChain, SemiMarkov, SpanningTree
    from ..structures._rule_tree import RuleTree

    def scores(*shape: int) -> torch.Tensor:
        return torch.zeros(shape, dtype=dtype, requires_grad=True)

    yield LinearChain(scores(2, 3, 2), scores(2, 2))
    yield SemiMarkov(scores(2, 3, 2, 2), scores(2, 2))
    yield DependencyTree(scores(2, 4, 4))
    yield DependencyTree(scores(2, 4, 4), siblings=scores(2, 4, 4, 4))
    yield SpanningTree(scores(2, 4, 4))
    yield ConstituencyTree(scores(2, 4, 4, 2))
    yield RuleTree(scores(2, 4, 4, 2), anchors=scores(2, 4, 3, 2), rules=[(0, 0, 1), (1, 1, 0)])
