"""A script's set-up is never the package's fault: it is repaired, or there is no answer and a remedy."""

import sys

import pytest

import firstbad
from firstbad.model import tags
from indexes import START
from users import BAD, CALL, GOOD, edges

pytestmark = pytest.mark.shared_environments

# The script's own resolver stands in for a sandbox with no network, so that nothing is looked up.
NO_NETWORK = "import socket\nraise socket.gaierror(-3, 'Temporary failure in name resolution')\n"
LACKS = [
    ("open('absent.csv')\n", "a file that is not there (absent.csv)", "beside the script"),
    ("open('.secret')\n", "a file that is not there (.secret)", "hidden files"),
    (NO_NETWORK, "a network", "--network"),
    ("import sys\nprint(sys.argv[1])\n", "an argument", "--arg"),
    ("import argparse\np = argparse.ArgumentParser()\np.add_argument('size')\np.parse_args()\n", "(size)", "--arg"),
    ("import os\nos.environ['TOKEN']\n", "variable (TOKEN)", "--env"),
    ("input()\n", "typed input", "no keyboard"),
    ("prnt(1)\n", "never defines (prnt)", "spelling"),
    ("import demo\ndemo.wrok()\n", "does not have (wrok)", "spelling"),
    ("from demo import wrok\nwrok()\n", "does not have (wrok)", "spelling"),
    ("import demo\ndemo.work(colour=1)\n", "does not have (colour)", "arguments"),
    ("import helper\n", "not installed (helper)", "--with"),
]


@pytest.mark.parametrize(("code", "lack", "remedy"), LACKS)
@pytest.mark.long_after(7)
def test_bisect_gives_no_answer_and_the_remedy(user, index, code, lack, remedy):
    index.history("demo", [GOOD, BAD])
    (user.folder / ".secret").write_text("")
    finding = user.bisect(user.script(code + CALL))
    assert (finding.exit_status, edges(finding)) == (3, (None,) * 4)
    assert lack in finding.summary
    assert remedy in finding.notes[0]


@pytest.mark.parametrize("code", ["open('absent.csv')\n", "prnt(1)\n"])
def test_no_other_command_gives_one(user, index, code):
    index.history("demo", [GOOD, BAD])
    script = user.script(code + CALL)
    findings = [
        firstbad.confirm(script, "1.1", user.options(bad="1.0")),
        firstbad.diff(script, "1.0", "1.1", user.options()),
        firstbad.matrix(script, user.options(axes={"demo": ["1.0", "1.1"]})),
        user.bisect(script, expect="melted"),
        user.bisect(script, bad="1.1"),
    ]
    for finding in findings:
        assert finding.exit_status == 3, finding.summary
        assert any("say so with --expect" in note for note in finding.notes), finding.summary


def test_run_cannot_judge_a_typo_unless_it_is_expected(user, index):
    index.history("demo", [GOOD])
    assert [user.run("prnt(1)", **given).verdict for given in ({}, {"expect": "prnt"})] == ["unknown", "bad"]


def test_a_fault_behind_the_bug_does_not_make_it_one_that_was_always_there(user, index):
    index.history("demo", [GOOD, GOOD, BAD, BAD])
    finding = user.bisect(user.script(CALL + "open('absent.csv')"))
    assert (finding.exit_status, "absent.csv" in finding.summary) == (3, True)


def test_a_search_stops_once_the_set_up_is_seen_to_stop_every_build(user, index):
    index.history("demo", [GOOD] * 12)
    assert len(user.bisect(user.script("prnt(1)"), quick=True).runs) == 3


def test_what_looks_like_set_up_is_the_bug_where_an_earlier_build_passes(user, index):
    index.history("demo", ["def work():\n    open('out', 'w').close()", "def work():\n    pass", ""])
    written = user.bisect(user.script(CALL + "open('out')"), range="<1.2", quick=True)
    removed = user.bisect(quick=True)
    assert (written.first_bad, removed.first_bad) == ("1.1", "1.2")


