"""The life of an issue under `admit`, `triage` and `post`, against a loopback tracker."""

import json
import re
import shutil
from pathlib import Path

import pytest

import firstbad
from firstbad.commands.triage.finding import Triaged, TriageFinding
from indexes import Reply
from sample_findings import HOSTILE, bisect
from tracker import REPOSITORY, TOKEN, GitHub
from users import BAD, GOOD, report_of

pytestmark = pytest.mark.shared_environments


@pytest.fixture
def github(monkeypatch, tmp_path):
    server = GitHub()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GITHUB_API_URL", server.url)
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    monkeypatch.setattr("firstbad.bug_reports.tracker._BETWEEN_WRITES", 0.01)
    yield server
    server.close()


def event(github, action="opened", number=1, sender="stranger", **more):
    """Write a workflow's event. With no action, it is a schedule's."""
    about = {"action": action, "issue": github.issues[number], "sender": {"login": sender}} if action else {}
    Path("event.json").write_text(json.dumps({"repository": {"full_name": REPOSITORY}, **about, **more}))
    return "event.json"


def workflow(user, happened, every_issue=False):
    """Run admit, triage and post as the workflow does. Return the action of the last that ran."""
    shutil.rmtree("issues", ignore_errors=True)
    options = user.options(package="demo", quick=True)
    firstbad.admit(happened, "issues", options, every_issue=every_issue)
    if not Path("issues").exists():
        return "not admitted"
    Path("finding.json").write_text(firstbad.render(firstbad.triage(["issues"], options), "json"))
    return firstbad.post("finding.json", happened).issues[0].action


def saved(*entries, **entry):
    issues = entries or [Triaged(**{"source": "1.json", "number": 1, "status": "fixed", "is_bug_report": True} | entry)]
    Path("finding.json").write_text(firstbad.render(TriageFinding(issues=list(issues)), "json"))
    return "finding.json"


def test_the_life_of_an_issue(user, index, github):
    index.history("demo", [GOOD, BAD])
    github.open(report_of(code="import demo\ndemo.work(my_env)"))
    assert workflow(user, event(github), every_issue=True) == "created"
    assert (github.labels(), "my_env" in github.ours()[0].replace("\\", "")) == (["firstbad: needs-repro"], True)

    github.issues[1]["body"] = report_of()
    assert workflow(user, event(github, "edited")) == "updated"
    assert (github.labels(), "use demo 1.0" in github.ours()[0]) == (["firstbad: regression"], True)

    asking = github.comment(1, "maintainer", "/firstbad")
    assert workflow(user, event(github, "created", sender="maintainer", comment=asking)) == "unchanged"
    assert workflow(user, event(github, None)) == "not admitted"

    index.publish("demo", "1.2", GOOD, day=20)
    assert workflow(user, event(github, None)) == "updated"
    assert "**A new release has fixed it. demo is good in 1.0, bad in 1.1 only, fixed in 1.2.**" in github.ours()[0]
    assert github.labels() == ["firstbad: fixed"]

    index.publish("demo", "1.3", BAD, day=30)
    assert workflow(user, event(github, None)) == "updated"
    assert ("**It has come back." in github.ours()[0], github.labels()) == (True, ["firstbad: regression"])
    assert len(github.ours()) == 1
    assert not [path for method, path in github.requests if method != "GET" and re.search(r"issues/\d+$", path)]


def test_only_a_maintainers_comment_supplies_the_script(user, index, github):
    index.history("demo", [GOOD, BAD])
    github.open(report_of(code="import demo\ndemo.work(my_env)"))
    with_script = "/firstbad\n```python\nimport demo\ndemo.work()\n```"
    github.comment(1, "stranger", with_script)
    workflow(user, event(github), every_issue=True)
    assert github.labels() == ["firstbad: needs-repro"]

    asking = github.comment(1, "maintainer", with_script)
    workflow(user, event(github, "created", sender="maintainer", comment=asking))
    assert (github.labels(), "supplied" in github.ours()[0]) == (["firstbad: regression"], True)


def test_a_comment_of_version_1_is_read_and_kept_up_to_date(user, index, github):
    index.history("demo", [GOOD] * 5 + [BAD])
    github.open(report_of(version="1.5"), labels=[{"name": "firstbad: regression"}])
    github.comment(1, "github-actions[bot]", (Path(__file__).parent.parent / "formats" / "comment_1.md").read_text())
    assert workflow(user, event(github, None)) == "not admitted"
    index.publish("demo", "1.6", GOOD, day=30)
    assert workflow(user, event(github, None)) == "updated"
    [comment] = github.ours()
    assert "A new release has fixed it" in comment


