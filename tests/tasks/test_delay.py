import numpy as np
import pytest

import offbench


def play(env, actions):
    history = [env.reset(seed=0)[0]]
    for action in actions:
        history.append(env.step(np.float32([action])))
    return history[0], history[1:]


@pytest.mark.parametrize("delays", [(3, 0), (0, 3), (1, 2)])
def test_an_effect_shows_after_the_whole_delay(delays):
    env = offbench.make_env("Sum-v0", observation_delay=delays[0], action_delay=delays[1], augment=True)
    first, steps = play(env, np.arange(1, 9) / 16)
    assert first.tolist() == [0, 0, 0, 0]
    assert (16 * steps[4][0]).tolist() == [1 + 2, 3, 4, 5]
    assert [16 * step[1] for step in steps] == [0, 0, 0, 1, 2, 3, 4, 5]
    assert [step[3] for step in steps] == [False] * 7 + [True]
    assert play(env, [])[0].tolist() == [0, 0, 0, 0]


def test_unaugmented_it_gives_the_stale_state_alone():
    _, steps = play(offbench.make_env("Sum-v0", observation_delay=1), [0.5, 0.25, 0])
    assert [step[0].tolist() for step in steps] == [[0], [0.5], [0.75]]


def test_a_delay_as_long_as_the_episode_is_refused():
    with pytest.raises(offbench.InputError, match="shorter than the time limit"):
        offbench.make_env("Sum-v0", action_delay=8)
