"""What each kind of finding shows, in the terminal, Markdown and JUnit."""

import re
import subprocess
import sys
from xml.etree import ElementTree

import pytest

import sample_findings as samples
from firstbad.commands.bisect.finding import Step
from firstbad.commands.qualify.finding import Entry, QualifyFinding
from firstbad.output import html, junit, markdown, terminal
from firstbad.output.formats import render
from firstbad.output.parts import group_letter

every_sample = pytest.mark.parametrize("make", samples.SAMPLES)


def screen(finding, width=200):
    return terminal.render(finding, colour=False, width=width)


def lines(finding, width=200):
    return [" ".join(line.split()) for line in screen(finding, width).splitlines()]


def suite(finding):
    return ElementTree.fromstring(junit.render(finding)).find("testsuite")


@every_sample
def test_every_report_leads_with_the_summary(make):
    finding = make()
    assert screen(finding).startswith(finding.summary + "\n")
    assert markdown.render(finding).startswith(f"**{finding.summary}**\n")
    assert f"<h1>{finding.summary}</h1>" in html.render(finding)
    assert suite(finding).findtext("system-out") == finding.summary


@every_sample
@pytest.mark.parametrize("render", [screen, markdown.render, html.render, junit.render])
def test_a_finding_renders_without_its_runs_or_optional_parts(make, render):
    finding = make()
    fields = type(finding).model_fields
    bare = type(finding)(**{name: getattr(finding, name) for name in fields if fields[name].is_required()})
    finding.runs = []
    assert finding.summary in render(finding)
    assert render(bare).strip()


@every_sample
@pytest.mark.parametrize("width", [80, 120])
def test_only_commands_and_quoted_output_pass_the_screens_edge(make, width):
    too_long = [line for line in screen(make(), width).splitlines() if len(line) > width]
    assert [line for line in too_long if not line.startswith(("  firstbad ", "| "))] == []


@every_sample
def test_colour_adds_nothing_but_colour(make):
    coloured = terminal.render(make(), colour=True, width=80)
    assert "\x1b[" in coloured
    assert re.sub(r"\x1b\[\d+m", "", coloured) == screen(make(), 80)


def test_the_terminal_view_imports_nothing_heavy():
    script = "import sys, firstbad.output.terminal; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"jinja2", "numpy", "scipy", "rich"} & set(modules)


def test_a_bisection_lists_the_builds_that_ran_in_order():
    shown = lines(samples.bisect())
    builds = [line.split()[0] for line in shown if " 3.10.14 " in line]
    assert builds == ["2.0.0", "2.2.0", "2.4.0", "2.5.0", "2.6.1", "2.7.2", "2.8.0", "2.10.0"]
    assert f"2.5.0 2023-06-08 3.10.14 bad 1 first bad {samples.BUG}" in shown
    assert f"2.6.1 (yanked) 2023-07-24 3.10.14 bad 1 {samples.BUG}" in shown


@pytest.mark.parametrize(
    ("make", "line"),
    [
        (samples.fine_bisect, "2.4.0 2023-04-25 3.10.14 good 1 last good"),
        (samples.fine_bisect, f"commit:8e41d07c5a8e 3.10.14 bad 2 (1 bad) first bad {samples.BUG}"),
        (samples.fine_bisect, "first bad 8e41d07c5a8e 2023-05-02 #34567 Add Torch encoders"),
        (
            samples.fine_bisect,
            "Effect: time goes from 2 s to 3 s: 1.5x (95% interval 1.4x to 1.6x, p = 0.001)",
        ),
        (samples.fine_bisect, "Confidence: over 99.9%"),
        (samples.fine_bisect, "Untested: 2.4.1"),
        (samples.fine_bisect, f"2.0.0 {samples.OTHER}"),
        (samples.matrix, "ray python torch=absent torch=1.12.1"),
        (samples.matrix, "2.5.1 3.10 fail A pass"),
        (samples.matrix, f"A 2 {samples.BUG}"),
        (samples.matrix, "3 python=3.11, torch=1.12.1 torch 1.12.1 has no wheel for Python 3.11"),
        (samples.dry_run, "Total: 834.9 MB in 2 files, and 1 of unknown size"),
        (samples.diff, "loss 0.125 NaN"),
        (samples.diff, "w['fc'] 0.25 0.5 (4, 2) float32 0.25"),
        (samples.diff, "| + base = nn.Module"),
        (samples.diff, "gym absent 0.23.1"),
        (samples.confirm, f"| {samples.OTHER}"),
        (samples.qualify, "A repros/tf2_encoder.py python=3.9 regression 2.5.0rc1"),
        (samples.qualify, f"repros/a2c_entropy.py python=3.9 fails differently {samples.OTHER}"),
        (samples.drift, "Due to: gym 0.25.2 -> 0.26.0 (dependency)"),
        (samples.single_run, "| algo = config.build()"),
        (samples.imported, "- The code block uses MyEnv and never defines it."),
    ],
)
def test_the_screen_shows(make, line):
    assert line in lines(make())


