"""The HTML pages, in a real browser at a desktop's width and a phone's."""

import dataclasses
from pathlib import Path

import numpy as np
from msgspec.structs import replace

import droidai
from droidai.judge.choices import choices_of
from droidai.judge.gate.checks import gated
from droidai.judge.sweep import as_sweep, cells_of
from droidai.judge.trend.digest import Digest
from droidai.judge.trend.series import trend_of
from droidai.records.gate import Expectations
from droidai.records.repair import Repair, TriedRewrite
from droidai.records.results import Accuracy, Candidate, DatasetCheck, SampleError
from droidai.records.run_folder import RunFolder
from droidai.render.html.report import html_report
from droidai.render.html.trend import trend_page
from droidai.render.report_data import ReportData
from tests import recordings
from tests.judge.noise import noisy
from tests.support import FIXTURES, HOSTILE

DEMO = FIXTURES / "demo"
IS_UNCOVERED = """element => {
    const { left, right, top, height } = element.getBoundingClientRect();
    return [left + 3, right - 3].every(x => element.contains(document.elementFromPoint(x, top + height / 2)));
}"""


def count(page, selector):
    return page.locator(selector).count()


def texts(page, selector):
    return page.locator(selector).all_inner_texts()


def is_in_view(page, selector):
    return page.eval_on_selector(selector, IS_UNCOVERED)


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def job_of(serial, requested="nnapi", folder=DEMO):
    return next(
        each.id for each in RunFolder.open(folder).manifest.jobs if (each.serial, each.requested) == (serial, requested)
    )


def edited(folder, change, command="run", **more):
    """The page of a recorded run whose results were changed. `more` has functions of them, for the other fields."""
    opened, results = RunFolder.open(folder), list(change(list(droidai.report(folder).results)))
    manifest = replace(opened.manifest, command=command, jobs=opened.manifest.jobs[: len(results)])
    data = ReportData(manifest, results, 1, (), (), (), ())
    data = dataclasses.replace(data, **{name: make(results) for name, make in more.items()})
    return html_report(data, {job.workload_key: opened.load_model(job.workload_key) for job in manifest.jobs})


def test_filters_and_search(open_page, width):
    page = open_page(DEMO, width)
    assert [count(page, f"#matrix {each}") for each in ("button", "tr", "th[scope=col]")] == [21, 4, 7]
    assert ("Simulated phones" in page.inner_text("header"), fits(page)) == (True, True)

    page.select_option("[name=delegate]", "nnapi")
    found = {}
    for words in ("prelu", "HAL_version", "hal version", "cpu fallback", "SIGSEGV", "mtk-neuron old", "zzz"):
        page.fill("[name=text]", words)
        found[words] = count(page, "#matrix button")
    assert 0 < found["prelu"] < 7
    assert [found[each] for each in ("HAL_version", "hal version", "SIGSEGV", "mtk-neuron old", "zzz")] == [
        1,
        1,
        1,
        1,
        0,
    ]
    assert found["cpu fallback"] == 2
    page.fill("[name=text]", "snapdragon max_pool")
    assert count(page, "#matrix button") == 1
    page.fill("[name=text]", "")
    page.uncheck("[value=passed]")
    assert count(page, "#matrix button") == count(page, "#matrix button.failed") == 4


def test_every_op_on_the_cpu_by_mouse_touch_and_keyboard(open_page, width):
    page = open_page(FIXTURES / "measured", width, "#job=0001")
    on_cpu = [op for op in droidai.report(FIXTURES / "measured").results[0].ops if op.ran_on == "cpu"]
    press = page.tap if width < 500 else page.click

    rows = texts(page, ".op-list tr:has(td)")
    assert [row.split()[:2] for row in rows] == [[str(op.index), op.type] for op in on_cpu]
    assert all(row.endswith(" ms") and ("Refused" in row or "partition" in row) for row in rows)
    assert page.inner_text(".op-list th") == f"{len(on_cpu)} ops", "the list scrolls, and may show only some"
    press(".graph .on-cpu >> nth=1")
    assert "MAX_POOL_2D" in page.inner_text("tr.chosen")
    assert "Refused" in page.inner_text(".caption")
    page.focus(".op-list button >> nth=0")
    page.keyboard.press("Tab")
    assert page.text_content(".graph .chosen title").startswith(f"{on_cpu[1].index} ")
    fills = page.eval_on_selector_all(".graph [data-op]", "marks => marks.map(m => getComputedStyle(m).fill)")
    assert len(set(fills)) == 3
    scales = page.eval_on_selector_all(".graph, .latency", "all => all.map(each => each.getScreenCTM().a)")
    assert (min(scales) > 0.97, fits(page)) == (True, True), "it wraps, and is not shrunk"


