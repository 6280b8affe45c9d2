"""Adroit's hand, and the Franka kitchen."""

from collections.abc import Iterator
from dataclasses import replace

from offbench.catalog.d4rl.entry import Entry
from offbench.tasks.simulators.registry import d4rl_env_id
from offbench.tasks.task import Bounds, Task

# From Farama-Foundation/D4RL: widths, the time limit, the long-horizon limit and the reference returns.
ADROIT = {
    "pen": ((45, 24), 100, 200, (96.262799, 3076.8331017826877)),
    "door": ((39, 28), 200, 300, (-56.512833, 2880.5693087298737)),
    "hammer": ((46, 26), 200, 600, (-274.856578, 12794.134825156867)),
    "relocate": ((39, 30), 200, 500, (-6.425911, 4233.877797728884)),
}
V0_FILES = {"human": "v0_demos_clipped", "cloned": "demos-v0-bc-combined", "expert": "v0_expert_clipped"}
NOTES = {
    "human": ("The demonstrations outlast the time limit, so their returns do not compare with scores.",),
    "cloned": ("About half of this file is the 25 demonstrations, repeated. They outlast the time limit.",),
    "expert": (),
}
CAVEATS = {
    "door": "Some of door's contacts differ from those of D4RL's simulator.",
    "hammer": "Hammer's physics has not been checked against recordings of D4RL's simulator.",
    "relocate": "Relocate's physics has not been checked against recordings of D4RL's simulator.",
}
NO_KITCHEN = (
    "No current package has D4RL's kitchen: FrankaKitchen-v1 is another task. --legacy uses D4RL's own."
)
KITCHEN = {
    "complete": "mini_kitchen_microwave_kettle_light_slider",
    "partial": "kitchen_microwave_kettle_light_slider",
    "mixed": "kitchen_microwave_kettle_bottomburner_light",
}
KITCHEN_NOTE = (
    "Kitchen's stored reward is the number of tasks done so far, on every step, whereas the environment pays "
    "for each once. Its terminals only end a demonstration. Both are kept as published."
)


def entries() -> Iterator[tuple[str, Entry]]:
    for name, (dims, limit, long_limit, references) in ADROIT.items():
        bounds = Bounds.uniform(-1, 1, dims[1])
        task = Task(
            d4rl_env_id(name), *dims, False, bounds, limit, "pen" if name == "pen" else "never", references
        )
        task = replace(task, caveat=CAVEATS.get(name))
        for kind, old_file in V0_FILES.items():
            for version, path in (
                ("v0", f"hand_dapg/{name}-{old_file}"),
                ("v1", f"hand_dapg_v1/{name}-{kind}-v1"),
            ):
                entry = Entry(f"{path}.hdf5", task, NOTES[kind], comparable_returns=kind == "expert")
                yield f"{name}-{kind}-{version}", entry
                if kind == "human":
                    long = replace(entry, task=replace(task, time_limit=long_limit), notes=())
                    yield f"{name}-human-longhorizon-{version}", long
    for kind, file in KITCHEN.items():
        task = Task(
            d4rl_env_id(f"kitchen-{kind}"), 60, 9, False, Bounds.uniform(-1, 1, 9), 280, None, (0.0, 4.0)
        )
        task = replace(task, no_score=NO_KITCHEN)
        entry = Entry(
            f"kitchen/{file}-v0.hdf5", task, (KITCHEN_NOTE,), comparable_returns=False, has_timeouts=False
        )
        yield f"kitchen-{kind}-v0", entry
