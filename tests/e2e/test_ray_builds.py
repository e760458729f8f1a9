"""A real Ray wheel, served from a bucket on loopback and used as the base of an overlay."""

import re
import zipfile
from pathlib import Path

import pytest

import firstbad
from firstbad.engine.request import open_request
from firstbad.index.wheels import read_wheel_commit
from firstbad.profiles import load_profiles
from repositories import Repo

pytestmark = pytest.mark.e2e

REPRO = Path(__file__).parents[2] / "repros" / "tf2_encoder.py"
VERSION = "2.7.2"


@pytest.fixture(scope="module")
def wheel():
    """Its path and its commit."""
    with open_request(None, None) as request:
        engine = request.engine
        [file] = [each.wheel(11) for each in engine.catalogue.releases("ray") if each.version == VERSION]
        path = engine.wheels.path(engine.wheels.download(file.url, file.sha256))
    return path, read_wheel_commit(path, load_profiles().get("ray").source)


def options(index, **given):
    return firstbad.Options(nightly_url=f"{index.base}/bucket/", python="3.11", **given)


def test_a_real_wheel_is_taken_under_its_commit_and_refused_under_another(user, index, wheel):
    (path, commit), other = wheel, "0" * 40
    data = path.read_bytes()
    index.static = {f"/bucket/releases/{VERSION}/{sha}/{path.name}": data for sha in (commit, other)}
    profile = user.folder / "ray.toml"
    profile.write_text(f'[nightly]\nversions = ["{VERSION}"]\n')
    script = user.script(f"import ray\nassert ray.__commit__ == {commit!r}", ["ray"])
    given = options(index, profile=[profile], as_of="2024-01-10")
    assert firstbad.run(script, f"commit:{commit}", given).runs[0].outcome == "pass"
    [refused] = firstbad.run(script, f"commit:{other}", given).runs
    assert refused.outcome == "unbuildable"
    assert f"was built from {commit[:10]}" in refused.reason


def checkout_of(wheel, folder):
    """The wheel's Python files, where Ray's repository keeps them."""
    repo = Repo(folder)
    with zipfile.ZipFile(wheel) as archive:
        names = [name for name in archive.namelist() if re.fullmatch(r"ray/.*\.py", name)]
        places = {name: name[4:] if name.startswith("ray/rllib/") else f"python/{name}" for name in names}
        repo.commit(f"Ray {VERSION}", {places[name]: archive.read(name).decode() for name in names})
    return repo


def test_an_rllib_fix_is_confirmed_as_an_overlay(user, index, wheel):
    """The fix is that of ray-project/ray#35975."""
    repo = checkout_of(wheel[0], user.folder / "ray")
    given = options(index, bad=VERSION, quick=True)
    assert firstbad.confirm(REPRO, "ray", given).status == "not-fixed"
    configs = repo.path / "rllib/core/models/configs.py"
    configs.write_text(configs.read_text().replace("self._validate()", "self._validate(framework)"))
    finding = firstbad.confirm(REPRO, "ray", given)
    assert (finding.status, finding.signature.message) == ("fixed", "'_NNStub' object has no attribute 'Tanh'")
