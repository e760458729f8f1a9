"""What the comment of a bisection shows before its first fold."""

import pytest

import firstbad
from users import BAD, GOOD, OTHER

pytestmark = pytest.mark.shared_environments


def opening_text(user, script):
    finding = firstbad.bisect(script, user.options(quick=True, bad="1.0"))
    return firstbad.render(finding, "markdown").partition("<details")[0]


def test_where_nothing_passes_it_shows_how_the_next_release_fails(user, index):
    index.history("demo", [BAD, BAD, OTHER])
    lead = opening_text(user, user.script())
    assert "Changing the version is not known to help" in lead
    assert "an unrelated slip" in lead


def test_it_shows_what_the_script_prints_after_the_fix(user, index):
    index.history("demo", [BAD, GOOD])
    lead = opening_text(user, user.script("import demo\nprint('starting')\nprint('widgets:', demo.work())"))
    assert "Upgrade demo to 1.1." in lead
    assert "its output ends with:** `widgets: 1`" in lead


def test_the_packages_own_chatter_is_not_shown(user, index):
    index.history("demo", [BAD, "def work():\n    print('warming up')\n"])
    assert "warming up" not in opening_text(user, user.script())
