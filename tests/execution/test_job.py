"""The key under which outcomes are stored. A change to it makes every user run everything again."""

from dataclasses import dataclass, fields, replace

import pytest

from firstbad import Options
from firstbad.execution.job import Job
from firstbad.model.cell import Cell
from firstbad.model.lock import Lock, Pin
from firstbad.model.options import RunLimits, Settings
from firstbad.model.outcome import Outcome
from firstbad.model.profile import FailurePatterns, Profile, Profiles
from firstbad.model.run import ReplacedFiles, RunSettings
from firstbad.repro.loading import Loader
from firstbad.runner.jobs import job_for

LOCK = Lock(
    python="3.11.7",
    platform="linux-x86_64",
    indexes=["http://127.0.0.1/simple/"],
    pins={"demo": Pin(version="1.0", hashes=["sha256:00"])},
)
PROFILE = Profile(
    name="demo", env={"QUIET": "1"}, home_files={"rc": ""}, failures=FailurePatterns(wrappers=["^Wrapped"])
)
LIMITS = {"timeout": 5, "pass_after": 2, "expect": "x", "memory_limit": 10, "process_limit": 3}
CONDITIONS = {"installer": "pip", "args": ["-v"], "files": ["data.txt"], "watch": ["loss"], "seed": 0, "network": True}


@pytest.fixture
def job(tmp_path):
    (tmp_path / "data.txt").write_text("1\n")
    (tmp_path / "r.py").write_text('# /// script\n# dependencies = ["demo"]\n# ///\nimport demo\n')

    def make(test=None, **given):
        options, profiles = Options(**given), Profiles([PROFILE])
        repro = Loader(options.subset(Settings), options.subset(RunLimits), profiles).load(tmp_path / "r.py", test)
        cell = Cell("demo 1.0", (), (), "3.11", None, env=(("MODE", "a"),))
        return job_for(repro.spec(cell), LOCK, profiles)

    return make


def test_the_keys_are_those_of_version_1(job):
    plain, full = job(), job("test_it", **CONDITIONS, **LIMITS)
    assert LOCK.id == "527f928465ddc3554bf7dcd174c00986"
    assert (plain.key, plain.limits) == ("56560280fb623962402cd364d8d24023", "0b947663a55ea6b1b1097009252d7e94")
    assert (full.key, full.limits) == ("c9f93bbec372b8b790e5a5bb906275a0", "46ab9bcb0c6eb1a5444c7410c8065b55")


@pytest.mark.parametrize(
    "name", [each.name for each in fields(RunSettings) if each.name not in ("full_install", "replaced")]
)
def test_every_setting_of_a_run_is_in_the_key_or_among_the_limits(job, name):
    plain, changed = job(), job(**{name: (CONDITIONS | LIMITS | {"gpu": True})[name]})
    assert (changed.key != plain.key, changed.limits != plain.limits) == (name not in LIMITS, name in LIMITS)


def test_each_set_of_replaced_files_has_a_key_of_its_own(job):
    plain, texts = job(), ["x = 1", "x = 2", "", None, "x = 1"]
    settings = (replace(plain.settings, replaced=ReplacedFiles((("demo.py", text),))) for text in texts)
    assert len({plain.key, *(replace(plain, settings=each).key for each in settings)}) == 5


def test_only_a_failure_that_holds_a_new_preamble_is_run_again(job):
    later = replace(job(), failures=FailurePatterns(wrappers=["^Wrapped"], preambles=["In layer"]))
    assert later.key == job().key
    assert later.could_give(Outcome(status="fail", log="TypeError: no"))
    assert not later.could_give(Outcome(status="fail", log="TypeError: In layer"))
    assert later.could_give(Outcome(status="fail", log="TypeError: In layer", preambles=["In layer"]))


def test_only_an_outcome_that_holds_a_newly_known_timeout_is_run_again(job):
    later = replace(job(), failures=FailurePatterns(wrappers=["^Wrapped"], timeout_lines=["gave up"]))
    assert later.key == job().key
    assert later.could_give(Outcome(status="fail", log='  File "a.py", line 1, in f\n    check("gave up")\nTypeError'))
    assert not later.could_give(Outcome(status="fail", log="The server gave up.\nTypeError"))


def test_a_new_field_counts_once_it_is_used(job):
    @dataclass(frozen=True)
    class LaterJob(Job):
        threads: int | None = None

    later = LaterJob(**vars(job()))
    assert later.key == job().key
    assert replace(later, threads=0).key != later.key
