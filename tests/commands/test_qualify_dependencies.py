"""`qualify --dependencies`: the package stays, and what it depends on moves."""

import shlex
import sys

import pytest

import firstbad
from firstbad import InputError
from firstbad.commands.merge import merge
from indexes import republish
from users import BAD, GOOD, OTHER

pytestmark = pytest.mark.shared_environments


def warn(user, target="newest", *paths, **given):
    options = user.options(**{"package": "demo", "quick": True, "jobs": 1, "dependencies": target} | given)
    return firstbad.qualify(paths or ["suite"], options=options)


def named(finding):
    """Each regression's dependencies, with their last good and first bad versions, and its bounds."""
    causes = {entry.repro.removeprefix("suite/"): finding.cause_of(entry) for entry in finding.regressions}
    return {
        repro: ([(each.package, each.last_good, each.version) for each in cause.dependencies], cause.bounds)
        for repro, cause in causes.items()
    }


def publish(user, requires=("helper",), **histories):
    """demo 1.0 of day 0, a script for each dependency, and that dependency's versions, ten days apart."""
    user.index.publish("demo", "1.0", "".join(f"import {name}\n" for name in histories), requires=requires)
    for name, versions in histories.items():
        for number, (version, code) in enumerate(versions.items()):
            user.index.publish(name, version, code, day=10 * number)
        user.script(f"import demo\ndemo.{name}.work()\n", name=f"suite/uses_{name}.py")


def test_a_break_names_the_dependency_its_first_bad_version_and_a_bound(user):
    helper, capped = {"2.0": GOOD, "2.1": GOOD, "2.2": BAD, "2.3": BAD}, {"1": GOOD, "2": BAD}
    publish(user, ["helper", "capped<2"], helper=helper, capped=capped)
    finding = warn(user)
    assert named(finding) == {"uses_helper.py": ([("helper", "2.1", "2.2")], ["helper<2.2"])}
    assert finding.summary == (
        "demo 1.0 with the newest dependencies has 1 regression (uses_helper.py), 1 passing. "
        "The cause is helper 2.2 (mended by helper<2.2)."
    )
    proof = finding.runs[finding.causes[0].proof]
    assert (finding.exit_status, proof.outcome, proof.versions["helper"]) == (1, "pass", "2.1")
    assert {run.versions["demo"] for run in finding.runs} == {"1.0"}
    assert "rule out: capped 2." in firstbad.render(finding, "text")
    for format in ("text", "markdown", "html", "junit"):
        assert "helper 2.2 (mended by helper" in firstbad.render(finding, format)


@pytest.mark.long
def test_each_break_gets_its_own_bound_also_in_shards(user):
    publish(user, ["helper", "second"], helper={"1": GOOD, "2": BAD}, second={"1": GOOD, "2": GOOD, "3": OTHER})
    user.script("import demo\ntry:\n    demo.helper.work()\nexcept ValueError:\n    {}['key']\n", name="suite/wraps.py")
    by_helper, by_second = ([("helper", "1", "2")], ["helper<2"]), ([("second", "2", "3")], ["second<3"])
    for finding in (warn(user), merge([warn(user, shard=f"{number}/3") for number in (1, 2, 3)])):
        assert named(finding) == {"uses_helper.py": by_helper, "wraps.py": by_helper, "uses_second.py": by_second}
        assert [finding.runs[cause.proof].outcome for cause in finding.causes] == ["pass", "pass"]
        assert [(each.package, each.new) for each in finding.upgrades] == [("helper", "2"), ("second", "3")]


@pytest.mark.long
def test_the_bound_also_keeps_out_an_earlier_version_that_fails_in_another_way(user):
    publish(user, helper={"1": GOOD, "2": GOOD, "3": OTHER, "4": BAD})
    assert named(warn(user)) == {"uses_helper.py": ([("helper", "2", "3")], ["helper<3"])}


@pytest.mark.long
def test_each_target_goes_as_far_as_it_says(user):
    versions = {"1": GOOD, "2": BAD, "3": GOOD, "4a1": GOOD, "4b1": BAD, "4rc1": BAD, "5.dev1": OTHER}
    publish(user, helper=versions)
    assert (warn(user).exit_status, warn(user, "2024-03-05").notes[0][:19]) == (0, "No dependency moved")
    assert named(warn(user, "2024-03-15"))["uses_helper.py"] == ([("helper", "1", "2")], ["helper<2"])
    pre = warn(user, "pre")
    assert named(pre)["uses_helper.py"] == ([("helper", "4a1", "4b1")], ["helper<4b1"])
    again = user.type(*shlex.split(pre.runs[pre.regressions[0].candidate].repeat)[1:], "--json").json
    assert (again["exit_status"], again["runs"][0]["versions"]["helper"]) == (1, "4rc1")
    assert [each.new for each in warn(user, "nightly").upgrades] == ["5.dev1"]


