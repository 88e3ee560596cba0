"""Loading and running a pipeline changes nothing that belongs to spaCy, to srsly or to the process."""

import os
import subprocess
import sys

import pytest

PROGRAM = """
import os, spacy, srsly, torch
from spacy.language import Language

def state():
    registries = vars(srsly.msgpack_encoders), vars(srsly.msgpack_decoders)
    return dict(vars(Language)), spacy.registry.factories.get_all(), [dict(each) for each in registries]

def threads_in_child(work):
    if not (child := os.fork()):
        work()
        os._exit(torch.get_num_threads())
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])

torch.set_num_threads(2)
blank = spacy.blank("en")
before = state()
nlp = spacy.load("en_dpstruct_sm", enable=["ner"])
assert [entity.text for entity in nlp("They flew to Lisbon.").ents] == ["Lisbon"]
assert state() == before
assert not [name for name in vars(nlp) if callable(getattr(Language, name, None))]
assert threads_in_child(list) == 2
assert threads_in_child(lambda: nlp("They flew to Porto.")) == 1
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_the_ready_pipeline_patches_nothing():
    result = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True, timeout=300)
    assert not result.returncode, result.stderr
