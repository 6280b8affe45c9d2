import pytest

from tests.samples import ROOT
from tests.training import kills


@pytest.mark.parametrize("agent", ["td3_bc", "mopo", "iql"])
def test_runs_survive_kills_at_random_moments(agent, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    killed, undisturbed, stages = kills.survive(agent, 200, 4, tmp_path)
    kills.check(killed, undisturbed)
    assert ("fitting" in stages) == (agent == "mopo")
