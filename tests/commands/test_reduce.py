"""`firstbad reduce`, with real runs."""

import json

import pytest

import firstbad
from firstbad.repro.loading import without_block
from users import BAD, GOOD, dice, edges

pytestmark = pytest.mark.shared_environments

BUILDER = """
class Config:
    def __init__(self):
        self.values = {{}}
    def set(self, **values):
        self.values.update(values)
        return self
    def build(self):
        if "name" not in self.values:
            raise KeyError("name")
        if {is_bad} and self.values.get("mode") == "fast":
            raise ValueError("the widget melted")
"""
LONG = """\
import json
import demo

config = (
    demo.Config()
    .set(name="a", size=3)
    .set(rate=0.1, depth=2)
    .set(mode="fast", colour="red")
)
print(json.dumps(config.values))
config.build()
print("done")
"""
SHORT = 'import demo\n\nconfig = (\n    demo.Config()\n    .set(name="a")\n    .set(mode="fast")\n)\nconfig.build()\n'


def builders(index):
    index.history("demo", [BUILDER.format(is_bad=is_bad) for is_bad in (False, True)])


def reduce(user, code, **given):
    return firstbad.reduce(user.script(code), None, user.options(**{"bad": "1.1"} | given))


def script_code(finding):
    return without_block(finding.script).lstrip("\n")


def test_a_script_comes_down_to_what_its_bug_needs(user, index):
    builders(index)
    index.publish("helper", "1.0")
    source = user.script(LONG, dependencies=["demo", "helper"], settings='package = "demo"').read_text()
    finding = user.type("reduce", "repro.py", "--bad", "1.1", "--good", "1.0", "-o", "small.py", "--json").json
    assert finding["summary"] == (
        "The script is down from 11 to 7 lines, and shows the same bug on demo 1.1, and not on 1.0. "
        'It needs name="a" and mode="fast"; the other 4 settings do not matter.'
    )
    assert finding["script"] == (user.folder / "small.py").read_text()
    assert finding["script"].endswith(SHORT)
    assert (finding["requirements"], finding["after"]) == (["demo==1.1"], {"lines": 7, "tokens": 30})
    assert [finding["runs"][need["run"]]["outcome"] for need in finding["needs"]] == ["fail", "pass"]
    assert [(run["build"], run["verdict"]) for run in finding["runs"][:2]] == [("1.1", "bad"), ("1.0", "good")]
    assert (user.folder / "repro.py").read_text() == source
    assert edges(user.bisect(user.folder / "small.py", quick=True)) == ("1.0", "1.1", "1.1", None)

    stored = set(user.cache.glob("store/*/outcomes/*/*"))
    again = firstbad.reduce("repro.py", None, user.options(bad="1.1", good="1.0"))
    assert (again.script, set(user.cache.glob("store/*/outcomes/*/*"))) == (finding["script"], stored)


def test_a_good_build_is_looked_for_and_keeps_the_failure_a_bug(user, index):
    lookup = "def find(table, key):\n    if key not in table{}:\n        raise LookupError('no such key')\n"
    index.history("demo", [lookup.format(""), lookup.format("[1:]")])
    code = "import demo\ntable = ['http://a/?q=1', 'b']\ndemo.find(table, 'http://a/?q=1')\n"
    finding = reduce(user, code)
    assert (finding.good, script_code(finding)) == ("1.0", code.replace(", 'b'", ""))
    blind = reduce(user, code, good="")
    assert "table = []" in blind.script
    assert "may no longer show the bug" in blind.summary
    assert any("No good build" in note for note in blind.notes)


@pytest.mark.parametrize(
    ("check", "good"),
    [("assert total == 3", "1.0"), ("assert total == 3", ""), ("if total != 3:\n    raise RuntimeError('no')", "")],
)
@pytest.mark.long_after(1)
def test_a_wrong_value_stays_that_value(user, index, check, good):
    index.history("demo", ["def add(items):\n    return sum(items)", "def add(items):\n    return sum(items) + 1"])
    kept = f"items = []\nitems.append(3)\ntotal = demo.add(items)\n{check}\n"
    assert script_code(reduce(user, f"import demo, os\nos.getcwd()\n{kept}", good=good)) == f"import demo\n{kept}"


