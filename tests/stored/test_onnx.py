import json
from pathlib import Path

import pytest

import offbench
from tests.stored.make_onnx import AGENTS, episode

STORED = Path(__file__).with_name("onnx-1")


@pytest.mark.parametrize("agent", AGENTS)
def test_an_exported_policy_acts_as_its_run_did(agent):
    expected = json.loads((STORED / "expected.json").read_text())[agent]
    assert episode(offbench.load_policy(STORED / f"{agent}.onnx")) == pytest.approx(expected, abs=1e-6)