def test_suspects_diffs_are_for_documents_not_the_screen():
    assert "base = nn.Module" not in screen(samples.bisect())
    assert "+    base = nn.Module" in markdown.render(samples.bisect())


def test_a_grid_that_is_too_wide_gets_a_row_for_each_cell():
    assert "2.5.1 3.10 absent fail A" in lines(samples.matrix(), width=45)


def test_a_cell_that_a_covering_set_left_out_is_marked():
    finding = samples.matrix()
    del finding.cells[0]
    assert "2.4.0 3.10 not run pass" in lines(finding)


def test_group_letters_go_past_z():
    assert [group_letter(group) for group in (0, 25, 26, 27, 702)] == ["A", "Z", "AA", "AB", "AAA"]


def test_a_long_bisection_fits_a_comment_and_keeps_its_edges():
    finding = samples.bisect()
    finding.stages[0].steps[:0] = [Step(build=f"1.{n}", verdict="unknown", runs=[0]) for n in range(3000)]
    text = markdown.render(finding)
    assert len(text) <= markdown.COMMENT_LIMIT
    assert "more rows cut to fit" in text
    for shown in (text, screen(finding)):
        assert re.search(r"2\.5\.0 .* first bad", shown)
        assert finding.repeat in shown


def test_sections_are_dropped_where_cutting_tables_is_not_enough():
    finding = samples.fine_bisect()
    finding.changes *= 300
    text = markdown.render(finding)
    assert len(text) <= markdown.COMMENT_LIMIT
    assert "Some sections are cut" in text
    assert finding.repeat in text


def test_a_large_qualification_fits_a_comment():
    finding = samples.qualify()
    finding.untested = [Entry(repro=f"test_{n}", reason="\u754c" * 280) for n in range(3000)]
    text = markdown.render(finding)
    assert len(text.encode()) <= markdown.COMMENT_LIMIT
    assert "more rows cut to fit" in text


def test_junit_has_a_case_for_each_entry_of_a_qualification():
    tests = suite(samples.qualify())
    results = {
        case.get("name").removeprefix("repros/"): [(child.tag, child.get("message")) for child in case]
        for case in tests.iter("testcase")
    }
    assert (tests.get("tests"), tests.get("failures"), tests.get("skipped")) == ("14", "2", "8")
    assert results["tf2_encoder.py[python=3.9]"] == [
        ("failure", f"regression: {samples.BUG}; first bad build 2.5.0rc1")
    ]
    assert results["sac_gpu.py[python=3.9]"] == [("skipped", "untested: needs a GPU")]
    assert results["gym_spaces.py[python=3.9]"] == results["ppo_cartpole.py[python=3.9]"] == []


def test_junit_has_a_case_for_each_cell_of_a_matrix():
    tests = suite(samples.matrix())
    assert (tests.get("tests"), tests.get("failures"), tests.get("skipped")) == ("12", "3", "3")
    assert "config.build()" in tests.findtext("testcase/failure")


@every_sample
@pytest.mark.parametrize("status", [1, 3])
def test_junit_is_never_green_when_the_command_was_not(make, status):
    finding = make()
    finding.exit_status = status
    if isinstance(finding, QualifyFinding):
        finding.regressions = []
    tests = suite(finding)
    red = tests.findall("testcase/failure") + tests.findall("testcase/error")
    assert len(red) == int(tests.get("failures")) + int(tests.get("errors")) > 0


@pytest.mark.parametrize(
    ("keys", "decision"),
    [
        ({}, "Go"),
        ({"exit_status": 1}, "No-go"),
        ({"exit_status": 3}, "No-go"),
        ({"complete": False}, "No-go"),
        ({"shard": "1/2"}, "Wait for the other shards"),
    ],
)
def test_only_a_whole_qualification_that_passes_is_a_go(keys, decision):
    finding = QualifyFinding(package="ray", baseline="1", candidate="2", **keys)
    assert f"Decision: {decision}\n" in render(finding, "text")
    assert f'<strong id="decision">{decision}</strong>' in render(finding, "html")
    assert f'name="decision" value="{decision}"' in render(finding, "junit")


def test_a_long_patch_stands_whole_in_a_job_summary():
    finding = samples.release_gate()
    finding.causes[0].patch.diff += "".join(f"+line {number}\n" for number in range(200))
    assert finding.causes[0].patch.diff in markdown.render(finding)
