"""`triage` on reports about a small package."""

import pytest

import firstbad
from users import BAD, GOOD, OTHER, edges, report_of

pytestmark = pytest.mark.shared_environments


def triage(user, *texts, **given):
    for number, text in enumerate(texts):
        (user.folder / "reports").mkdir(exist_ok=True)
        (user.folder / "reports" / f"{number}.md").write_text(text)
    return firstbad.triage(["reports"], user.options(package="demo", **given))


@pytest.mark.parametrize(
    ("history", "status", "found", "advice"),
    [
        ([GOOD, BAD, BAD], "regression", ("1.0", "1.1", "1.2", None), "Until there is a fix, use demo 1.0."),
        ([BAD, BAD, BAD], "still-broken", (None, None, "1.2", None), "Upgrading will not help"),
        ([GOOD, BAD, GOOD, OTHER], "fixed", ("1.0", "1.1", "1.1", "1.2"), "Upgrade demo to 1.2."),
        ([GOOD, GOOD], "not-reproduced", (None,) * 4, "add what differs"),
        ([BAD, BAD, OTHER], "inconclusive", (None, None, "1.1", None), "cannot be judged"),
    ],
    ids=["regression", "still-broken", "fixed", "not-reproduced", "inconclusive"],
)
def test_statuses(user, index, history, status, found, advice):
    index.history("demo", history)
    finding = triage(user, report_of(), quick=True)
    assert (finding.issues[0].status, edges(finding.issues[0])) == (status, found)
    assert advice in firstbad.render(finding)


def test_a_bug_that_came_back_is_no_fixed_one(user, index):
    index.history("demo", [BAD, BAD, GOOD, GOOD, GOOD, BAD])
    finding = triage(user, report_of())
    assert (finding.issues[0].status, finding.issues[0].was_announced) == ("regression", False)
    assert finding.summary.endswith("It shows again on 1.5, the newest release.")
    assert "Until there is a fix, use demo 1.4." in firstbad.render(finding)


@pytest.mark.parametrize(
    ("warner", "advice"),
    [("work", "Run the script on demo 1.0, and follow its deprecation warning."), ("rest", "use demo 1.0.")],
)
def test_a_removal_that_was_warned_of_promises_no_fix(user, index, warner, advice):
    warns = f"import warnings\ndef {warner}():\n    warnings.warn('this is deprecated', DeprecationWarning, 2)\n"
    rest = "def rest():\n    pass\n"
    index.history("demo", [GOOD + rest + warns, BAD + rest, BAD + rest])
    finding = triage(user, report_of(code="import demo\ndemo.rest()\ndemo.work()"), quick=True)
    assert (finding.issues[0].status, "may be intended" in finding.summary) == ("regression", warner == "work")
    assert advice in firstbad.render(finding)


def test_a_first_status_claims_no_release_that_was_not_run(user, index):
    index.history("demo", ["styles = {}\n", "styles = {}\n", "styles = {'dark': 1}\n", "styles = {}\n"])
    code, error = "import demo\ndemo.styles['dark']", "KeyError: 'dark'"
    (user.folder / "a.md").write_text(f"demo version: 1.1\n\n```python\n{code}\n```\n\n```\n{error}\n```\n")
    events = []
    firstbad.triage(["a.md"], user.options(package="demo", quick=True), listener=events.append)
    news = [event.text for event in events if event.text.startswith("a.md: ")]
    assert news[0].startswith("a.md: inconclusive. The script behaves as reported on demo 1.1 and 1.3. No tested")


def test_every_report_gets_its_first_status_before_any_is_followed_up(user, index):
    index.history("demo", [GOOD, BAD, GOOD, GOOD])
    for name in ("a", "b"):
        (user.folder / f"{name}.md").write_text(report_of(code="import demo\nimport json\nunused = 1\ndemo.work()"))
    events = []
    finding = firstbad.triage(["a.md", "b.md"], user.options(package="demo"), listener=events.append)
    news = [event.text for event in events if ".md: " in event.text]
    assert news[:2] == [
        f"{name}.md: fixed. The bug shows on demo 1.1, and is gone in 1.3, the newest release." for name in "ab"
    ]
    assert [(each.group, each.first_fixed, each.cause.kind) for each in finding.issues] == [(0, "1.2", "package")] * 2
    assert finding.issues[0].reduced.endswith("import demo\ndemo.work()\n")
    assert {finding.runs[each].repro for each in finding.issues[1].runs} == {"b.md"}


