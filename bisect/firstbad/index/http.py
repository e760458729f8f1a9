"""HTTP with retries. An answer is either the thing, a clear "there is none", or a MachineError."""

import os
import threading
import zipfile
from collections.abc import Callable, Container, Mapping
from functools import partial
from typing import TypeVar
from urllib.parse import unquote, urlsplit

import requests
import urllib3
from requests.utils import get_netrc_auth

from firstbad import activity
from firstbad.index import user_settings
from firstbad.index.session import open_session
from firstbad.model.errors import Cancelled, FirstbadError, MachineError
from firstbad.model.redaction import redact

_PAUSES = (0.2, 1.0, 3.0)

T = TypeVar("T")
_LONGEST_PAUSE = 60.0
_LATER = "Give the same command later to resume, or pass --offline to use what is stored."


class Retry(Exception):
    """An attempt failed. `error` ends the command if no later one succeeds; `pause` is what the server asked for."""

    def __init__(self, error: FirstbadError, pause: float = 0) -> None:
        super().__init__(error, pause)
        self.error = error
        self.pause = pause


def with_retries(attempt: Callable[[], T], cancel: threading.Event, longest_pause: float) -> T:
    """Call `attempt` until it no longer raises Retry. A server that asks for more than `longest_pause` ends that."""
    pauses = iter(_pauses())
    while True:
        try:
            return attempt()
        except Retry as retry:
            pause = next(pauses, None)
            if pause is None or retry.pause > longest_pause:
                raise retry.error from None
            if cancel.wait(max(pause, retry.pause)):
                raise Cancelled from None


def _pauses() -> list[float]:
    """One before each retry. uv reads the same variable."""
    text = os.environ.get("UV_HTTP_RETRIES", "")
    count = int(text) if text.isdecimal() else len(_PAUSES)
    return [_PAUSES[min(retry, len(_PAUSES) - 1)] for retry in range(count)]


_Origin = tuple[str, str]  # the scheme, and the host with its port


class Unreachable(MachineError):
    """No connection could be made at all."""


def timeout() -> float:
    """Seconds of silence after which a transfer is given up. uv reads the same variable."""
    text = os.environ.get("UV_HTTP_TIMEOUT", "")
    return float(text) if text.isdigit() and int(text) else 30.0


class Refused(MachineError):
    """The server answered with an error of the 400s."""

    def __init__(self, url: str, status: int) -> None:
        credentials = "Check the credentials in its address, .netrc, `uv auth` or your keyring."
        super().__init__(
            f"{redact(url)} answered {status}.", credentials if status in (401, 403) else "Check the address."
        )
        self.status = status
        self.args = (redact(url), status)  # by which it is pickled


class Http:
    def __init__(self, offline: bool) -> None:
        self.offline = offline
        self._users: dict[_Origin, str] = {}
        self._asked: set[_Origin] = set()  # those whose login has been looked for
        self._authorizations: dict[_Origin, str] = {}
        self._lock = threading.Lock()
        self._session = open_session()

    def close(self) -> None:
        self._session.close()

    def learn(self, url: str) -> None:
        """Remember the credentials in `url`, for the files on the same host, whose links carry none."""
        parts, origin = urlsplit(url), _origin(url)
        user, password = unquote(parts.username or ""), unquote(parts.password or "")
        if password or (user and origin not in self._authorizations):
            self._authorizations[origin] = user_settings.basic(user, password)
        self._users.setdefault(origin, user)

    def has_credentials(self, url: str) -> bool:
        return _origin(url) in self._authorizations or bool(get_netrc_auth(url))

    def remote_zip(self, url: str) -> zipfile.ZipFile:
        """Reads by range requests. Nexus answers 404 to a range that counts from the end, so none does."""
        import remotezip

        options = {"session": self._session, "auth": self._auth(url), "timeout": timeout()}
        opened: zipfile.ZipFile = remotezip.RemoteZip(url, support_suffix_range=False, allow_redirects=True, **options)
        return opened

    def fetch(
        self,
        url: str,
        read: Callable[[requests.Response], T],
        *,
        method: str = "GET",
        headers: Mapping[str, str] | None = None,
        absent: Container[int] = (404, 410),
    ) -> T | None:
        """What `read` makes of the response, or None for a status in `absent`. `read` may raise Retry."""
        if self.offline:
            raise Unreachable(f"{redact(url)} is not in the cache.", "Run once without --offline.")
        self.learn(url)

        def attempt() -> T | None:
            try:
                with self._request(method, url, headers, timeout()) as response:
                    if response.status_code in absent:
                        return None
                    _check(response, url)
                    return read(response)
            except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
                raise Retry(_explain(url, error)) from None

        return with_retries(attempt, activity.current().cancel, _LONGEST_PAUSE)

    def status_of(self, url: str, seconds: float) -> int:
        """After a single attempt. Raises MachineError where there is no answer."""
        self.learn(url)
        try:
            with self._request("GET", url, None, seconds) as response:
                return response.status_code
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            raise _explain(url, error) from None

    def _request(self, method: str, url: str, headers: Mapping[str, str] | None, seconds: float) -> requests.Response:
        send = partial(self._session.request, method, url, headers=headers, stream=True, timeout=seconds)
        sent = self._authorizations.get(_origin(url))
        response = send(auth=self._auth(url))
        if response.status_code in (401, 403) and self._logged_in(url) != sent:
            response.close()
            return send(auth=self._auth(url))
        return response

    def _logged_in(self, url: str) -> str | None:
        """Looks once for each server."""
        origin = _origin(url)
        with self._lock:
            if origin not in self._asked and (found := user_settings.authorization(url, self._users[origin])):
                self._authorizations[origin] = found
            self._asked.add(origin)
        return self._authorizations.get(origin)

    def _auth(self, url: str) -> Callable[[requests.PreparedRequest], requests.PreparedRequest] | None:
        """None leaves it to .netrc."""
        header = self._authorizations.get(_origin(url))

        def sign(request: requests.PreparedRequest) -> requests.PreparedRequest:
            request.headers["Authorization"] = header or ""
            return request

        return sign if header else None


def cannot_fetch(url: str, why: str) -> MachineError:
    return MachineError(f"Cannot fetch {redact(url)}: {why}.", _LATER)


def _origin(url: str) -> _Origin:
    parts = urlsplit(url)
    return parts.scheme, parts.netloc.rpartition("@")[2]


def _check(response: requests.Response, url: str) -> None:
    status = response.status_code
    if status in (408, 429) or status >= 500:
        after = response.headers.get("Retry-After", "")
        raise Retry(cannot_fetch(url, f"it answered {status}"), float(after) if after.isdigit() else 0)
    if status >= 400:
        raise Refused(url, status)


def _explain(url: str, error: Exception) -> MachineError:
    if isinstance(error, requests.exceptions.SSLError):
        return Unreachable(
            f"Cannot verify the certificate of {redact(url)}.", "Name its authority's PEM file in SSL_CERT_FILE."
        )
    if isinstance(error, requests.ReadTimeout):
        return cannot_fetch(url, "it did not answer in time")
    if isinstance(error, requests.ConnectionError) and error.request is not None:
        return Unreachable(f"Cannot reach {redact(url)}.", _LATER)
    return cannot_fetch(url, "the transfer broke off")
