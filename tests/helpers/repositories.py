"""Real git repositories with dated commits, and a tiny Ray with its bucket of wheels."""

import hashlib
import os
import subprocess
import sys
from datetime import timedelta
from email.utils import format_datetime

from indexes import START, Reply, project, wheel

PYTHON = f"3.{sys.version_info.minor}"
LINUX = f"manylinux2014_{os.uname().machine}"
MASTER = "3.0.0.dev0"
CALL_RAY = "from ray.rllib import work\n\nwork()\n"
_RECORD = """
def record():
    import base64, hashlib
    data = open("demo.py", "rb").read()
    checksum = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
    return "demo.py,sha256=%s,%d" % (checksum, len(data))
"""


class Repo:
    def __init__(self, path):
        self.path = path
        self.day = 0
        path.mkdir()
        self.git("init", "--initial-branch=main")

    def git(self, *words):
        landed = START + timedelta(days=self.day)
        env = {
            "PATH": os.environ["PATH"],
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_AUTHOR_DATE": (landed - timedelta(days=10)).isoformat(),
            "GIT_COMMITTER_DATE": landed.isoformat(),
        }
        argv = ["git", "-c", "user.name=Tester", "-c", "user.email=tester@example.invalid", *words]
        return subprocess.run(argv, cwd=self.path, env=env, check=True, capture_output=True, text=True).stdout.strip()

    def write(self, files):
        """None deletes a file."""
        for name, text in files.items():
            path = self.path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if text is None:
                path.unlink()
            else:
                path.write_text(text)

    def commit(self, subject, files=None, tag=None):
        """Each commit lands a day after the last, ten days after it was written."""
        self.write(files or {})
        self.git("add", "--all")
        return self.land("commit", "--allow-empty", "--message", subject, tag=tag)

    def land(self, *words, tag=None):
        self.day += 1
        self.git(*words)
        if tag:
            self.git("tag", "--annotate", "--message", tag, tag)
        return self.git("rev-parse", "HEAD")

    def snapshot(self):
        """Every path's content and time, those in .git too."""
        return {
            path: (path.lstat().st_mtime_ns, path.is_file() and hashlib.sha256(path.read_bytes()).digest())
            for path in (self.path, *self.path.rglob("*"))
        }


def demo(code, before_build=""):
    """A project whose wheel lists its module in RECORD, by which the functions that changed are found."""
    files = project("demo", "0.0", code, before_build)
    return files | {"backend.py": files["backend.py"].replace('/RECORD", ""', '/RECORD", record()') + _RECORD}


def ray_sources(code, version=MASTER):
    return {
        "python/ray/__init__.py": "from ray._version import commit\n",
        "python/ray/_version.py": f'version = "{version}"\ncommit = "{{{{RAY_COMMIT_SHA}}}}"\n',
        "rllib/__init__.py": code,
        "src/core.cc": "// compiled\n",
    }


def ray_files(code, sha, more=None):
    return {
        "ray/__init__.py": "from ray._version import commit\n",
        "ray/_version.py": f'commit = "{sha}"\n',
        "ray/rllib/__init__.py": code,
        **(more or {}),
    }


class Bucket:
    """Ray's layout on the loopback index. Like S3 with listing denied, it answers 403 for what it lacks."""

    def __init__(self, index):
        self.url = f"{index.base}/bucket/"
        self.busy = ()  # parts of the paths that answer 503
        self._index = index
        self._uploaded = {}
        index.fault = self._answer

    def put(self, folder, code, sha, version=MASTER, python=PYTHON, day=100, more=None):
        tag = "cp{0}-cp{0}-{1}".format(python.replace(".", ""), LINUX)
        name, data = wheel("ray", version, ray_files(code, sha, more), tag=tag)
        self._index.static[f"/bucket/{folder}/{name}"] = data
        self._uploaded[f"/bucket/{folder}/{name}"] = START + timedelta(days=day)

    def _answer(self, path, reply):
        if not path.startswith("/bucket/"):
            return reply
        if any(part in path for part in self.busy):
            return Reply(503, headers={"Retry-After": "3600"})  # too long to wait for, which spares the retries
        if path not in self._uploaded:
            return Reply(404 if "/releases/" in path else 403)
        reply.headers["Last-Modified"] = format_datetime(self._uploaded[path], usegmt=True)
        return reply


def ray_user(user, **given):
    """The script and options for the tiny Ray. They point the profile's bucket at loopback."""
    script = user.script(CALL_RAY, ["ray"], 'without = ["tensorflow"]')
    return script, user.options(**{"nightly_url": f"{user.index.base}/bucket/", "python": PYTHON} | given)
