import json
import shutil
from pathlib import Path

import pytest

import offbench
from tests.stored.make_recent import CASES, episode, train


@pytest.mark.parametrize("agent", CASES)
def test_a_stored_run_is_found_acts_as_it_did_and_trains_on(agent):
    shutil.copytree(Path(__file__).with_name("recent-1"), ".", dirs_exist_ok=True)
    (stored,) = Path("runs").glob(f"*/{agent}-*/seed-0")
    run, expected = train(agent), json.loads(Path("expected.json").read_text())[agent]
    assert run.path == stored
    for file in (stored, f"{agent}.onnx"):
        assert episode(agent, file) == pytest.approx(expected, abs=1e-6)
    assert len(run.read_estimates()) == (agent == "cql")
    data, config = CASES[agent]
    (longer,) = offbench.train(agent, data, steps=1, eval_episodes=0, config=config, start_from=stored)
    assert longer.status == "done"
