import gc
import os
import sys
from collections import Counter

import pytest

from firstbad.cache.files import remove
from firstbad.cache.folder import Cache
from indexes import Index, republish
from users import BAD, GOOD, User

KEPT_ENVIRONMENTS = 100


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    cases = Counter()
    for item in items:
        cases[item.function] += 1
        if (first := item.get_closest_marker("long_after")) and cases[item.function] > first.args[0]:
            item.add_marker("long")
        # No environment can be made without an index: a fixture's, or one that the test's module starts.
        is_slow = {"index", "tester", "browser"} & set(item.fixturenames) or hasattr(item.module, "Index")
        if not is_slow and not item.get_closest_marker("e2e"):
            item.add_marker("quick")


def pytest_collection_finish():
    """Spare the garbage collector the collected tests, and let it run as seldom as the command does."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(autouse=True)
def _own_settings(request, monkeypatch, tmp_path_factory, _empty_channel):
    """The developer's own configuration must not reach a test; only e2e tests use the real index."""
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.getbasetemp() / "config"))
    for name in ("FIRSTBAD_PROFILES", "FIRSTBAD_DEBUG", "FIRSTBAD_CACHE_LIMIT", "RAY_ADDRESS"):
        monkeypatch.delenv(name, raising=False)
    # A real package's metadata names its repository, which no test may contact.
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file:http")
    if not request.node.get_closest_marker("e2e"):
        for name in [name for name in os.environ if name.startswith(("UV_", "PIP_"))]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
        # Each test has an empty cache, and would otherwise start every interpreter on the machine to ask its version.
        monkeypatch.setenv("FIRSTBAD_PYTHONS", sys._base_executable)
        # A release that cannot be installed is tried with other Pythons, which each such test would download.
        if "all_pythons" not in request.fixturenames:
            monkeypatch.setenv("FIRSTBAD_CONDA_CHANNEL", _empty_channel)


@pytest.fixture(scope="session")
def _empty_channel(tmp_path_factory):
    channel = tmp_path_factory.mktemp("channel")
    (channel / "noarch").mkdir()
    (channel / "noarch" / "repodata.json").write_text('{"packages": {}}')
    return channel.as_uri()


@pytest.fixture
def all_pythons(monkeypatch):
    """Those on the machine, and the rest from conda-forge."""
    monkeypatch.delenv("FIRSTBAD_PYTHONS")


@pytest.fixture
def index():
    server = Index()
    yield server
    server.close()


@pytest.fixture
def user(request, tmp_path, index, monkeypatch):
    monkeypatch.chdir(tmp_path)
    user = User(tmp_path, index)
    if request.node.get_closest_marker("shared_environments"):
        user.cache = request.getfixturevalue("_cache_with_only_environments")
    return user


@pytest.fixture
def _cache_with_only_environments(tmp_path_factory):
    """A cache that holds nothing but the environments that earlier tests used most recently.

    An environment is named by the hashes of its wheels, so a test reuses one only if it would install the same files.
    """
    cache = Cache(tmp_path_factory.getbasetemp() / "shared-cache")
    manifests = sorted(cache.envs.glob("*.manifest"), key=os.path.getmtime)[-KEPT_ENVIRONMENTS:]
    kept = {cache.site, cache.envs, *manifests, *(each.with_suffix("") for each in manifests)}
    for path in {*cache.root.iterdir(), *cache.site.iterdir(), *cache.envs.iterdir()} - kept:
        remove(path)
    return cache.root


@pytest.fixture(scope="session")
def _tester(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("tester"), Index())
    republish(user.index, "pytest")
    user.index.history("demo", [f"{GOOD}LIMIT = 2\nGONE = 0", f"{BAD}LIMIT = 1"])
    yield user
    user.index.close()


@pytest.fixture
def tester(_tester, tmp_path, monkeypatch):
    """A user whose index has pytest, and whose cache other tests share."""
    monkeypatch.chdir(tmp_path)
    user = User(tmp_path, _tester.index)
    user.cache = _tester.cache
    return user


@pytest.fixture
def outside():
    """A second server: the rest of the world, or another index."""
    server = Index()
    server.static["/"] = b"hello"
    yield server
    server.close()
