"""The HTML report, in a real browser."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import sample_findings as samples
from firstbad.commands.qualify.finding import Entry
from firstbad.output import html, rebuild
from large_qualification import large_qualification

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("There is no Chromium or Chrome on PATH.")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path, args=FLAGS) as made,
    ):
        yield made


@pytest.fixture
def show(browser, tmp_path):
    """Open a finding's page. The test fails if the page logs an error or requests anything else."""
    path, complaints, requests = tmp_path / "report.html", [], set()

    def open_page(finding):
        path.write_text(html.render(finding), encoding="utf-8")
        page.goto(path.as_uri())
        return page

    with browser.new_page() as page:
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda complaint: complaints.append(complaint))
        page.on("request", lambda request: requests.add(request.url))
        yield open_page
    assert complaints == []
    assert requests == {path.as_uri()}


def detail(page, title):
    return page.locator("dialog details", has=page.get_by_text(title, exact=True)).locator("pre")


def test_a_release_on_the_timeline_leads_to_its_evidence(show):
    page = show(samples.bisect())
    expect(page.locator(".timeline .edge .flag")).to_have_text(["last good", "first bad", "last bad", "first fixed"])
    page.get_by_role("button", name="2.5.0: bad").click()
    expect(detail(page, "Traceback")).to_contain_text(str(samples.BUG))
    expect(detail(page, "Log")).to_contain_text("log of 2.5.0")
    expect(detail(page, "Log")).to_be_visible()
    expect(detail(page, "Repeat")).to_contain_text("--on 2.5.0")
    assert detail(page, "Lock").text_content() == "ray==2.5.0\nnumpy==1.24.3\ntensorflow==2.12.0\n"
    script = detail(page, "Rebuild without firstbad").text_content()
    assert script.splitlines() == rebuild.commands(samples.run("2.5.0"))
    page.get_by_role("button", name="Close").click()
    page.get_by_role("row", name="cross-check").get_by_role("button").click()
    expect(detail(page, "Log")).to_have_text("log of the cross-check")


def test_a_heat_map_works_by_keyboard(show):
    page = show(samples.matrix())
    for key in ("/", "Tab", "ArrowRight", "ArrowDown", "ArrowLeft", "Enter"):  # down skips an impossible cell
        page.keyboard.press(key)
    expect(page.locator("#run-facts")).to_contain_text("ray=2.5.1, python=3.10, torch=absent")
    expect(detail(page, "Log")).to_contain_text("log of 2.5.1")
    page.keyboard.press("Escape")
    expect(page.locator(".grid :focus")).to_have_text("fail A")
    page.keyboard.press("Tab")
    expect(page.locator(".grid :focus")).to_have_count(0)


def test_the_filter_finds_cells_by_failure_and_by_axis(show):
    page = show(samples.matrix())
    rows = page.locator(".grid tbody tr:visible")
    page.get_by_label("Filter").fill("attributeerror")
    expect(rows).to_have_count(2)
    page.get_by_label("Filter").fill("2.8.0 torch=absent")
    expect(rows.locator("td:not(.unmatched)")).to_have_text(["pass", "pass"])
    page.get_by_label("Filter").fill("nothing-like-it")
    expect(page.locator("#matches")).to_have_text("0 matching rows")
    page.get_by_label("Filter").fill("")
    expect(rows).to_have_count(6)


def test_a_cell_of_a_qualification_leads_to_both_sides(show):
    page = show(samples.qualify())
    page.locator(".grid").get_by_role("button", name="regression").first.click()
    expect(detail(page, "Log")).to_contain_text("log of 2.5.0")
    page.get_by_role("button", name="2.4.0: good").click()
    expect(detail(page, "Log")).to_contain_text("log of 2.4.0")


