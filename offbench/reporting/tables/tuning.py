"""What a budget of settings, or of episodes, buys."""

from collections.abc import Callable, Mapping, Sequence
from statistics import fmean

from offbench.errors import InputError
from offbench.grouping import grouped
from offbench.reporting.results.cells import Cell, count_seeds
from offbench.reporting.results.counts import SeedCounts
from offbench.reporting.statistics.aggregates import expected_best
from offbench.reporting.statistics.bandit import TRIALS, bandit_scores
from offbench.reporting.statistics.intervals import Estimate, estimate
from offbench.reporting.tables.table import NOTHING, Table, TableEntry, plus_minus

SHOWN_BUDGETS = (1, 2, 3, 5, 10, 20, 50, 100)
UNIFLORAL_EPISODES = 1000

Place = tuple[str, str]
"""A dataset, and an agent whatever its settings."""


def tuning_table(cells: Sequence[Cell]) -> Table:
    def curve(own: Sequence[Cell]) -> list[Estimate]:
        scores = [fmean(cell.scores) for cell in own if cell.scores]
        return [Estimate(expected_best(scores, tries)) for tries in range(1, len(scores) + 1)]

    curves, counts = _by_place(cells, curve)
    if max(map(len, curves.values()), default=0) < 2:
        raise InputError(
            "No agent has scores for two settings on one dataset. Vary one, or choose another --table."
        )
    lines = [
        {"dataset": place[0], "agent": place[1], "tries": tries, "expected_best": figure.mean}
        | counts[place]._asdict()
        for place, figures in curves.items()
        for tries, figure in enumerate(figures or [Estimate()], 1)
    ]
    caption = [
        "The expected best mean score among that many settings, drawn with replacement from those run.",
        f"Each is scored by {cells[0].protocol}. Picking the best needs the environment.",
    ]
    return Table("Tuning budget", *_by_budget(curves, counts, "try", "tries"), caption, lines, labels=2)


def bandit_table(cells: Sequence[Cell], arms: int) -> Table:
    stored = {
        place: [scores for cell in own for result in cell.finished if (scores := result.episode_scores())]
        for place, own in grouped(cells, _place).items()
    }

    def curve(own: Sequence[Cell]) -> list[Estimate]:
        policies = stored[_place(own[0])]
        trials = bandit_scores(policies, min(arms, len(policies))).tolist() if policies else []
        return list(map(estimate, trials))

    if max(map(len, stored.values())) < 2:
        raise InputError(
            "No agent has two runs with scored episodes on one dataset. Train more, or change --table."
        )
    curves, counts = _by_place(cells, curve)
    lines = [
        {"dataset": place[0], "agent": place[1], "episodes": episodes, "value": figure.mean}
        | {"ci_low": figure.low, "ci_high": figure.high, "policies": min(arms, len(stored[place]))}
        | counts[place]._asdict()
        for place, figures in curves.items()
        for episodes, figure in enumerate(figures or [Estimate()], 1)
    ]
    header, rows = _by_budget(curves, counts, "episode", "episodes")
    header.insert(2, "policies")
    for row, place in zip(rows, curves, strict=True):
        row.insert(2, TableEntry(f"{min(arms, len(stored[place]))} of {len(stored[place])}"))
    caption = [
        "The score of the policy that a UCB bandit picks after that many episodes, among final policies "
        "drawn from all of an agent's settings and seeds (Jackson et al., 2025).",
        f"Mean of {TRIALS:,} trials ± 95% t interval, which covers only the noise of this simulation.",
    ]
    if (fewest := min(len(each) for own in stored.values() for each in own)) < UNIFLORAL_EPISODES:
        caption.append(
            f"The same {fewest:,} stored episode{'s' * (fewest > 1)} of a policy both pick it and score it, "
            f"which flatters every agent. Unifloral stores {UNIFLORAL_EPISODES:,}."
        )
    return Table("Episode budget", header, rows, caption, lines, labels=2)


def _place(cell: Cell) -> Place:
    return cell.dataset, cell.family


def _by_place(
    cells: Sequence[Cell], curve: Callable[[Sequence[Cell]], list[Estimate]]
) -> tuple[dict[Place, list[Estimate]], dict[Place, SeedCounts]]:
    """An agent with no curve is listed too, if it has seeds to account for."""
    places = grouped(cells, _place)
    counts = {place: count_seeds(own) for place, own in places.items()}
    curves = {place: curve(own) for place, own in places.items()}
    return {place: each for place, each in curves.items() if each or counts[place].missing}, counts


def _by_budget(
    curves: Mapping[Place, Sequence[Estimate]], counts: Mapping[Place, SeedCounts], unit: str, units: str
) -> tuple[list[str], list[list[TableEntry]]]:
    most = max(map(len, curves.values()))
    shown = sorted({most, *(each for each in SHOWN_BUDGETS if each < most)})
    rows = [
        [
            TableEntry(place[0]),
            TableEntry(place[1], remarks=counts[place].remarks_with_total),
            *(plus_minus(curve[budget - 1]) if budget <= len(curve) else NOTHING for budget in shown),
        ]
        for place, curve in curves.items()
    ]
    return ["dataset", "agent", *(f"{budget} {unit if budget == 1 else units}" for budget in shown)], rows
