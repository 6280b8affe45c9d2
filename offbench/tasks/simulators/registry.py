"""Which ids exist, and which package must be imported to register one."""

import contextlib
import io
import re

import gymnasium

from offbench.extras import import_extra
from offbench.tasks.mazes import ANT_GOALS, POINT_GOALS

ROBOTICS = re.compile(r"AdroitHand|AntMaze_|PointMaze_|Fetch|FrankaKitchen|Hand(Manipulate|Reach)")
OGBENCH = re.compile(r"((point|ant|humanoid)maze|antsoccer|cube|puzzle)-[a-z0-9]+-v0$|scene-v0$")
ADROIT_LIMITS = {"pen": 100, "door": 200, "hammer": 200, "relocate": 200}
POINT_LIMITS = {"open": 150, "umaze": 300, "medium": 600, "large": 800}


def d4rl_env_id(name: str) -> str:
    return f"offbench/{name}-v0"


def prepare(env_id: str) -> None:
    """Import the extra that this id needs, if it needs one."""
    if ROBOTICS.match(env_id) or env_id in map(d4rl_env_id, ADROIT_LIMITS):
        with contextlib.redirect_stderr(io.StringIO()):  # It prints a notice about its own Adroit rewards.
            import_extra("gymnasium_robotics", "robotics", env_id)
    elif "-singletask-" in env_id or OGBENCH.match(env_id):
        import_extra("ogbench", "ogbench", env_id)


def _register(name: str, entry_point: str, limit: int, **options: object) -> None:
    path = f"offbench.tasks.simulators.{entry_point}"
    gymnasium.register(d4rl_env_id(name), path, max_episode_steps=limit, kwargs=options)


for _robot in ("HalfCheetah", "Hopper", "Walker2d", "Ant"):
    _register(_robot.lower(), f"locomotion:{_robot}", 1000)
for _maze in ANT_GOALS:
    _register(f"antmaze-{_maze}", "antmaze:AntMaze", 700 if _maze == "umaze" else 1000, maze=_maze)
for _maze in POINT_GOALS:
    _limit = POINT_LIMITS[_maze.removeprefix("eval-")]
    _register(f"maze2d-{_maze}", "maze2d:Maze2d", _limit, maze=_maze)
    _register(f"maze2d-{_maze}-dense", "maze2d:Maze2d", _limit, maze=_maze, dense=True)
for _hand, _limit in ADROIT_LIMITS.items():
    _register(_hand, f"adroit:{_hand.title()}", _limit)