@pytest.mark.long
def test_a_pre_release_that_the_requirements_rule_out_is_listed_as_not_tested(user):
    publish(user, ["helper<2"], helper={"1": GOOD, "1.1": GOOD, "3rc1": BAD})
    finding = warn(user, "pre")
    assert (finding.exit_status, finding.upgrades[0].new, finding.upgrades[0].held_back_from) == (0, "1.1", "3rc1")


@pytest.mark.long
def test_nightlies_of_another_index_are_bisected(user, outside):
    publish(user, ["helper", "second", "capped<2"], helper={"1": GOOD}, second={"1": GOOD}, capped={"1": GOOD})
    for day, code in enumerate([GOOD, GOOD, BAD, BAD], start=1):
        outside.publish("helper", f"2.dev2024040{day}", code)
    outside.publish("second", "2.dev20240401", GOOD)
    outside.publish("capped", "3.dev20240401", BAD)
    finding = warn(user, "nightly", nightly_url=outside.url)
    assert named(finding) == {
        "uses_helper.py": ([("helper", "2.dev20240402", "2.dev20240403")], ["helper<2.dev20240403"])
    }
    assert finding.runs[finding.causes[0].proof].versions["second"] == "2.dev20240401"
    assert any(note.startswith("The nightly capped 3.dev20240401 was left out.") for note in finding.notes)


@pytest.mark.long
@pytest.mark.parametrize("variant", ["cpu-index", "cpu-distribution"])
def test_a_framework_in_its_cpu_variant_is_blamed_like_any_dependency(user, outside, variant):
    publish(user, ["aside"], aside={"1": GOOD, "2": GOOD})
    for number, code in enumerate([GOOD, GOOD, BAD, BAD], start=1):
        release = {"files": {"frame/__init__.py": code}, "day": 10 * (number - 1)}
        user.index.publish("frame", f"{number}.0", **release)
        user.index.publish("frame-cpu", f"{number}.0", **release)
        outside.publish("frame", f"{number}.0+cpu", **release)
    source = outside.url if variant == "cpu-index" else "frame-cpu"
    (user.folder / "frame.toml").write_text(f'{variant} = "{source}"\n')
    user.script("import demo, frame\nframe.work()\n", ["demo", "frame"], name="suite/trains.py")
    name = "frame" if variant == "cpu-index" else "frame-cpu"
    [(dependencies, bounds)] = named(warn(user, profile=[user.folder / "frame.toml"])).values()
    assert ([each[0] for each in dependencies], bounds) == ([name], [f"{name}<3.0"])


@pytest.mark.long
@pytest.mark.parametrize("broken", [BAD, "raise RuntimeError('on import')"], ids=["in a call", "on import"])
def test_pytest_stays_and_one_bound_serves_a_file_of_tests(user, index, broken):
    republish(index, "pytest")
    index.publish("pytest", "99", "raise ImportError('too new')", day=20)
    index.publish("demo", "1.0", "from helper import work", requires=["helper"])
    index.history("helper", [GOOD, broken])
    tests = "import demo, pytest\n@pytest.mark.parametrize('n', range(30))\ndef test_work(n):\n    demo.work()\n"
    user.script(tests, None, name="suite/test_demo.py")
    finding = warn(user, python="{}.{}".format(*sys.version_info))
    assert [entry.cause for entry in finding.regressions] == [0] * 30
    assert sum(run.purpose != "test" for run in finding.runs) < 10  # the tests are not run one by one
    assert finding.causes[0].bounds == ["helper<1.1"]


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ({"baseline": "1.0", "candidate": "1.1"}, {}, "it takes one build"),
        ({"bisect": True}, {}, "cannot be used with --bisect"),
        ({}, {"pull_request": True}, "cannot be used with --pull-request"),
    ],
)
def test_what_would_move_the_package_is_refused(arguments, options, message):
    with pytest.raises(InputError, match=message):
        firstbad.qualify(["."], options=firstbad.Options(package="demo", dependencies="pre", **options), **arguments)


@pytest.mark.parametrize(("target", "message"), [("latest", "give `newest`"), ("2999-01-01", "in the future")])
def test_a_wrong_target_is_refused(target, message):
    with pytest.raises(ValueError, match=message):
        firstbad.Options(dependencies=target)