def test_the_focused_cell_is_never_hidden(open_page, width):
    page = open_page(DEMO, width)
    page.focus("#matrix button >> nth=0")

    for key in ["Tab"] * 8 + ["Shift+Tab"] * 7 + ["ArrowRight"] * 4 + ["ArrowDown"] + ["ArrowLeft"] * 5:
        page.keyboard.press(key)
        assert is_in_view(page, ":focus"), key
    page.keyboard.press("Enter")
    assert f"job {page.get_attribute(':focus', 'data-job')}" in page.inner_text("#detail")


def test_back_and_the_link_keep_the_state(open_page, width):
    page, first, second = open_page(DEMO, width), job_of("old-hal"), job_of("crashing")
    page.click(f"#matrix [data-job='{first}']")
    page.eval_on_selector("#detail", "panel => panel.scrollTop = 999")
    page.select_option("[name=figure]", "share")
    page.uncheck("[value=skipped]")
    page.click(f"#causes [data-job='{second}']")
    assert is_in_view(page, "#detail h3")
    shown = texts(page, "#matrix button")

    page.go_back()
    page.wait_for_selector("#detail h3:has-text('old-hal')")
    page.goto("about:blank")
    page.go_back()

    assert (texts(page, "#matrix button"), "\N{MULTIPLICATION X} 21%" in shown) == (shown, True)
    assert (page.input_value("[name=figure]"), page.is_checked("[value=skipped]")) == ("share", False)
    assert page.get_attribute("[aria-current]", "data-job") == first


def test_a_link_shows_its_result_or_says_that_there_is_none(open_page, width):
    page = open_page(DEMO, width, f"#job={job_of('int8-dsp', 'qnn')}&figure=load&soc=gone")
    assert is_in_view(page, "#detail h3")
    assert (page.input_value("[name=figure]"), page.input_value("[name=soc]")) == ("load", "")
    page.eval_on_selector("#matrix", "matrix => scrollTo(0, matrix.parentElement.offsetTop)")
    assert is_in_view(page, "[aria-current]")

    page.evaluate("location.hash = 'job=999'")

    page.wait_for_selector("#detail :text('This report has no job 999')")
    assert count(page, "[aria-current]") == 0


def test_a_crash_and_a_wrong_output_are_not_dressed_as_successes(open_page, width):
    crashed = open_page(DEMO, width, f"#job={job_of('crashing')}")
    bisected, unexplained = (
        open_page(FIXTURES / "measured", width, "#job=0002"),
        open_page(FIXTURES / "failures", width),
    )

    assert crashed.text_content(".headline") == "failed: native crash"
    assert "Fatal signal 11 (SIGSEGV)" in crashed.inner_text("#detail pre")
    assert bisected.text_content(".headline").startswith("wrong output")
    assert bisected.text_content(".graph .culprit title").startswith("1 PRELU")
    assert "wrong" in bisected.get_attribute("#support tr:has(th:text-is('PRELU')) td", "class")
    assert count(unexplained, "#support .taken") == 0 < count(unexplained, "#support .suspect")
    for button in unexplained.locator("#matrix button").all() if width > 500 else ():
        button.click()
        assert f"job {button.get_attribute('data-job')}" in unexplained.inner_text("#detail")


def test_causes_list_every_failure_with_its_own_advice(open_page, width):
    def change(results):
        partial = next(each for each in results if each.device.serial == "old-hal")
        other = replace(partial, findings=tuple(replace(each, advice="Only here.") for each in partial.findings))
        good = replace(
            results[0], candidates=(Candidate("npu", False, "It failed."), Candidate("nnapi", True, "It took all."))
        )
        return [gated(good, Expectations(p50_ms=0.001, load_ms=0.001)), partial, other]

    page = open_page(edited(DEMO, change), width)

    causes = texts(page, ".cause")
    assert [text.split()[2] for text in causes] == ["latency", "load", "hal_version_mismatch", "hal_version_mismatch"]
    assert ("budget is 0.001 ms" in causes[0], "Only here" in causes[2], "Only here" in causes[3]) == (
        True,
        False,
        True,
    )
    assert "Passed over npu: It failed." in page.inner_text("#detail")


