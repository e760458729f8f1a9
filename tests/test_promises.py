"""What users have stored must load with nothing lost in every later release. The samples are never edited."""

import hashlib
import json
import platform
import re
import sys
import tomllib
from pathlib import Path

import firstbad
from firstbad.cache.store import Store, read_record
from firstbad.model.lock import Lock
from firstbad.model.options import RunLimits, Settings
from firstbad.model.outcome import Outcome
from firstbad.model.space import Space
from firstbad.profiles import load_profiles, load_space
from firstbad.repro.loading import Loader
from surface import surface
from users import BAD, CALL, GOOD

SAMPLES = Path(__file__).parent / "formats"
ROOT = Path(__file__).parent.parent


def holds(new, old):
    """Whether `new` has all of `old`. It may have more keys."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_finding():
    path = SAMPLES / "finding_1.json"
    assert holds(json.loads(firstbad.render(firstbad.load(str(path)), "json")), json.loads(path.read_text()))


def test_store():
    store = Store(SAMPLES / "store")
    for kind, shape in (("outcomes", Outcome), ("locks", Lock)):
        paths = list(store.list_files(kind))
        assert len(paths) == 2
        for path in paths:
            assert holds(
                read_record(path, shape).model_dump(mode="json"), json.loads(path.read_text().partition("\n")[2])
            )


def test_settings():
    options = Loader(Settings(), RunLimits(), load_profiles()).load(SAMPLES / "settings_1.py").settings
    assert len(options.model_fields_set) == 32
    assert (options.with_, options.pass_after, options.axes["env.MODE"]) == (["helper"], 8, ["a", "b"])


def test_space():
    path = SAMPLES / "space_1.toml"
    assert holds(load_space(Space(), path).model_dump(by_alias=True), tomllib.loads(path.read_text()))


def test_every_released_flag_key_and_name_is_still_there():
    released = set((SAMPLES / "surface_1.txt").read_text().splitlines())
    assert released - set(surface()) == set()


def test_a_lock_is_stored_under_the_key_of_version_1(user, index):
    index.history("demo", [GOOD])
    run = user.run(CALL)
    wheel = hashlib.sha256(index.projects["demo"][0].data).hexdigest()
    choices = [run.as_of, [], [], False, [], []]
    machine = [[index.url], run.python, f"{sys.platform}-{platform.machine()}", False]
    key = hashlib.sha256(json.dumps([["demo==1.0"], [wheel], [], choices, machine]).encode()).hexdigest()[:32]
    assert [path.name for path in user.cache.glob("store/v1/locks/*")] == [key]


def test_every_setting_is_in_the_reference():
    reference = (ROOT / "docs" / "settings.md").read_text()
    assert [field.alias for field in Settings.model_fields.values() if f"`{field.alias}`" not in reference] == []


def test_the_example_in_the_api_reference_runs(user, index, monkeypatch, capsys):
    index.history("demo", [GOOD, BAD])
    monkeypatch.setenv("UV_DEFAULT_INDEX", index.url)
    monkeypatch.setenv("FIRSTBAD_CACHE_DIR", str(user.cache))
    user.script()
    exec(re.search(r"(?s)```python\n(.*?)```", (ROOT / "docs" / "api.md").read_text())[1], {})
    assert capsys.readouterr().out.startswith("1.0 1.1\n")
