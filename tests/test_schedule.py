import pytest
import torch

from offbench import InputError
from offbench.schedule import Schedule
from offbench.settings import Scheduled, ScheduledCount, checked


def test_a_weight_decays_from_its_start_time_to_its_minimum():
    schedule, steps = Schedule.parse("1..0.2@100..200"), [0, 100, 150, 200, 999]
    assert [schedule.at(step) for step in steps] == pytest.approx([1, 1, 0.6, 0.2, 0.2])
    assert schedule.at(torch.tensor(steps)).tolist() == pytest.approx([1, 1, 0.6, 0.2, 0.2])


def test_with_no_span_a_ramp_takes_the_whole_run():
    assert Schedule.parse("10..40", 10_000).at(5000) == 25


def test_mbpos_horizon():
    horizon = Schedule.parse("1..15@20000..150000")
    assert [horizon.whole_at(1000 * epoch) for epoch in (0, 29, 30, 85, 150, 400)] == [1, 1, 2, 8, 15, 15]


def test_fractions_of_an_update_carry_over():
    assert [Schedule.parse(0.5).total(0, stop) for stop in range(5)] == [0, 0, 1, 1, 2]
    assert Schedule.parse("10..40@100..200").total(50, 300) == 500 + 2500 + 4000
    assert Schedule.parse(0.29).total(0, 100) == 29


@pytest.mark.parametrize(
    ("given", "kind", "stored"),
    [
        ("5", ScheduledCount, 5),
        (1e-5, Scheduled, 1e-5),
        ("3..3", ScheduledCount, 3),
        (" 1.0 .. .5", Scheduled, "1..0.5"),
        ("1..9@1e3..2e3", ScheduledCount, "1..9@1000..2000"),
        ("2..3@0..1", Scheduled, "2..3@0..1"),
    ],
)
def test_one_spelling_is_stored(given, kind, stored):
    assert checked("horizon", given, kind) == stored


@pytest.mark.parametrize(
    "given", ["0", "0..3", 1.5, "1..", "1..5@9..3", "-1", "1..1e999", "nan", True, [1, 5]]
)
def test_a_bad_schedule_is_refused_with_an_example(given):
    with pytest.raises(InputError, match=r"horizon cannot be .* such as 1\.\.15"):
        checked("horizon", given, ScheduledCount)
