"""Every public class and method has an example, and the examples print what they say."""

import doctest
import inspect

import pytest

from spacy_dpstruct import nn, structures

CLASSES = [getattr(module, name) for module in (structures, nn) for name in module.__all__]
PUBLIC = {
    member.__qualname__: member
    for kind in CLASSES
    for base in kind.__mro__
    if base.__module__.startswith("spacy_dpstruct")
    for name, member in [(base.__name__, base), *inspect.getmembers(base, inspect.isfunction)]
    if not name.startswith("_") and member.__module__.startswith("spacy_dpstruct")
}


@pytest.mark.parametrize("name", PUBLIC)
def test_the_example_runs_on_its_own(name):
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, {}, name, None, None)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(example)
    assert attempted and not failed
