"""`--cluster` on a real Ray cluster, which cluster_scenes.py starts once for all of these."""

import json
import os
import secrets
import subprocess
import sys
import tempfile
from itertools import accumulate
from pathlib import Path

import pytest

from firstbad import Options
from firstbad.engine.request import open_request
from users import User

pytestmark = pytest.mark.e2e

SCENES = Path(__file__).with_name("cluster_scenes.py")
NAMESPACES = ["unshare", "--user", "--map-root-user", "--net", "--uts", "--pid", "--fork", "--kill-child"]


def download_old_ray(folder):
    """Its wheels and those of its day's dependencies, a folder for each project. Gives the Python that they fit."""
    script = User(folder, None).script("import ray", ["ray", "numpy", "setuptools"])
    options = Options(cache_dir=folder / "downloads", wheels_only=True)
    with open_request(options, None) as request:
        lock = request.engine.resolver.lock(
            request.planner(request.loader.load(script)).cell(request.finder("ray").find("2.9.3"))
        )
    with open_request(options, None) as request:
        engine = request.engine
        interpreter = engine.interpreters.get(lock.python)
        for name, version in lock.versions.items():
            file = next(r for r in engine.catalogue.releases(name) if r.version == version).wheel(interpreter.minor)
            path = folder / "wheels" / name / file.filename
            path.parent.mkdir(parents=True)
            path.write_bytes(engine.http.fetch(file.url, lambda response: response.content))
    return interpreter.path


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    (folder / "ray_bootstrap_config.yaml").write_text("{}")  # in the home folder, it stops Ray's metadata probes
    with tempfile.TemporaryDirectory(dir="/tmp") as sockets:  # their paths must be short
        env = {
            **{name: value for name, value in os.environ.items() if name in ("PATH", "PYTHONPYCACHEPREFIX")},
            "HOME": str(folder),
            "PYTHONPATH": str(SCENES.parent.parent / "helpers"),
            "FIRSTBAD_PYTHONS": str(download_old_ray(folder)),
            "RAY_TMPDIR": sockets,
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
        }
        argv = [*NAMESPACES, "--mount-proc", sys.executable, SCENES]
        done = subprocess.run(argv, cwd=folder, env=env, capture_output=True, text=True, timeout=1200)

    def read(name):
        path = folder / f"{name}.json"
        assert path.exists(), done.stderr
        return json.loads(path.read_text())

    return read


def timeless(finding):
    runs = [run | {"seconds": 0, "peak_memory": 0, "cached": False} for run in finding["runs"]]
    for run in runs:
        if "ray" in run["versions"]:
            run["log"] = ""  # Ray's own lines have times in them
    return finding | {"created": "", "runs": runs}


def test_with_a_node_killed_half_way_the_finding_equals_the_local_one(scene):
    loss = scene("loss")
    assert loss["alive"] in (["head", "worker-1"], ["head", "worker-2"])
    assert any("could not run" in text for text in loss["news"])
    assert loss["on the driver"] == []
    assert (len(loss["cluster"]["regressions"]), len(loss["cluster"]["passing"])) == (3, 1)
    assert timeless(loss["cluster"]) == timeless(loss["local"])


def test_an_older_ray_under_test_starts_a_cluster_of_its_own(scene):
    runs = [run for run in scene("loss")["cluster"]["runs"] if "ray" in run["versions"]]
    assert [(run["versions"]["ray"], run["outcome"]) for run in runs] == [("2.9.3", "pass")] * 2
    assert all("a cluster of its own" in run["log"] for run in runs)


def test_cells_of_one_lock_go_to_the_node_that_has_it(scene):
    placement = scene("placement")
    assert [(run["outcome"], run["cached"]) for run in placement["runs"]] == [("pass", False)] * 6
    installed = [lock for locks in placement["before"].values() for lock in locks]
    assert sorted(installed) == sorted({run["lock"] for run in placement["runs"]})
    assert placement["after"] == placement["before"]


def test_a_local_wheel_travels_to_a_node_and_a_watched_array_travels_back(scene):
    finding = scene("travel")
    assert finding["runs"][1]["versions"]["demo"] == "2.0"
    assert [(each["name"], each["shape"], each["max_error"]) for each in finding["differences"]] == [
        ("weights", [100_000], 0.5)
    ]


def test_a_bisection_tests_several_builds_in_a_round(scene):
    bisection = scene("bisection")
    for finding in (bisection["cluster"], bisection["local"]):
        edges = [finding[key] for key in ("last_good", "first_bad", "last_bad", "first_fixed")]
        assert edges == ["1.2", "1.3", "1.5", "1.6"]
    assert max(accumulate(-1 if kind == "ran" else 1 for kind, _ in bisection["steps"])) == 2


def test_an_address_that_leads_nowhere(scene):
    closed, malformed = scene("refusals").values()
    assert (closed["status"], malformed["status"]) == (4, 2)
    assert "Cannot join the Ray cluster at 127.0.0.1:" in closed["stderr"]
    assert "Give HOST:PORT" in malformed["stderr"]


def test_a_hunt_runs_on_the_cluster(scene):
    (found,) = scene("hunt")["regressions"]
    assert (found["factors"], found["first_bad"]) == (["step=work"], "1.3")
