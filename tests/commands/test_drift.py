"""`drift`: the upgrade that broke a script."""

import shlex

import pytest

import firstbad
from users import BAD, GOOD, OTHER, cause_of

pytestmark = pytest.mark.shared_environments

USES = "from helper import work\n"


@pytest.fixture
def drifting(index):
    index.publish("demo", "1.0", USES + "import second\n", requires=["helper", "second"])
    index.publish("second", "1")
    for number, code in enumerate([GOOD, GOOD, BAD, BAD]):
        index.publish("helper", f"2.{number}", code, day=10 * number)


def test_drift_between_dates(user, drifting):
    finding = firstbad.drift(user.script(), "2024-03-02", "today", user.options(quick=True))
    assert (*cause_of(finding), finding.constraints) == ("dependency", "helper", "2.2", ["helper<2.2"])
    assert finding.summary == "The cause is helper 2.2 (2.1 is good); helper<2.2 restores the script."


def test_drift_between_saved_environments(user, drifting):
    (user.folder / "good.txt").write_bytes("Demo==1.0\r\nHELPER==2.0  # then\r\nsecond==1\r\n".encode("utf-16"))
    (user.folder / "bad.txt").write_text("-e ./app\ndemo==1.0\nhelper==2.3\nsecond==1\n")
    finding = firstbad.drift(user.script(), "good.txt", "bad.txt", user.options(quick=True))
    assert (*cause_of(finding), finding.constraints) == ("dependency", "helper", "2.2", ["helper<2.2"])


def test_drift_with_one_failure_behind_another_from_a_baseline_that_fails(user, index):
    index.publish("demo", "1.0", "import first, second\n" + OTHER, requires=["first", "second"])
    for name in ("first", "second"):
        index.publish(name, "1")
        index.publish(name, "2", f"raise ImportError('{name}')", day=9)
    finding = firstbad.drift(user.script(), "2024-03-02", "today", user.options(quick=True))
    assert (finding.exit_status, finding.constraints) == (0, ["first<2", "second<2"])


def test_no_drift(user, drifting):
    finding = firstbad.drift(user.script(), "2024-03-02", "2024-03-12", user.options())
    assert (finding.exit_status, finding.cause) == (3, None)


@pytest.mark.parametrize(
    "ask",
    [
        lambda user: user.bisect(quick=True),
        lambda user: user.bisect(quick=True, bad="1.0"),
        lambda user: user.bisect(quick=True, as_of="today"),
        lambda user: firstbad.confirm(user.script(), "1.0", user.options(bad="1.0")),
    ],
)
@pytest.mark.long_after(2)
def test_other_commands_point_here_where_only_todays_dependencies_break_the_script(user, drifting, ask):
    [note] = [note for note in ask(user).notes if "firstbad drift" in note]
    assert note.startswith("demo 1.0 passes with the dependencies of 2024-03-02, and fails with those of ")
    assert user.type(*shlex.split(note.partition(": firstbad ")[2]), "--quick", "--json").json["constraints"] == [
        "helper<2.2"
    ]