def test_a_suite_s_groups_waivers_and_choices(open_page, width):
    page = open_page(FIXTURES / "suite", width)

    assert (texts(page, "#changes .waived")[0], count(page, "#changes .regression")) == ("waived regression", 0)
    assert "The vendor has been told" in page.inner_text("#changes")
    assert "group all" in page.inner_text("#matrix th[scope=row]")
    assert "5.19 ms, slower than CPU" in texts(page, "#matrix button")
    assert "refused" in page.inner_text("#support tr:has(th:text-is('PRELU'))")
    assert (count(page, "#best td b"), fits(page)) == (2, True)


def test_the_cpu_s_time_and_a_dataset(open_page, width):
    dataset = DatasetCheck(200, 1, (SampleError("cat.jpg", 0.5, "is far off"),), 0.99, Accuracy(0.905, 0.91, None))
    page = open_page(
        edited(
            FIXTURES / "measured",
            lambda results: [replace(results[0], output=replace(results[0].output, dataset=dataset))],
        ),
        width,
    )

    bars = page.locator(".latency .bar title").all_text_contents()
    assert (
        sum(int(text.split()[0]) for text in bars)
        == droidai.report(FIXTURES / "measured").results[0].latency_ms.samples
    )
    assert [count(page, f".latency .{each}") for each in ("process", "interval", "cpu-mark", "cpu-interval")] == [
        2,
        1,
        1,
        1,
    ]
    _, value, interval = texts(page, ".figures tr:has-text('on the CPU') td")
    assert (value, " to " in interval) == ("0.15 ms", True)
    assert all(
        text[-2:] in ("ms", "MB") or text.endswith("\N{MULTIPLICATION SIGN}")
        for text in texts(page, ".figures td:nth-child(2)")
    )
    assert "90.5% on this delegate, 91.0% on the CPU" in page.inner_text("#detail")
    assert texts(page, ".worst td") == ["cat.jpg", "0.5", "is far off"]


def test_a_dataset_s_worst_samples_fit_their_panel(open_page, width):
    page = open_page(FIXTURES / "dataset", width)

    table, panel = (page.locator(each).bounding_box() for each in (".worst", "#detail"))
    assert table["x"] + table["width"] <= panel["x"] + panel["width"]


def test_a_tuning_opens_on_its_winner_with_options_as_they_are_typed(open_page, width):
    page = open_page(FIXTURES / "tune", width)

    (choice,) = droidai.report(FIXTURES / "tune").choices
    assert page.inner_text("#matrix [aria-current]") == f"{choice.p50_ms:.2f} ms"
    assert "fp16=true threads=1 preference=sustained_speed" in page.inner_text("#matrix")
    assert [each.strip() for each in texts(page, ".chip")] == ["4 passed", "1 not counted"]


def test_long_names_can_be_told_apart(open_page, width):
    names = [f"{'efficientdet_lite_' * 5}{ending}.tflite" for ending in ("int8", "fp16")]
    page = open_page(
        edited(
            DEMO, lambda results: [replace(results[0], model=replace(results[0].model, name=each)) for each in names]
        ),
        width,
    )

    heads = page.eval_on_selector_all(
        "#matrix [scope=row]", "all => all.map(h => [h.firstChild.data, h.scrollWidth <= h.clientWidth])"
    )
    assert (heads, fits(page)) == ([[name, True] for name in names], True)


def test_print_shows_everything(open_page, width):
    page = open_page(DEMO, width)

    page.emulate_media(media="print")

    page.wait_for_selector("#printed h3")
    assert count(page, "#printed h3") == sum(each.verdict != "skipped" for each in droidai.report(DEMO).results)
    assert not page.eval_on_selector_all(
        ".scroll", "all => all.some(each => each.scrollHeight > each.clientHeight + 1)"
    )
    assert page.locator("#best details p").first.is_visible() or page.eval_on_selector(
        "#best details p", "p => p.checkVisibility()"
    )
    assert page.eval_on_selector("#matrix", "matrix => matrix.scrollWidth <= innerWidth")