def test_a_build_that_is_too_old_has_no_bug_unless_it_is_named(user, index):
    index.history("demo", ["", "", GOOD])
    finding = user.bisect(quick=True)
    assert (finding.exit_status, "demo 1.1 is too old" in finding.summary) == (3, True)
    assert user.bisect(bad="1.1", quick=True).first_fixed == "1.2"


@pytest.mark.parametrize(
    ("members", "status"),
    [
        ("def grow(self):\n        self.size = 1", 0),
        ("def __getattr__(self, name):\n        return getattr(object(), name)", 0),
        ("pass", 3),
    ],
)
def test_an_attribute_that_an_object_lost_is_a_bug_and_one_that_it_never_had_is_not(user, index, members, status):
    index.history("demo", [f"class Box:\n    {members}", "class Box:\n    size = 1"])
    assert user.bisect(user.script("import demo\ndemo.Box().size"), quick=True).exit_status == status


def test_a_release_that_reaches_for_the_network_is_a_gap(user, index):
    index.history("demo", [GOOD, NO_NETWORK, BAD])
    finding = user.bisect(quick=True)
    assert (finding.last_good, finding.first_bad, finding.untested) == ("1.0", "1.2", ["1.1"])
    assert any(note.startswith("On demo 1.1, the script needs a network") for note in finding.notes)


@pytest.mark.parametrize(("late", "answer"), [(GOOD, ("1.4", "1.5", "1.5", None)), (BAD, (None,) * 4)])
def test_such_a_release_is_not_blamed_for_the_lack_of_a_pass_until_one_was_looked_for(user, index, late, answer):
    index.history("demo", [NO_NETWORK, BAD, BAD, BAD, late, BAD])
    finding = user.bisect(hints=False)
    assert edges(finding) == answer
    assert ("needs a network" in finding.summary) == (late == BAD)


BESIDE = {
    "data.csv": "1",
    "tables/one.csv": "1",
    "tables/.key": "",
    "tools/__init__.py": "from .inner import VALUE",
    "tools/inner.py": "import pkgutil\nVALUE = pkgutil.get_data('tools', 'value.txt')",
    "tools/value.txt": "1",
    "unrelated.txt": "",
    "results/old.txt": "",
}


@pytest.mark.parametrize(
    ("code", "given"),
    [
        ("open('data.csv')", {}),
        ("import glob\nassert glob.glob('*.csv')", {}),
        ("import os\nassert os.listdir(os.path.join(os.path.dirname(__file__), 'tables')) == ['one.csv']", {}),
        ("import tools\nassert tools.VALUE == b'1'", {}),
        ("import sys\nopen(sys.argv[1])", {"args": ["data.csv"]}),
        ("import os\nopen('dat' + 'a.csv')\nopen(os.path.abspath('table' + 's/one.csv'))", {}),
        ("import os\nos.mkdir('results')\nassert sorted(os.listdir()) == ['repro.py', 'result' + 's']", {}),
    ],
)
def test_what_lies_beside_the_script_is_brought_along(user, index, code, given):
    index.history("demo", [GOOD, BAD])
    for name, text in BESIDE.items():
        user.script(text, None, name=name)
    finding = user.bisect(user.script(f"{code}\n{CALL}"), quick=True, **given)
    assert (edges(finding)[:2], finding.signature.type) == (("1.0", "1.1"), "ValueError")


@pytest.mark.parametrize(("dependencies", "importer"), [(["demo"], CALL), (None, CALL), (["demo"], "import helper")])
def test_a_checkout_beside_the_script_does_not_hide_the_build(user, index, dependencies, importer):
    index.history("demo", [GOOD, BAD])
    for name, text in {"demo/__init__.py": GOOD, "pyproject.toml": "", "helper.py": CALL}.items():
        user.script(text, None, name=name)
    assert user.bisect(user.script(importer, dependencies), quick=True).first_bad == "1.1"


GUARDS = [
    "try:\n    import helper as aid\nexcept ImportError:\n    aid = None\nready = aid.ready\n",
    "try:\n    from helper import ready\nexcept ImportError:\n    ready = None\nready()\n",
    "try:\n    import helper\nexcept ImportError:\n    pass\nhelper.ready()\n",
    "try:\n    import helper\nexcept ImportError:\n    helper = None\nassert helper is not None\n",
]


