"""Scripts carried across the renames of small packages, by real runs."""

import shlex
from pathlib import Path

import pytest

import firstbad
from users import BAD, GOOD, OTHER, edges

pytestmark = pytest.mark.shared_environments

BOX = """
class Box:
    def __init__(self, size):
        self.size = size
        self.items = []

    def put(self, item):
        self.items.append(item)
        return len(self.items) <= self.size

    def take(self):
        return {taken}
"""
WORKING, BROKEN = BOX.format(taken="self.items.pop()"), BOX.format(taken="self.things.pop()")
USE = "from demo.old import Box\n\nbox = Box(2)\nbox.put(1)\nassert box.take() == 1\n"


def publish(index, *releases):
    """Each release maps its modules to their code."""
    for number, modules in enumerate(releases):
        files = {"demo/__init__.py": ""} | {f"demo/{name}.py": code for name, code in modules.items()}
        index.publish("demo", f"1.{number}", files=files, day=3 * number)


def profile(user, rules):
    path = user.folder / "demo.toml"
    path.write_text(f'name = "demo"\n{rules}')
    return [path]


def changes(finding):
    return [(each.old, each.new, sorted(each.builds)) for each in finding.rewrites]


def run(user, code, on, **given):
    return firstbad.run(user.script(code), on, user.options(**given))


def test_a_fix_is_found_beyond_a_move(user, index):
    publish(index, {"old": WORKING}, {"old": BROKEN}, {"new": BROKEN}, {"new": WORKING})
    finding = user.bisect(user.script(USE), bad="1.1")
    assert (edges(finding), finding.doubtful) == (("1.0", "1.1", "1.2", "1.3"), [])
    assert changes(finding) == [("demo.old.Box", "demo.new.Box", ["1.2", "1.3"])]
    assert "the same definition moved in 1.2" in firstbad.render(finding, "markdown")

    as_it_is = user.bisect(user.script(USE), bad="1.1", rewrite=False)
    assert (edges(as_it_is), as_it_is.rewrites) == (("1.0", "1.1", "1.1", None), [])


def test_a_break_is_found_before_a_move(user, index):
    publish(index, {"older": WORKING}, {"older": BROKEN}, {"old": BROKEN})
    assert edges(user.bisect(user.script(USE), bad="1.2"))[:2] == ("1.0", "1.1")


def test_an_unrelated_class_of_the_same_name_is_not_a_move_and_a_removal_is_not_a_fix(user, index):
    unrelated = "class Box:\n    def __init__(self, *_):\n        pass\n    put = take = lambda *_: 1\n"
    publish(index, {"old": WORKING}, {"old": BROKEN}, {"drawing": unrelated}, {"drawing": unrelated})
    finding = user.bisect(user.script(USE), bad="1.1")
    assert (edges(finding), finding.removed_in, finding.rewrites) == (("1.0", "1.1", "1.1", None), "1.2", [])
    assert "no fix was seen, and demo.old.Box was removed in 1.2" in finding.summary

    confirmed = firstbad.confirm(user.script(USE), "1.3", user.options(bad="1.1"))
    assert (confirmed.status, "removed in 1.2, which is no fix" in confirmed.summary) == ("inconclusive", True)


def test_a_name_that_is_not_there_yet_arrives(user, index):
    publish(index, {}, {}, {"old": BROKEN}, {"old": WORKING})
    finding = user.bisect(user.script(USE), bad="1.2")
    assert (edges(finding), finding.arrives_in) == ((None, "1.2", "1.2", "1.3"), "1.2")
    assert "demo.old.Box arrives in 1.2" in finding.summary


def test_an_edge_where_the_port_changes_is_doubtful_unless_a_build_runs_both_forms(user, index):
    publish(index, {"old": WORKING}, {"old": BROKEN}, {"new": WORKING})
    finding = user.bisect(user.script(USE), bad="1.1")
    assert (finding.first_fixed, finding.doubtful) == ("1.2", ["first_fixed"])
    assert "the fix is doubtful" in finding.summary
    confirmed = firstbad.confirm(user.script(USE), "1.2", user.options(bad="1.1"))
    assert (confirmed.status, confirmed.doubtful) == ("inconclusive", True)


def test_an_edge_stands_where_the_bad_build_fails_in_both_forms(user, index):
    publish(index, {"old": WORKING}, {"old": "from demo.new import Box", "new": BROKEN}, {"new": WORKING})
    finding = user.bisect(user.script(USE), bad="1.1")
    assert (finding.first_fixed, finding.doubtful) == ("1.2", [])
    assert "gives one result for both" in " ".join(finding.notes)


def test_a_port_that_cures_the_bug_gives_no_fix(user, index):
    renamed = GOOD.replace("work", "labour")
    index.history("demo", [GOOD, BAD + renamed, renamed])
    rules = profile(user, '[[ports.names]]\nold = "demo.work"\nnew = "demo.labour"')
    finding = user.bisect(bad="1.1", profile=rules)
    assert edges(finding) == ("1.0", "1.1", "1.1", None)
    assert "the port alone changes the result" in " ".join(finding.notes)


def test_a_rename_is_the_bug_where_the_user_says_so(user, index):
    publish(index, {"old": WORKING}, {"new": WORKING}, {"new": WORKING})
    for given in ({"bad": "1.2"}, {"expect": "No module named"}, {}):
        assert edges(user.bisect(user.script(USE), **given)) == ("1.0", "1.1", "1.2", None)


