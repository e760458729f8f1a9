"""Reports whose scripts never get to the bug: they hang, fail first, or need what a run does not get."""

import pytest

import firstbad
from firstbad.runner import jobs
from firstbad.sandbox import machine
from users import BAD, GOOD, OTHER, edges, report_of

pytestmark = pytest.mark.shared_environments

SUBSTITUTE = '''
[[ports.substitutes]]
instead-of = "a data set that it downloads"
why = "the data is made up"
met-by = "network"
only-for-errors = true
functions = 'demo\\.download'
code = """
def with_made_up_data(download):
    return lambda: [0]
"""
'''
DOWNLOAD = "def download():\n    raise OSError('Temporary failure in name resolution')\n"


def write(user, name, text):
    (user.folder / name).write_text(text)
    return user.folder / name


def bisect(user, code="import demo\ndemo.work()", profile="", version="1.1", **options):
    report, rules = write(user, "report.md", report_of(code, version)), write(user, "demo.toml", profile)
    return user.bisect(report, package="demo", quick=True, profile=[rules], **options)


@pytest.mark.parametrize(
    ("work", "outcome"),
    [
        ("import threading\ndef work():\n    threading.Event().wait()\n", "timeout"),
        ("import time\ndef work():\n    while True:\n        print('not yet')\n        time.sleep(0.2)\n", "timeout"),
        ("import time\ndef work():\n    while time.process_time() < 1.5:\n        pass\n", "pass"),
    ],
    ids=["waits", "polls", "works"],
)
def test_a_run_is_stopped_early_only_if_nothing_in_it_moves(user, index, monkeypatch, work, outcome):
    monkeypatch.setattr(jobs, "_IDLE_SECONDS", 0.6)
    monkeypatch.setattr(machine, "_IDLE_INTERVAL", 0.3)
    index.history("demo", [work])
    report = write(user, "report.md", report_of(version="1.0"))
    [run] = firstbad.run(report, "1.0", user.options(package="demo")).runs
    assert (run.outcome, "idle" in run.reason) == (outcome, outcome == "timeout")


def test_a_wait_that_the_script_asks_for_is_not_a_hang(user, index, monkeypatch):
    monkeypatch.setattr(jobs, "_IDLE_SECONDS", 0.3)
    monkeypatch.setattr(machine, "_IDLE_INTERVAL", 0.2)
    index.history("demo", [BAD])
    report = write(user, "report.md", report_of("import time, demo\ntime.sleep(1.5)\ndemo.work()", "1.0"))
    assert firstbad.run(report, "1.0", user.options(package="demo")).runs[0].verdict == "bad"


def test_one_run_gets_only_a_share_of_the_time_limit(user, index):
    index.history("demo", [BAD])
    assert "--timeout 100" in bisect(user, version="1.0", time_limit=300).runs[0].repeat
    assert "--timeout 250" in bisect(user, version="1.0", time_limit=300, timeout=250).runs[0].repeat


@pytest.mark.parametrize(
    ("code", "release", "words"),
    [
        ("import demo\ndemo.work()", OTHER, "No answer: the script fails in another way"),
        ("import demo\nopen('mine.csv')\ndemo.work()", BAD, "Cannot be run here: the script needs a file"),
        ("import demo\ndemo.download()", DOWNLOAD, "Cannot be run here: the script needs a network"),
        ("import demo\ndemo.work()", GOOD, "The bug was not reproduced"),
    ],
    ids=["another failure", "file", "network", "passes"],
)
def test_only_a_script_that_ran_to_its_end_is_not_reproduced(user, index, code, release, words):
    index.history("demo", [release])
    finding = bisect(user, code, version="1.0")
    assert (finding.exit_status, finding.summary[: len(words)]) == (3, words)


def test_a_pass_on_the_cpu_says_nothing_about_a_bug_on_the_gpu(user, index):
    index.history("demo", ["def work(num_gpus):\n    pass\n"])
    rules, code = '[[ports.gpu-settings]]\nkey = "num_gpus"\nvalue = "0"', "import demo\ndemo.work(num_gpus=1)"
    words = "Cannot be run here: the bug may need a GPU (the script has `num_gpus=1`)"
    assert bisect(user, code, rules, "1.0").summary.startswith(words)
    options = user.options(profile=[user.folder / "demo.toml"], bad="1.0")
    confirmed = firstbad.confirm(user.script(code), "1.0", options)
    assert (confirmed.status, confirmed.summary[: len(words)]) == ("inconclusive", words)


def test_a_certain_need_is_answered_with_no_run(user, index):
    index.history("demo", [GOOD, BAD])
    report = write(user, "report.md", report_of().replace("It melts", "It melts only on Windows"))
    [entry] = user.type("triage", report, "--package=demo", "--json").json["issues"]
    words = "Cannot be run here: the bug needs Windows (the title says `only on Windows`)."
    assert (entry["status"], entry["summary"]) == ("inconclusive", words)
    assert firstbad.confirm(report, "1.0", user.options(package="demo")).runs == []
    assert firstbad.confirm(report, "1.0", user.options(package="demo", bad="1.1")).status == "fixed"


def test_made_up_data_counts_only_if_the_reported_error_shows(user, index):
    index.history("demo", [DOWNLOAD + each for each in (GOOD, BAD, GOOD)])
    finding = bisect(user, "import demo\ndemo.download()\ndemo.work()", SUBSTITUTE)
    assert edges(finding) == ("1.0", "1.1", "1.1", "1.2")
    assert "the data is made up" in [each.why for each in finding.rewrites]
    finding = bisect(user, "import demo\ndemo.download()", SUBSTITUTE)
    assert finding.summary.startswith("Cannot be run here: the bug may need a data set that it downloads")


