"""`qualify --since`: the second candidate against what the first one showed."""

import shutil

import pytest

import firstbad
from firstbad import InputError
from firstbad.commands.merge import merge
from firstbad.commands.qualify.finding import Entry, QualifyFinding
from indexes import Index
from qualifications import qualify
from users import GOOD, User, dice

MELT, SLIP, SKIP = "raise ValueError('the widget melted')", "raise TypeError('an unrelated slip')", "exit(125)"
# What each script's function does in 1.1rc1 and in 1.1rc2. All pass in 1.0.
FUNCTIONS = {
    "mended": (MELT, "pass"),
    "stays": (MELT, MELT),
    "arrives": ("pass", SLIP),
    "shifts": (MELT, SLIP),
    "hides": (MELT, SKIP),
}


def save(finding, path):
    path.write_text(firstbad.render(finding, "json"))
    return path


def marks(finding):
    return {entry.repro.rpartition("/")[2]: entry.since for _, entry in finding.entries()}


@pytest.fixture(scope="module")
def releaser(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("since"), Index())
    for place, version in enumerate(["1.0", "1.1rc1", "1.1rc2"]):
        code = "".join(f"def {name}():\n    {('pass', *bodies)[place]}\n" for name, bodies in FUNCTIONS.items())
        user.index.publish("demo", version, code, day=place)
    for name in FUNCTIONS:
        user.script(f"import demo\ndemo.{name}()\n", name=f"suite/{name}.py")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(user.folder)
        yield user
    user.index.close()


@pytest.fixture
def second(releaser):
    """Qualify the second candidate since the first."""
    first = releaser.folder / "first.json"
    if not first.exists():
        save(qualify(releaser, candidate="1.1rc1"), first)
    return lambda *paths, **given: qualify(releaser, *paths, candidate="1.1rc2", since=first, **given)


def test_the_report_leads_with_what_is_new_and_what_is_mended(second, index):
    finding = second()
    assert marks(finding) == {
        "arrives.py": "new",
        "shifts.py": "new",
        "stays.py": "seen",
        "mended.py": "mended",
        "hides.py": None,
    }
    assert finding.exit_status == 1
    assert finding.summary.startswith(
        "Since 1.1rc1: 2 new regressions, 1 mended, 1 still there, 1 not seen to be mended. demo 1.1rc2 against 1.0 has"
    )
    [hidden] = finding.since.unsettled
    assert (hidden.repro, hidden.reason.partition(":")[0]) == ("suite/hides.py", "it could not be tested")
    assert finding.regressions[1].reason == "it failed in another way on 1.1rc1"
    assert f"--since {finding.since.finding}" in finding.repeat
    for format in ("text", "markdown", "html"):
        text = firstbad.render(finding, format)
        assert text.index("New since 1.1rc1") < text.index("Mended since 1.1rc1") < text.index("Group A")
    assert 'message="new regression: TypeError' in firstbad.render(finding, "junit")


def test_a_regression_that_was_not_run_again_is_not_mended(second, index):
    finding = second("suite/mended.py")
    assert (finding.exit_status, len(finding.mended())) == (0, 1)
    assert {entry.reason for entry in finding.since.unsettled} == {"it was not run"}
    assert "1 mended, 3 not seen to be mended" in finding.summary


def test_merged_shards_say_what_one_command_says(second, index):
    whole, merged = second(), merge([second(shard=f"{number}/2") for number in (1, 2)])
    assert (marks(merged), merged.since, merged.summary) == (marks(whole), whole.since, whole.summary)


@pytest.mark.long
def test_the_suite_may_be_in_another_checkout(second, releaser):
    shutil.copytree(releaser.folder / "suite", releaser.folder / "rc2" / "suite")
    assert marks(second(releaser.folder / "rc2" / "suite")) == marks(second())


@pytest.mark.long
def test_the_earlier_finding_is_never_overwritten(user, index):
    index.history("demo", [GOOD, "def work():\n    " + MELT, GOOD])
    user.script(name="suite/one.py")
    words = ["qualify", "suite", "--package", "demo", "--baseline", "1.0", "--quick", "--candidate"]
    user.type(*words, "1.1")
    [first] = user.cache.glob("findings/*.json")
    second = user.type(*words, "1.2", "--since", first)
    assert (second.status, second.stdout[:44]) == (0, "Since 1.1: no new regression, 1 mended. demo")
    refused = user.type(*words, "1.2", "--since", first, "--results", first.parent)
    assert (refused.status, refused.stdout) == (2, "")
    assert firstbad.load(first).candidate == "1.1"


@pytest.mark.long
def test_a_flaky_test_is_remembered_and_repeated_even_with_quick(user, index):
    index.history("demo", [GOOD, dice(index), GOOD + "# steady", dice(index) + "# again"])
    user.script(name="suite/luck.py")
    first = qualify(user, candidate="1.1", quick=False, network=True)
    second = qualify(user, candidate="1.2", network=True, since=save(first, user.folder / "1.json"))
    assert (len(first.flaky), len(second.passing)) == (1, 1)
    assert qualify(user, candidate="1.3", network=True).regressions  # what one unlucky run looks like
    third = qualify(user, candidate="1.3", network=True, since=save(second, user.folder / "2.json"))
    assert (third.regressions, len(third.flaky)) == ([], 1)
    assert "it was flaky when 1.1 was qualified" in third.flaky[0].reason
    assert [(each.repro, each.candidates) for each in third.flaky_history] == [("suite/luck.py", ["1.1", "1.3"])]


@pytest.mark.long
def test_a_flaky_test_that_now_always_fails_is_a_regression(user, index):
    index.history("demo", [GOOD, "def work():\n    " + MELT])
    user.script(name="suite/luck.py")
    earlier = QualifyFinding(package="demo", baseline="1.0", candidate="1.1rc1", flaky=[Entry(repro="suite/luck.py")])
    finding = qualify(user, since=save(earlier, user.folder / "1.json"))
    assert [entry.since for entry in finding.regressions] == ["new"]
    assert sum(run.verdict == "bad" for run in finding.runs) == 8


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"package": "other"}, "is a qualification of other, and not of demo"),
        ({"package": "demo", "shard": "1/2"}, "is only shard 1/2"),
        (None, "There is no finding at"),
    ],
)
def test_an_unfit_finding_is_refused_before_any_run(user, index, keys, message):
    user.script(name="suite/one.py")
    if keys:
        save(QualifyFinding(baseline="1.0", candidate="1.1", **keys), user.folder / "1.json")
    with pytest.raises(InputError, match=message):
        qualify(user, since="1.json")
    assert index.downloads() == []