def test_the_builds_own_notice_comes_before_a_profile(user, index):
    code = """
def work(size=None, width=None, breadth=None):
    if size:
        raise ValueError("`work(size=..)` has been deprecated. Use `work(width=..)` instead.")
    assert width
"""
    index.history("demo", [code])
    rules = profile(user, '[[ports.words]]\nold = ["work(size)"]\nnew = ["work(breadth)"]')
    finding = run(user, "import demo\n\ndemo.work(size=1)\n", "1.0", profile=rules)
    assert (finding.exit_status, changes(finding)) == (0, [("work(size=)", "work(width=)", ["1.0"])])


def test_a_notice_in_an_earlier_wheel_is_followed(user, index):
    stub = 'def work():\n    "Deprecated: use `labour`."\n    return labour()\n'
    other = "def labour():\n    return sum([1])\n"
    index.history("demo", [stub + other, other])
    assert changes(run(user, "import demo\n\ndemo.work()\n", "1.1")) == [("demo.work", "demo.labour", ["1.1"])]


def test_another_failure_is_never_ported_but_is_named(user, index):
    index.history("demo", [GOOD, BAD, OTHER])
    finding = user.bisect(bad="1.1")
    assert (finding.first_fixed, finding.ports) == (None, [])
    assert "1.2 fails in another way, with TypeError: an unrelated slip" in finding.summary


def test_an_adapter_carries_a_change_of_shape(user, index):
    index.history("demo", ["def step():\n    return 1, False\n", "def step():\n    return 1, False, False\n"])
    rules = """
[[ports.adapters]]
when = ["demo>=1.1"]
symptom = "values to unpack"
results = 'demo\\.step'
code = "def as_a_pair(result):\\n    return result[0], any(result[1:])"
"""
    finding = run(user, "import demo\n\nvalue, done = demo.step()\nassert done\n", "1.1", profile=profile(user, rules))
    failure = finding.runs[0].signature
    assert (failure.type, changes(finding)) == ("AssertionError", [("", "as_a_pair(...)", ["1.1"])])
    assert failure.frames[-1].line == Path(finding.repro).read_text().split("\n").index("assert done") + 1


@pytest.mark.long
def test_the_ported_script_can_be_saved_and_each_run_repeated(user, index):
    publish(index, {"old": WORKING}, {"new": WORKING})
    script = user.script(USE)
    result = user.type("run", script, "--on", "1.1", "--save-ported", "ported.py", "--results", "out", "--json")
    ported = (user.folder / "ported.py").read_text()
    assert ported == script.read_text().replace("demo.old", "demo.new")
    assert user.type("report", "out/repro.run.json", "--ported", "1.1").stdout == ported
    assert user.type("report", "out/repro.run.json", "--rebuild", "1.1").stdout.endswith("python ported.py\n")
    assert [each["outcome"] for each in result.json["runs"]] == ["pass", "fail"]
    for each in result.json["runs"]:
        [again, *_] = user.type(*shlex.split(each["repeat"])[1:], "--json").json["runs"]
        assert (again["outcome"], again["cached"]) == (each["outcome"], True)

    refused = user.type("run", script, "--on", "1.1", "--save-ported", script.name)
    assert (refused.status, "would overwrite" in refused.stderr) == (2, True)
    assert "was not ported" in user.type("run", script, "--on", "1.0", "--save-ported", "none.py").stderr


def test_a_comparison_takes_a_rename_for_a_difference(user, index):
    publish(index, {"old": WORKING}, {"new": WORKING})
    assert not firstbad.diff(user.script(USE), "1.0", "1.1", user.options()).same


@pytest.mark.long
def test_merged_shards_keep_each_runs_port(user, index):
    publish(index, {"one": WORKING}, {"old": WORKING}, {"two": WORKING})
    script = user.script(USE)
    for shard in ("1/2", "2/2"):
        user.type("matrix", script, "--axis", "demo=1.0,1.2", "--shard", shard, "--results", "out")
    merged = user.type("report", *user.folder.glob("out/*.json"), "--format", "json").json
    ports = {each["build"]: merged["ports"][each["port"]] for each in merged["runs"] if each["purpose"] == "test"}
    assert ("demo.one" in ports["1.0"], "demo.two" in ports["1.2"], len(merged["rewrites"])) == (True, True, 2)


@pytest.mark.parametrize(
    "code",
    [
        "import demo.old\ndemo.old.Box(1)",
        "import demo.old as place\nplace.Box(1)",
        "from demo import old\nold.Box(1)",
        "from demo.old import Box as Crate, stays\nCrate(stays)",
        "from demo.old import (\n    Box,  # a comment\n    unused,\n)\nBox(1)",
        "def main():\n    from demo.old import Box; Box(1)\nmain()",
        "from demo.old import Box\nclass Mine(Box):\n    pass\nMine(1)",
    ],
)
def test_every_way_to_import_is_ported(user, index, code):
    publish(index, {"old": f"{WORKING}stays = 1\nunused = 2\n"}, {"old": "stays = 1", "new": WORKING})
    finding = run(user, code, "1.1")
    assert (finding.exit_status, len(finding.ports)) == (0, 1)
