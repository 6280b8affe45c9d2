"""What a trained policy takes and gives, whether it is a torch module or an ONNX file."""

from dataclasses import dataclass

from offbench.tasks.layout import Layout
from offbench.tasks.task import Task


@dataclass(frozen=True)
class Signature:
    obs_dim: int
    action_dim: int
    """The width of a raw action, which is 1 for a discrete one."""
    discrete: bool
    choices: int | None
    """How many discrete actions there are, where that is known."""
    has_memory: bool
    seeds: tuple[int, ...]
    """They key its noise."""
    layout: Layout | None
    column_names: dict[str, tuple[str, ...]]
    inputs_per_row: int = 1
    """How many inputs its networks take at once for each row."""
    takes_goal: bool = False
    """If so, each observation that it is given has a goal of the same width after it."""
    reads_reward: bool = False

    def fits(self, task: Task) -> bool:
        choices = task.action_bounds.choices if task.discrete and task.action_bounds else None
        return (self.obs_dim, self.action_dim, self.discrete) == (
            task.observation_dim,
            task.action_dim,
            task.discrete,
        ) and (None in (choices, self.choices) or choices == self.choices)


def describe_spaces(obs_dim: int, action_dim: int, discrete: bool, choices: int | None) -> str:
    actions = (
        f"{choices or 'whole-number'} choices" if discrete else f"continuous actions of width {action_dim}"
    )
    return f"observations of width {obs_dim} and {actions}"
