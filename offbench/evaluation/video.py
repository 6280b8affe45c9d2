"""An evaluation's first episode as a video file."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from PIL import Image

from offbench.errors import InputError, WriteError
from offbench.extras import import_extra
from offbench.files import atomic_path, check_new_file
from offbench.tasks.environments import make_task_env
from offbench.tasks.task import Task

MOST_FPS = 30
"""A simulator with more steps a second has only some of them drawn."""
MOST_FRAMES = 1000
"""They are held in memory, so a longer episode has fewer of its steps drawn."""


class Filmed(gymnasium.Wrapper):
    """It keeps the frames of its first episode."""

    def __init__(self, task: Task) -> None:
        super().__init__(make_task_env(task, "rgb_array"))
        steps_per_second = self.metadata.get("render_fps") or MOST_FPS
        self.stride = math.ceil(max(steps_per_second / MOST_FPS, (task.time_limit or 0) / MOST_FRAMES))
        self.fps = steps_per_second / self.stride
        self.frames: list[np.ndarray] = []
        self._episodes = self._steps = 0

    def reset(self, **options: Any) -> Any:
        start = self.env.reset(**options)
        self._episodes += 1
        self._film()
        return start

    def step(self, action: Any) -> Any:
        outcome = self.env.step(action)
        self._steps += 1
        if self._steps % self.stride == 0 or outcome[2] or outcome[3]:
            self._film()
        return outcome

    def _film(self) -> None:
        if self._episodes == 1:
            self.frames.append(np.array(self.env.render(), np.uint8))


def check_video(path: Path, task: Task) -> None:
    """Find whatever is missing before any episode is played."""
    if path.suffix.lower() not in WRITERS:
        raise InputError(f"{path} is no kind of video that offbench writes. End it in .mp4 or .gif.")
    check_new_file(path)
    if path.suffix.lower() == ".mp4":
        _ffmpeg()
    with Filmed(task) as trial:
        try:
            trial.reset(seed=0)
        except gymnasium.error.DependencyNotInstalled as error:
            raise InputError(
                f"{task.env_id} cannot be drawn here: {error}. In a clone of offbench, this installs pygame "
                "too: pip install '.[video]'"
            ) from None
        except Exception as error:
            raise InputError(f"{task.env_id} could not be drawn: {error!r}. Leave out --video.") from error


def write_video(path: Path, filmed: Filmed) -> None:
    with atomic_path(path) as temporary:
        WRITERS[path.suffix.lower()](temporary, filmed.frames, filmed.fps)


def _write_gif(path: Path, frames: Sequence[np.ndarray], fps: float) -> None:
    images = (Image.fromarray(frame).quantize(method=Image.Quantize.FASTOCTREE) for frame in frames)
    next(images).save(
        path, "GIF", save_all=True, append_images=images, duration=round(1000 / fps, -1), loop=0
    )


def _write_mp4(path: Path, frames: Sequence[np.ndarray], fps: float) -> None:
    height, width, _ = frames[0].shape
    # H.264 needs even sides. The temporary path has no suffix that would tell the format.
    options = {"fps": fps, "macro_block_size": 2, "output_params": ["-f", "mp4"]}
    writer = _ffmpeg().write_frames(str(path.absolute()), (width, height), **options)
    writer.send(None)
    for frame in frames:
        writer.send(frame.tobytes())
    writer.close()
    try:  # The writer does not say whether ffmpeg finished.
        _ffmpeg().count_frames_and_secs(str(path.absolute()))
    except RuntimeError:
        raise WriteError("ffmpeg could not write the video. Make room on its disk, or use a .gif.") from None


def _ffmpeg() -> Any:
    return import_extra("imageio_ffmpeg", "video", "Unlike a .gif, an .mp4 video")


WRITERS = {".mp4": _write_mp4, ".gif": _write_gif}
