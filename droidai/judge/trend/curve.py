"""Finds the steps and slopes in a noisy series, by the cheapest split into level and sloping stretches."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]
_LEAST_NOISE = 0.003
_MOST_NOISE = 0.15  # Between runs. In a short series two large steps look like noise, which would hide both.
_ENOUGH_FOR_NOISE = 5  # Runs, if their noise has to be told from themselves.
_STEP_IN_SIZES = 4  # Two thirds of normal moves are within about one standard deviation.


@dataclass(frozen=True)
class Curve:
    levels: list[float]  # For each run, its value without the noise.
    starts: set[int]  # Of the stretches.


def fit(values: Sequence[float], errors: Sequence[float | None]) -> Curve | None:
    """`errors` are the runs' own relative standard errors. Return None if nothing shows how noisy the values are."""
    logarithms = np.log(values)
    known = [each for each in errors if each is not None]
    noises = [float(np.median(known))] if known else []
    if len(values) >= _ENOUGH_FOR_NOISE:  # A phone differs more between nights than between processes.
        noises.append(min(_noise_between(logarithms), _MOST_NOISE))
    if not noises:
        return None
    weights = np.maximum([each or 0 for each in errors], max(*noises, _LEAST_NOISE)) ** -2.0
    levels, starts = _split(logarithms - logarithms[0], weights)
    return Curve(np.exp(levels + logarithms[0]).tolist(), starts)


def _noise_between(logarithms: _Floats) -> float:
    """Estimate it from the moves from run to run, less any steady slope, and less the few that are steps."""
    moves = np.diff(logarithms)
    sizes = np.sort(np.abs(moves - np.median(moves)))
    usual = sizes[sizes <= _STEP_IN_SIZES * sizes[len(sizes) * 2 // 3]]
    return math.sqrt(float(np.mean(usual**2)) / 2)


def _split(y: _Floats, weights: _Floats) -> tuple[_Floats, set[int]]:
    """Minimise the weighted squared error, plus a price for each level, slope and boundary."""
    count = len(y)
    price, x = 2.5 + 2 * math.log(count), np.arange(count, dtype=float)
    running = np.cumsum(np.pad(weights * [x**0, x, y, x * x, x * y, y * y], ((0, 0), (1, 0))), axis=1)
    # Sums over every stretch at once, by its end and its start. Those that end before they start are never read.
    total, sum_x, sum_y, sum_xx, sum_xy, sum_yy = running[:, :, None] - running[:, None, :]
    lengths = np.subtract.outer(np.arange(count + 1), np.arange(count + 1))
    total[lengths < 1] = 1
    mean_x, mean_y = sum_x / total, sum_y / total
    spread = np.where(lengths < 3, np.inf, sum_xx - sum_x * mean_x)
    together = sum_xy - sum_x * mean_y
    gain = together**2 / spread - 1.6 * price  # Nearly a step's price, or a short series' step would pass for a slope.
    slopes = np.where(gain > 0, together / spread, 0)
    costs = sum_yy - sum_y * mean_y - np.maximum(gain, 0) + 2 * price
    best, start_of = np.zeros(count + 1), [0] * (count + 1)
    for end in range(1, count + 1):
        options = best[:end] + costs[end, :end]
        start_of[end] = int(options.argmin())
        best[end] = options[start_of[end]]
    levels, starts, end = np.empty(count), set(), count
    while end:
        starts.add(start := start_of[end])
        levels[start:end] = mean_y[end, start] + slopes[end, start] * (x[start:end] - mean_x[end, start])
        end = start
    return levels, starts