def test_an_outage_changes_no_comment_and_no_label(user, index, github, monkeypatch):
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    index.history("demo", [GOOD, BAD])
    github.open(report_of())
    assert workflow(user, event(github), every_issue=True) == "created"
    before = github.ours(), github.labels()

    index.fault = lambda path, reply: Reply(503)
    github.issues[1]["body"] += "\nThanks!"
    assert workflow(user, event(github, "edited")) == "silent"
    assert (github.ours(), github.labels()) == before
    assert firstbad.load(Path("finding.json")).exit_status == 4


def test_only_the_reports_that_met_trouble_are_left_alone(github):
    for number in (1, 2):
        github.open("", number, labels=[{"name": "firstbad: regression"}])
        github.comment(number, "github-actions[bot]", "<!-- firstbad format=1 status=regression -->\nThe answer.")
    cut_short = Triaged(source="1.json", number=1, status="still-broken", trouble="The index answered 503.")
    finding = firstbad.post(saved(cut_short, Triaged(source="2.json", number=2, status="fixed")), event(github, None))
    assert [each.action for each in finding.issues] == ["silent", "updated"]
    assert (github.labels(1), github.labels(2)) == (["firstbad: regression"], ["firstbad: fixed"])


def test_a_triage_that_ran_out_of_time_leaves_the_earlier_answer(user, index, github):
    index.history("demo", [GOOD, BAD])
    github.open(report_of())
    firstbad.post(saved(status="regression"), event(github))
    before = github.ours(), github.labels()
    late = firstbad.triage(options=user.options(package="demo", time_limit=0.001), event=event(github, "edited"))
    Path("finding.json").write_text(firstbad.render(late, "json"))
    assert firstbad.post("finding.json", "event.json").issues[0].action == "silent"
    assert (github.ours(), github.labels()) == before


def test_a_refused_permission_call_is_an_error(github):
    github.open(report_of())
    happened = event(github, "labeled", sender="maintainer", label={"name": "firstbad"})
    github.permissions["maintainer"] = 403
    with pytest.raises(firstbad.MachineError, match="403 when asked whether maintainer may"):
        firstbad.admit(happened, "issues")
    with pytest.raises(firstbad.MachineError, match="403"):
        firstbad.post(saved(), happened)
    github.permissions["maintainer"] = 404  # the account is gone
    assert "not a maintainer" in firstbad.admit(happened, "issues").summary


def test_labels_match_in_any_case(github):
    github.open(
        report_of(), labels=[{"name": name} for name in ("FirstBad", "Firstbad: Regression", "FIRSTBAD: FIXED")]
    )
    happened = event(github, "labeled", sender="maintainer", label={"name": "FirstBad"})
    assert firstbad.admit(happened, "issues").issues[0].action == "admitted"
    firstbad.post(saved(), happened)
    assert github.labels() == ["FirstBad", "FIRSTBAD: FIXED"]


def test_admit_does_not_overwrite_its_event(github):
    github.open(report_of())
    before = Path(event(github)).rename("1.json").read_text()
    with pytest.raises(firstbad.InputError, match="would overwrite"):
        firstbad.admit("1.json", ".", every_issue=True)
    assert Path("1.json").read_text() == before


def test_a_null_body_gets_no_comment_unless_one_is_asked_for(user, index, github):
    index.history("demo", [GOOD])
    github.open(None)
    assert (workflow(user, event(github), every_issue=True), github.ours()) == ("silent", [])
    assert workflow(user, event(github, "labeled", sender="maintainer", label={"name": "firstbad"})) == "created"


def test_the_token_never_reaches_a_run(user, index, github):
    index.history("demo", [BAD, BAD])
    look = "import os, subprocess\nseen = [os.environ, subprocess.getoutput('cat /proc/*/environ')]"
    github.open(report_of(code=f"import demo\n{look}\nprint('found:', 'a-real-' + 'token' in str(seen))\ndemo.work()"))
    result = user.type("triage", "--event", event(github), "--package", "demo", "--quick", "--json")
    assert "found: False" in result.json["runs"][0]["log"]
    assert (result.json["issues"][0]["number"], github.requests) == (1, [])


def test_an_event_insists_on_a_sandbox(github):
    github.open(report_of())
    with pytest.raises(firstbad.InputError, match="runs untrusted code"):
        firstbad.triage(options=firstbad.Options(sandbox="none"), event=event(github))


