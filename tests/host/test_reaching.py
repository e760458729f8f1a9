"""Any setting that lets the user's pip or uv reach an index works for firstbad too."""

import os
import ssl
import subprocess

import pytest
import trustme
from uv import find_uv_bin

from firstbad import MachineError
from indexes import Index, Reply, wheel
from users import CALL, GOOD

NOWHERE = "http://index.invalid"  # only a proxy on loopback is asked for it


@pytest.fixture(autouse=True)
def _no_other_settings(monkeypatch):
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        monkeypatch.delenv(name, raising=False)


def configure(user, monkeypatch, setting):
    """A setting is a variable, or a line of pip.conf or uv.toml."""
    where, _, line = setting.partition(": ")
    if where == "pip.conf":
        (user.folder / where).write_text(f"[global]\n{line}\n")
        monkeypatch.setenv("PIP_CONFIG_FILE", where)
    elif where == "uv.toml":
        (user.folder / where).write_text(line)
    else:
        monkeypatch.setenv(*setting.split("=", 1))


@pytest.fixture
def secure(user):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.configure_trust(tls)
    authority.cert_pem.write_to_path("authority.pem")
    authority.issue_cert("client.invalid").private_key_and_cert_chain_pem.write_to_path("client.pem")
    user.index = server = Index(tls)
    server.history("demo", [GOOD])
    yield tls
    server.close()


@pytest.mark.usefixtures("secure")
@pytest.mark.parametrize(
    "setting",
    [
        "SSL_CERT_FILE=authority.pem",
        "REQUESTS_CA_BUNDLE=authority.pem",
        "PIP_CERT=authority.pem",
        "pip.conf: cert = authority.pem",
        "pip.conf: trusted-host = other.invalid 127.0.0.1",
        "uv.toml: allow-insecure-host = ['127.0.0.1']",
        "UV_INSECURE_HOST=127.0.0.1",
    ],
)
def test_one_setting_is_enough_for_a_private_authority(user, monkeypatch, setting):
    with pytest.raises(MachineError, match="SSL_CERT_FILE"):
        user.run(CALL)
    configure(user, monkeypatch, setting)
    assert user.run(CALL).outcome == "pass"


@pytest.mark.parametrize("setting", ["SSL_CLIENT_CERT=client.pem", "pip.conf: client-cert = client.pem"])
def test_a_client_certificate(user, secure, monkeypatch, setting):
    secure.verify_mode = ssl.CERT_REQUIRED
    monkeypatch.setenv("SSL_CERT_FILE", "authority.pem")
    with pytest.raises(MachineError):
        user.run(CALL)
    configure(user, monkeypatch, setting)
    assert user.run(CALL).outcome == "pass"


@pytest.mark.parametrize("setting", ["pip.conf: proxy = {}", "uv.toml: http-proxy = '{}'", "http_proxy={}"])
def test_a_proxy(user, index, monkeypatch, setting):
    index.prefix = NOWHERE
    index.history("demo", [GOOD])
    configure(user, monkeypatch, setting.format(index.base))
    assert user.run(CALL, index_url=f"{NOWHERE}/simple/").outcome == "pass"


@pytest.mark.parametrize("name", ["me@", ""])
def test_a_password_in_the_keyring(user, index, monkeypatch, name):
    index.credentials = "me:kept"
    index.history("demo", [GOOD])
    (keyring := user.folder / "keyring").write_text('#!/bin/sh\n[ "$3" = --mode ] && echo me\necho kept\n')
    keyring.chmod(0o755)
    monkeypatch.setenv("PATH", str(user.folder), prepend=os.pathsep)
    monkeypatch.setenv("UV_KEYRING_PROVIDER", "subprocess")
    assert user.run(CALL, index_url=index.url.replace("//", f"//{name}")).outcome == "pass"


def test_a_login_of_uv(user, index, monkeypatch):
    index.credentials = "me:kept"
    index.history("demo", [GOOD])
    monkeypatch.setenv("UV_CREDENTIALS_DIR", str(user.folder / "logins"))
    subprocess.run([find_uv_bin(), "auth", "login", index.url, "--username=me", "--password=kept"], check=True)
    assert user.run(CALL).outcome == "pass"


def test_an_extra_index_that_answers_403_for_what_it_lacks(user, index, outside, monkeypatch):
    outside.publish("helper", "1.0")
    outside.fault = lambda path, reply: Reply(403) if reply.status == 404 else reply
    index.history("demo", [GOOD], requires=["helper"])
    monkeypatch.setenv("UV_DEFAULT_INDEX", index.url)
    monkeypatch.setenv("UV_INDEX", outside.url)
    assert user.run(CALL, index_url=None).versions == {"demo": "1.0", "helper": "1.0"}


def test_an_index_that_rejects_our_login_is_not_replaced_by_a_public_one(user, index, outside, monkeypatch):
    outside.fault = lambda path, reply: Reply(403)
    index.history("demo", [GOOD])
    monkeypatch.setenv("UV_DEFAULT_INDEX", index.url)
    monkeypatch.setenv("UV_INDEX", outside.url.replace("//", "//me:expired@"))
    with pytest.raises(MachineError, match="answered 403"):
        user.run(CALL, index_url=None)


def test_a_wheel_is_read_in_parts_where_a_range_cannot_count_from_the_end(user, index, monkeypatch):
    _, index.static["/large.whl"] = wheel("demo", "1.0", {"demo/__init__.py": GOOD, "bulk": os.urandom(2**18)})
    usual = index.reply
    monkeypatch.setattr(
        index, "reply", lambda path, headers: Reply(404) if "=-" in headers.get("Range", "") else usual(path, headers)
    )
    with user.engine() as engine, engine.http.remote_zip(f"{index.base}/large.whl") as archive:
        assert archive.read("demo/__init__.py").decode() == GOOD


def test_a_page_cannot_point_at_a_file_of_this_machine(user, index):
    filename, data = wheel("demo", "1.0", {"demo/__init__.py": GOOD})
    (user.folder / filename).write_bytes(data)
    page = f'<a href="{(user.folder / filename).as_uri()}">{filename}</a>'.encode()
    index.fault = lambda path, reply: Reply(200, page, {"Content-Type": "text/html"})
    with user.engine() as engine:
        assert not engine.catalogue.has("demo")
