"""Imports run one way, and every registered name has an entry point."""

import ast
import graphlib
import importlib.metadata
import re
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "spacy_dpstruct"
LAYERS = (
    "cli recipes batch evaluation training tokenizer components tasks annotations pipeline formats "
    "roles trees span_groups models multiwords nn structures kernels progress docbins files _compat"
).split()


def imports(file):
    package = ["spacy_dpstruct", *file.relative_to(PACKAGE).parts[:-1]]
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else []
            yield from ([*base, *(node.module.split(".") if node.module else []), a.name] for a in node.names)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_lower_ones(layer):
    files = [*(PACKAGE / layer).rglob("*.py"), *PACKAGE.glob(f"{layer}.py")]
    assert files
    for file in files:
        for name in imports(file):
            assert name[0] != "spacy_dpstruct" or name[1] in LAYERS[LAYERS.index(layer) :], (file, name)
            assert name[0] not in ("spacy", "thinc") or layer not in ("nn", "structures", "kernels"), (
                file,
                name,
            )


def test_every_registered_name_has_an_entry_point():
    source = "".join(file.read_text(encoding="utf-8") for file in PACKAGE.rglob("*.py"))
    registered = set(re.findall(r'(?:@registry\.\w+|@Language\.factory|= _factory)\(\s*"([^"]+)"', source))
    points = importlib.metadata.distribution("spacy_dpstruct").entry_points
    assert registered == {point.name for point in points if point.group != "spacy_cli"}
    assert all(point.load() for point in points)


def test_no_modules_import_each_other_in_a_circle():
    files = {
        ("spacy_dpstruct", *file.relative_to(PACKAGE).with_suffix("").parts): file
        for file in PACKAGE.rglob("*.py")
    }
    files = {name[:-1] if name[-1] == "__init__" else name: file for name, file in files.items()}

    def module_of(name):
        return next(
            (tuple(name[:end]) for end in range(len(name), 0, -1) if tuple(name[:end]) in files), None
        )

    graph = {name: set(map(module_of, imports(file))) - {None, name} for name, file in files.items()}
    order = list(graphlib.TopologicalSorter(graph).static_order())  # which raises a CycleError
    assert order.index(("spacy_dpstruct", "components", "decoding")) < order.index(
        ("spacy_dpstruct", "components", "pipe")
    )
