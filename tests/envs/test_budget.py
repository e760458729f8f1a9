"""The disk budget, commands that share a cache, and a disk that is full."""

import json
import random
import sys

import pytest

from firstbad.commands import cache
from processes import WAITING, in_mount_namespace, processes_in, release, waiting_script
from users import BAD, CALL, GOOD

MB = 2**20


def publish_heavy(index, version, size, code=GOOD):
    index.publish(
        "demo", version, files={"demo/__init__.py": code, "demo/data": random.Random(version).randbytes(size)}
    )


def installed(user):
    return sorted(path.stem.removeprefix("demo-") for path in user.cache.glob("site/envs/*/lib/*/*/demo-*"))


@pytest.mark.parametrize("more", [[], ["--cache-limit", "1"]], ids=["roomy", "tiny"])
@pytest.mark.long_after(1)
def test_four_commands_at_once(user, index, more):
    index.publish("helper", "1.0")
    index.history("demo", [GOOD, BAD], requires=["helper"])
    commands = [user.start("bisect", user.script(name=f"{n}.py"), "--quick", "--json", *more) for n in range(4)]
    for command, (stdout, stderr) in [(command, command.communicate()) for command in commands]:
        assert command.returncode == 0, stderr
        assert [json.loads(stdout)[key] for key in ("last_good", "first_bad")] == ["1.0", "1.1"]
    assert not processes_in(user.cache)


def test_the_least_recently_used_goes_first(user, index):
    for version in ("1.0", "1.1", "1.2"):
        publish_heavy(index, version, MB)
    for version in ("1.0", "1.1", "1.0", "1.2"):
        user.run(CALL, on=version, fresh=True, cache_limit="2.5MB")
    assert installed(user) == ["1.0", "1.2"]
    assert cache.info(user.options()).bytes < 2.5 * MB
    assert user.run(CALL, on="1.1").cached


def test_info_and_prune(user, index):
    publish_heavy(index, "1.0", MB)
    user.run(CALL)
    before = user.type("cache", "info", "--json").json
    assert (before["environments"], before["outcomes"]) == (1, 1)
    assert MB < before["bytes"] < 1.5 * MB
    assert user.type("cache", "prune").stdout.startswith("Freed 1 MB.")
    after = cache.info(user.options())
    assert (after.environments, after.outcomes, after.parts["environments and downloads"]) == (0, 1, 0)
    assert user.run(CALL, fresh=True).outcome == "pass"


def test_prune_spares_what_a_command_is_using(user, index):
    index.history("demo", [GOOD, GOOD])
    user.run(CALL)
    with user.start("run", user.script(WAITING + CALL), "--on", "1.1") as command:
        script = waiting_script(command)
        cache.prune(user.options())
        left = installed(user)
        release(script)
        stdout, stderr = command.communicate()
    assert left == ["1.1"]
    assert command.returncode == 0, stdout + stderr


def on_a_small_disk(user, size, steps):
    """The exit status of each `fb` command in the shell script `steps`, and all that they said."""
    user.cache.mkdir()
    command = f'fb() {{ "{sys.executable}" -m firstbad "$@" >&2; echo $?; }}'
    mount = f'mount -t tmpfs -o size={size} tmpfs "$FIRSTBAD_CACHE_DIR"'
    done = in_mount_namespace([mount], ["sh", "-c", f"{command}\n{steps}"], user)
    assert "Traceback" not in done.stderr
    assert "itself failed" not in done.stderr
    return [int(status) for status in done.stdout.split()], done.stderr


def test_a_full_disk_is_a_machine_error_and_prune_frees_it(user, index):
    publish_heavy(index, "1.0", 5 * MB)
    index.publish("demo", "1.1", BAD)
    user.script()
    steps = """
        fb run repro.py --on 1.0
        cat /dev/zero > cache/ballast 2> /dev/null
        fb bisect repro.py --quick
        fb cache prune
        fb bisect repro.py --quick
    """
    statuses, said = on_a_small_disk(user, "32m", steps)
    assert statuses == [0, 4, 0, 0], said
    assert "disk is full" in said
    assert "demo is good in 1.0" in said


def test_a_script_that_fills_the_disk_has_no_outcome(user, index):
    index.history("demo", [GOOD])
    user.script("import tempfile\nwith tempfile.TemporaryFile() as file:\n    file.write(bytes(20 * 2**20))\n")
    statuses, said = on_a_small_disk(user, "16m", "fb run repro.py --on 1.0")
    assert statuses == [4], said
    assert "disk is full" in said


def test_space_is_checked_before_a_large_download(user, index):
    publish_heavy(index, "1.0", 6 * MB)
    user.script()
    statuses, said = on_a_small_disk(user, "8m", "fb run repro.py --on 1.0")
    assert statuses == [4], said
    assert "needs about 24 MB" in said
    assert not index.downloads()
