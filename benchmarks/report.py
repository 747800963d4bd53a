"""All three reports of a run folder with 5,000 results, and how quickly the HTML answers in a browser.

The folder is a real run of 8 timed jobs, copied under the names of other models and phones.
"""

import itertools
import os
import shutil
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec.structs import replace

import droidai
from benchmarks.goal import Goal
from benchmarks.process import seconds_and_megabytes
from droidai.formats.tflite.samples import demo_model
from droidai.records.evidence import Job
from droidai.records.run_folder import RunFolder

_RESULTS, _RACKS = 5000, 8
_SUITE = """
[farm]
virtual = ["snapdragon", "no-nnapi", "dimensity", "old-hal"]
[[models]]
path = "demo.tflite"
delegates = ["nnapi", "gpu"]
"""


def write_large_folder(scratch: Path, results: int) -> Path:
    (scratch / "demo.tflite").write_bytes(demo_model())
    (scratch / "suite.toml").write_text(_SUITE)
    seed = RunFolder.open(droidai.ci(scratch / "suite.toml", out=scratch / "seed").folder)
    jobs = [(planned, job) for planned in seed.manifest.jobs if (job := seed.load_job(planned.id))]
    copies = ((model, pool, *each) for model in itertools.count() for pool in range(_RACKS) for each in jobs)
    plans, large = [], RunFolder(Path(shutil.copytree(seed.path, scratch / "large")), seed.manifest)
    large.keep_only(())
    for number, (model, pool, planned, job) in enumerate(itertools.islice(copies, results)):
        serial = f"{planned.serial}-{pool}"
        plans.append(replace(planned, id=f"{number:04}", serial=serial, model_name=f"model-{model}.tflite"))
        record = replace(job.record, phone=replace(job.record.phone, serial=serial))
        large.save_job(plans[-1], Job(record, job.processes))
    RunFolder.create(large.path, replace(seed.manifest, jobs=tuple(plans)), {})
    os.sync()  # Or the kernel writes all those files out while the reading is timed.
    return large.path


def _in_a_browser(page_file: Path, chromium: str) -> Iterator[Goal]:
    from playwright.sync_api import sync_playwright

    painted = "() => new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        page = browser.new_page()
        steps: dict[str, Callable[[], object]] = {
            "opening it": lambda: page.goto(page_file.as_uri()),
            "filtering it": lambda: page.select_option("[name=delegate]", "nnapi"),
            "showing one result": lambda: page.click("#matrix button.failed >> nth=40"),
        }
        for name, step in steps.items():
            started = time.perf_counter()
            step()
            page.evaluate(painted)
            yield Goal(f"{name} in Chromium, s", time.perf_counter() - started, most=2)


def measure(scratch: Path) -> Iterator[Goal]:
    folder, page = write_large_folder(scratch, _RESULTS), scratch / "report.html"
    files: list[str | Path] = ["--html", page, "--junit", scratch / "report.xml", "--markdown", scratch / "report.md"]
    command = sys.executable, "-m", "droidai", "report", folder, *files
    runs = [seconds_and_megabytes(*command, exit_code=1) for _ in range(3)]
    seconds, megabytes = statistics.median(each for each, _ in runs), max(each for _, each in runs)
    detail = f"{megabytes:.0f} MB of memory; the HTML has {page.stat().st_size / 1e6:.1f} MB"
    yield Goal(f"reports of {_RESULTS} results, s", seconds, most=10, detail=detail)
    if chromium := shutil.which("chromium"):
        yield from _in_a_browser(page, chromium)
