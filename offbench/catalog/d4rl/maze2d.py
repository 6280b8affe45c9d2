"""A point mass that is paid for being at a goal in a maze."""

from collections.abc import Iterator

from offbench.catalog.d4rl.entry import Entry
from offbench.tasks.simulators.registry import d4rl_env_id
from offbench.tasks.task import Bounds, Task

# From Farama-Foundation/D4RL: each maze's time limit, then its sparse and its dense reference returns.
MAZES = {
    ("open", "v0"): (150, (0.01, 20.66), (11.17817, 27.166538620695782)),
    ("umaze", "v0"): (150, (0.94, 62.6), (23.249793, 81.78995240126592)),
    ("medium", "v0"): (250, (5.77, 85.14), (19.47762, 96.03474232952358)),
    ("large", "v0"): (600, (4.83, 191.99), (27.38831, 215.09965671563742)),
    ("umaze", "v1"): (300, (23.85, 161.86), (68.537689, 193.66285642381482)),
    ("medium", "v1"): (600, (13.13, 277.39), (44.264742, 297.4552547777125)),
    ("large", "v1"): (800, (6.7, 273.99), (30.569041, 303.4857382709002)),
    ("eval-umaze", "v1"): (300, (36.63, 141.4), (56.95455, 178.21373133248397)),
    ("eval-medium", "v1"): (600, (13.07, 204.93), (42.28578, 235.5658957482388)),
    ("eval-large", "v1"): (800, (16.4, 302.22), (56.95455, 326.09647655082637)),
}
NOTE = (
    "Maze2d is one long trajectory, cut at each waypoint. The returns of these segments do not compare with "
    "the reference returns, and the rewards are those of the current observation."
)
SLIP = (
    "D4RL's lower reference return here is that of the umaze, probably by mistake. It is kept as published."
)


def entries() -> Iterator[tuple[str, Entry]]:
    for (maze, version), (limit, *references) in MAZES.items():
        for reward, returns in zip(("sparse", "dense"), references, strict=True):
            stem = f"maze2d-{maze}{'-dense' * (reward == 'dense')}"
            bounds = Bounds.uniform(-1, 1, 2)
            task = Task(d4rl_env_id(stem), 4, 2, False, bounds, limit, "never", returns)
            path = f"maze2d/maze2d-{maze}-{reward}{'-v1' * (version == 'v1')}.hdf5"
            notes = (NOTE, SLIP) if stem == "maze2d-eval-large-dense" else (NOTE,)
            yield f"{stem}-{version}", Entry(path, task, notes, comparable_returns=False)
