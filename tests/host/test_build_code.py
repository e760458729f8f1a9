"""The code that builds an sdist is untrusted, and is sandboxed too."""

import subprocess

import pytest

import firstbad
from indexes import project, sdist
from processes import need
from users import CALL, GOOD

SANDBOXES = ["bubblewrap", "unshare", "landlock"]
PASSWORD = "pa55word-of-the-index"


def spying(outside, home):
    """One line of a build, which leaves what it could do in the module that it builds."""
    return f"""
    import glob, os, socket
    def works(action):
        try:
            return action()
        except OSError:
            return False
    files = [*glob.glob(os.environ["HOME"] + "/*.*"), *glob.glob("/proc/*/environ"), {str(home / ".netrc")!r}]
    could = {{
        "connect": works(lambda: socket.create_connection(("127.0.0.1", {outside.base.rpartition(":")[2]}))),
        "fetch": works(lambda: __import__("urllib.request").request.urlopen({outside.base!r})),
        "see the password": any(works(lambda: {PASSWORD.encode()!r} in open(file, "rb").read()) for file in files),
    }}
    open("helper.py", "w").write("COULD = " + repr([what for what in could if could[what]]))
    """.strip()


@pytest.fixture
def home(user, index, monkeypatch):
    index.credentials = f"me:{PASSWORD}"
    (home := user.folder / "home").mkdir()
    (home / ".netrc").write_text(f"machine 127.0.0.1 login me password {PASSWORD}")
    monkeypatch.setenv("HOME", str(home))
    return home


@pytest.mark.parametrize("by_address", [True, False], ids=["by address", "on the index"])
@pytest.mark.parametrize("sandbox", SANDBOXES)
def test_it_has_neither_the_network_nor_the_credentials(user, index, outside, home, sandbox, by_address):
    need(sandbox)
    index.history("demo", [GOOD])
    index.publish("tool", "1.0")
    filename, data = sdist("helper", "1.0", "", spying(outside, home), build_requires=["tool"])
    index.upload("helper", filename, data)
    helper = f"helper @ {index.base}/files/{filename}" if by_address else "helper"
    script = user.script("import helper\nassert not helper.COULD, helper.COULD", ["demo", helper])
    options = user.options(
        package="demo", sandbox=sandbox, index_url=index.url.replace("//", f"//{index.credentials}@")
    )
    [run] = firstbad.run(script, "1.0", options).runs
    assert run.outcome == "pass", run
    assert not outside.requests


def test_the_user_can_allow_the_network_and_it_is_built_once(user, index, outside):
    need("auto")
    index.upload(
        "helper", *sdist("helper", "1.0", "", f"import urllib.request; urllib.request.urlopen({outside.base!r})")
    )
    index.history("demo", [GOOD] * 2, requires=["helper"])
    refused = user.run(CALL, repair=False)
    assert refused.outcome == "unbuildable"
    assert refused.reason.endswith("Build code has no network unless you pass --network.")
    assert [user.run(CALL + "import helper", on=on, network=True).outcome for on in ("1.0", "1.1")] == ["pass", "pass"]
    assert outside.requests == [("GET", "/")]


def test_a_setup_py_that_fetches_from_the_index_itself_still_builds(user, index):
    """As setuptools does for `setup_requires`."""
    index.publish("tool", "1.0")
    page = "urllib.request.urlopen(os.environ['PIP_INDEX_URL'] + 'tool/').read()"
    index.upload("helper", *sdist("helper", "1.0", "", f"import os, urllib.request; assert b'tool-1.0' in {page}"))
    index.history("demo", [GOOD], requires=["helper"])
    assert user.run(CALL + "import helper").outcome == "pass"


def test_a_repository_is_fetched_for_the_installer_and_locked_at_its_commit(user, index):
    index.history("demo", [GOOD])
    (clone := user.folder / "helper").mkdir()
    for name, text in project("helper", "1.0", "VALUE = 3").items():
        (clone / name).write_text(text)
    git = ["git", "-C", str(clone), "-c", "user.name=Tester", "-c", "user.email=tester@example.invalid"]
    for words in ("init -q -b trunk", "add .", "commit -qm First"):
        subprocess.run([*git, *words.split()], check=True)
    commit = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    script = user.script("import helper\nassert helper.VALUE == 3", ["demo", f"helper @ git+{clone.as_uri()}@trunk"])
    [run] = firstbad.run(script, "1.0", user.options(package="demo")).runs
    assert (run.outcome, run.versions["helper"]) == ("pass", f"git+{clone.as_uri()}@{commit}")
