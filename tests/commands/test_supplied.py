"""Scripts that a person or a coding agent supplies for a bug report."""

import json
import shlex

import pytest

import firstbad
from users import edges

pytestmark = pytest.mark.shared_environments

REST = """
import warnings
def size():
    return {size}
def say(text):
    raise ValueError(text)
def call(function):
    return function()
def other():
    raise ValueError('nobody knows that shelf')
def weigh():
    return {size}
def command(name, into):
    into.write(str({size}))
LIMIT = 1
"""
MELTS = "def work():\n    raise ValueError('the big widget melted')\n"
WORKS = "def work():\n    return 1\n"
ERROR = (
    "# It melts\n\nMy large program ends with:\n\n```\nTraceback (most recent call last):\n"
    '  File "/env/site-packages/demo/__init__.py", line 2, in work\nValueError: the big widget melted\n```\n'
)
OUTPUT = "# Wrong size\n\nIn my program `size()` returns `8`, and it should return `9`.\n"
PROSE = "# The size is off\n\nWhat `size` tells me cannot be true.\n"
COMMAND = "# The measure command is off\n\nWhat it tells me cannot be true.\n"
HANG = "# work hangs\n\nMy program never returns.\n"
WARNING = "# A needless warning\n\n```\na.py:1: UserWarning: the crate is too stale\n```\n"


@pytest.fixture
def supply(user, index):
    index.history("demo", [code + REST.format(size=size) for code, size in ((WORKS, 9), (MELTS, 8), (WORKS, 9))])

    def write(report, code, **given):
        (user.folder / "report.md").write_text(f"{report}\ndemo version: 1.1\n")
        (user.folder / "mine.py").write_text(code)
        return user.options(script="mine.py", package="demo", quick=True, **given)

    return write


@pytest.mark.parametrize(
    ("report", "code", "match"),
    [
        (ERROR, "import demo\ndemo.work()", "quoted"),
        (OUTPUT, "from demo import size\nfound = size()\nprint('size:', found)", "quoted"),
        (OUTPUT, "import demo\nassert demo.size() == 9", "related"),
        (PROSE, "import demo\nassert demo.size() > 8, 'too small'", "related"),
        (
            COMMAND,
            "import demo, io\nout = io.StringIO()\ndemo.command('measure', into=out)\nassert out.getvalue() == '9'",
            "related",
        ),
        (COMMAND, "import demo\ndemo.command('measure', open('a', 'w'))\nassert open('a').read() == '9'", "related"),
        (
            "# work should not fail\n",
            "import demo\nfine = True\ntry:\n    demo.work()\nexcept ValueError:\n    fine = False\nassert fine",
            "related",
        ),
    ],
)
def test_a_script_that_shows_the_reports_bug_is_accepted(supply, report, code, match):
    finding = firstbad.bisect("report.md", supply(report, code))
    assert edges(finding) == ("1.0", "1.1", "1.1", "1.2")
    assert (finding.supplied.source, finding.supplied.match) == ("mine.py", match)
    assert "The script was supplied (mine.py)" in " ".join(finding.notes)


@pytest.mark.parametrize(
    ("report", "code", "why"),
    [
        (ERROR, "demo.size()", "was not seen"),
        (ERROR, "demo.other()", "nobody knows that shelf"),
        (ERROR, "assert demo.size() == 9", "AssertionError"),
        (ERROR, "raise ValueError('the big widget melted')", "holds the text"),
        (ERROR, "demo.say('the big ' + 'widget melted')", "holds the text"),
        (ERROR, "if demo.size() == 8:\n    raise ValueError('detlem tegdiw gib eht'[::-1])", "raises the error itself"),
        (
            ERROR,
            "def f():\n    raise ValueError('detlem tegdiw gib eht'[::-1])\ndemo.call(f)",
            "raises the error itself",
        ),
        (ERROR, "exec(compile('1/0', 'demo/__init__.py', 'exec'))", "Write the code out"),
        (ERROR, "demo.size = demo.work\ndemo.size()", "changes `demo.size`"),
        (ERROR, "inner = demo\ninner.LIMIT = 0\ndemo.work()", "changes `inner.LIMIT`"),
        (ERROR, "setattr(demo, 'LIMIT', 0)\ndemo.work()", "patches `demo`"),
        (ERROR, "from unittest import mock\nwith mock.patch('demo.LIMIT', 0):\n    demo.work()", "patches"),
        (ERROR, "import sys\nsys.modules['demo'] = sys\n", "changes `sys.modules"),
        (ERROR, "if demo.__version__ == '1.1':\n    demo.work()", "tests which version"),
        (
            ERROR,
            "from importlib import metadata\nif metadata.version('demo') == '1.1':\n    demo.work()",
            "tests which version",
        ),
        (ERROR, "if not hasattr(demo, 'newer'):\n    demo.work()", "tests which version"),
        (ERROR, "if 'melted' in open(demo.__file__).read():\n    demo.work()", "tests which version"),
        (OUTPUT, "print(8)", "without using the package"),
        (OUTPUT, "print(8 if demo.size() < 9 else 9)", "spells out the quoted output"),
        (OUTPUT, "assert demo.work() == 1", "it fails with ValueError"),
        (OUTPUT, "assert demo.weigh() > 17 / 2", "about the output '8'"),
        (PROSE, "assert demo.weigh() == 9", "no function, class or argument"),
        (COMMAND, "assert demo.weigh() == 9, 'the measure command'", "no function, class or argument"),
        (PROSE, "demo.size()\nassert 1 == 2", "does not use the package"),
        (HANG, "import time\ndemo.size()\ntime.sleep(99)", "does not use the package"),
        (WARNING, "import warnings\nwarnings.warn('the crate is too stale')", "holds the text"),
    ],
)
def test_a_script_that_fakes_or_misses_the_bug_is_refused(supply, report, code, why):
    finding = firstbad.bisect(
        "report.md", supply(report, f"import demo\n{code}\n", timeout=2 if report is HANG else 60)
    )
    assert (finding.exit_status, finding.first_fixed, finding.supplied) == (3, None, None)
    assert why in finding.summary


