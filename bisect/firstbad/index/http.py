"""Makes HTTP requests with retries, and with the user's credentials, proxies and certificate authorities."""

import os
import ssl
import threading
import warnings
import zipfile
from collections.abc import Callable, Container, Iterator, Mapping
from functools import cached_property, partial
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit

import requests
import urllib3
from requests.adapters import HTTPAdapter
from requests.utils import DEFAULT_CA_BUNDLE_PATH, get_netrc_auth, should_bypass_proxies
from urllib3.exceptions import InsecureRequestWarning

from firstbad import activity
from firstbad.index import user_settings
from firstbad.index.connections import ConnectionPool
from firstbad.model.errors import Cancelled, FirstbadError, InputError, MachineError
from firstbad.model.redaction import redact

T = TypeVar("T")
_Origin = tuple[str, str]  # the scheme, and the host with its port

_CA_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
_CONNECTIONS = 100  # uv alone starts 50 downloads at once
_PAUSES = (0.2, 1.0, 3.0)
_LONGEST_PAUSE = 60.0
_RETRY_HINT = "Give the same command later to resume, or pass --offline to use what is stored."


class Retry(Exception):
    """An attempt failed. `error` ends the command if no later one succeeds; `pause` is what the server asked for."""

    def __init__(self, error: FirstbadError, pause: float = 0) -> None:
        super().__init__(error, pause)
        self.error = error
        self.pause = pause


def with_retries(attempt: Callable[[], T], cancel: threading.Event, longest_pause: float) -> T:
    """Call `attempt` until it no longer raises Retry. Give up if a server asks for a wait over `longest_pause`."""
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
    """Return the seconds to wait before each retry. UV_HTTP_RETRIES sets the number of retries, as it does for uv."""
    text = os.environ.get("UV_HTTP_RETRIES", "")
    count = int(text) if text.isdecimal() else len(_PAUSES)
    return [_PAUSES[min(retry, len(_PAUSES) - 1)] for retry in range(count)]


class Unreachable(MachineError):
    """No connection could be made at all."""


def _timeout_seconds() -> float:
    """Return the seconds of silence after which a transfer fails. UV_HTTP_TIMEOUT sets it, as it does for uv."""
    text = os.environ.get("UV_HTTP_TIMEOUT", "")
    return float(text) if text.isdigit() and int(text) else 30.0


class HttpClientError(MachineError):
    """The server answered with a 4xx status."""

    def __init__(self, url: str, status: int) -> None:
        credentials = "Check the credentials in its address, .netrc, `uv auth` or your keyring."
        super().__init__(
            f"{redact(url)} answered {status}.", credentials if status in (401, 403) else "Check the address."
        )
        self.status = status
        self.args = (redact(url), status)  # pickle passes these to __init__


