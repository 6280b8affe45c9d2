"""An ant that must reach a goal in a maze."""

from collections.abc import Iterator

from offbench.catalog.d4rl.entry import Entry
from offbench.tasks.simulators.registry import d4rl_env_id
from offbench.tasks.task import Bounds, Task

OLD_NAMES = {"umaze": "u-maze", "medium": "big-maze", "large": "hardest-maze"}
# Each variant's maze, and whether its starts and its goals vary.
VARIANTS = {
    "umaze": ("umaze", False, False),
    "umaze-diverse": ("umaze", True, True),
    "medium-play": ("medium", True, False),
    "medium-diverse": ("medium", True, True),
    "large-play": ("large", True, False),
    "large-diverse": ("large", True, True),
}
LARGEST_MOVE = 2.0
"""Half a cell: several times what the ant can run in one step."""

NOTE = "Antmaze does not reset at a terminal, so only timeouts end episodes, and returns can exceed 1."
OLD_NOTE = "In antmaze before v2, timeouts can be out of step with the resets. Prefer v2."


def entries() -> Iterator[tuple[str, Entry]]:
    for variant, (maze, starts, goals) in VARIANTS.items():
        kind = f"noisy_multistart_{starts}_multigoal_{goals}_sparse"
        # In the names of the eval files, play and diverse are the other way round, except in the umaze.
        eval_kind = f"noisy_multistart_True_multigoal_{goals == (maze == 'umaze')}_sparse"
        paths = {
            f"antmaze-{variant}-v0": f"ant_maze_new/Ant_maze_{OLD_NAMES[maze]}_{kind}",
            f"antmaze-eval-{variant}-v0": f"ant_maze_new/Ant_maze_{maze}_eval_{eval_kind}",
            f"antmaze-{variant}-v1": f"ant_maze_v1/Ant_maze_{maze}_{kind}",
            f"antmaze-{variant}-v2": f"ant_maze_v2/Ant_maze_{OLD_NAMES[maze]}_{kind}_fixed",
        }
        for name, path in paths.items():
            yield (
                name,
                Entry(
                    f"{path}.hdf5",
                    _task(name, maze),
                    (NOTE,) if name.endswith("v2") else (NOTE, OLD_NOTE),
                    comparable_returns=False,
                    terminals_end_episodes=False,
                    largest_move=LARGEST_MOVE,
                ),
            )


def _task(name: str, maze: str) -> Task:
    is_eval = "-eval-" in name
    return Task(
        d4rl_env_id(f"antmaze-{'eval-' * is_eval}{maze}"),
        29,
        8,
        action_bounds=Bounds.uniform(-1, 1, 8),
        time_limit=700 if maze == "umaze" else 1000,
        termination=None if is_eval else f"antmaze-{maze}",
        reference_returns=(0.0, 1.0),
        env_kwargs={} if name.endswith("v2") else {"redraw_goal": False},
        no_score="offbench has no copy of antmaze's eval mazes. --legacy uses D4RL's own."
        if is_eval
        else None,
    )
