import numpy as np
import pytest

from droidai.judge.statistics import interval, student_t


@pytest.mark.parametrize(
    ("confidence", "freedom", "tabled"),
    [(0.95, 1, 12.706), (0.95, 2, 4.303), (0.95, 5, 2.571), (0.95, 30, 2.042), (0.99, 10, 3.169), (0.98, 7, 2.998)],
)
def test_student_s_t_agrees_with_the_tables(confidence, freedom, tabled):
    assert student_t(confidence, freedom) == pytest.approx(tabled, abs=0.001)


def test_the_interval_holds_the_truth_19_times_in_20():
    medians = np.random.default_rng(0).lognormal(np.log(8), 0.03, (2000, 6))

    bounds = [interval(np.exp(np.log(each).mean()), each.tolist()) for each in medians]

    assert np.mean([low < 8 < high for low, high in bounds]) == pytest.approx(0.95, abs=0.015)
    assert interval(8, [8]) is None