def test_a_long_table_shows_regressions_first_and_the_rest_on_demand(show):
    finding = samples.qualify()
    finding.passing += [Entry(repro=f"a_{n:03}.py", axes={"python": "3.9"}) for n in range(150)]
    page = show(finding)
    rows = page.locator(".grid tbody tr:visible")
    expect(rows).to_have_count(100)
    expect(rows.last).to_contain_text("tf2_encoder")
    page.get_by_label("Filter").fill("a_149")
    expect(rows).to_have_count(1)
    page.get_by_label("Filter").fill("")
    page.get_by_role("button", name="Show all 157 rows").click()
    expect(rows).to_have_count(157)


def section(page, title):
    return page.locator("section", has=page.locator("h2", has_text=title))


def test_a_qualification_opens_with_the_decision_the_causes_the_grid_and_the_gaps(show):
    page = show(large_qualification(tests=120))
    expect(page.locator("header > :first-child")).to_have_text("No-go")
    assert page.locator("main h2").all_text_contents()[1:7] == [
        "New since 2.5.0rc1",
        "Mended since 2.5.0rc1",
        "Group A (2 regressions, 2 new)",
        "Group B (8 regressions, 0 new): a change to Encoder.build (#34567)",
        "Results by cell",
        "Not tested",
    ]
    expect(section(page, "Group A")).to_contain_text("Only withtorch 2.16.0")
    expect(section(page, "Group B").locator(".added").last).to_contain_text("base = object")
    page.get_by_label("Filter").fill("nothing-like-it")  # the grid sums up, and is not filtered
    last_row = section(page, "Results by cell").locator("tbody tr:visible").last
    expect(last_row.locator("td")).to_have_text(["2.5.0rc2", "2.16.0", "3 regressions", "3 regressions"])
    page.get_by_label("Filter").fill("")
    page.get_by_role("button", name="Not tested").click()
    expect(section(page, "Not tested").get_by_role("row", name="48 needs a GPU")).to_be_in_viewport()


@pytest.mark.long
def test_a_qualification_of_10000_rows_can_be_searched_and_opened(show):
    page = show(large_qualification(tests=2500))
    assert page.locator(".grid td").count() == 10_000
    expect(page.locator("#decision")).to_be_in_viewport()
    rows = page.locator(".grid tbody tr:not([hidden])")
    page.locator("#filter").fill("test_2002 torch=2.16.0 python=3.12")
    expect(rows).to_have_count(1)
    rows.locator("td:not(.unmatched) button").click()
    expect(page.locator("#run-title")).to_have_text("tests/test_40.py::test_2002 on 2.5.0rc2")
    expect(page.locator("#run-facts")).to_contain_text("shapes cannot be multiplied")
    page.keyboard.press("Escape")
    page.locator("#filter").fill("")
    more = page.locator(".grid .more")
    for label, shown in [("1,000 more of", 1100), ("1,000 more of", 2100), ("all", 2500)]:
        expect(more).to_have_text(f"Show {label} 2,500 rows")
        more.click()
        expect(rows).to_have_count(shown)
    expect(more).to_be_hidden()


@pytest.mark.parametrize("make", samples.SAMPLES)
def test_markup_in_a_finding_stays_text(show, make):
    finding = samples.poisoned(make())
    page = show(finding)
    expect(page.locator("h1")).to_contain_text("<img src=x onerror=alert(1)>")
    if finding.runs:
        page.locator("[data-runs]").first.click()
        expect(detail(page, "Log")).to_contain_text("</script>")
    expect(page.locator("img, a, [onfocus]")).to_have_count(0)
    assert not {"\x1b", "\u202e"} & set(page.locator("body").inner_text())


def test_the_page_follows_the_colour_scheme(show):
    page = show(samples.matrix())
    expect(page.locator("header")).to_have_css("background-color", "rgb(255, 255, 255)")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("header")).not_to_have_css("background-color", "rgb(255, 255, 255)")


def test_a_log_that_many_runs_share_is_stored_once():
    assert html.render(samples.matrix()).count("log of 2.5.1") == 1
