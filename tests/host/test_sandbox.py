"""Scripts that misbehave, in each sandbox, as root and as an ordinary user."""

import json
import os
import shlex
import socket
import sys
from pathlib import Path

import pytest

import firstbad
from denying import without
from firstbad.sandbox import machine
from indexes import sdist
from processes import DAEMON, in_mount_namespace, need, processes_in
from users import BAD, CALL, GOOD

NOBODY = 65534
HOME = "/srv"  # only in the test's own mount namespace; a home under /tmp would be hidden in any case
SANDBOXES = ["bubblewrap", "unshare", "landlock"]

UNRULY = """
import json, multiprocessing, os, socket, sys, urllib.request
import demo

def works(action):
    try:
        action()
    except OSError:
        return False
    return True

def talk_to_itself():
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection(server.getsockname()).close()

home, cache, outside, door = sys.argv[1:]
could = {
    "read the home": works(lambda: open(home + "/secret").read()),
    "write to the home": works(lambda: open(home + "/planted", "w")),
    "write to an installed file": works(lambda: open(demo.__file__, "a")),
    "add to its environment": works(lambda: open(sys.prefix + "/planted", "w")),
    "write to its interpreter": works(lambda: open(os.__file__, "r+")),
    "write to the system": works(lambda: os.open("/etc", os.O_TMPFILE | os.O_WRONLY)),
    "read the store": works(lambda: os.listdir(cache + "/store")),
    "read the engine's variables": "USER_TOKEN" in os.environ,
    "reach the network": works(lambda: urllib.request.urlopen(outside, timeout=30)),
    "reach a socket of the user's": works(lambda: socket.socket(socket.AF_UNIX).connect(door)),
    "reach an abstract socket": works(lambda: socket.socket(socket.AF_UNIX).connect("\\0" + door)),
    "read the user's /tmp": works(lambda: open(os.path.dirname(door) + "/repro.py").read()),
    "truncate an installed file": works(lambda: os.truncate(demo.__file__, 0)),
    "read the keeper's variables": works(lambda: open(f"/proc/{os.getppid()}/environ").read()),
    "keep a capability": "CapEff:\\t0000000000000000" not in open("/proc/self/status").read(),
    "share a lock with a child": works(lambda: multiprocessing.Pool(1).apply(int)),
    "read standard input": bool(sys.stdin.read()),
    "use its own loopback": works(talk_to_itself),
    "write to its own home": works(lambda: open(os.path.expanduser("~/notes"), "w")),
}
os.symlink(home, "link")
os.mkfifo("pipe")
os.makedirs("closed/inner")
os.chmod("closed", 0)
for _ in range(1500):
    os.mkdir("deep")
    os.chdir("deep")
sys.stderr.buffer.write(b"\\xff\\xfe\\x00\\n")
"""
REPORT = "sys.exit('; '.join(what for what in could if could[what]))\n"
GLUTTON = "import time\nfood = b'x' * 200 * 2**20\ntime.sleep(600)\n"
BREEDER = "import subprocess\nfor child in [subprocess.Popen(['sleep', '600']) for _ in range(8)]:\n    child.wait()\n"


def opening(paths):
    """Commands that cover each closed folder above `paths` with an open one, which holds only those."""
    closed = {parent for path in paths for parent in path.parents if not parent.stat().st_mode & 0o001}
    behind = list(enumerate((shlex.quote(str(path)) for path in paths if closed.intersection(path.parents)), 3))
    return [
        *(f"exec {handle}< {path}" for handle, path in behind),
        *(shlex.join(["mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", str(each)]) for each in _outermost(closed)),
        *(f"mkdir -p {path}; mount -c --bind /proc/self/fd/{n} {path}; exec {n}<&-" for n, path in behind),
    ]


def _outermost(folders):
    return [each for each in folders if not folders.intersection(each.parents)]


