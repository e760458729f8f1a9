"""A private package is never swapped for a public one of the same name, and its index's token is never shown."""

import json

import pytest

import firstbad
from firstbad import InputError, MachineError
from firstbad.model.redaction import mask_tokens, redact_for_posting
from indexes import Reply, wheel
from users import BAD, GOOD

USE = "import demo, helper\nassert helper.ORIGIN == 'private'\n"


@pytest.fixture
def private(index, outside):
    index.publish("demo", "1.0", GOOD, requires=["helper"])
    for version in ("1.0", "9.0"):
        index.publish("helper", version, "ORIGIN = 'public'")
    outside.publish("helper", "1.0", "ORIGIN = 'private'")
    outside.publish("demo", "1.0", "raise SystemExit('an explicit index serves only what is pinned to it')")
    return outside


def pinned_to(index):
    listed = f'[[tool.uv.index]]\nname = "ours"\nurl = "{index.url}"\nexplicit = true\n'
    return listed + '[tool.uv.sources]\nhelper = { index = "ours" }\n'


def outcome(user, script, **given):
    return firstbad.run(script, "1.0", user.options(package="demo", **given)).runs[0].outcome


def saved_wheel(folder, version="1.0", code="ORIGIN = 'private'", name="helper"):
    filename, data = wheel(name, version, {f"{name}/__init__.py": code})
    folder.mkdir(parents=True, exist_ok=True)
    (folder / filename).write_bytes(data)
    return filename


def test_a_script_pins_a_package_to_an_explicit_index(user, private):
    assert outcome(user, user.script(USE, ["demo", "helper"])) == "fail"
    assert outcome(user, user.script(USE, ["demo", "helper"], pinned_to(private))) == "pass"


@pytest.mark.parametrize("folder", [".", "elsewhere"])
def test_a_project_pins_a_package_to_an_explicit_index(user, private, folder):
    script = user.script(USE, None, name=f"{folder}/repro.py")
    (script.parent / "pyproject.toml").write_text(pinned_to(private), "utf-8-sig")
    assert outcome(user, script) == "pass"


def test_a_member_of_a_workspace_names_an_index_of_its_root(user, private, monkeypatch):
    script = user.script(USE, None, name="member/repro.py")
    indexes, heading, sources = pinned_to(private).partition("[tool.uv.sources]")
    (user.folder / "pyproject.toml").write_text(f'[tool.uv.workspace]\nmembers = ["member"]\n{indexes}')
    (script.parent / "pyproject.toml").write_text(heading + sources)
    monkeypatch.chdir(script.parent)
    assert outcome(user, script) == "pass"


def test_the_releases_of_a_pinned_package_are_its_own(user, index, outside):
    index.history("helper", [GOOD] * 4)
    outside.history("helper", [GOOD, BAD])
    script = user.script("import helper\nhelper.work()", ["helper"], pinned_to(outside))
    assert user.bisect(script, quick=True).first_bad == "1.1"
    assert not index.requests


@pytest.mark.parametrize("kind", ["url", "path", "flat folder", "flat page"])
def test_a_source_that_is_a_file_or_a_flat_index(user, private, kind):
    filename = saved_wheel(user.folder / "sub" / "my wheels")
    private.static["/all.html"] = f'<a href="files/{filename}">the helper</a>'.encode()
    flat = '[[tool.uv.index]]\nformat = "flat"\nurl = "{}"'.format
    settings = {
        "url": f'[tool.uv.sources]\nhelper = {{ url = "{private.base}/files/{filename}" }}',
        "path": f'[tool.uv.sources]\nHelper = [{{ path = "my wheels/{filename}", marker = "os_name == \'posix\'" }}]',
        "flat folder": flat("./my wheels"),
        "flat page": flat(f"{private.base}/all.html"),
    }
    assert outcome(user, user.script(USE, ["demo", "helper"], settings[kind], name="sub/repro.py")) == "pass"


