"""The cut-off date and the interpreter that each build gets."""

import sys
from datetime import date

import pytest

from indexes import START, sdist
from users import BAD, CALL, GOOD

HERE = f"3.{sys.version_info.minor}"


def test_dependencies_are_of_the_day_after_the_upload_unless_pinned(user, index):
    index.publish("demo", "1.0", GOOD, day=10, requires=["helper"])
    for version, day in {"1": 0, "2": 11.4, "3": 11.6}.items():
        index.publish("helper", version, day=day)
    assert user.run(CALL).versions == {"demo": "1.0", "helper": "2"}
    assert user.run(CALL, as_of="today").versions["helper"] == "3"
    assert user.run(CALL, with_=["helper==3"]).versions["helper"] == "3"


def test_one_interpreter_serves_as_much_of_a_range_as_it_can(user, index, all_pythons):
    index.publish("demo", "1.0", GOOD, day=900)
    index.publish("demo", "1.1", BAD, day=901, requires_python=f"=={HERE}.*")
    assert {run.python.rpartition(".")[0] for run in user.bisect(quick=True).runs} == {HERE}


def test_a_python_that_the_build_does_not_support_is_a_gap(user, index):
    index.publish("demo", "1.0", GOOD, requires_python=">=3.8")
    run = user.run(CALL, python="3.7")
    assert run.outcome == "unbuildable"
    assert "does not support Python 3.7" in run.reason


@pytest.mark.parametrize("day", [date(2013, 5, 17), date(2016, 1, 1), date(2018, 3, 1)])
def test_an_old_sdist_gets_build_tools_that_work(user, index, day):
    def days_to(when):
        return (when - START.date()).days

    index.publish("wheel", "0.16.0", "WORKS = False", day=days_to(date(2013, 4, 30)))
    index.publish("wheel", "0.31.1", "WORKS = True", day=days_to(date(2018, 5, 13)))
    index.publish("wheel", "0.32.0", "WORKS = False", day=days_to(date(2018, 9, 29)))
    index.publish("setuptools", "40.8.0", day=days_to(date(2019, 2, 5)))
    source = sdist("demo", "1.0", GOOD, "import wheel; assert wheel.WORKS", ["setuptools", "wheel"])
    index.upload("demo", *source, day=days_to(day))
    assert user.run(CALL, python=HERE).outcome == "pass"
