"""A trained policy that a method may consult. It costs nothing until then."""

import numpy as np

from offbench.errors import InputError


class Teacher:
    """Its answers have one entry for each row of the dataset. Actions are in raw units."""

    name: str | None = None
    """What the subset's origin calls it, once it has been consulted."""

    def actions(self) -> np.ndarray:
        """What it would do."""
        raise NotImplementedError

    def values(self, actions: np.ndarray) -> np.ndarray:
        """Its critics' mean value of these actions."""
        raise no_values()


def no_values() -> InputError:
    return InputError(
        "The method asks for a teacher's values. Give --policy a run of an agent with critics, such as iql."
    )
