"""No output replaces an input, or another output."""

import json
import signal
from pathlib import Path

import pytest

import firstbad
from firstbad.cli import main
from indexes import wheel
from sample_findings import bisect
from users import BAD, GOOD, report_of

WHEEL = "demo-2.0-py3-none-any.whl"
BUILDS = "--package demo --baseline 1.0 --candidate 1.1"


@pytest.fixture
def command(user, index, monkeypatch):
    """Run a command line in this process, which saves the start-up time."""
    index.history("demo", [GOOD, BAD])
    monkeypatch.setenv("UV_DEFAULT_INDEX", index.url)
    monkeypatch.setenv("FIRSTBAD_CACHE_DIR", str(user.cache))
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    return lambda line: main(line.split())


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file() and path.parts[0] != "cache"}


@pytest.mark.parametrize(
    "line",
    [
        "triage bug.md --markdown bug.md",
        "triage bug.md --html reports/../bug.md",
        "triage bug.md --junit soft.md",
        "triage soft.md --markdown bug.md",
        "triage bug.md --markdown hard.md",
        "triage reports --markdown reports/triage.md",
        "triage reports --results reports",
        "triage out/comments --results out",
        "triage --event event.json --sandbox auto --markdown event.json",
        "bisect bug.md --markdown bug.md",
        "bisect repro.py --html helper.py",
        "bisect repro.py --profile demo.toml --markdown demo.toml",
        "run repro.py --on 1.0 --save-ported data.txt",
        f"run repro.py --on {WHEEL} --junit {WHEEL}",
        "confirm repro.py --bad 1.1 --on ./checkout --markdown checkout/README.md",
        "diff repro.py 1.0 1.1 --markdown repro.py",
        "matrix repro.py --axis demo=1.0,1.1 --junit repro.py",
        "drift repro.py --good frozen.txt --markdown frozen.txt",
        "reduce repro.py --profile demo.toml -o demo.toml",
        "import bug.md -o bug.md --force",
        f"qualify repro.py {BUILDS} --junit pyproject.toml",
        f"qualify suite {BUILDS} --junit suite/one.py",
        f"hunt {BUILDS} --space space.toml --markdown space.toml",
        "report finding.json -o finding.json",
        "post finding.json --event event.json --markdown finding.json",
        "admit --event event.json -o issues --markdown event.json",
        "run repro.py --on 1.0 --markdown new --html new",
        "run repro.py --on 1.0 --markdown new --results new/below",
        "run repro.py --on 1.0 --markdown bug.md --html hard.md",
        "run repro.py --on 1.0 --results new --html new/repro.run.json",
        "triage bug.md --results new --html new/comments/bug.md",
        "reduce repro.py -o new.py --markdown new.py",
        "import bug.md --markdown bug_repro.py",
        f"hunt {BUILDS} -o new --markdown new",
    ],
)
def test_a_clash_is_refused_before_the_work(user, command, capsys, line):
    user.script("import demo, helper\nopen('data.txt')\ndemo.work()")
    user.script(name="suite/one.py")
    write(dict.fromkeys(["bug.md", "reports/triage.md", "out/comments/bug.md"], report_of()))
    write(dict.fromkeys(["helper.py", "data.txt", "demo.toml", "space.toml", "pyproject.toml"], "# Mine.\n"))
    write(dict.fromkeys(["checkout/README.md", "checkout/setup.py"], "# Mine.\n"))
    write({"frozen.txt": "demo==1.0\n", "finding.json": firstbad.render(bisect(), "json"), "event.json": "{}"})
    Path("soft.md").symlink_to("bug.md")
    Path("hard.md").hardlink_to("bug.md")
    Path(WHEEL).write_bytes(wheel("demo", "2.0", {"demo.py": GOOD})[1])
    before = contents()
    assert command(line) == 2
    assert "would overwrite" in capsys.readouterr().err
    assert contents() == before
    assert not list(user.cache.glob("store/*/locks/*"))


def test_the_api_refuses_too(user, index):
    index.history("demo", [GOOD, BAD])
    write({"bug.md": report_of()})
    with pytest.raises(firstbad.InputError, match="would overwrite"):
        firstbad.import_report("bug.md", "./bug.md", user.options(), force=True)
    assert Path("bug.md").read_text() == report_of()


def test_a_report_on_standard_input_is_an_input(user):
    write({"bug.md": report_of()})
    with Path("bug.md").open() as report, user.start("triage", "-", "--markdown", "bug.md", stdin=report) as process:
        assert "would overwrite" in process.communicate()[1]


def test_a_file_that_the_script_turns_out_to_need_is_an_input(user, command):
    user.script("import demo\nopen('atad'[::-1] + '.txt')")
    write({"data.txt": "Mine."})
    assert command("matrix repro.py --axis demo=1.0,1.1 --jobs 2 --markdown data.txt") == 2
    assert Path("data.txt").read_text() == "Mine."


@pytest.mark.parametrize("results", ["reports", "reports/out"])
def test_results_inside_the_folder_of_reports(command, capsys, results):
    write(dict.fromkeys(["reports/a.md", "reports/b.txt", "reports/.draft.md", "reports/c.pdf"], "It is slow."))
    line = f"triage reports --package demo --json --results {results} --html reports/page.html"
    assert command(line) == 0
    capsys.readouterr()
    assert command(line) == 0
    finding = json.loads(capsys.readouterr().out)
    assert [each["source"] for each in finding["issues"]] == ["reports/a.md", "reports/b.txt"]
    skipped = [f"{results}/{name}" for name in ("triage.json", "triage.md", "comments/a.md", "comments/b.md")]
    for name in [*skipped, "reports/page.html", "reports/.draft.md", "reports/c.pdf"]:
        assert name in " ".join(finding["notes"])


def test_reports_with_similar_names_get_a_comment_each(command):
    write(dict.fromkeys(["reports/a b.md", "reports/a_b.md", "reports/a_b_1.md"], "It is slow."))
    assert command("triage reports --package demo --results out") == 0
    assert len(list(Path("out/comments").iterdir())) == 3


def test_earlier_output_that_travels_with_the_script_may_be_written_again(user, command):
    user.script(settings='files = ["out/*"]')
    write({"out/data.txt": "Mine."})
    line = "run repro.py --on 1.0 --results out --markdown out/repro.run.md --html out/a.html --junit out/a.xml"
    assert [command(line), command(line)] == [0, 0]
    assert command("run repro.py --on 1.0 --markdown /dev/null --html /dev/null") == 0