def test_reports_that_cannot_be_run_stop_nothing(user, index):
    index.history("demo", [BAD, BAD])
    lacks_a_file = report_of(code="import demo\nopen('my_data.csv')\ndemo.work()")
    lacks_a_name = report_of(code="import demo\ndemo.work(my_env)")
    finding = triage(user, "", "It is slow. Please help.", lacks_a_name, lacks_a_file, report_of(), quick=True)
    assert [each.status for each in finding.issues] == [
        "inconclusive",
        "needs-repro",
        "needs-repro",
        "setup",
        "still-broken",
    ]
    assert "my_env" in finding.issues[2].summary
    assert finding.summary == "5 reports: 1 still-broken, 1 setup, 2 needs-repro, 1 inconclusive."


@pytest.mark.parametrize(
    "block",
    [
        'dependencies = ["demo", "other @ {url}/other-1-py3-none-any.whl"]',
        'dependencies = ["demo"]\n# [[tool.uv.index]]\n# url = "{url}/simple"',
        'dependencies = ["demo"]\n# [tool.firstbad]\n# bad = "{url}/demo-1-py3-none-any.whl"',
    ],
    ids=["address", "index", "build"],
)
def test_only_the_indexs_packages_are_installed(user, index, outside, block):
    index.history("demo", [BAD, BAD])
    asked = []
    outside.fault = lambda path, reply: asked.append(path) or reply
    code = f"# /// script\n# {block.format(url=outside.base)}\n# ///\nimport demo\ndemo.work()"
    finding = triage(user, report_of(code=code))
    assert (asked, finding.runs) == ([], [])
    assert finding.issues[0].status in ("inconclusive", "needs-repro")


def test_the_command_line_writes_a_table_and_each_comment(user, index):
    index.history("demo", [GOOD, BAD, GOOD])
    (user.folder / "melts.md").write_text(report_of())
    (user.folder / "vague.txt").write_text("It is slow.")
    result = user.type("triage", ".", "--package", "demo", "--quick", "--results", "out", "--html", "out/page.html")
    assert (result.status, result.stdout.partition("\n")[0]) == (0, "2 reports: 1 fixed, 1 needs-repro.")
    comment = (user.folder / "out" / "comments" / "melts.md").read_text()
    assert comment.startswith("**demo is good in 1.0, bad in 1.1 only, fixed in 1.2.**")
    assert "--with demo==1.1 python repro.py" in comment
    assert "melts.md" not in comment


@pytest.mark.parametrize("lines", [70, 150], ids=["in the log", "past the log"])
def test_a_long_message_does_not_hide_the_error(user, index, lines):
    stack = f"'\\n  File \"graph.py\", line 1, in a_function_that_made_the_operation' * {lines}"
    index.history("demo", [f"def work():\n    raise ValueError('the widget melted' + {stack})\n"] * 2)
    comment = firstbad.render(triage(user, report_of(), quick=True))
    output = comment.partition("Its output")[2].partition("</details>")[0]
    assert "\nValueError: the widget melted\n" in output
    assert f"[{lines - 9} lines cut]" in output


def test_a_source_that_is_not_there(user):
    with pytest.raises(firstbad.InputError, match="There is no report at nowhere"):
        firstbad.triage(["nowhere.md"], user.options())


def test_the_time_limit_leaves_a_status_for_each(user, index):
    index.history("demo", ["import time\ndef work():\n    time.sleep(60)\n"] * 2)
    finding = triage(user, report_of(), report_of(), time_limit=3)
    assert ([each.status for each in finding.issues], finding.complete, finding.exit_status) == (
        ["inconclusive"] * 2,
        False,
        3,
    )


def test_an_errors_last_line_is_enough_whatever_its_class_is_called(user, index):
    code = "class Melted(Exception):\n    pass\ndef work():\n    raise Melted('the widget is no more')\n"
    index.history("demo", [code, code, GOOD])
    report = "demo version: 1.1\n\n```python\nimport demo\ndemo.work()\n```\n\n```\n{}\n```\n"
    assert (
        triage(user, report.format("demo.exceptions.Melted: the widget is no more"), quick=True).issues[0].status
        == "fixed"
    )
