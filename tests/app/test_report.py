"""The report in a real browser, and users' text wherever it is shown."""

import os
import shutil
import sys
from pathlib import Path

import openpyxl
import pytest
from selenium import webdriver
from selenium.webdriver import Keys

import upheld

NASTY = ["</script><script>document.title='run'</script>", "=1+1", "\x1b[2J\x1b]0;title\x07", "' onfocus='x", "$x^$"]


@pytest.fixture(scope="module")
def browser(program):
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium")
    for flag in (
        "headless",
        "disable-gpu",
        "no-first-run",
        "disable-background-networking",
        "disable-component-update",
    ):
        options.add_argument(f"--{flag}")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver"))) as driver:
        yield driver


def texts(browser, selector):
    return [each.text for each in browser.find_elements("css selector", selector)]


def test_the_demos_report_steps_through_history_by_keyboard_and_loads_nothing(browser, tmp_path):
    demo = upheld.demo(tmp_path / "demo", quiet=True)
    browser.get(Path(demo.report).as_uri())
    assert [each.split()[0] for each in texts(browser, ".claim .tag")] == ["OPEN"] * 3
    assert "vendor-a\nREVOKED" in texts(browser, ".box")
    webdriver.ActionChains(browser).send_keys(Keys.TAB * 4, Keys.LEFT * 3).perform()
    assert texts(browser, "#caption")[0].startswith(f"Event {demo.admitted},")
    assert [each.split()[0] for each in texts(browser, ".claim .tag")] == ["ADMIT"] * 3
    assert "vendor-a\nin force" in texts(browser, ".box")
    assert browser.execute_script("return performance.getEntriesByType('resource')") == browser.get_log("browser") == []
    with upheld.open(demo.ledger) as book:
        assert texts(browser, "pre")[0] == book.checkpoint().strip()
    browser.set_window_size(400, 800)
    assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")


@pytest.fixture
def nasty(book):
    for name in NASTY:
        book.declare(
            {
                "premises": {name: name},
                "populations": {"all": {"file": {"id": NASTY}, "id": "id"}},
                "channels": {"loss": {"type": "binary"}},
                "claims": {name: {"that": "mean(loss) <= 0.9"}},
                "gates": {f"gate {name}": {"actions": NASTY, "threshold": 0, "independent": name}},
            }
        )
        book.gate(f"gate {name}", {"case": name, "opinions": [{"source": each, "vote": name} for each in NASTY]})
        book.observe({name: 0}, channel="loss", premises=name)
        book.check(record=True)
        book.revoke(name, reason=name)
    return book


def test_users_text_stays_text_in_the_page(browser, nasty, tmp_path):
    nasty.report(tmp_path / "page.html")
    browser.get((tmp_path / "page.html").as_uri())
    assert texts(browser, ".claim h3") == [each.replace("\x1b", "\\x1b").replace("\x07", "\\x07") for each in NASTY]
    assert len(texts(browser, "script, [onfocus]")) == 1 and browser.title != "run" and browser.get_log("browser") == []


def test_users_text_stays_text_in_terminals_and_spreadsheets(nasty, run, tmp_path):
    for line in ("status", "log", "impact", "diff 1", "verify", "view cases", "view observations", "explain =1+1"):
        for mode in ("", "--json"):
            assert not set(run(f"{line} {mode}").out) & {"\x1b", "\x07"}
    run("view observations -o view.xlsx")
    run("explain =1+1 --worlds worlds.csv")
    assert {cell.data_type for row in openpyxl.load_workbook(tmp_path / "view.xlsx").active for cell in row} == {
        "s",
        "b",
    }
    assert "\n'=1+1," in (tmp_path / "worlds.csv").read_text()


def test_a_report_needs_no_claim_and_no_signing_key(book, run, tmp_path):
    shutil.rmtree(tmp_path / "keys")
    run("report -o page.html")
    assert "Checkpoint, unsigned" in (tmp_path / "page.html").read_text()
    assert "--force" in run("report -o page.html", 2).err


def test_the_demo_replaces_only_its_own_files(run, tmp_path):
    assert "verified" in run("demo").out
    (tmp_path / "upheld-demo" / "mine.txt").write_text("keep")
    assert "--force" in run("demo", 2).err
    run("demo --force")
    assert (tmp_path / "upheld-demo" / "mine.txt").exists() and "never replaced" in run("demo . --force", 2).err


def test_progress_shows_on_a_terminal_and_not_in_a_pipe(book, run, monkeypatch):
    from upheld.replay import progress

    book.declare({"premises": dict.fromkeys("abc", "holds")})
    monkeypatch.setattr(progress, "monotonic", iter(range(0, 10**6, 5)).__next__)
    assert run("verify").err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "verifying" in run("verify").err
