"""The kinds of index that users have, and the ways they name them."""

import base64
from urllib.parse import quote

import pytest

from firstbad import InputError, MachineError
from firstbad.index.addresses import configured_indexes
from indexes import Index, Reply, wheel
from users import BAD, CALL, GOOD, edges

ANSWER = ("1.0", "1.1", "1.1", None)
URL, EXTRA = "http://127.0.0.1:1/simple/", "http://127.0.0.1:1/extra/"  # only parsed, never asked
PASSWORD = "s3cr/t@word"


def test_html_pages_without_upload_times(user, index):
    index.html = True
    index.publish("helper", "1.0")
    index.history("demo", [GOOD, BAD], requires=["helper"])
    finding = user.bisect(quick=True)
    assert edges(finding) == ANSWER
    assert any("no upload times" in note for note in finding.notes)


def test_only_a_dependency_has_no_upload_times(user, index):
    index.publish("helper", "1.0", day=None)
    index.history("demo", [GOOD, BAD], requires=["helper"])
    finding = user.bisect(quick=True)
    assert edges(finding) == ANSWER
    assert any("no upload times for helper" in note for note in finding.notes)


def test_builds_on_an_undated_index_share_their_dependencies(user, index):
    index.html = True
    index.publish("helper", "1.0", GOOD)
    index.publish("demo", "1.0", "from helper import work", requires=["helper"])
    assert user.run(CALL).outcome == "pass"
    index.publish("helper", "2.0", BAD)
    index.publish("demo", "1.1", "from helper import work", requires=["helper"])
    assert {run.versions["helper"] for run in user.bisect(quick=True).runs} == {"2.0"}


def test_a_stored_listing_without_upload_times_says_nothing_of_a_past_day(user, index):
    def versions():
        with user.engine() as engine:
            assert engine.catalogue.has("helper")
            releases = engine.catalogue.releases("helper", user.options(as_of="2024-01-01").as_of)
        return [release.version for release in releases]

    index.publish("helper", "1.0", day=None)
    assert versions() == ["1.0"]
    index.publish("helper", "2.0", day=None)
    assert versions() == ["1.0", "2.0"]


def test_an_index_in_a_folder(user):
    pages, files = user.folder / "my mirror" / "simple" / "demo", user.folder / "my mirror" / "files"
    pages.mkdir(parents=True)
    files.mkdir()
    wheels = dict(wheel("demo", f"1.{n}", {"demo/__init__.py": code}) for n, code in enumerate([GOOD, BAD]))
    for name, data in wheels.items():
        (files / name).write_bytes(data)
    (pages / "index.html").write_text("".join(f'<a href="../../files/{name}">{name}</a>' for name in wheels))
    assert edges(user.bisect(quick=True, index_url=pages.parent.as_uri())) == ANSWER


def test_a_folder_that_is_gone_is_no_empty_index(user):
    with pytest.raises(MachineError, match="is not a folder"):
        user.bisect(index_url=(user.folder / "unmounted").as_uri())


@pytest.mark.parametrize(
    ("variables", "files", "urls"),
    [
        ({"PIP_INDEX_URL": URL, "PIP_EXTRA_INDEX_URL": EXTRA}, {}, (URL, EXTRA)),
        ({"UV_INDEX_URL": URL.rstrip("/"), "UV_EXTRA_INDEX_URL": EXTRA}, {}, (EXTRA, URL)),
        ({"UV_DEFAULT_INDEX": f"ours={URL}", "PIP_INDEX_URL": EXTRA}, {}, (URL,)),
        (
            {"UV_DEFAULT_INDEX": f"our-own={URL}", "UV_INDEX_OUR_OWN_USERNAME": "me", "UV_INDEX_OUR_OWN_PASSWORD": "/"},
            {},
            (URL.replace("//", "//me:%2F@"),),
        ),
        (
            {"PIP_CONFIG_FILE": "pip.conf"},
            {"pip.conf": f"[install]\nindex_url = {URL}\nextra-index-url =\n  {EXTRA}"},
            (URL, EXTRA),
        ),
        ({}, {"uv.toml": f"[[index]]\nurl = '{EXTRA}'\n[[index]]\nurl = '{URL}'\ndefault = true"}, (EXTRA, URL)),
        ({}, {"pyproject.toml": f"[tool.uv.pip]\nindex-url = '{URL}'"}, (URL,)),
        ({"PIP_INDEX_URL": URL}, {"uv.toml": f"index-url = '{EXTRA}'"}, (URL,)),
    ],
)
def test_the_index_is_the_one_that_pip_or_uv_is_set_to(user, monkeypatch, variables, files, urls):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    for name, text in files.items():
        (user.folder / name).write_text(text)
    assert configured_indexes(None).urls == urls


@pytest.mark.parametrize("text", ["index-url = ", "index = 'x'", "index-url = 3", "[index]\nurl = 'x'", "pip = 1"])
def test_a_faulty_configuration_is_named(user, text):
    (user.folder / "uv.toml").write_text(text)
    with pytest.raises(InputError, match=r"uv\.toml"):
        configured_indexes(None)


def test_a_package_comes_from_the_first_index_that_has_it(user, index, monkeypatch):
    extra = Index()
    monkeypatch.setenv("PIP_INDEX_URL", index.url)
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", extra.url)
    index.publish("demo", "1.0", GOOD, requires=["helper"])
    extra.publish("demo", "2.0", BAD)
    extra.publish("helper", "1.0")
    try:
        run = user.run(CALL, on="latest", index_url=None)
    finally:
        extra.close()
    assert (run.outcome, run.versions) == ("pass", {"demo": "1.0", "helper": "1.0"})


def test_credentials_work_and_are_kept_nowhere(user, index):
    index.credentials = f"me:{PASSWORD}"
    index.history("demo", [GOOD, None, BAD])
    env = {"UV_DEFAULT_INDEX": None, "UV_HTTP_RETRIES": "0"}
    words = ["--index-url", index.url.replace("//", f"//me:{quote(PASSWORD, safe='')}@")]
    index.fault = lambda path, reply: Reply(500) if path.endswith(".whl") else reply
    failed = user.type("bisect", user.script(), *words, env=env)
    index.fault = lambda path, reply: reply
    done = user.type("bisect", user.script(), *words, "--quick", "--results=results", "--html=page.html", env=env)
    assert (failed.status, done.status) == (4, 0)
    kept = {path: path.read_bytes() for path in user.folder.rglob("*") if path.is_file() and not path.is_symlink()}
    kept["output"] = (failed.stdout + failed.stderr + done.stdout + done.stderr).encode()
    secrets = b"s3cr", base64.b64encode(index.credentials.encode())
    assert not [name for name, data in kept.items() if any(secret in data for secret in secrets)]


def test_wrong_credentials_are_a_machine_error(user, index):
    index.credentials = "me:right"
    with pytest.raises(MachineError, match=r"answered 401\. Check the credentials") as caught:
        user.bisect(index_url=index.url.replace("//", "//me:mistaken@"))
    assert "mistaken" not in str(caught.value)
