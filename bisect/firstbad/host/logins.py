"""The passwords that uv and pip keep outside their settings: in `uv auth` and in the keyring."""

import base64
import json
import os
import shutil
import subprocess
from urllib.parse import urlsplit

from uv import find_uv_bin

from firstbad.host.configuration import pip_settings, uv_settings
from firstbad.model.redaction import redact

_PATIENCE = 60.0  # seconds; a keyring may ask to be unlocked


def authorization(url: str, user: str) -> str | None:
    """The header for a server that refused us. `user` is the one in the index's address, if any."""
    return _from_uv(redact(url)) or _from_keyring(redact(url), user)


def basic(user: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def _from_uv(url: str) -> str | None:
    answer = _output([find_uv_bin(), "auth", "helper", "--protocol=bazel", "get"], json.dumps({"uri": url}))
    headers = json.loads(answer or "{}").get("headers", {})
    return next(iter(headers.get("Authorization", ())), None)


def _from_keyring(url: str, user: str) -> str | None:
    of_uv = [os.environ.get("UV_KEYRING_PROVIDER"), *(settings.keyring_provider for _, settings in uv_settings())]
    is_wanted = "subprocess" in of_uv or pip_settings().get("keyring-provider") != "disabled"
    if not is_wanted or not (keyring := shutil.which("keyring")):
        return None
    for service in (url, urlsplit(url).netloc):
        if user and (password := _output([keyring, "get", service, user])):
            return basic(user, password)
        if not user and (both := _output([keyring, "get", service, "--mode", "creds"])):
            name, _, password = both.partition("\n")
            return basic(name, password)
    return None


def _output(argv: list[str], stdin: str = "") -> str:
    try:
        done = subprocess.run(argv, input=stdin, capture_output=True, text=True, timeout=_PATIENCE)
    except subprocess.TimeoutExpired:
        return ""
    return "" if done.returncode else done.stdout.rstrip("\n")
