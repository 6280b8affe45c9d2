"""The statistics of cells, over their seeds."""

from collections.abc import Mapping, Sequence
from math import fsum, isnan, sqrt
from statistics import fmean
from typing import Any, Literal, NamedTuple

from scipy.special import stdtr, stdtrit

CONFIDENCE = 0.95
Spread = Literal["ci", "std", "sem"]
SPREADS = {"ci": "95% t interval", "std": "standard deviation", "sem": "standard error"}


class Estimate(NamedTuple):
    mean: float | None = None
    low: float | None = None
    high: float | None = None


def variance(values: Sequence[float]) -> float:
    mean = fmean(values)
    return fsum((value - mean) ** 2 for value in values) / (len(values) - 1)


def estimate(values: Sequence[float], spread: Spread = "ci") -> Estimate:
    """The mean over seeds with Student's t interval, which holds its coverage where a bootstrap does not."""
    return average([values], spread)


def average(samples: Sequence[Sequence[float]], spread: Spread = "ci") -> Estimate:
    """The mean of independent samples' means, with Welch's interval.

    Its `std` is that of an average over one seed of each sample.
    """
    if not all(map(len, samples)):
        return Estimate()
    mean = fmean(map(fmean, samples))
    if min(map(len, samples)) < 2:
        return Estimate(mean)
    if spread == "ci":
        radius = _radius_of_sum(samples) / len(samples)
    else:
        variances = (variance(each) / (len(each) if spread == "sem" else 1) for each in samples)
        radius = sqrt(sum(variances)) / len(samples)
    return Estimate(mean, mean - radius, mean + radius)


def described(name: str, values: Sequence[float]) -> dict[str, float | None]:
    """As the keys of a report's line."""
    mean, low, high = estimate(values)
    deviation = variance(values) ** 0.5 if len(values) > 1 else None
    return {f"{name}_mean": mean, f"{name}_ci_low": low, f"{name}_ci_high": high, f"{name}_std": deviation}


def with_spread(line: Mapping[Any, Any], name: str, spread: Spread) -> Estimate:
    """Of a line that `described` filled."""
    mean, deviation = line[f"{name}_mean"], line.get(f"{name}_std")
    if spread == "ci":
        return Estimate(mean, line[f"{name}_ci_low"], line[f"{name}_ci_high"])
    if deviation is None or isnan(deviation):
        return Estimate(mean)
    seeds = line["estimated_seeds" if name == "estimate" else "seeds"]
    radius = deviation / sqrt(seeds if spread == "sem" else 1)
    return Estimate(mean, mean - radius, mean + radius)


def p_value(samples: Sequence[Sequence[float]]) -> float | None:
    """Two-sided, that the mean of the samples' means is zero. With one sample, this is Student's t-test."""
    if min(map(len, samples)) < 2:
        return None
    gap, (error, freedom) = abs(fsum(map(fmean, samples))), _error_of_sum(samples)
    return float(2 * stdtr(freedom, -gap / error)) if error else float(gap == 0)


def differ(first: Sequence[Sequence[float]], second: Sequence[Sequence[float]]) -> bool:
    """Whether two averages over as many samples differ, by Welch's test. With no spread, any gap does."""
    gap = abs(fsum(map(fmean, first)) - fsum(map(fmean, second)))
    samples = [*first, *second]
    if min(map(len, samples)) > 1:
        return gap > _radius_of_sum(samples)
    # A single seed is taken to vary as the others do.
    several = [each for each in samples if len(each) > 1]
    if not (freedom := sum(len(each) - 1 for each in several)):
        return gap > 0
    pooled = sum((len(each) - 1) * variance(each) for each in several) / freedom
    return gap > _quantile(freedom) * sqrt(pooled * sum(1 / len(each) for each in samples))


def _radius_of_sum(samples: Sequence[Sequence[float]]) -> float:
    error, freedom = _error_of_sum(samples)
    return _quantile(freedom) * error


def _error_of_sum(samples: Sequence[Sequence[float]]) -> tuple[float, float]:
    """The standard error of the sum of the means, and its degrees of freedom by Welch and Satterthwaite."""
    parts = [variance(each) / len(each) for each in samples]
    if not (total := sum(parts)):
        return 0.0, 1.0
    shares = ((part / total) ** 2 / (len(each) - 1) for part, each in zip(parts, samples, strict=True))
    return sqrt(total), 1 / sum(shares)


def _quantile(freedom: float) -> float:
    return float(stdtrit(freedom, (1 + CONFIDENCE) / 2))
