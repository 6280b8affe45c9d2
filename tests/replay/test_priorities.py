import numpy as np
import pytest
import torch
from scipy import stats
from torch.utils._python_dispatch import TorchDispatchMode

from offbench.nets.noise import Stream
from offbench.replay.priorities import Priorities

CPU = torch.device("cpu")


def draw(priorities, size, seeds=(0,)):
    return priorities.pick(Stream(seeds, "test").at(0), size, 0.4)


def test_the_worked_example():
    priorities = Priorities(1, 1000, 0.6, CPU)
    priorities.refresh(torch.tensor([[3, 900]]), torch.tensor([[1.0, 4.0]]))
    index, weight = draw(priorities, 10_000)
    assert index.unique().tolist() == [3, 900]
    assert (index == 3).float().mean().item() == pytest.approx(0.3033, abs=2e-4)
    assert (weight[index == 3][0].item(), weight[index == 900][0].item()) == pytest.approx(
        (1, 0.7170), abs=1e-4
    )


def test_draws_match_their_probabilities_for_each_seed():
    errors = 12 * Stream([0, 1], "errors").at(0).uniform(300)
    priorities, stream = Priorities(2, 5000, 0.6, CPU), Stream([0, 1], "test")
    priorities.refresh(16 * torch.arange(300).expand(2, -1), errors)
    index = torch.cat([priorities.pick(stream.at(step), 37, 0.4)[0] for step in range(800)], 1)
    assert not (index % 16).any()
    for slot in range(2):
        mass = errors[slot].double().clamp(max=10).numpy() ** 0.6
        counts = np.bincount(index[slot] // 16, minlength=300)
        assert stats.chisquare(counts, counts.sum() * mass / mass.sum()).pvalue > 0.01


def test_a_new_row_has_the_highest_priority_so_far():
    priorities = Priorities(1, 40, 1.0, CPU)
    priorities.refresh(torch.tensor([[0, 0, 1]]), torch.tensor([[1.0, 3.0, 2.0]]))
    priorities.admit(0, torch.tensor([39]))
    assert draw(priorities, 800)[0].flatten().bincount()[[0, 1, 39]].tolist() == [300, 200, 300]


class CountingElements(TorchDispatchMode):
    elements = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor) and not (function.is_view or function._schema.is_mutable):
            self.elements += result.numel()
        return result


def test_the_work_grows_with_the_logarithm_of_the_rows():
    def work(rows):
        priorities = Priorities(1, rows, 0.6, CPU)
        priorities.admit(0, torch.arange(0, rows, rows // 100))
        with CountingElements() as counter:
            priorities.refresh(draw(priorities, 8)[0], torch.ones(1, 8))
        return counter.elements

    assert work(1000) < work(1_000_000) < 2 * work(1000)
