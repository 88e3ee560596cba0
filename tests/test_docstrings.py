"""Every public name has a docstring with its arguments and an example, and the examples are true."""

import doctest
import importlib
import importlib.metadata
import inspect
import re
import textwrap

import pytest
import spacy
from thinc.api import Config

from spacy_dpstruct.components.pipe import StructuredPipe
from spacy_dpstruct.components.word_segmenter import WordSegmenter

MODULES = [f"spacy_dpstruct{name}" for name in ("", ".structures", ".nn", ".formats", ".trees", ".roles")]
PYTHON = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in map(importlib.import_module, MODULES)
    for name in module.__all__
}
METHODS = {
    method.__qualname__: method
    for method in (
        StructuredPipe.kbest,
        StructuredPipe.entropy,
        StructuredPipe.candidates,
        StructuredPipe.add_label,
        WordSegmenter.add_words,
    )
}
POINTS = {
    point.name: point
    for point in importlib.metadata.distribution("spacy_dpstruct").entry_points
    if point.group != "spacy_cli"
}
REGISTERED = {name: point.load() for name, point in POINTS.items()}
PUBLIC = PYTHON | METHODS | REGISTERED


def doctests(name):
    """The examples in a public object's docstring, and in those of the methods that it has or inherits."""
    public = PUBLIC[name]
    owners = [own for own in getattr(public, "__mro__", [public]) if own is public or is_ours(own)]
    finder = doctest.DocTestFinder()
    return [test for own in owners for test in finder.find(own, name, module=False) if test.examples]


def is_ours(thing):
    return thing.__module__.startswith("spacy_dpstruct")


@pytest.mark.parametrize("name", PUBLIC)
def test_a_docstring_has_the_arguments_and_an_example(name):
    public = PUBLIC[name]
    text, signed = inspect.getdoc(public) or "", public
    if inspect.isclass(public) and inspect.isfunction(public.__init__):
        text, signed = f"{text}\n{inspect.cleandoc(public.__init__.__doc__ or '')}", public.__init__
    elif inspect.isclass(public) and issubclass(public, Exception):
        signed = None
    arguments = set(inspect.signature(signed).parameters if signed else ()) - {"self"}
    if name in POINTS and POINTS[name].group == "spacy_factories":
        arguments -= {"nlp", "name"}  # which spaCy fills in
    assert re.match(r"[A-Z].*\.\n\n", text), "it starts with a sentence on a line of its own"
    assert not arguments - set(re.findall(r"^    \**(\w+)(?: \(.*\))?: ", text, re.M))
    assert ("```ini" if name in REGISTERED else ">>> ") in text.partition("\nExamples:\n")[2]


@pytest.mark.parametrize("name", [name for name in PUBLIC if doctests(name)])
def test_python_examples_give_what_they_show(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    report = []
    for test in doctests(name):
        runner.run(test, out=report.append)
    assert not runner.failures, "".join(report)


@pytest.mark.parametrize("name", REGISTERED)
def test_config_examples_resolve(name):
    found = re.search(r"```ini\n(.*?)```", REGISTERED[name].__doc__, re.S)
    assert found
    block = textwrap.dedent(found[1])
    assert f'"{name}"' in block
    # An example leaves out the sections above its own, without which a config cannot be read.
    path = re.match(r"\[(.*)\]", block)[1].split(".")
    above = "".join(f"[{'.'.join(path[:depth])}]\n" for depth in range(1, len(path)))
    section = Config().from_str(above + block)
    for key in path:
        section = section[key]
    if "factory" in section:
        nlp = spacy.blank("en")
        nlp.add_pipe(section.pop("factory"), path[-1], config=section)
        assert nlp.pipe_factories == {path[-1]: name}
    else:
        assert spacy.registry.resolve({"example": section})["example"] is not None