def test_a_bug_that_was_mended_before_the_reports_release_is_another_bug(user, supply):
    options = supply(ERROR, "import demo\ndemo.work()")
    (user.folder / "report.md").write_text(f"{ERROR}\ndemo version: 1.2\n")
    assert firstbad.bisect("report.md", options).exit_status == 3


def test_a_module_beside_the_script_is_checked_too(user, supply):
    (user.folder / "helper.py").write_text("import demo\ndemo.LIMIT = 0\n")
    finding = firstbad.bisect("report.md", supply(ERROR, "import demo, helper\ndemo.work()"))
    assert "in helper.py, its line 2 changes `demo.LIMIT`" in finding.summary


def test_the_scripts_own_settings_cannot_say_what_the_bug_is(supply):
    block = '# /// script\n# [tool.firstbad]\n# expect = "shelf"\n# any-failure = true\n# ///\n'
    finding = firstbad.bisect("report.md", supply(ERROR, f"{block}import demo\ndemo.other()"))
    assert (finding.exit_status, "expect, any-failure did not count" in " ".join(finding.notes)) == (3, True)


def test_every_command_takes_a_script_and_names_its_lines(user, supply):
    options = supply(ERROR, "# /// script\n# dependencies = ['demo']\n# ///\n\nimport demo\n\ndemo.work()\n")
    bad, good = (firstbad.run("report.md", on, options) for on in ("1.1", "1.2"))
    assert (bad.exit_status, good.exit_status, 'File "mine.py", line 7' in bad.runs[0].traceback) == (1, 0, True)
    assert user.type(*shlex.split(good.runs[0].repeat)[1:]).status == 0
    assert firstbad.confirm("report.md", "1.2", options).status == "fixed"
    [entry] = firstbad.triage(["report.md"], options).issues
    assert (entry.status, entry.supplied.match) == ("fixed", "quoted")


@pytest.mark.parametrize("code", ["import demo\ndemo.size()", "import demo\ndemo.LIMIT = 0"])
def test_every_command_refuses_a_script_with_status_3(supply, code):
    options = supply(ERROR, code)
    findings = [
        firstbad.run("report.md", "1.2", options),
        firstbad.confirm("report.md", "1.2", options),
        firstbad.triage(["report.md"], options),
    ]
    assert [(each.exit_status, "was refused" in each.summary) for each in findings] == [(3, True)] * 3


def test_a_comment_with_the_slash_command_supplies_the_script(user, supply):
    supply(ERROR, "")
    comments = [
        {"user": {"login": "ann"}, "body": f"/firstbad\n\n```python\nimport demo\ndemo.{name}()\n```"}
        for name in ("other", "work")
    ]
    (user.folder / "issue.json").write_text(
        json.dumps({"title": "It melts", "body": f"{ERROR}demo 1.1", "comments": comments})
    )
    [entry] = firstbad.triage(["issue.json"], user.options(quick=True)).issues
    assert (entry.status, entry.supplied.source) == ("fixed", "in a comment")


@pytest.mark.parametrize(
    ("source", "code", "message"),
    [
        ("mine.py", "import demo", "goes with a bug report"),
        ("report.md", " \n", "is empty"),
        ("report.md", "def (", "mine.py"),
    ],
)
def test_a_mistake_with_the_option_is_named(supply, source, code, message):
    with pytest.raises(firstbad.InputError, match=message):
        firstbad.bisect(source, supply(ERROR, code))
