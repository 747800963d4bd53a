"""A failing log never passes, whatever stands before or after it."""

import itertools

import pytest
from msgspec.structs import replace

from droidai.judge.log.verdict import diagnose_log
from droidai.logs.catalogue import rules
from droidai.logs.loads import loads_in
from droidai.logs.scan import scan_text
from tests.logs.engine_samples import CASES
from tests.logs.samples import (
    DRIVER_DIED,
    GPU,
    KERNELS,
    NNAPI,
    NOTHING_TAKEN,
    ON_DSP,
    ON_GPU,
    SEGV,
    SPLIT_IN_NNAPI,
    logcat,
    replacing,
)
from tests.support import shared

TFLITE = [
    ON_GPU,
    ON_GPU[1:],
    ON_DSP,
    ON_DSP[1:],
    NOTHING_TAKEN,
    SPLIT_IN_NNAPI,
    [*ON_GPU, SEGV],
    [*ON_DSP, DRIVER_DIED],
    [GPU, NOTHING_TAKEN[1]],
    [NNAPI, replacing(5, 64, partitions=5)],
    [replacing(50, 60, "TfLiteGpuDelegateV2", 3), KERNELS],
    [replacing(9, 9, "TfLiteQnnDelegate")],
    [NOTHING_TAKEN[1]],
]
# How the second log is printed. The first has pid 5001, and the same layout.
JOINS = {
    "no pids": {"layout": "raw"},
    "no times": {"layout": "brief"},
    "same pid and time": {},
    "same pid, earlier": {"time": "03-14 09:26:40.000"},
    "low pid, later": {"pid": 700, "time": "03-14 09:26:59.000"},
}


def exit_code(matches):
    return diagnose_log(loads_in(matches, by_time=True), (), (), 0.5).exit_code


def further_down(matches):
    return [replace(match, line=replace(match.line, number=match.line.number + 1_000_000)) for match in matches]


def false_passes(firsts, seconds):
    """Both map a log's name to its matches."""
    seconds = {name: further_down(matches) for name, matches in seconds.items()}
    fails = [{name for name, matches in logs.items() if exit_code(matches) == 1} for logs in (firsts, seconds)]
    pairs = [(a, b) for a, b in itertools.product(firsts, seconds) if (a in fails[0]) != (b in fails[1])]
    assert len(pairs) > 500, "too few logs fail, or too many"
    return [(a, b) for a, b in pairs if exit_code(firsts[a] + seconds[b]) == 0]


def made_up(**how):
    logs = {str(entries): entries for entries in TFLITE}
    logs |= {name: [("native", line) for line in lines] for name, (lines, _) in CASES.items()}
    return {name: scan_text(logcat(entries, **how)) for name, entries in logs.items()}


@pytest.mark.parametrize("join", JOINS)
def test_made_up_logs(join):
    how = JOINS[join]

    assert false_passes(made_up(layout=how.get("layout", "threadtime")), made_up(**how)) == []


def test_any_known_message_that_fails_alone():
    examples = {name: scan_text(rule.example) for name, rule in rules().items()}
    failing = {name: matches for name, matches in examples.items() if exit_code(matches) == 1}
    del failing["nnapi.step"], failing["nnapi.step_ran"]  # After a split inside NNAPI, they are that load's own.
    passing = {name: each for name, each in (made_up(layout="raw") | examples).items() if exit_code(each) == 0}

    assert false_passes(failing, passing) + false_passes(passing, failing) == []


def test_real_logs():
    files = [*shared("logs").glob("*/log.txt"), *shared("more-logs").glob("*/log.txt")]
    logs = {file.parent.name: scan_text(file.read_text(errors="replace")) for file in files}
    logs = {name: matches for name, matches in logs.items() if len(matches) < 100}

    assert false_passes(logs, logs) == []
