"""HalfCheetah, Hopper, Walker2d and Ant."""

from collections.abc import Iterator
from dataclasses import replace

from offbench.catalog.d4rl.entry import Entry
from offbench.tasks import known
from offbench.tasks.simulators.registry import d4rl_env_id

ROBOTS = {
    "halfcheetah": known.HALFCHEETAH,
    "hopper": known.HOPPER,
    "walker2d": known.WALKER2D,
    "ant": replace(known.ANT, observation_dim=111),
}
V0_KINDS = ("random", "medium", "expert", "medium-replay", "medium-expert")
KINDS = (*V0_KINDS, "full-replay")

OLD = "Papers since 2021 report the v2 data, which differs: compare this only with {version} results."
FLAWS = {
    (
        "hopper",
        "medium-expert",
        "v0",
    ): "This file has expert rows first, then medium-replay ones, not medium.",
    **{
        ("hopper", kind, "v1"): "Hopper's v1 returns are too low, and medium and expert were once swapped."
        for kind in KINDS
    },
}


def entries() -> Iterator[tuple[str, Entry]]:
    for robot, stock in ROBOTS.items():
        task = replace(stock, env_id=d4rl_env_id(robot))
        for version in ("v0", "v1", "v2"):
            kinds = KINDS if version != "v0" else (*V0_KINDS, "random-expert") if robot == "ant" else V0_KINDS
            for kind in kinds:
                notes = [FLAWS.get((robot, kind, version)), version != "v2" and OLD.format(version=version)]
                entry = Entry(_path(robot, kind, version), task, tuple(note for note in notes if note))
                yield f"{robot}-{kind}-{version}", entry


def _path(robot: str, kind: str, version: str) -> str:
    stem = f"{robot}_{kind.replace('-', '_')}"
    if version != "v0":
        return f"gym_mujoco_{version}/{stem}-{version}.hdf5"
    return f"gym_mujoco/{robot.removesuffix('2d') + '_mixed' if kind == 'medium-replay' else stem}.hdf5"
