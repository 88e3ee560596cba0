"""Remembering srsly's hooks changes nothing but the speed."""

import catalogue
import numpy
import srsly

from spacy_dpstruct.components.processes import prepare_for_workers


def test_hooks_that_are_registered_or_replaced_later_are_used(monkeypatch):
    prepare_for_workers()
    assert srsly.msgpack_loads(srsly.msgpack_dumps(numpy.arange(3))).tolist() == [0, 1, 2]
    monkeypatch.setattr(catalogue, "REGISTRY", catalogue.REGISTRY.copy())
    for kind in (min, max):
        srsly.msgpack_encoders.register("sets", func=lambda value, chain=None, kind=kind: kind(value))
        assert srsly.msgpack_loads(srsly.msgpack_dumps({1, 2})) == kind(1, 2)
