"""Environments can be drawn, and a video shows the episode that was scored."""

import gc
import sys
from pathlib import Path

import gymnasium
import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image, ImageSequence

import offbench
from offbench import InputError
from offbench.tasks import drawing
from tests.samples import SumEnv


class DrawnSum(SumEnv):
    """Its picture is as bright as its state, and has sides that H.264 does not take."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 60}  # noqa: RUF012

    def __init__(self, render_mode=None):
        super().__init__()
        self.render_mode = render_mode

    def render(self):
        return np.full((15, 17, 3), 32 * self.state[0], np.uint8)


gymnasium.register("DrawnSum-v0", DrawnSum, max_episode_steps=7, disable_env_checker=True)


def test_a_video_shows_the_first_episode_at_its_own_speed():
    def push(obs):
        return 1.0

    unfilmed = offbench.evaluate(push, 3, env="DrawnSum-v0")
    for file in ("out/sum.gif", "out/sum.mp4"):
        assert offbench.evaluate(push, 3, env="DrawnSum-v0", video=file) == unfilmed
    brightness = pytest.approx([0, 64, 128, 192, 224], abs=3)  # Every second step, and the last.
    with Image.open("out/sum.gif") as gif:
        assert [np.mean(frame.convert("RGB")) for frame in ImageSequence.Iterator(gif)] == brightness
    facts, *frames = imageio_ffmpeg.read_frames("out/sum.mp4")
    assert [np.frombuffer(frame, np.uint8).mean() for frame in frames] == brightness
    assert facts["fps"] == 30


def test_what_a_video_lacks_is_named(cli, monkeypatch):
    def message(options):
        return cli(f"evaluate math:sin {options}", status=2).stderr

    Path("old.gif").write_text("kept")
    assert "already exists" in message("--env DrawnSum-v0 --video old.gif")
    assert "End it in .mp4 or .gif" in message("--env DrawnSum-v0 --video new.avi")
    assert "declares no way to be drawn" in message("--env Sum-v0 --video new.gif")
    monkeypatch.setitem(sys.modules, "pygame", None)
    assert "pip install '.[video]'" in message("--env Pendulum-v1 --video new.gif")
    monkeypatch.setitem(sys.modules, "imageio_ffmpeg", None)
    assert "pip install '.[video]'" in message("--env DrawnSum-v0 --video new.mp4")
    assert list(Path().glob("new*")) == []
    with pytest.raises(InputError, match="Choose from: human, rgb_array"):
        offbench.make_env("Pendulum-v1", render_mode="rgb")
    with pytest.raises(InputError, match="legacy back end is not drawn"):
        offbench.make_env("legacy/Pendulum-v1", render_mode="rgb_array")


@pytest.mark.parametrize("trial", ["import os; os.kill(os.getpid(), 9)", "import time; time.sleep(60)"])
def test_an_opengl_that_dies_or_hangs_gives_a_message(trial, monkeypatch):
    monkeypatch.setattr(drawing, "_can_draw", drawing._can_draw.__wrapped__)
    monkeypatch.setattr(drawing, "TRIAL", trial)
    monkeypatch.setattr(drawing, "TRIAL_SECONDS", 0.2)
    monkeypatch.delenv("MUJOCO_GL", raising=False)
    with pytest.raises(InputError, match="apt install libegl1"):
        offbench.make_env("maze2d-umaze-v1", render_mode="rgb_array")
    with pytest.raises(InputError, match="cannot open a window"):
        offbench.make_env("maze2d-umaze-v1", render_mode="human")


def test_mujoco_environments_do_not_blacken_each_other(monkeypatch):
    monkeypatch.setenv("MUJOCO_GL", "egl")
    if not drawing._can_draw("egl"):
        pytest.skip("needs EGL")
    first, second = (offbench.make_env("maze2d-umaze-v1", render_mode="rgb_array") for _ in range(2))
    first.reset(seed=0)
    picture = first.render()
    second.reset(seed=1)
    assert not np.array_equal(second.render(), picture)
    second.close()
    del second
    gc.collect()
    assert np.array_equal(first.render(), picture)
    first.close()
