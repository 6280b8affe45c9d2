import math

import pytest
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.contenders import floor, ours
from benchmarks.updates import AGENT_CASES, HEAVY_AGENTS


@pytest.mark.parametrize("case", [*AGENT_CASES, *HEAVY_AGENTS])
def test_an_update_computes_the_products_of_its_floor_and_few_more(case):
    """The floors are written from the papers. dt also embeds timesteps by a product, for repeatability."""
    run = ours.build(case, seeds=1, rows=2000, mode="eager", matrix="blas")
    with FlopCounterMode(display=False) as counter:
        run(2)
    needed = sum(2 * math.prod(product[:4]) for product in floor.two_updates(case))
    assert 0.98 < counter.get_total_flops() / needed < (1.07 if case == "dt" else 1.02)