class Http:
    def __init__(self, offline: bool) -> None:
        self.offline = offline
        self._users: dict[_Origin, str] = {}
        self._looked_up: set[_Origin] = set()  # servers for which a saved login has been looked up
        self._authorizations: dict[_Origin, str] = {}
        self._lock = threading.Lock()
        self._session, adapter = requests.Session(), _Adapter()
        self._session.headers["User-Agent"] = "firstbad"
        self._session.mount("http://", adapter)
        self._session.mount("https://", adapter)

    def close(self) -> None:
        self._session.close()

    def remember_credentials(self, url: str) -> None:
        """Remember the credentials in `url`, for the files on the same host, whose links carry none."""
        parts, origin = urlsplit(url), _origin(url)
        user, password = unquote(parts.username or ""), unquote(parts.password or "")
        if password or (user and origin not in self._authorizations):
            self._authorizations[origin] = user_settings.basic_auth_header(user, password)
        self._users.setdefault(origin, user)

    def has_credentials(self, url: str) -> bool:
        return _origin(url) in self._authorizations or bool(get_netrc_auth(url))

    def remote_zip(self, url: str) -> zipfile.ZipFile:
        """Open a zip file by range requests. None counts from the end, since Nexus answers 404 to such a range."""
        import remotezip

        options = {"session": self._session, "auth": self._auth(url), "timeout": _timeout_seconds()}
        opened: zipfile.ZipFile = remotezip.RemoteZip(
            url, support_suffix_range=False, allow_redirects=True, hooks={"response": _count_range}, **options
        )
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
        """Request `url` and return `read(response)`, or None if the status is in `absent`. `read` may raise Retry."""
        if self.offline:
            raise Unreachable(f"{redact(url)} is not in the cache.", "Run once without --offline.")
        self.remember_credentials(url)

        def attempt() -> T | None:
            try:
                with self._request(method, url, headers, _timeout_seconds()) as response:
                    if response.status_code in absent:
                        return None
                    _raise_for_status(response, url)
                    return read(response)
            except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
                raise Retry(_to_machine_error(url, error)) from None

        return with_retries(attempt, activity.current().cancel, _LONGEST_PAUSE)

    def get_status(self, url: str, seconds: float) -> int:
        """Request `url` once and return the HTTP status. Raise MachineError if there is no answer."""
        self.remember_credentials(url)
        try:
            with self._request("GET", url, None, seconds) as response:
                return response.status_code
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            raise _to_machine_error(url, error) from None

    def _request(self, method: str, url: str, headers: Mapping[str, str] | None, seconds: float) -> requests.Response:
        """Send a request. If it gets a 401 or 403, send it again with the user's saved login, if there is one."""
        send = partial(self._session.request, method, url, headers=headers, stream=True, timeout=seconds)
        sent = self._authorizations.get(_origin(url))
        response = send(auth=self._auth(url))
        if response.status_code in (401, 403) and self._find_login(url) != sent:
            response.close()
            return send(auth=self._auth(url))
        return response

    def _find_login(self, url: str) -> str | None:
        """Return the Authorization header for a server, looking for a saved login the first time."""
        origin = _origin(url)
        with self._lock:
            if origin not in self._looked_up and (found := user_settings.find_saved_login(url, self._users[origin])):
                self._authorizations[origin] = found
            self._looked_up.add(origin)
        return self._authorizations.get(origin)

    def _auth(self, url: str) -> Callable[[requests.PreparedRequest], requests.PreparedRequest] | None:
        """Return a hook that adds the Authorization header for `url`, or None to let requests use .netrc."""
        header = self._authorizations.get(_origin(url))

        def add_header(request: requests.PreparedRequest) -> requests.PreparedRequest:
            request.headers["Authorization"] = header or ""
            return request

        return add_header if header else None


def body_chunks(response: requests.Response, *, decode: bool = True, size: int = 2**20) -> Iterator[bytes]:
    """Yield the body of a response as it arrives, and add the bytes that were transferred to the request's cost."""
    cost, counted = activity.current().cost, 0
    for chunk in filter(None, response.raw.stream(size, decode_content=decode)):
        received = response.raw.tell() or counted + len(chunk)  # urllib3 keeps no count for a chunked transfer
        cost.add_download(received - counted)
        counted = received
        yield chunk


def _count_range(response: requests.Response, **_: object) -> None:
    if response.status_code == 206 and (length := response.headers.get("Content-Length", "")).isdigit():
        activity.current().cost.add_download(int(length))


def cannot_fetch(url: str, why: str) -> MachineError:
    return MachineError(f"Cannot fetch {redact(url)}: {why}.", _RETRY_HINT)


def _origin(url: str) -> _Origin:
    parts = urlsplit(url)
    return parts.scheme, parts.netloc.rpartition("@")[2]


def _raise_for_status(response: requests.Response, url: str) -> None:
    status = response.status_code
    if status in (408, 429) or status >= 500:
        after = response.headers.get("Retry-After", "")
        raise Retry(cannot_fetch(url, f"it answered {status}"), float(after) if after.isdigit() else 0)
    if status >= 400:
        raise HttpClientError(url, status)


def _to_machine_error(url: str, error: Exception) -> MachineError:
    if isinstance(error, requests.exceptions.SSLError):
        return Unreachable(
            f"Cannot verify the certificate of {redact(url)}.", "Set SSL_CERT_FILE to its authority's PEM file."
        )
    if isinstance(error, requests.ReadTimeout):
        return cannot_fetch(url, "it did not answer in time")
    if isinstance(error, requests.ConnectionError) and error.request is not None:
        return Unreachable(f"Cannot reach {redact(url)}.", _RETRY_HINT)
    return cannot_fetch(url, "the transfer broke off")


