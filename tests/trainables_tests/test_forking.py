"""A child that is forked with a model loaded, as by a pre-forking web server, predicts and then exits."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

FORMATS = Path(__file__).parents[1] / "formats"
FORK = """
import gc, os, signal, sys
import numpy as np
from ensemble_search import Classifier

def logits():
    classifier.encoders.forget()
    texts = [f"play song {row} now " * 5 for row in range(200)]
    return [member.logits(texts) for member in classifier.members.values()]

classifier = Classifier.load(sys.argv[1])
expected, intent = logits(), classifier.predict(["play a song"])[0]["intent"]
for frees in False, True:
    if os.fork() == 0:
        signal.alarm(60)
        assert classifier.predict(["play a song"])[0]["intent"] == intent
        np.testing.assert_allclose(logits(), expected, atol=1e-4)
        if frees:
            del classifier
            gc.collect()
        sys.exit(0)
    print(os.wait()[1])
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
@pytest.mark.parametrize("model", ["2219fbc/run/model", pytest.param("1/model", marks=pytest.mark.slow)])
def test_a_forked_child_gives_the_same_logits_and_exits(model):
    """The first model runs on ONNX Runtime alone. The second has a member of every family."""
    command, env = [sys.executable, "-c", FORK, FORMATS / model], os.environ | {"OMP_NUM_THREADS": "2"}
    assert subprocess.check_output(command, env=env, text=True).split() == ["0", "0"]
