"""Starts a real Ray cluster, gives it commands, and writes down what came of them for test_cluster.py.

It runs only in a network namespace of its own, since Ray opens ports and probes cloud metadata addresses.
"""

import itertools
import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil
from uv import find_uv_bin

import firstbad
from indexes import Index, wheel
from users import BAD, GOOD, User

ADDRESS = "127.0.0.1:6379"
WORKERS = ("worker-1", "worker-2")

SLOW = "import time, demo\ntime.sleep(1)\ndemo.work()\nprint({})\n"
OLD_RAY = """
import os, ray

ray.init(num_cpus=1, object_store_memory=80 * 2**20, include_dashboard=False)
assert ray.get(ray.remote(lambda: ray.__version__).remote()) == "2.9.3"
assert len(ray.nodes()) == 1 and "scheduler" not in ray.cluster_resources()
print("a cluster of its own")
"""
ARRAY = """
import demo, numpy

weights = numpy.arange(100_000.0)
weights[7] += demo.DRIFT
"""


class Cluster:
    """A head with no CPU and two workers with one each. Each has a cache of its own."""

    def __init__(self, folder):
        self.folder = folder
        self.nodes = {}
        self._start("head", "--head", "--num-cpus=0", "--include-dashboard=false")
        for name in WORKERS:
            self._start(name, f"--address={ADDRESS}", "--num-cpus=1")

    def _start(self, name, *flags):
        argv = [sys.executable, "-u", "-m", "ray.scripts.scripts", "start", "--block", "--disable-usage-stats", *flags]
        argv += ['--resources={"scheduler": 1}', f"--object-store-memory={80 * 2**20}"]
        argv += ["--min-worker-port=0", "--max-worker-port=0", "--dashboard-agent-listen-port=0"]
        log = self.folder / f"{name}.log"
        with log.open("w") as file:
            env = os.environ | {"FIRSTBAD_CACHE_DIR": str(self.folder / name)}
            node = self.nodes[name] = psutil.Popen(argv, env=env, stdout=file, stderr=subprocess.STDOUT)
        while "Ray runtime started" not in log.read_text():
            assert node.poll() is None, log.read_text()
            time.sleep(0.2)

    def environments(self):
        return {name: environments(self.folder / name) for name in self.nodes}

    def kill_a_busy_worker(self):
        while not (busy := [name for name in WORKERS if self._runs_a_repro(name)]):
            time.sleep(0.1)
        node = self.nodes[busy[0]]
        for process in [node, *node.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()

    def _runs_a_repro(self, name):
        with suppress(psutil.NoSuchProcess):
            return any("_firstbad_harness" in " ".join(each.cmdline()) for each in self.nodes[name].children(True))


def environments(cache):
    """The ids of the locks that are installed there."""
    return sorted(path.stem.removeprefix("uv-") for path in cache.glob("site/envs/*.manifest"))


def plain(finding):
    return finding.model_dump(mode="json")


class Scenes:
    def __init__(self, folder):
        index = Index()
        for path in (folder / "wheels").glob("*/*.whl"):
            index.upload(path.parent.name, path.name, path.read_bytes())
        index.history("demo", [f"{GOOD}DRIFT = 0"] * 3 + [BAD] * 3 + [GOOD] * 3)
        self.candidate, data = wheel("demo", "2.0", {"demo/__init__.py": f"{BAD}DRIFT = 0.5"})
        (folder / self.candidate).write_bytes(data)
        self.user = User(folder, index)
        self.cluster = Cluster(folder)

    def here(self, **given):
        return self.user.options(cache_dir=self.user.folder / "local", quick=True, **given)

    def there(self, **given):
        return self.user.options(cluster=ADDRESS, quick=True, **given)

    def placement(self):
        """The second command asks in the other order, so that taking turns would not pass."""
        script = self.user.script()
        first = firstbad.matrix(script, self.there(axes=["demo=1.0,1.1"]))
        before = self.cluster.environments()
        words = ["--axis", "demo=1.1,1.0", "--axis", "env.N=1,2", "--cluster", ADDRESS, "--json"]
        # Under `uv run`, Ray would start its workers with uv too, which here could install nothing.
        uv_run = [find_uv_bin(), "run", "--no-project", "--offline", "--python", sys.executable]
        second = self.user.type("matrix", script, *words, under=uv_run).json
        return {"runs": plain(first)["runs"] + second["runs"], "before": before, "after": self.cluster.environments()}

    def travel(self):
        script = self.user.script(ARRAY, ["demo", "numpy"], "watch = ['weights']")
        return plain(firstbad.diff(script, "1.0", self.candidate, self.there()))

    def bisection(self):
        script, events = self.user.script(SLOW.format(0)), []
        remote = firstbad.bisect(script, self.there(bad="1.4"), listener=events.append)
        local = firstbad.bisect(script, self.here(bad="1.4"))
        steps = [(each.kind, each.build) for each in events if each.kind == "ran" or "on node" in each.text]
        return {"cluster": plain(remote), "local": plain(local), "steps": steps}

    def hunt(self):
        space = self.user.folder / "space.toml"
        values = '[{ name = "idle", code.step = "pass" }, { name = "work", code.step = "demo.work()" }]'
        space.write_text(f'template = "import demo\\n$step"\n[factors.step]\nvalues = {values}\n')
        return plain(firstbad.hunt("1.0", "1.4", self.there(package="demo"), space=space))

    def loss(self):
        for number in range(3):
            self.user.script(SLOW.format(number), name=f"suite/slow_{number}.py")
        self.user.script(OLD_RAY, ["demo", "ray==2.9.3", "setuptools"], name="suite/with_old_ray.py")
        killer, events = threading.Thread(target=self.cluster.kill_a_busy_worker, daemon=True), []
        count = itertools.count(1)

        def listener(event):
            events.append(event)
            if event.kind == "ran" and next(count) == 4:
                killer.start()

        question = ["suite"], "1.0", self.candidate
        remote = firstbad.qualify(*question, self.there(package="demo"), listener=listener)
        return {
            "cluster": plain(remote),
            "local": plain(firstbad.qualify(*question, self.here(package="demo"))),
            "news": [event.text for event in events if event.kind == "news"],
            "alive": [name for name, node in self.cluster.nodes.items() if node.poll() is None],
            "on the driver": environments(self.user.cache),
        }

    def refusals(self):
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            addresses = {"closed": f"127.0.0.1:{closed.getsockname()[1]}", "malformed": "127.0.0.1:port"}
            words = ["run", self.user.script(), "--on", "1.0", "--cluster"]
            return {name: vars(self.user.type(*words, address)) for name, address in addresses.items()}


def main():
    assert os.getpid() == 1, "the cluster must end with this process"
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    assert [name for name, card in psutil.net_if_stats().items() if card.isup] == ["lo"]
    socket.sethostname("localhost")  # with no route out, Ray takes the address of the host's name
    scenes = Scenes(Path.cwd())
    for scene in (scenes.refusals, scenes.placement, scenes.travel, scenes.bisection, scenes.loss, scenes.hunt):
        Path(f"{scene.__name__}.json").write_text(json.dumps(scene()))


if __name__ == "__main__":
    main()
