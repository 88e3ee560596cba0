"""A Griffe extension, with which the reference shows a registered function as a config's author meets it."""

import importlib.metadata
import inspect
import json
from typing import Any

import griffe
from spacy.language import Language


class RegisteredFunctions(griffe.Extension):
    """Takes settings from the running code, since a factory's defaults are in spaCy's registry."""

    def on_package(self, *, pkg: griffe.Module, loader: griffe.GriffeLoader, **_: Any) -> None:
        if pkg.name != "spacy_dpstruct":
            return
        for point in importlib.metadata.distribution(pkg.name).entry_points:
            if point.group == "spacy_cli":
                continue
            function = point.load()
            settings = inspect.signature(function).parameters
            defaults = {name: own.default for name, own in settings.items() if own.default is not own.empty}
            if point.group == "spacy_factories":
                defaults = Language.get_factory_meta(point.name).default_config or {}
            parameters = [
                griffe.Parameter(
                    name,
                    annotation=_type(own.annotation),
                    default=_as_in_a_config(defaults[name]) if name in defaults else None,
                )
                for name, own in settings.items()
            ]
            shown = griffe.Function(point.attr, parameters=griffe.Parameters(*parameters))
            shown.docstring = griffe.Docstring(
                function.__doc__ or "",
                parent=shown,
                parser=loader.docstring_parser,
                parser_options=loader.docstring_options,
            )
            loader.modules_collection[point.module].set_member(point.attr, shown)


def _type(annotation: Any) -> str:
    """Return an annotation without its modules, and a layer's without the types of its input and output."""
    text = inspect.formatannotation(annotation).replace("typing.", "").replace("collections.abc.", "")
    if "thinc.model.Model" in text:
        return "Model | None" if text.endswith("None") else "Model"
    return text.replace("pathlib.", "")


def _as_in_a_config(value: Any) -> str:
    if isinstance(value, dict):  # a section, which is known by its function's name
        value = next(name for key, name in value.items() if key.startswith("@"))
    return json.dumps(value)
