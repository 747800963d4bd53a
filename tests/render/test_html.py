"""The HTML report, in a real browser."""

import os
import shutil

import pytest

import droidai
from tests.support import FIXTURES, HOSTILE


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program and not os.environ.get("DROIDAI_REQUIRE_BROWSER"):
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as launched:
        yield launched


@pytest.fixture
def open_report(browser, tmp_path):
    """Any error, dialog or request for another file fails the test."""
    page, troubles, file = browser.new_page(), [], tmp_path / "report.html"
    page.on("pageerror", troubles.append)
    page.on("dialog", troubles.append)
    page.on("console", lambda message: troubles.append(message.text))
    page.on("request", lambda request: request.url == file.as_uri() or troubles.append(request.url))

    def show(folder):
        droidai.report(folder, html=file)
        page.goto(file.as_uri())
        return page

    yield show
    page.close()
    assert troubles == []


def count(page, selector):
    return page.locator(selector).count()


def test_the_matrix_and_its_filters(open_report):
    page = open_report(FIXTURES / "demo")
    assert (count(page, "#matrix button"), count(page, "#matrix tr"), count(page, "#matrix th[scope=col]")) == (
        21,
        4,
        7,
    )
    assert "Simulated phones" in page.inner_text("header")

    page.select_option("[name=delegate]", "nnapi")
    assert count(page, "#matrix button") == 7
    page.uncheck("[value=passed]")
    assert count(page, "#matrix button") == count(page, "#matrix button.failed") == 4
    page.fill("[name=text]", "HAL_version")
    page.select_option("[name=figure]", "share")
    assert page.locator("#matrix button").all_inner_texts() == ["\N{MULTIPLICATION X} 21%"]
    page.select_option("[name=soc]", "SM8650")
    assert page.inner_text("#shown") == "0 of 21 results"


def test_the_graph_is_coloured_by_where_each_op_ran(open_report):
    page = open_report(FIXTURES / "demo")

    page.click("#causes a:has-text('nnapi, old-hal')")

    page.wait_for_selector("#detail h3:has-text('old-hal')")
    assert [count(page, f".graph .{kind}") for kind in ("on-accelerator", "on-cpu", "dragged")] == [9, 7, 9]
    fills = page.eval_on_selector_all(".graph :is(circle, rect)", "marks => marks.map(m => getComputedStyle(m).fill)")
    assert len(set(fills)) == 3
    assert "PRELU" in page.text_content(".graph .on-cpu title")


def test_latency_outputs_and_the_culprit(open_report):
    page = open_report(FIXTURES / "measured")

    page.click("[data-job='0001']")
    bars = page.locator(".latency .bar title").all_text_contents()
    assert (
        sum(int(text.split()[0]) for text in bars)
        == droidai.report(FIXTURES / "measured").results[0].latency_ms.samples
    )
    assert count(page, ".latency .process") == 2
    page.click("#matrix button:has-text('wrong')")
    assert page.text_content(".graph .culprit title").startswith("1 PRELU")


def test_every_result_can_be_shown(open_report):
    page = open_report(FIXTURES / "failures")

    for button in page.locator("#matrix button").all():
        button.click()
        assert f"job {button.get_attribute('data-job')}" in page.inner_text("#detail")


def test_overviews(open_report):
    page = open_report(FIXTURES / "suite")

    assert "It was accelerated, and is partial" in page.inner_text("#changes")
    assert "refused" in page.inner_text("#support tr:has(th:text-is('PRELU'))")
    assert count(page, "#best td b") == 2


def test_a_sweep_s_matrix(virtual, open_report):
    page = open_report(droidai.ops(ops="ADD", virtual="int8-dsp", delegates="nnapi").folder)

    assert page.locator("#support td").all_inner_texts() == ["refused", "taken"]
    assert page.inner_text("h1").startswith("Passed")


def test_names_and_log_lines_stay_text(open_report, hostile):
    page = open_report(hostile)

    page.click("#causes .cause:has-text('native_crash') a")

    page.wait_for_selector("#detail pre")
    assert (count(page, "img"), count(page, "script")) == (0, 2)
    assert page.text_content("#detail h3").count(HOSTILE) == 2
    assert "<img src=x onerror=alert(1)>" in page.inner_text("#causes pre")
