"""How long the HTML report of 10,000 cells takes to open in Chromium."""

import shutil
import statistics
import tempfile
import time
from itertools import product
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from firstbad.commands.matrix.finding import MatrixCell, MatrixFinding
from firstbad.commands.qualify.finding import Entry, QualifyFinding
from firstbad.model.outcome import Signature
from firstbad.model.records import RunRecord
from firstbad.output import html
from firstbad.output.finding import Finding

BUG = Signature(type="AttributeError", message="'NoneType' object has no attribute 'Module'")
LOCK = {f"package-{number}": f"1.{number}.0" for number in range(78)}
LOG = "".join(f"iteration {number}: episode_reward_mean=21.5\n" for number in range(40))
AFTER_PAINT = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
FILTER = "byId('run').close(); byId('filter').value = '2.3.1 12'; byId('filter').dispatchEvent(new Event('input'))"


def make_run(ray: str, torch: str, fails: bool) -> RunRecord:
    return RunRecord(
        build=ray,
        versions={"ray": ray, "torch": torch, **LOCK},
        python="3.10.14",
        outcome="fail" if fails else "pass",
        verdict="bad" if fails else "good",
        signature=BUG if fails else None,
        seconds=4.7,
        cached=False,
        traceback=f"Traceback (most recent call last):\n{BUG}" if fails else "",
        log=LOG,
        repeat=f"firstbad run repro.py --on {ray} --with torch=={torch}",
    )


def square_matrix() -> Finding:
    """100 by 100, so every cell is on the page at once, and no two locks are alike."""
    axes = {"ray": [f"2.{n}.0" for n in range(100)], "torch": [f"1.{n}.0" for n in range(100)]}
    finding = MatrixFinding(summary="A large matrix.", axes=axes, groups=[BUG])
    for index, (ray, torch) in enumerate(product(*axes.values())):
        run = make_run(ray, torch, fails=index % 7 == 0)
        finding.runs.append(run)
        where, group = {"ray": ray, "torch": torch}, 0 if run.signature else None
        finding.cells.append(MatrixCell(axes=where, status=run.outcome, run=index, group=group))
    return finding


def long_qualification() -> Finding:
    """2,500 tests in 4 cells, each with two runs."""
    axes = {"torch": ["2.0.1", "2.1.2", "2.2.2", "2.3.1"]}
    finding = QualifyFinding(summary="A large suite.", package="ray", baseline="2.4.0", candidate="2.5.0", axes=axes)
    for test, torch in product(range(2500), axes["torch"]):
        fails, index = test % 7 == 0, len(finding.runs)
        finding.runs += [make_run("2.4.0", torch, fails=False), make_run("2.5.0", torch, fails)]
        entry = Entry(repro=f"test_{test}", axes={"torch": torch}, baseline=index, candidate=index + 1)
        entry.signature = BUG if fails else None
        (finding.regressions if fails else finding.passing).append(entry)
    return finding


def measure(browser: Browser, path: Path) -> tuple[float, float, float]:
    """Seconds until the page is painted, then until the details of a run are, and then until a filter's result is."""
    with browser.new_page() as page:
        start = time.perf_counter()
        page.goto(path.as_uri())
        page.evaluate(AFTER_PAINT)
        opened = time.perf_counter()
        page.evaluate("document.querySelector('.grid tr:not([hidden]) button').click()")
        page.evaluate(AFTER_PAINT)
        clicked = time.perf_counter()
        page.evaluate(FILTER)
        page.evaluate(AFTER_PAINT)
        return opened - start, clicked - opened, time.perf_counter() - clicked


def main() -> None:
    chromium = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if chromium is None:
        raise SystemExit("This benchmark needs Chromium or Chrome on PATH.")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])
        for make in (square_matrix, long_qualification):
            finding, path = make(), Path(folder, "report.html")
            start = time.perf_counter()
            path.write_text(html.render(finding), encoding="utf-8")
            written = time.perf_counter() - start
            opens, clicks, filters = zip(*(measure(browser, path) for _ in range(5)), strict=True)
            print(
                f"{make.__name__}, 10,000 cells: opens in {statistics.median(opens):.2f} s (median of 5), "
                f"first click {statistics.median(clicks):.2f} s, filter {statistics.median(filters):.2f} s, "
                f"{path.stat().st_size / 1e6:.1f} MB written in {written:.1f} s"
            )


if __name__ == "__main__":
    main()
