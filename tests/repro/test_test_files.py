"""Which files hold tests that a plain run would never call."""

from pathlib import Path

import pytest

from firstbad.model.script import EVERY_TEST, WITH_UNITTEST
from firstbad.repro.syntax import how_to_run

CASE = "class Work(unittest.TestCase):\n    def test_it(self): ...\n"


@pytest.mark.parametrize(
    ("name", "source", "how"),
    [
        ("repro.py", "def test_it(): ...", EVERY_TEST),
        ("tests.py", "setup()\nclass TestWork:\n    def test_it(self): ...", EVERY_TEST),
        ("repro.py", "def test_it(): ...\nif __name__ == '__main__':\n    pytest.main([__file__])", EVERY_TEST),
        ("repro.py", CASE, WITH_UNITTEST),
        ("repro.py", CASE + "unittest.main()", WITH_UNITTEST),
        ("test_bug.py", "def test_it(): ...\ntest_it()", None),
        ("test_bug.py", "from numpy.testing import assert_equal\nassert_equal(1, 1)", None),
        ("repro.py", "def test_model(model): ...\ntrain()", None),
    ],
)
def test_how_a_file_is_run(name, source, how):
    assert how_to_run(source, Path(name)) == how
