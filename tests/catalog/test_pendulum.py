import pytest

import offbench
from offbench.catalog import generated, pendulum


@pytest.mark.parametrize(("random_share", "end"), [(1.0, 0), (0.0, 1)])
def test_the_reference_returns_are_those_of_the_controllers(random_share, end):
    returns = pendulum.play(100, (random_share,)).episode_returns
    reference = pendulum.REFERENCE_RETURNS[end]
    assert returns.mean() == pytest.approx(reference, abs=3 * returns.std() / 10)


def test_a_deleted_cache_gives_the_same_rows_again(monkeypatch):
    monkeypatch.setattr(pendulum, "EPISODES", 5)
    first = offbench.load_dataset(pendulum.NAME)
    generated.cached_path(pendulum.NAME).unlink()
    assert offbench.load_dataset(pendulum.NAME).fingerprint == first.fingerprint
    assert (len(first), first.origin.name, first.task.score(-151.0)) == (1000, pendulum.NAME, 100)
