"""Damage to the cache costs time, never the answer."""

import os
import random

import pytest

from firstbad import MachineError
from indexes import sdist, wheel
from users import BAD, CALL, GOOD, edges

CHECK = "import demo, helper, importlib.metadata as m\nassert helper.VALUE == 1 and m.version('helper')\ndemo.work()\n"
HARMS = {
    "garbage": lambda data: random.Random(0).randbytes(len(data) or 64),
    "halved": lambda data: data[: len(data) // 2],
    "emptied": lambda data: b"",
}


def damage(folder, pattern, harm="garbage"):
    """In place, as a disk would, so that every hard link shares the harm."""
    paths = [path for path in folder.glob(pattern) if path.is_file() and not path.is_symlink()]
    assert paths
    for path in {path.stat().st_ino: path for path in paths}.values():
        path.chmod(path.stat().st_mode | 0o200)
        path.write_bytes(HARMS[harm](path.read_bytes()))


@pytest.fixture
def demo(index):
    index.publish("helper", "1.0", "VALUE = 1\n")
    index.history("demo", [GOOD, BAD], requires=["helper"])


@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.long_after(1)
def test_every_file_is_damaged(user, index, harm):
    index.upload("helper", *sdist("helper", "1.0", "VALUE = 1\n"))
    index.history("demo", [GOOD, BAD], requires=["helper"])
    assert user.run(CHECK).outcome == "pass"
    damage(user.cache, "**/*", harm)
    assert edges(user.bisect(user.script(CHECK), quick=True)) == ("1.0", "1.1", "1.1", None)


@pytest.mark.usefixtures("demo")
def test_a_damaged_record_costs_only_itself(user):
    user.run(CHECK)
    for pattern in ("store/*/locks/*", "store/*/listings/*", "site/envs/*.manifest", "locks/*"):
        damage(user.cache, pattern)
        run = user.run(CHECK)
        assert (run.outcome, run.cached) == ("pass", True), pattern
    damage(user.cache, "store/*/outcomes/*/*", "halved")
    run = user.run(CHECK)
    assert (run.outcome, run.cached) == ("pass", False)


@pytest.mark.usefixtures("demo")
@pytest.mark.parametrize(
    ("patterns", "harm"),
    [
        (["site/uv/**/*"], "garbage"),
        (["site/uv/**/helper/*.py"], "emptied"),
        (["site/uv/**/helper-*/METADATA"], "halved"),
        (["site/uv/**/helper-*/RECORD", "site/uv/**/helper/*.py"], "emptied"),
    ],
)
def test_damage_reaches_neither_new_nor_kept_environments(user, patterns, harm):
    user.run(CHECK)
    for pattern in patterns:
        damage(user.cache, pattern, harm)
    assert user.run(CHECK, on="1.1").signature.type == "ValueError"
    assert user.run(CHECK, fresh=True).outcome == "pass"


def test_damaged_bytecode_is_compiled_again(user, index):
    index.history("demo", [GOOD + "VALUE = 1\n" * 2000] * 2)
    user.run(CALL)
    damage(user.cache, "bytecode/**/*", "halved")
    assert user.run(CALL, on="1.1").outcome == user.run(CALL, fresh=True).outcome == "pass"


@pytest.mark.parametrize("harm", ["garbage", "emptied"])
def test_a_large_file_that_uv_pools_by_content_is_replaced(user, index, harm):
    index.publish("helper", "1.0", "VALUE = 1\n" * 1000)
    index.history("demo", [GOOD, GOOD], requires=["helper"])
    user.run(CHECK, on="1.0")
    damage(user.cache, "site/uv/**/helper/*.py", harm)
    assert user.run(CHECK, on="1.1").outcome == "pass"
    assert user.run(CHECK, on="1.0", fresh=True).outcome == "pass"


@pytest.mark.usefixtures("demo")
def test_a_file_that_vanished_is_installed_again(user):
    user.run(CHECK)
    for path in list(user.cache.glob("site/**/helper/__init__.py")):
        os.unlink(path)
    assert user.run(CHECK, fresh=True).outcome == "pass"


@pytest.mark.usefixtures("demo")
def test_damage_that_needs_a_download_is_a_machine_error_offline(user):
    user.run(CHECK)
    damage(user.cache, "site/uv/**/helper/*.py")
    with pytest.raises(MachineError, match=r"helper is damaged\. Run once without --offline"):
        user.run(CHECK, fresh=True, offline=True)


def test_a_damaged_wheel_is_fetched_again(user, index):
    index.history("demo", [BAD])
    filename, index.static["/demo-2.0-py3-none-any.whl"] = wheel("demo", "2.0", {"demo/__init__.py": GOOD})
    user.run(CALL, on=f"{index.base}/{filename}")
    damage(user.cache, "wheels/*/*")
    damage(user.cache, "site/**/demo/*.py")
    assert user.run(CALL, on=f"{index.base}/{filename}", fresh=True).outcome == "pass"
