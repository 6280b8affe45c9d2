"""The Gymnasium environments whose termination rules and reference returns are known."""

from dataclasses import replace

from offbench.tasks.task import LEGACY, Bounds, Task


def _robot(env_id: str, dims: tuple[int, int], termination: str, references: tuple[float, float]) -> Task:
    return Task(
        env_id,
        *dims,
        action_bounds=Bounds.uniform(-1, 1, dims[1]),
        time_limit=1000,
        termination=termination,
        reference_returns=references,
    )


# The reference returns are D4RL's (Farama-Foundation/D4RL, infos.py).
HALFCHEETAH = _robot("HalfCheetah-v4", (17, 6), "never", (-280.178953, 12135.0))
HOPPER = _robot("Hopper-v4", (11, 3), "hopper", (-20.272305, 3234.3))
WALKER2D = _robot("Walker2d-v4", (17, 6), "walker2d", (1.629008, 4592.3))
ANT = _robot("Ant-v4", (27, 8), "ant", (-325.6, 3879.7))
PENDULUM = Task(
    "Pendulum-v1", 3, 1, action_bounds=Bounds.uniform(-2, 2, 1), time_limit=200, termination="never"
)

KNOWN_TASKS = {
    task.env_id: task
    for task in (
        HALFCHEETAH,
        HOPPER,
        WALKER2D,
        ANT,
        replace(HALFCHEETAH, env_id="HalfCheetah-v5"),
        replace(HOPPER, env_id="Hopper-v5"),
        replace(WALKER2D, env_id="Walker2d-v5"),
        replace(ANT, env_id="Ant-v5", observation_dim=105),
        PENDULUM,
        *(
            replace(robot, env_id=LEGACY + robot.env_id.replace("v4", version))
            for robot in (HALFCHEETAH, HOPPER, WALKER2D, replace(ANT, observation_dim=111))
            for version in ("v2", "v3")
        ),
    )
}