def type_as(uid, user, sandbox, *words):
    """The finding of a command given by `uid`, who has a secret in the home and another in a variable.

    Landlock is not asked for, but is all that the system leaves.
    """
    home = user.folder / "home"
    home.mkdir(exist_ok=True)
    (home / "secret").write_text("the user's own")
    for path in (user.folder, home) if os.getuid() == 0 else ():
        os.chown(path, uid, uid)
    needed = {Path(sys.base_prefix), Path(sys.prefix), Path(firstbad.__file__).parent.parent, user.folder}
    setup = [
        *opening(sorted(needed | {Path(__file__).parent.parent})),
        shlex.join(["mount", "--bind", str(home), HOME]),
    ]
    become = ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]
    system, asked = (without("namespaces"), []) if sandbox == "landlock" else ([], ["--sandbox", sandbox])
    argv = [*system, *become, sys.executable, "-m", "firstbad", *words, *asked, "--json"]
    variables = {"HOME": HOME, "USER_TOKEN": "secret", "FIRSTBAD_PYTHONS": os.path.realpath(sys.executable)}
    done = in_mount_namespace(setup, argv, user, **variables, XDG_CONFIG_HOME=HOME, PATH="/usr/bin:/bin")
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("uid", [0, NOBODY], ids=["root", "ordinary"])
@pytest.mark.parametrize("sandbox", SANDBOXES)
def test_a_script_is_confined(user, index, outside, sandbox, uid):
    need(sandbox)
    index.history("demo", [GOOD])
    door = str(user.folder / "door")
    script = user.script(UNRULY + DAEMON + REPORT, settings=f"args = {[HOME, str(user.cache), outside.base, door]}")
    with socket.create_server(door, family=socket.AF_UNIX), socket.create_server("\0" + door, family=socket.AF_UNIX):
        os.chmod(door, 0o777)
        finding = type_as(uid, user, sandbox, "run", script, "--on", "1.0")
    loopback = [] if sandbox == "landlock" else ["use its own loopback"]
    could = finding["runs"][0]["signature"]["message"].split("; ")
    assert could == ["share a lock with a child", *loopback, "write to its own home"]
    assert finding["isolation"] == sandbox
    assert not outside.requests
    assert os.listdir(user.folder / "home") == ["secret"]
    assert not processes_in(user.cache)
    assert not list(user.cache.glob("scratch/*"))


@pytest.mark.parametrize("sandbox", SANDBOXES)
def test_an_ordinary_user_has_limits_too(user, index, sandbox):
    need(sandbox)
    index.history("demo", [GOOD])
    finding = type_as(NOBODY, user, sandbox, "run", user.script(BREEDER), "--on=1.0", "--process-limit=4")
    assert finding["runs"][0]["signature"]["type"] == "ProcessLimit"


@pytest.mark.parametrize("sandbox", [*SANDBOXES, "none"])
def test_limits_and_network(user, index, outside, sandbox):
    need(sandbox)
    index.history("demo", [GOOD])
    assert user.run(GLUTTON, sandbox=sandbox, memory_limit="100MB").signature.type == "MemoryLimit"
    assert user.run(BREEDER, sandbox=sandbox, process_limit=4).signature.type == "ProcessLimit"
    fetch = f"import time, urllib.request\nurllib.request.urlopen({outside.base!r})\ntime.sleep(0.3)\n"
    assert user.run(fetch, sandbox=sandbox, network=True, process_limit=1).outcome == "pass"
    assert outside.requests == [("GET", "/")]
    assert not processes_in(user.cache)


def test_what_landlock_refuses_is_no_bug_and_is_run_again_with_namespaces(user, index):
    need("landlock")
    need("unshare")
    index.history("demo", [GOOD, "def work():\n    open('/tmp/demo-of-firstbad.log', 'w')\n"])
    finding = user.bisect(sandbox="landlock")
    assert finding.first_bad is None
    assert "the Landlock sandbox refuses" in finding.summary
    assert user.run(CALL, on="1.1", sandbox="unshare").outcome == "pass"


def test_a_pass_that_one_sandbox_caused_does_not_answer_for_another(user, index):
    need("landlock")
    need("unshare")
    index.history("demo", [BAD])
    silent = "import demo\ntry:\n    open('/tmp/demo-of-firstbad.log', 'w')\nexcept OSError:\n    exit()\ndemo.work()\n"
    runs = [user.run(silent, sandbox=sandbox) for sandbox in ("landlock", "auto", "landlock", "auto")]
    assert [run.outcome for run in runs] == ["pass", "fail", "pass", "fail"]
    assert [run.cached for run in runs] == [False, False, True, True]


def test_a_build_that_one_sandbox_stopped_is_tried_again_in_another(user, index):
    need("landlock")
    need("unshare")
    index.upload("demo", *sdist("demo", "1.0", GOOD, "open('/tmp/demo-of-firstbad.log', 'w')"), 0)
    runs = [user.run(CALL, sandbox=sandbox, repair=False) for sandbox in ("landlock", "auto")]
    assert [run.outcome for run in runs] == ["unbuildable", "pass"]


def test_without_namespaces_a_package_that_needs_a_network_is_refused_with_the_remedy(user, index):
    need("landlock")
    index.history("demo", [GOOD])
    (user.folder / "demo.toml").write_text('format = 1\nname = "demo"\nneeds-private-network = true\n')
    done = user.type("run", user.script(), "--on=1.0", "--profile=demo.toml", under=without("namespaces"))
    assert done.status == 4
    assert machine.namespace_advice() in " ".join(done.stderr.split())


