"""Scripts and reports from machines with more GPUs, CPUs or time, or with other versions."""

import shlex

import pytest

import firstbad
from users import BAD, GOOD, edges

pytestmark = pytest.mark.shared_environments

CALL = "```python\nimport demo\n\ndemo.work()\n```\n"
ERROR = "```\nValueError: the widget melted\n```\n"


def write(user, name, text):
    (user.folder / name).write_text(text)
    return user.folder / name


def test_a_script_that_asks_for_gpus_runs_on_the_cpu(user, index):
    index.history("demo", ["def work(num_gpus):\n    assert not num_gpus\n"])
    rules = [write(user, "demo.toml", '[[ports.gpu-settings]]\nkey = "num_gpus"\nvalue = "0"')]
    script = user.script("import demo\n\ndemo.work(num_gpus=4)\n")
    finding = firstbad.run(script, "1.0", user.options(profile=rules))
    assert (finding.exit_status, [each.new for each in finding.rewrites]) == (0, ["num_gpus=0"])
    assert "ran on the CPU" in " ".join(finding.notes)
    assert firstbad.run(script, "1.0", user.options(profile=rules, rewrite=False)).exit_status == 1


def test_a_release_that_counts_cpus_sees_enough(user, index):
    index.history("demo", ["import multiprocessing\ndef work(n):\n    assert multiprocessing.cpu_count() > n\n"] * 2)
    rules = [write(user, "demo.toml", "counts-cpus = \"<1.1\"\ncpu-requests = ['n=(\\d+)']")]
    code = "import demo\n\ndemo.work(n=200)\n"
    assert [user.run(code, on, profile=rules).outcome for on in ("1.0", "1.1")] == ["pass", "fail"]


@pytest.mark.long
def test_endless_training_is_good_once_past_the_failure_and_a_hang_is_not(user, index):
    index.history("demo", ["import time\ndef work():\n    time.sleep(1000)\n", BAD, GOOD])
    script = user.script(
        "import time, demo\n\nwhile True:\n    demo.work()\n    print('step', flush=True)\n    time.sleep(1)\n"
    )
    finding = user.bisect(script, bad="1.1", quick=True, timeout=24)
    assert edges(finding) == (None, "1.1", "1.1", "1.2")
    fixed = next(each for each in finding.runs if each.build == "1.2")
    assert ("well past the point" in fixed.reason, "--pass-after" in fixed.repeat) == (True, True)


def test_a_framework_is_installed_only_where_the_run_needs_it(user, index):
    index.publish("engine", "1.0", "power = 1")
    guarded = "try:\n    import engine\nexcept ImportError:\n    engine = None\n"
    index.history("demo", [f"{guarded}{GOOD}def train():\n    return engine.power\n"])
    fallback = '[imports]\ndemo = "demo"\n[[fallbacks]]\nmodule = "demo"\nadd = ["engine"]\nonly-at-need = true'
    rules = [write(user, "demo.toml", fallback), write(user, "engine.toml", "is-framework = true")]
    for call, has_engine in (("work", False), ("train", True)):
        script = user.script(f"import demo\n\ndemo.{call}()\n", dependencies=None)
        [run, *_] = firstbad.run(script, "1.0", user.options(profile=rules)).runs
        assert (run.outcome, "engine" in run.versions) == ("pass", has_engine)


def late_dependency(user, index):
    """The bug takes helper 1.1 or newer, which came after every release of demo."""
    index.publish("spice", "1.0")
    index.publish("spice", "2.0", day=50)
    for number in range(3):
        index.publish("helper", f"1.{number}", f"IS_HOT = {number > 0}", day=50 * number)
    melts = "import helper\ndef work():\n    if helper.IS_HOT:\n        raise ValueError('the widget melted')\n"
    index.history("demo", [GOOD, melts, GOOD], requires=["helper", "spice"])
    versions = "```\ndemo==1.1\nhelper==1.2\nspice==2.0\nunneeded==3.0\n```\n"
    return write(user, "report.md", CALL + ERROR + versions)


def test_the_reporters_versions_are_tried_unasked_and_the_deciding_one_is_named(user, index):
    report = late_dependency(user, index)
    finding = user.bisect(report, package="demo")
    assert edges(finding) == ("1.0", "1.1", "1.1", "1.2")
    assert (finding.decided_by.package, finding.decided_by.version) == ("helper", "1.1")
    assert "only with the reporter's" in finding.summary
    assert [each.verdict for each in finding.runs if each.build == "1.1" and each.purpose == "test"] == ["bad"]

    confirmed = firstbad.confirm(report, "1.2", user.options(package="demo"))
    assert (confirmed.status, confirmed.decided_by.package) == ("fixed", "helper")


def test_as_reported_takes_the_listed_versions_of_what_is_needed(user, index):
    report = late_dependency(user, index)
    assert user.type("run", report, "--package", "demo", "--on", "1.1").status == 0
    [run] = user.type("run", report, "--package", "demo", "--on", "1.1", "--as-reported", "--json").json["runs"]
    assert (run["verdict"], run["versions"]) == ("bad", {"demo": "1.1", "helper": "1.2", "spice": "2.0"})
    assert user.type(*shlex.split(run["repeat"])[1:], "--json").json["runs"][0]["versions"] == run["versions"]


def test_a_bug_that_shows_with_neither_set_of_dependencies_is_not_reproduced(user, index):
    report = late_dependency(user, index)
    report.write_text(report.read_text().replace("ValueError: the widget melted", "OSError: the disk is square"))
    finding = user.bisect(report, package="demo")
    assert (finding.exit_status, finding.decided_by) == (3, None)
    assert {each.versions["helper"] for each in finding.runs if each.purpose == "test"} == {"1.0"}