def test_releases_that_lack_what_the_script_uses_are_left_out(user, index):
    index.history("demo", ["", BAD, GOOD])
    finding = bisect(user, profile="arrivals = [{ name = 'work', matches = 'demo\\.work', release = '1.1' }]")
    assert (finding.first_fixed, {run.build for run in finding.runs}) == ("1.2", {"1.1", "1.2"})
    assert any("up to 1.0 lack work" in note for note in finding.notes)


def test_a_variable_chooses_the_backend_that_is_installed(user, index):
    for name in ("usual", "other"):
        index.publish(name, "1.0")
    index.history("demo", ["import os\n__import__(os.environ.get('ENGINE', 'usual'))\n"])
    rules = (
        "imports = { demo = 'demo' }\ndefault-framework = { demo = ['usual'] }\n"
        "[backends]\nvariable = 'ENGINE'\ndefault = 'usual'\npackages = { usual = ['usual'], other = ['other'] }"
    )
    options = user.options(profile=[write(user, "demo.toml", rules)], axes={"env.ENGINE": ["usual", "other"]})
    runs = firstbad.matrix(user.script("import demo\n", dependencies=None), options).runs
    assert {(run.env["ENGINE"], run.outcome, *sorted(run.versions)) for run in runs} == {
        ("usual", "pass", "demo", "usual"),
        ("other", "pass", "demo", "other"),
    }


def test_the_search_for_the_break_ends_at_a_release_that_lacks_a_name(user, index):
    index.history("demo", ["", "", "", "", "", BAD, GOOD])
    finding = bisect(user, version="1.5", jobs=1)
    assert (edges(finding), {run.build for run in finding.runs}) == ((None, "1.5", "1.5", "1.6"), {"1.4", "1.5", "1.6"})


def test_a_fault_that_raises_nothing_is_made_to_raise(user, index):
    slow = "STRICT = False\ndef work():\n    if STRICT:\n        raise LookupError('no fast path for widgets')\n"
    index.history("demo", [slow, GOOD])
    rule = (
        "[[quiet-faults]]\nreport = 'slow path'\nmatches = 'work'\nerror = 'LookupError'\nmodule = 'demo'\n"
        "code = 'import demo; demo.STRICT = True'\nwhy = 'it is strict'"
    )
    options = {"package": "demo", "quick": True, "profile": [write(user, "demo.toml", rule)]}
    text = "# Widgets take the slow path\n\ndemo version: 1.0\n\n```python\nimport demo\ndemo.work()\n```\n"
    finding = user.bisect(write(user, "report.md", text), **options)
    assert (finding.first_fixed, "it is strict" in [each.why for each in finding.rewrites]) == ("1.1", True)
    about_another_error = report_of(version="1.0").replace("It melts", "It melts on the slow path")
    assert user.bisect(write(user, "report.md", about_another_error), **options).exit_status == 3


def test_a_profile_ports_a_script_by_replacing_a_line(user, index):
    index.history("demo", [BAD, "class old:\n    work = staticmethod(lambda: 1)\n"])
    rule = "[[ports.lines]]\nold = '^import demo as (\\w+)'\nnew = 'from demo import old as \\1'\nwhen = ['demo>=1.1']"
    options = user.options(profile=[write(user, "demo.toml", rule)])
    finding = firstbad.run(user.script("import demo as d\n\nd.work()\n"), "1.1", options)
    assert (finding.exit_status, [each.new for each in finding.rewrites]) == (0, ["from demo import old as d"])


def test_each_run_of_a_hang_gets_a_smaller_share_of_the_time_limit(user, index):
    index.history("demo", [GOOD])
    profile = user.folder / "demo.toml"
    profile.write_text("memory-gb = 1")
    (user.folder / "report.md").write_text("# It hangs\n\n```python\nimport demo\ndemo.work()\n```\n")
    assert "--timeout 50" in user.bisect("report.md", profile=[profile], time_limit=300).runs[0].repeat


def test_confirm_is_inconclusive_about_a_script_that_fails_in_another_way(user, index):
    index.history("demo", [OTHER, OTHER])
    finding = firstbad.confirm(write(user, "report.md", report_of(version="1.0")), "1.1", user.options(package="demo"))
    assert (finding.status, "fails in another way" in finding.summary) == ("inconclusive", True)


def test_a_script_finds_its_folder_in_pwd(user, index):
    index.history("demo", [GOOD])
    script = write(user, "repro.py", "import os, demo\nassert os.environ['PWD'] == os.getcwd()\n")
    assert firstbad.run(script, "1.0", user.options()).runs[0].outcome == "pass"


@pytest.mark.parametrize(("title", "metric"), [("Memory leak in work", "memory"), ("Work is much slower", "time")])
def test_a_report_about_a_cost_is_told_to_measure_it(user, index, title, metric):
    index.history("demo", [GOOD])
    text = f"# {title}\n\ndemo version: 1.0\n\n```python\nimport demo\ndemo.work()\n```\n"
    finding = user.bisect(write(user, "report.md", text), package="demo", quick=True)
    assert (finding.exit_status, "which this search does not measure" in finding.summary) == (3, True)
    assert finding.notes[0].startswith(f"Pass --metric {metric}.")
