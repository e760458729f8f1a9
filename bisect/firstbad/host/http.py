"""HTTP with retries. An answer is either the thing, a clear "there is none", or a MachineError."""

import os
import threading
from collections.abc import Callable, Container
from typing import TypeVar
from urllib.parse import unquote, urlsplit

import requests
import urllib3

from firstbad.host.retries import Retry, with_retries
from firstbad.model.errors import MachineError
from firstbad.model.redaction import redact

_LONGEST_PAUSE = 60.0
_LATER = "Give the same command later to resume, or pass --offline to use what is stored."

T = TypeVar("T")


class Unreachable(MachineError):
    """No connection could be made at all."""


def timeout() -> float:
    """Seconds of silence after which a transfer is given up. uv reads the same variable."""
    text = os.environ.get("UV_HTTP_TIMEOUT", "")
    return float(text) if text.isdigit() and int(text) else 30.0


class Http:
    def __init__(self, offline: bool, cancel: threading.Event) -> None:
        self.offline = offline
        self._cancel = cancel
        self._credentials: dict[tuple[str, str], tuple[str, str]] = {}
        self._session = requests.Session()
        self._session.headers["User-Agent"] = "firstbad"

    def close(self) -> None:
        self._session.close()

    def learn(self, url: str) -> None:
        """Remember the credentials in `url`, for the files on the same host, whose links carry none."""
        parts = urlsplit(url)
        if parts.username or parts.password:
            self._credentials[_origin(url)] = unquote(parts.username or ""), unquote(parts.password or "")

    def credentials(self, url: str) -> tuple[str, str] | None:
        return self._credentials.get(_origin(url))

    def fetch(
        self,
        url: str,
        read: Callable[[requests.Response], T],
        *,
        method: str = "GET",
        accept: str = "*/*",
        absent: Container[int] = (404, 410),
    ) -> T | None:
        """What `read` makes of the response, or None for a status in `absent`. `read` may raise Retry."""
        if self.offline:
            raise Unreachable(f"{redact(url)} is not in the cache.", "Run once without --offline.")
        self.learn(url)

        def attempt() -> T | None:
            try:
                with self._session.request(
                    method, url, headers={"Accept": accept}, auth=self.credentials(url), stream=True, timeout=timeout()
                ) as response:
                    if response.status_code in absent:
                        return None
                    _check(response, url)
                    return read(response)
            except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
                raise Retry(_explain(url, error)) from None

        return with_retries(attempt, self._cancel, _LONGEST_PAUSE)


def cannot_fetch(url: str, why: str) -> MachineError:
    return MachineError(f"Cannot fetch {redact(url)}: {why}.", _LATER)


def _origin(url: str) -> tuple[str, str]:
    parts = urlsplit(url)
    return parts.scheme, parts.netloc.rpartition("@")[2]


def _check(response: requests.Response, url: str) -> None:
    status = response.status_code
    if status in (408, 429) or status >= 500:
        after = response.headers.get("Retry-After", "")
        raise Retry(cannot_fetch(url, f"it answered {status}"), float(after) if after.isdigit() else 0)
    if status >= 400:
        hint = "Check the credentials in its address or in .netrc." if status in (401, 403) else "Check the address."
        raise MachineError(f"{redact(url)} answered {status}.", hint)


def _explain(url: str, error: Exception) -> MachineError:
    if isinstance(error, requests.exceptions.SSLError):
        return Unreachable(f"Cannot verify the certificate of {redact(url)}.", "Set REQUESTS_CA_BUNDLE.")
    if isinstance(error, requests.ReadTimeout):
        return cannot_fetch(url, "it did not answer in time")
    if isinstance(error, requests.ConnectionError) and error.request is not None:
        return Unreachable(f"Cannot reach {redact(url)}.", _LATER)
    return cannot_fetch(url, "the transfer broke off")