@pytest.mark.parametrize("given", [{}, {"expect": "is 2"}, {"watch": ["value"], "good": "1.0"}])
@pytest.mark.long_after(2)
def test_a_bug_that_raises_nothing(user, index, given):
    index.history("demo", [GOOD, GOOD.replace("1", "2")])
    code = "import demo, time\nprint(time.time_ns())\nvalue = demo.work()\nprint('it is', value)\nprint('bye')\n"
    rest = "" if "watch" in given else "print('it is', value)\n"
    assert script_code(reduce(user, code, **given)) == f"import demo\nvalue = demo.work()\n{rest}"


@pytest.mark.long
def test_a_hang_stays_in_the_same_call(user, index):
    index.history("demo", [GOOD, "import time\ndef work():\n    time.sleep(600)"])
    code = "import demo\nturns = 2\nwhile turns:\n    turns -= 1\ndemo.work()\n"
    assert script_code(reduce(user, code, timeout=2, quick=True)) == "import demo\ndemo.work()\n"


@pytest.mark.long
def test_a_flaky_bug_is_given_several_tries(user, index):
    index.history("demo", [GOOD, dice(index)])
    finding = reduce(user, "import demo\nabs(1)\ndemo.work()\n", network=True, good="1.0")
    assert script_code(finding) == "import demo\ndemo.work()\n"
    assert any("flaky" in note for note in finding.notes)


@pytest.mark.long
def test_a_cold_run_overrules_the_warm_ones(user, index):
    files = {
        "demo/__init__.py": "import time\ntime.sleep(1)\nhooks = []\ndef work():\n    return 1 / (1 - len(hooks))",
        "demo/plugin.py": "import demo\ndemo.hooks.append(1)",
    }
    index.publish("demo", "1.1", files=files)
    finding = reduce(user, "import demo\nfrom demo import plugin\nprint(1)\ndemo.work()\n", quick=True)
    assert script_code(finding) == "import demo\nfrom demo import plugin\ndemo.work()\n"
    assert finding.warm > 0
    assert any("cold runs alone" in note for note in finding.notes)


def test_an_interruption_gives_the_best_so_far(user, index):
    def interrupt(event):
        if event.text.startswith("Lines left"):
            raise KeyboardInterrupt

    builders(index)
    with pytest.raises(KeyboardInterrupt) as stop:
        firstbad.reduce(user.script(LONG), "small.py", user.options(bad="1.1", good=""), listener=interrupt)
    assert (stop.value.finding.complete, stop.value.finding.script) == (False, (user.folder / "small.py").read_text())
    assert firstbad.run("small.py", "1.1", user.options()).runs[0].signature.message == "the widget melted"


def test_the_time_limit_ends_the_search(user, index):
    index.history("demo", [GOOD, f"import time\ntime.sleep(1)\n{BAD}"])
    finding = reduce(user, "import demo\ndemo.work()\n", good="", time_limit=4)
    assert (finding.complete, finding.summary.startswith("Incomplete, as ")) == (False, True)


def test_a_report_and_a_notebook(user, index):
    index.history("demo", [GOOD, BAD])
    lines = ["import demo, os", "os.getcwd()", "demo.work()"]
    report = "With demo 1.1:\n\n```python\n" + "\n".join(lines) + "\n```\n\n```\nValueError: the widget melted\n```\n"
    cells = [
        {"cell_type": "code", "source": line, "metadata": {}, "outputs": [], "execution_count": 1} for line in lines
    ]
    book = {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}
    for name, text in (("report.md", report), ("book.ipynb", json.dumps(book))):
        (user.folder / name).write_text(text)
        finding = firstbad.reduce(name, None, user.options(package="demo", quick=True))
        assert (finding.bad, script_code(finding).split()) == ("1.1", ["import", "demo", "demo.work()"])


def test_no_answer_and_no_file_without_the_bug_or_a_passing_good_build(user, index):
    index.history("demo", [GOOD, BAD, BAD])
    for given, start in (({"bad": "1.0"}, "Not reproduced"), ({"bad": "1.2", "good": "1.1"}, "Nothing was reduced")):
        finding = firstbad.reduce(user.script(), "small.py", user.options(**given))
        assert (finding.exit_status, finding.script, finding.summary.startswith(start)) == (3, "", True)
    assert not (user.folder / "small.py").exists()


@pytest.mark.parametrize(("output", "message"), [("repro.py", "overwrite"), ("link.py", "overwrite"), (".", "Cannot")])
def test_the_input_is_never_overwritten(user, index, output, message):
    index.history("demo", [GOOD, BAD])
    (user.folder / "link.py").symlink_to(user.script())
    with pytest.raises(firstbad.InputError, match=message):
        firstbad.reduce("repro.py", output, user.options(bad="1.1"))
