"""A program written against a release keeps working in every later one."""

from tests.surface.describe import parameters, recorded, surface


def test_every_recorded_promise_holds():
    assert sorted(recorded() - surface()) == []


def test_every_public_name_is_recorded():
    assert sorted(surface() - recorded()) == [], "If they are meant, run: python -m tests.surface.describe"


def test_only_an_optional_parameter_at_the_end_is_no_break():
    def breaks(later):
        return bool(set(parameters("f", lambda a, b=1: 0)) - set(parameters("f", later)))

    assert not breaks(lambda a, b=1, c=2, *, d=3: 0)
    others = (
        lambda a, b=2: 0,
        lambda a, c=2, b=1: 0,
        lambda a, *, b=1: 0,
        lambda a, b=1, *, c: 0,
        lambda a: 0,
    )
    assert all(map(breaks, others))
