"""How wrong an ensemble is on episodes that it never saw, and whether its penalties know it."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from offbench.data.dataset import Dataset
from offbench.dynamics.base import BaseDynamics
from offbench.dynamics.penalties import PENALTIES
from offbench.errors import InputError
from offbench.plugins import Plugin
from offbench.seeding import keyed_generator

MOST_STARTS, BINS, CHUNK_ROWS, LEAST_CHANCE = 5000, 10, 8192, 1e-7


@dataclass(frozen=True)
class Diagnosis:
    """A state's error is the root mean square over its columns, each in units of its deviation."""

    errors: pd.DataFrame
    """By `step` of a rollout on the logged actions: `rows`, `state_error`, `reward_error` in raw units, and
    `standing_still`, the error of predicting no change at all."""
    penalties: pd.DataFrame
    """By `penalty`: its `mean`, and its `rank_correlation` (Spearman's) with the one-step error."""
    calibration: pd.DataFrame
    """By `penalty` and `tenth` of the rows in its order: their one-step `state_error`."""
    termination: pd.DataFrame = field(default_factory=pd.DataFrame)
    """One line for a learned termination: the real `terminals`, how many it `expected`, its `recall` and
    `precision` at even odds, and its `skill`, the share of a constant rate's log loss that it saves."""

    def __str__(self) -> str:
        tables = (table for table in (self.errors, self.penalties, self.termination) if len(table))
        return "\n\n".join(table.to_string(index=False, float_format="{:.3g}".format) for table in tables)


@torch.no_grad()
def diagnose(model: BaseDynamics, dataset: Dataset, horizon: int, own: str | Plugin) -> Diagnosis:
    """Roll the elites' mean prediction forward from rows of `dataset`, while each episode goes on."""
    functions = PENALTIES | ({own.name: own.target} if isinstance(own, Plugin) else {})
    is_modelled = dataset.has_next_observation & ~(dataset.terminated & bool(model.termination))
    rows = np.flatnonzero(is_modelled)
    if len(rows) < BINS:
        raise InputError(
            f"A diagnosis needs {BINS} held-out rows with a next observation, not {len(rows)}. Hold out more."
        )
    rows = np.sort(keyed_generator(0, "diagnosis").permutation(rows)[:MOST_STARTS])
    same_episode = (np.diff(dataset.episode) == 0) & (np.diff(dataset.timestep) == 1)
    goes_on = np.r_[same_episode & is_modelled[1:], False]
    deviation = model.input_std[0, :, : dataset.observation_dim]

    def logged(column: np.ndarray) -> Tensor:
        return torch.tensor(column[rows], device=deviation.device)

    def distance(obs: Tensor) -> np.ndarray:
        return ((obs - logged(dataset.next_observations)) / deviation).square().mean(-1).sqrt().cpu().numpy()

    actions = dataset.actions.clip(*dataset.action_bounds.arrays())
    lines: list[dict[str, float]] = []
    obs = start = logged(dataset.observations)
    while len(rows) and len(lines) < horizon:
        mean, std = model.predict(obs, logged(actions))
        outcome = model.of_elites(mean)[0].mean(0)
        obs = obs + outcome[:, :-1]
        if not lines:
            scaled = model.standardized(mean, std)
            uncertainties = {name: penalty(*scaled)[0].cpu().numpy() for name, penalty in functions.items()}
            penalties, calibration = _calibrate(pd.DataFrame(uncertainties), distance(obs))
        errors = {
            "state_error": distance(obs),
            "standing_still": distance(start),
            "reward_error": outcome[:, -1].cpu().numpy() - dataset.rewards[rows],
        }
        lines.append(
            {"step": len(lines) + 1, "rows": len(rows)} | {name: _rms(errors[name]) for name in errors}
        )
        kept = goes_on[rows]
        rows, obs, start = rows[kept] + 1, obs[kept], start[kept]
    return Diagnosis(pd.DataFrame(lines), penalties, calibration, _score_termination(model, dataset, actions))


def _score_termination(model: BaseDynamics, dataset: Dataset, actions: np.ndarray) -> pd.DataFrame:
    if not model.termination:
        return pd.DataFrame()
    chunks = (torch.tensor(each).split(CHUNK_ROWS) for each in (dataset.observations, actions))
    found = [
        model.ending(*(each.to(model.elites.device) for each in pair))[0][0]
        for pair in zip(*chunks, strict=True)
    ]
    rows = pd.DataFrame({"chance": torch.cat(found).cpu().double().numpy(), "ends": dataset.terminated})

    def log_loss(chance: "pd.Series[float] | float") -> float:
        return float(-np.log(np.where(rows.ends, chance, 1 - chance).clip(LEAST_CHANCE)).mean())

    line = {
        "terminals": int(rows.ends.sum()),
        "expected": rows.chance.sum(),
        "recall": (rows.chance[rows.ends] > 0.5).mean(),
        "precision": rows.ends[rows.chance > 0.5].mean(),
        "skill": 1 - log_loss(rows.chance) / (log_loss(rows.ends.mean()) or np.nan),
    }
    return pd.DataFrame([line])


def _calibrate(uncertainties: pd.DataFrame, error: np.ndarray) -> tuple[pd.DataFrame, pd.DataFrame]:
    varying = uncertainties.loc[:, uncertainties.nunique() > 1]  # A constant ranks nothing.
    correlation = varying.rank().corrwith(pd.Series(error).rank()).reindex(uncertainties.columns)
    summary = pd.DataFrame({"mean": uncertainties.mean(), "rank_correlation": correlation})
    tenths = [
        (name, tenth, _rms(error[rows]))
        for name, values in varying.items()
        for tenth, rows in enumerate(np.array_split(np.argsort(values.to_numpy(), kind="stable"), BINS), 1)
    ]
    calibration = pd.DataFrame(tenths, columns=["penalty", "tenth", "state_error"])
    return summary.rename_axis("penalty").reset_index(), calibration


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(values, dtype=np.float64))))