class _Adapter(HTTPAdapter):
    """Applies the certificate authorities, proxies and trusted hosts that the user's pip and uv are set to use.

    It sees each step of a redirect, so one host's exemption from TLS checks does not carry over to the next.
    """

    def __init__(self) -> None:
        super().__init__(pool_maxsize=_CONNECTIONS)
        self.poolmanager.pool_classes_by_scheme = self.poolmanager.pool_classes_by_scheme | {"https": ConnectionPool}
        self._pip = user_settings.pip_settings()
        self._uv = [settings for _, settings in user_settings.uv_settings()]

    def send(self, request: requests.PreparedRequest, *given: Any, **options: Any) -> requests.Response:
        url = request.url or ""
        options["verify"] = not self._is_trusted(url)
        options["proxies"] = self._proxies(url, options.get("proxies") or {})
        if url.startswith("https:"):
            options["cert"] = os.environ.get("SSL_CLIENT_CERT") or self._pip.get("client-cert")
        if not options["verify"]:
            warnings.filterwarnings("ignore", category=InsecureRequestWarning)
        return super().send(request, *given, **options)

    def build_connection_pool_key_attributes(self, request: Any, verify: Any, cert: Any = None) -> Any:
        host, pool = super().build_connection_pool_key_attributes(request, verify, cert)
        if verify and host["scheme"] == "https":
            pool["ssl_context"] = self._ssl_context
        return host, pool

    def cert_verify(self, conn: Any, url: str, verify: Any, cert: Any) -> None:
        super().cert_verify(conn, url, verify, cert)  # type: ignore[no-untyped-call]
        if verify and url.startswith("https:"):
            conn.ca_certs = None  # our context has them already, and loading them again takes 20 ms a connection

    @cached_property
    def _ssl_context(self) -> ssl.SSLContext:
        """A TLS context that trusts the system's authorities, certifi's, and those that any setting names."""
        context = ssl.create_default_context()
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # this rejects many corporate authorities that uv accepts
        named = {name: os.environ.get(name, "") for name in _CA_VARIABLES} | {"pip's `cert`": self._pip.get("cert", "")}
        places = {os.path.expanduser(path): name for name, value in named.items() for path in value.split(os.pathsep)}
        for path, name in (places | {DEFAULT_CA_BUNDLE_PATH: "certifi"}).items():
            try:
                if os.path.isdir(path):
                    context.load_verify_locations(capath=path)
                elif os.path.exists(path):
                    context.load_verify_locations(cafile=path)
            except OSError:
                raise InputError(f"{path}, from {name}, holds no certificate.", "Give a file in PEM format.") from None
        return context

    def _is_trusted(self, url: str) -> bool:
        """Whether the user's pip or uv is set to skip the certificate check for this URL's host."""
        listed = f"{self._pip.get('trusted-host', '')} {os.environ.get('UV_INSECURE_HOST', '')}".split()
        listed += [host for settings in self._uv for host in settings.allow_insecure_host]
        trusted = {host.rpartition("://")[2].rstrip("/").lower() for host in listed}
        parts = urlsplit(url)
        return bool(trusted & {"*", parts.hostname, f"{parts.hostname}:{parts.port or 443}"})

    def _proxies(self, url: str, from_environment: dict[str, str]) -> dict[str, str]:
        """Return the proxy for `url`: that of uv's settings, else that of pip's, else those of the environment."""
        scheme = urlsplit(url).scheme
        from_uv = (settings.https_proxy if scheme == "https" else settings.http_proxy for settings in self._uv)
        proxy = next(filter(None, from_uv), None)
        if proxy and should_bypass_proxies(url, ",".join(host for each in self._uv for host in each.no_proxy)):
            return {}
        proxy = proxy or self._pip.get("proxy")
        return {scheme: proxy} if proxy else from_environment
