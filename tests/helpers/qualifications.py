"""What the tests of `qualify` share."""

import sys
from pathlib import Path

import firstbad
from firstbad.commands.qualify.compare import KINDS


def qualify(user, *paths, baseline="1.0", candidate="1.1", bisect=False, **given):
    options = user.options(**{"package": "demo", "quick": True, "jobs": 1} | given)
    return firstbad.qualify(paths or ["suite"], baseline, candidate, options, bisect=bisect)


def qualify_tests(user, *paths, **given):
    """On the interpreter for which the index has pytest."""
    return qualify(user, *paths, python="{}.{}".format(*sys.version_info), **given)


def save(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def kinds(finding):
    """The kind of each row, by its name within the suite and its cell."""
    rows = [
        (" ".join([entry.repro.removeprefix("suite/"), *entry.axes.values()]), kind)
        for kind in KINDS
        for entry in getattr(finding, kind)
    ]
    assert len(dict(rows)) == len(rows)
    return dict(rows)