def test_a_sweep_opens_on_its_matrix_by_phone(open_page, width):
    def sweep(results):
        good, refused = (
            results[0],
            next(each for each in results if each.verdict == "cpu_fallback" and "unsupported_op" in each.causes),
        )
        twin = replace(good.device, serial="twin")
        rows = [("ADD", good), ("MUL", replace(refused, requested="nnapi", device=good.device))]
        rows.append(("ADD", replace(good, device=twin, output=replace(good.output, status="wrong"))))
        return as_sweep([replace(each, model=replace(each.model, name=f"{op} float32")) for op, each in rows])

    page = open_page(edited(DEMO, sweep, "ops", cells=cells_of), width)

    assert is_in_view(page, "#support td.taken")
    assert [text.split(",")[0] for text in texts(page, "#support [scope=col]")] == ["snapdragon", "twin"]
    assert [text.split()[-1] for text in texts(page, "#support a")] == ["taken", "wrong", "refused"]
    colours = page.eval_on_selector_all(
        "#support td:has(a)", "all => all.map(each => getComputedStyle(each).backgroundColor)"
    )
    assert len(set(colours)) == 3
    page.focus("#support .wrong a")
    page.keyboard.press("Enter")
    assert ("on twin" in page.inner_text("#detail h3"), is_in_view(page, "#detail h3")) == (True, True)


def test_a_repair_and_a_tuning_come_first(open_page, width):
    def repairs(results):
        rewrite = TriedRewrite("prelu", "PRELU from RELU", "PRELU", 7, True, True, 0)
        sides = {"before": (next(each for each in results if each.verdict == "partial"),), "after": (results[0],)}
        return [
            Repair(
                model=results[0].model,
                path="x.tflite",
                summary="Repaired.",
                rewrites=(rewrite,),
                bytes_before=1,
                bytes_after=2,
                **sides,
            )
        ]

    repaired = open_page(edited(DEMO, list, "fix", repairs=repairs), width)
    tuned = open_page(edited(DEMO, list, "tune", choices=choices_of), width)

    assert [row.split()[0] for row in texts(repaired, "#repair tr:has(td)")] == ["before", "after"]
    assert ("PRELU x7" in repaired.inner_text("#repair"), is_in_view(repaired, "#repair h2")) == (True, True)
    assert is_in_view(tuned, "#best h2")
    tuned.focus("#best summary:text('In the app')")
    tuned.keyboard.press("Enter")
    assert "\nval interpreter" in tuned.inner_text("#best details[open]")


def test_a_language_model_s_figures_and_text(open_page, width, tmp_path):
    page = open_page(recordings.replay(FIXTURES / "evidence/llm_on_gpu.zip", tmp_path / "llm"), width)

    figures = dict(row.split("\t")[:2] for row in texts(page, ".figures tr"))
    assert [figures[each].split()[1] for each in ("Prefill", "Decoding", "First token")] == [
        "tokens/s",
        "tokens/s",
        "ms",
    ]
    assert ("p50" in figures, "defghijklmno" in page.inner_text("#detail")) == (False, True)
    assert all("tokens/s" in text for text in texts(page, "#matrix button"))


def test_a_trend_s_charts(open_page, width):
    result, generator = droidai.report(DEMO).results[0], np.random.default_rng(0)
    result = replace(result, model=replace(result.model, name=HOSTILE))
    nights = [
        Digest("2027", (noisy(result, generator, 10, 1 + 0.2 * (at > 5)),) if at != 2 else ()) for at in range(10)
    ]

    page = open_page(trend_page(trend_of([Path(f"night-{at}") for at in range(10)], nights)), width)

    assert page.inner_text(".event").startswith("In run night-6: p50 went from")
    assert texts(page, "figcaption b")[:2] == ["p50", "Load time"]
    assert (page.get_attribute(".course", "d").count("M"), count(page, ".change")) == (2, 1)
    assert (count(page, "img, script"), fits(page), page.inner_text("h1").startswith("Failed")) == (0, True, True)


def test_names_and_log_lines_stay_text(open_page, hostile):
    page = open_page(hostile)

    page.click("#causes .cause:has-text('native_crash') a")

    assert (count(page, "img"), count(page, "script")) == (0, 2)
    assert page.text_content("#detail h3").count(HOSTILE) == 2
    assert "<img src=x onerror=alert(1)>" in page.inner_text("#causes pre")