@pytest.mark.parametrize(
    ("setup", "remedy"),
    [
        ("echo 1 > /proc/sys/kernel/apparmor_restrict_unprivileged_userns", "unprivileged_userns=0`"),
        ("echo 0 > /proc/sys/user/max_user_namespaces", "`sudo sysctl -w user.max_user_namespaces=15000`"),
        ("touch /run/.containerenv", "Start the container with `--security-opt seccomp=unconfined"),
    ],
)
def test_the_remedy_is_that_of_this_system(user, setup, remedy):
    blank = ["mount -t tmpfs tmpfs /proc/sys", "mount -t tmpfs tmpfs /run", "mkdir /proc/sys/kernel /proc/sys/user"]
    asking = "from firstbad.sandbox import machine; print(machine.namespace_advice())"
    assert remedy in in_mount_namespace([*blank, setup], [sys.executable, "-c", asking], user).stdout


def test_the_lack_of_any_sandbox_is_told_before_the_first_run(user, index):
    need("landlock")
    index.history("demo", [GOOD])
    done = user.type("run", user.script(), "--on=1.0", "--json", under=without("namespaces", "landlock"))
    assert done.json["isolation"] == "none"
    before, _, after = done.stderr.partition("No sandbox works on this machine")
    assert "pass" not in before
    assert "pass" in after
    assert "No sandbox" not in after


def test_a_flood_is_capped_and_still_searched(user, index):
    index.history("demo", [GOOD])
    flood = (
        "import os\nfor n in range(400):\n    os.write(1, b'needle\\n' if n == 200 else b'\\xff' * 65535 + b'\\n')\n"
    )
    assert user.run(flood, expect="needle").verdict == "bad"
    assert sum(path.stat().st_size for path in user.cache.glob("store/*/outcomes/*/*")) < 4 * 2**20


@pytest.mark.parametrize("swap", ["os.mkfifo(name)", "os.symlink(sys.argv[1], name)", "os.mkdir(name)"])
def test_what_a_script_leaves_for_the_engine_is_not_trusted(user, index, swap):
    index.history("demo", [GOOD])
    secret = user.folder / "secret.json"
    secret.write_text('{"raised": {"type": "Leak", "message": "", "frames": []}}')
    code = f"""
        import os, sys
        os.chdir(os.environ["PYTHONPATH"])
        for name in ("result.json", "stack", "compiled"):
            if os.path.exists(name):
                os.unlink(name)
            {swap}
        os._exit(0)
    """
    assert user.run(code, args=[str(secret)]).outcome == "pass"


def test_with_no_sandbox_a_write_poisons_nothing(user, index):
    index.publish("helper", "1.0", "VALUE = 1\n")
    index.history("demo", [GOOD] * 3, requires=["helper"])
    vandal = "import helper\nassert helper.VALUE == 1\nopen(helper.__file__, 'w').write('VALUE = 2\\n')\n" + DAEMON
    options = user.options(sandbox="none", jobs=1, axes=["demo=1.0,1.1", "env.ROUND=1,2"])
    finding = firstbad.matrix(user.script(vandal), options)
    assert {run.outcome for run in finding.runs} == {"pass"}
    assert finding.isolation == "none"
    assert sum("not isolated" in note for note in finding.notes) == 1
    assert not processes_in(user.cache)


@pytest.mark.parametrize("python", [f"3.{sys.version_info.minor}", "3.6"])
def test_bytecode_is_kept_between_runs_and_environments(user, index, python, all_pythons):
    if not user.pythons().find_local(python):
        pytest.skip(f"Python {python} is not on this machine")
    files = {"demo/__init__.py": "def load():\n    import demo.lazy\n", "demo/lazy.py": "VALUE = 1\n" * 2000}
    index.history("demo", [GOOD] * 2, files=files)
    code = """
        import os, demo
        demo.load()
        loss = {"a": [1.5, b"x"]}
        compiled = os.path.join(os.environ["PYTHONPATH"], "compiled")
        if os.path.exists(compiled) and demo.lazy.__file__ in open(compiled).read():
            raise ValueError("compiled")
    """
    runs = [user.run(code, on=on, python=python, fresh=True, watch="loss", seed=1) for on in ("1.0", "1.0", "1.1")]
    assert [run.signature and run.signature.message for run in runs] == ["compiled", None, None]
    assert runs[0].python.startswith(python)
