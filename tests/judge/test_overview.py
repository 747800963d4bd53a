import pytest
from msgspec.structs import replace

import droidai
from droidai.judge.overview import best_delegates
from tests.support import FIXTURES


@pytest.fixture(scope="module")
def timed():
    healthy = next(each for each in droidai.report(FIXTURES / "demo").results if each.verdict == "accelerated")

    def result(delegate, p50, status="ok", **changes):
        latency, output = replace(healthy.latency_ms, p50=p50, cpu_p50=10), replace(healthy.output, status=status)
        return replace(healthy, delegate=delegate, latency_ms=latency, output=output, **changes)

    return result


def winner(*results):
    (best,) = best_delegates(results).values()
    return best and best.delegate


def test_the_best_delegate_is_right_on_every_phone_and_beats_the_cpu(timed):
    assert winner(timed("qnn", 1), timed("gpu", 4)) == "qnn"
    assert winner(timed("qnn", 1), timed("qnn", 1, "wrong"), timed("gpu", 4)) == "gpu"
    assert winner(timed("nnapi", 9, verdict="cpu_fallback"), timed("gpu", 40)) == "cpu"
    assert winner(timed("qnn", 1, "unchecked")) is None