@pytest.mark.parametrize(
    ("action", "sender", "more", "issue", "reason"),
    [
        ("opened", "stranger", {}, {}, "Nobody asked"),
        ("edited", "stranger", {}, {}, "Nobody asked"),
        ("labeled", "stranger", {"label": {"name": "firstbad"}}, {}, "not a maintainer"),
        ("labeled", "maintainer", {"label": {"name": "bug"}}, {}, "Nobody asked"),
        (
            "created",
            "member",
            {"comment": {"body": "/firstbad", "user": {"login": "member"}, "author_association": "MEMBER"}},
            {},
            "not a maintainer",
        ),
        (
            "created",
            "maintainer",
            {"comment": {"body": "> /firstbad", "user": {"login": "maintainer"}}},
            {},
            "Nobody asked",
        ),
        ("labeled", "maintainer", {"label": {"name": "firstbad"}}, {"locked": True}, "locked"),
        ("labeled", "maintainer", {"label": {"name": "firstbad"}}, {"pull_request": {"url": "x"}}, "pull request"),
    ],
)
def test_what_is_not_admitted(github, action, sender, more, issue, reason):
    github.open(report_of(), **issue)
    assert reason in firstbad.admit(event(github, action, sender=sender, **more), "issues").summary
    assert not Path("issues").exists()


def test_a_pasted_marker_is_not_ours(github):
    github.open("")
    pasted = [github.comment(1, "stranger", "<!-- firstbad format=1 -->\nmine") for _ in range(3)]
    actions = [firstbad.post(saved(summary=each), event(github)).issues[0].action for each in ("One.", "Two.")]
    assert (actions, len(github.ours()), pasted[0]["body"][-4:]) == (["created", "updated"], 1, "mine")


def test_a_thread_that_was_locked_meanwhile_is_left_alone(github):
    github.open("")
    happened = event(github)
    github.issues[1]["locked"] = True
    finding = firstbad.post(saved(), happened)
    assert (finding.exit_status, finding.issues[0].action, {method for method, _ in github.requests}) == (
        0,
        "silent",
        {"GET"},
    )


@pytest.mark.parametrize("trouble", ["limit", "silence"])
def test_trouble_leaves_one_comment(github, trouble):
    github.open("")
    github.troubles.append(trouble)
    assert firstbad.post(saved(), event(github)).exit_status == 0
    assert (len(github.ours()), github.labels()) == (1, ["firstbad: fixed"])


def test_a_token_that_may_not_write(github):
    github.open("")
    github.troubles.append("forbidden")
    finding = firstbad.post(saved(), event(github))
    assert (finding.exit_status, "`issues: write`" in finding.summary) == (4, True)


def test_a_forged_finding_cannot_choose_the_issue_or_the_label(github):
    for number in (1, 2):
        github.open("", number)
    with pytest.raises(firstbad.InputError, match="not about issue 1"):
        firstbad.post(saved(number=2), event(github))
    assert firstbad.post(saved(number=2), event(github, None)).issues[0].action == "silent"
    Path("finding.json").write_text(Path(saved()).read_text().replace('"fixed"', '"security"'))
    with pytest.raises(firstbad.InputError, match="not a valid finding"):
        firstbad.post("finding.json", event(github))
    assert github.comments == {1: [], 2: []}


def test_a_forged_findings_text_stays_text(github):
    github.open("")
    forged = saved(summary=HOSTILE, passes_on="@octocat", newest="1 --> @octocat", script=HOSTILE * 3000, runs=[7, -1])
    firstbad.post(forged, event(github))
    marker, _, body = github.ours()[0].partition("\n")
    prose = re.sub(r"(?s)(`+).*?\1|\\.", "", body)
    assert marker == "<!-- firstbad format=1 status=fixed -->"
    assert not re.search(r"@octocat|https://|<img|<!--", prose)


def test_a_bisection_can_be_posted(github):
    github.open("")
    Path("finding.json").write_text(firstbad.render(bisect(), "json"))
    assert (firstbad.post("finding.json", event(github)).issues[0].action, github.labels()) == ("created", [])


@pytest.mark.parametrize(("text", "message"), [("[", "not an event"), ("{}", "names no repository")])
def test_a_file_that_is_no_event(github, monkeypatch, text, message):
    monkeypatch.delenv("GITHUB_REPOSITORY", raising=False)
    Path("event.json").write_text(text)
    with pytest.raises(firstbad.InputError, match=message):
        firstbad.post(saved(), "event.json")
