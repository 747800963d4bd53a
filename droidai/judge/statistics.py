"""Intervals across processes. Times vary by a factor, so all of it is done on their logarithms."""

import math
import statistics
from collections.abc import Sequence
from functools import cache

_HALVINGS = 50


def interval(centre: float, values: Sequence[float]) -> tuple[float, float] | None:
    """95% confidence, from one value for each process."""
    if len(values) < 2 or min(values) <= 0:
        return None
    error = statistics.stdev(map(math.log, values)) / math.sqrt(len(values))
    factor = math.exp(student_t(0.95, len(values) - 1) * error)
    return centre / factor, centre * factor


@cache
def student_t(confidence: float, freedom: int) -> float:
    """Two-sided. SciPy would be a large dependency for this one function."""
    low, high = 0.0, math.pi / 2
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        low, high = (middle, high) if _within(middle, freedom) < confidence else (low, middle)
    return math.sqrt(freedom) * math.tan(low)


def _within(angle: float, freedom: int) -> float:
    """P(|T| < sqrt(freedom) tan(angle)), which for whole degrees of freedom is a finite series."""
    odd, cosine = freedom % 2, math.cos(angle)
    total, term = 0.0, cosine if odd else 1.0
    for power in range(odd, freedom - 1, 2):
        total += term
        term *= cosine**2 * (power + 1) / (power + 2)
    return (angle + math.sin(angle) * total) * 2 / math.pi if odd else math.sin(angle) * total