def test_a_file_that_is_replaced_in_a_flat_index_is_read_again(user, private):
    (user.folder / "uv.toml").write_text('[[index]]\nformat = "flat"\nurl = "wheels"\ndefault = true')
    outcomes = []
    for code in ("ORIGIN = 'private'", "ORIGIN = 'changed'"):
        saved_wheel(user.folder / "wheels", code=code)
        saved_wheel(user.folder / "wheels", name="demo")
        outcomes.append(outcome(user, user.script(USE, ["demo", "helper"]), index_url=None))
    assert outcomes == ["pass", "fail"]


def test_a_package_from_a_folder_is_never_taken_from_an_index(user, private):
    script = user.script(USE, ["demo", "helper"], '[tool.uv.sources]\nhelper = { path = "..", editable = true }')
    with pytest.raises(InputError, match="helper is set to come from a folder"):
        outcome(user, script)
    filename = saved_wheel(user.folder)
    assert outcome(user, script, with_=[f"helper @ {(user.folder / filename).as_uri()}"]) == "pass"


def test_a_script_cannot_borrow_the_credentials_of_an_index_by_its_name(user, private, monkeypatch):
    private.credentials = "me:for-another-server"
    monkeypatch.setenv("UV_INDEX_OURS_USERNAME", "me")
    monkeypatch.setenv("UV_INDEX_OURS_PASSWORD", "for-another-server")
    script = user.script(USE, ["demo", "helper"], pinned_to(private))
    with pytest.raises(MachineError, match="answered 401"):
        outcome(user, script)
    (user.folder / "pyproject.toml").write_text(pinned_to(private))
    assert outcome(user, script) == "pass"


@pytest.mark.parametrize("kind", ["registry", "url", "path"])
def test_the_private_entries_of_a_uv_lock(user, index, private, kind):
    private.publish("helper", "2.0", "ORIGIN = 'broken'")
    index.publish("helper", "2.0", "ORIGIN = 'private'")
    for version, code in (("1.0", "ORIGIN = 'private'"), ("2.0", "ORIGIN = 'broken'")):
        filename = saved_wheel(user.folder / "wheels", version, code)
        where = {"registry": private.url, "url": f"{private.base}/files/{filename}", "path": f"wheels/{filename}"}
        entries = [("demo", "1.0", "registry", index.url), ("helper", version, kind, where[kind])]
        lock = "".join(
            '[[package]]\nname = "{}"\nversion = "{}"\nsource = {{ {} = "{}" }}\n'.format(*each) for each in entries
        )
        (user.folder / f"{version}.lock").write_text(f"version = 1\n{lock}")
    finding = firstbad.drift(user.script(USE, ["demo", "helper"]), "1.0.lock", "2.0.lock", user.options())
    assert (finding.cause.package, finding.cause.version) == ("helper", "2.0")


@pytest.mark.parametrize("token", ["Zx81kQ77mmTok", "opensesame"])
def test_a_token_in_the_path_is_not_posted(user, index, token):
    index.prefix = f"/{token}"
    index.history("demo", [GOOD, None, BAD])
    words = [
        "bisect",
        user.script(),
        "--quick",
        f"--index-url={index.base}/{token}/simple",
        "--markdown=post.md",
        "--json",
    ]
    done = user.type(*words)
    assert done.json["first_bad"] == "1.2"
    assert token not in (user.folder / "post.md").read_text()
    if token != "opensesame":  # which only the reader of a post is kept from: it may be the name of a team
        index.fault = lambda path, reply: Reply(500)
        failed = user.type(*words, env={"UV_HTTP_RETRIES": "0"})
        assert failed.status == 4
        assert token not in json.dumps(done.json) + done.stderr + failed.stdout + failed.stderr


@pytest.mark.parametrize(
    "folder", ["pypi-remote", "team_alpha", "artifactory", "whl/nightly/cu118", "root/pypi/+simple"]
)
def test_an_ordinary_folder_is_no_token(folder):
    url = f"https://host.invalid/{folder}/simple/"
    assert mask_tokens(url, [url]) == url


def test_a_post_keeps_other_addresses():
    text = "--index-url https://h.invalid/abc/pypi/ https://h.invalid/abc/pypi/x.whl https://h.invalid/o/r/issues/1"
    assert redact_for_posting(text) == text.replace("abc", "****")