@pytest.mark.parametrize("guard", GUARDS)
@pytest.mark.long_after(2)
def test_an_optional_package_that_is_silently_none_is_added(user, index, guard):
    index.publish("helper", "1", "ready = int")
    index.history("demo", [GOOD, guard + GOOD, guard + BAD, guard + GOOD])
    finding = user.bisect(quick=True)
    assert edges(finding) == ("1.1", "1.2", "1.2", "1.3")
    assert "demo 1.1: added helper, an optional package that the failing line uses" in finding.repairs


def test_an_optional_package_is_added_in_the_version_that_loads(user, index):
    index.publish("tensorflow-probability", "0.19", "ready = int")
    index.publish("tensorflow-probability", "0.20", "raise ImportError('it needs a newer TensorFlow')")
    index.publish("tensorflow", "2.11")
    index.publish("demo", "1.0", GUARDS[0].replace("helper", "tensorflow_probability"), requires=["tensorflow"])
    run = user.run("import demo")
    assert (run.outcome, run.versions["tensorflow-probability"]) == ("pass", "0.19")


def test_an_absent_framework_can_be_the_cause(user, index):
    index.publish("torch", "1", "ready = int")
    index.history("demo", [GOOD, GUARDS[0].replace("helper", "torch") + GOOD])
    assert user.bisect(quick=True).first_bad == "1.1"


def test_an_extra_that_the_error_asks_for_is_added(user, index):
    index.publish("helper", "1")
    code = "try:\n    import helper\nexcept ImportError:\n    raise RuntimeError('pip install \"demo[more]\"')\n"
    index.history("demo", [code + GOOD], requires=["helper; extra == 'more'"])
    assert user.run(CALL).repairs == ["added demo[more], which the error says to install"]


@pytest.mark.parametrize("bound", ["==1.4", "<2,>=1", "==1.*", "~=1.2"])
def test_a_package_is_added_at_the_version_that_the_error_asks_for(user, index, bound):
    index.publish("helper", "1.4", GOOD)
    index.publish("helper", "2.0", BAD)
    asking = f"raise RuntimeError('Run pip install helper{bound}.')"
    index.history("demo", [f"try:\n    from helper import work\nexcept ImportError:\n    {asking}\n"])
    run = user.run(CALL)
    assert (run.outcome, run.versions["helper"]) == ("pass", "1.4")


def test_a_dependency_from_before_the_interpreter_gives_way_to_the_real_bug(user, index):
    python = "{}.{}".format(*sys.version_info)
    appeared = (tags.python_release_date(sys.version_info.minor) - START.date()).days
    index.publish("helper", "1", "raise TypeError('not an acceptable base type')", day=appeared - 400)
    index.publish("helper", "2", day=appeared + 20)
    for number, code in enumerate([GOOD, BAD, GOOD]):
        index.publish("demo", f"1.{number}", f"import helper\n{code}", day=appeared - 300 + number, requires=["helper"])
    finding = user.bisect(python=python, quick=True)
    assert edges(finding) == ("1.0", "1.1", "1.1", "1.2")
    assert f"demo 1.0: took helper==2, as that day's release is older than Python {python}" in finding.repairs


@pytest.mark.parametrize(("where", "first_bad"), [("__init__", None), ("extra", "1.1")])
def test_a_failure_at_import_is_blamed_only_if_the_control_passes(user, index, where, first_bad):
    profile = user.script('controls = { demo = "import demo" }', None, name="demo.toml")
    files = {"demo/__init__.py": "", "demo/extra.py": ""}
    index.publish("demo", "1.0", files=files)
    index.publish("demo", "1.1", files=files | {f"demo/{where}.py": "raise OSError('no such symbol')"}, day=3)
    finding = user.bisect(user.script("import demo.extra"), profile=[profile], quick=True)
    assert (finding.first_bad, finding.exit_status) == (first_bad, 0 if first_bad else 3)
    assert [run.outcome for run in finding.runs if run.purpose == "control"] == ["pass" if first_bad else "fail"]
