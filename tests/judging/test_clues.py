"""What a release's source says about a script."""

from firstbad.analysis import hints
from firstbad.analysis.hints import names_used


def test_the_names_of_a_script():
    script = "from typing import List\nfrom demo import Box\nBox(lid=1).open_up().items().append(sorted([], key=len))"
    assert names_used(script) == {"lid": 1.0, "key": 1.0, "open_up": 0.25, "Box": 0.25}
    assert names_used("print 'old'") == {}


def test_moving_or_reformatting_a_line_is_no_change():
    before = hints.mentions({"a.py": b"lid = f('x',y)\neyelid = 1\nlids = 2"}, ["lid"])
    after = hints.mentions({"a.py": b"", "b.py": b'if x:\r\n    lid = f("x", y)'}, ["lid"])
    assert before == after
    assert len(after[0]) == 1
