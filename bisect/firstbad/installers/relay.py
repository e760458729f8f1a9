"""Serves the indexes to uv and pip through a local proxy, so that build code needs no network and no credentials.

The proxy's host name stays the same whatever its port, since the installers key their caches by host name.
"""

import re
import secrets
import selectors
import shutil
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import date
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import unquote

import requests
import urllib3
from packaging.utils import canonicalize_name

from firstbad import activity
from firstbad.index import user_settings
from firstbad.index.http import Http, HttpClientError, body_chunks, cannot_fetch
from firstbad.index.pages import JSON, Pages, url_to_path
from firstbad.installers.served_pages import ServedPages
from firstbad.model.errors import Cancelled, FirstbadError, MachineError
from firstbad.model.record import digest
from firstbad.sandbox.sandbox import ForwardedPort

_ROUTE = re.compile(r"/simple/(?P<listed>[A-Za-z0-9][\w.-]*)/?|/files/(?P<project>[a-z0-9-]+)/\w+/(?P<file>[^/]+)")
_PASSED_BACK = ("Content-Length", "Content-Range", "Accept-Ranges")
# Mirrors often send no caching headers, and uv would then fetch and build each sdist anew for every environment.
_CACHE_FOREVER = "max-age=365000000, immutable"
_FAILED_DEPENDENCY = 424  # no installer retries this status, or takes it for "not found"


class Relay:
    """The proxy for one call of an installer. Releases that were not yet yanked on `day` are shown as not yanked.

    Each project that the installer asks for, and that has no file from `day` or before, is added to `too_new`.
    """

    def __init__(self, pages: Pages, served: ServedPages, http: Http, day: date | None, too_new: set[str]) -> None:
        self.host = f"{digest(pages.indexes.identity)[:16]}.firstbad.invalid"
        self.index = f"http://{self.host}/simple/"
        self.first_error: FirstbadError | None = None  # the real cause, if the installer then fails
        self.password = secrets.token_hex(16)  # other users of this machine can reach its port
        self.http = http
        self._pages = pages
        self._served = served
        self._day = day
        self._too_new = too_new

    def proxy_url(self, engine_port: ForwardedPort) -> str:
        return f"http://firstbad:{self.password}@127.0.0.1:{engine_port.port}"

    @contextmanager
    def open(self) -> Iterator[ForwardedPort]:
        """Serve on a loopback port until the block ends."""
        ours, theirs = socket.socketpair()
        listener = socket.create_server(("127.0.0.1", 0), backlog=128)
        accepting = activity.start_thread(self._accept, listener, ours)
        with theirs:
            try:
                yield ForwardedPort(listener.getsockname()[1], theirs.fileno())
            finally:
                theirs.shutdown(socket.SHUT_RDWR)
                accepting.join()

    def page(self, project: str, as_json: bool) -> bytes | None:
        """Return a project's page as the installer should see it, or None if no index has the project."""
        page = self._served.get(project, self._pages.files(project))
        if self._day and page.is_newer_than(self._day):
            self._too_new.add(project)
        return page.body(self._day, as_json) if page.entries else None

    def upstream_url(self, project: str, filename: str) -> str | None:
        """Return the real URL of a project's file or of its .metadata, or None if the index does not list it."""
        wanted = filename.removesuffix(".metadata")
        entry = next((each for each in self._pages.files(project) if each.filename == wanted), None)
        if not entry:
            return None
        address, mark, query = entry.url.partition("#")[0].partition("?")
        return f"{address}{filename.removeprefix(wanted)}{mark}{query}"

    def _accept(self, listener: socket.socket, channel: socket.socket) -> None:
        """Accept connections until `channel` closes.

        A sandbox with its own network cannot reach `listener`, so it sends a listening socket of its own on `channel`.
        """
        with ExitStack() as closers, selectors.DefaultSelector() as waiting:
            for each in (listener, channel):
                waiting.register(closers.enter_context(each), selectors.EVENT_READ, each)
            while True:
                for key, _ in waiting.select():
                    if key.data is not channel:
                        activity.start_thread(self._serve, *key.data.accept())
                    elif handles := socket.recv_fds(channel, 1, 1)[1]:
                        inner = closers.enter_context(socket.socket(fileno=handles[0]))
                        waiting.register(inner, selectors.EVENT_READ, inner)
                    else:
                        return

    def _serve(self, connection: socket.socket, address: Any) -> None:
        with connection, suppress(OSError, Cancelled):  # an installer hangs up when it has what it needs
            _Handler(self, connection, address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __init__(self, relay: Relay, connection: socket.socket, address: Any) -> None:
        self._relay = relay
        super().__init__(connection, address, None)  # type: ignore[arg-type]

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_GET(self) -> None:
        relay = self._relay
        route = _ROUTE.fullmatch(unquote(self.path.removeprefix(f"http://{relay.host}")))
        if self.headers.get("Proxy-Authorization") != user_settings.basic_auth_header("firstbad", relay.password):
            return self._respond(407)
        if not route:
            return self._respond(404) if relay.host in self.path else self.send_error(403, "Network is unreachable")
        try:
            if route["listed"]:
                return self._send_page(canonicalize_name(route["listed"]))
            return self._send_file(route["project"], route["file"])
        except FirstbadError as error:
            relay.first_error = relay.first_error or error
            return self._respond(_FAILED_DEPENDENCY)

    do_HEAD = do_GET

    def _send_page(self, project: str) -> None:
        as_json = JSON in self.headers.get("Accept", "")  # the pip of old Pythons, and setuptools, need HTML
        if body := self._relay.page(project, as_json):
            self._respond(200, body, {"Cache-Control": "no-store", "Content-Type": JSON if as_json else "text/html"})
        else:
            self._respond(404)

    def _send_file(self, project: str, filename: str) -> None:
        url = self._relay.upstream_url(project, filename)
        if not url:
            self._respond(404)
        elif url.startswith("file:"):
            self._send_from_disk(url)
        else:
            self._send_from_server(url)

    def _send_from_disk(self, url: str) -> None:
        path = url_to_path(url)
        if not path.is_file():
            raise MachineError(f"There is no file at {path}.", "Check the address, or the index that lists it.")
        self._send_headers(200, {"Content-Length": str(path.stat().st_size), "Cache-Control": _CACHE_FOREVER})
        if self.command == "GET":
            with path.open("rb") as file:
                shutil.copyfileobj(file, self.wfile)

    def _send_from_server(self, url: str) -> None:
        part = {"Range": self.headers["Range"]} if "Range" in self.headers else {}
        headers = {"Accept-Encoding": "identity"} | part
        try:
            self._relay.http.fetch(url, self._forward, method=self.command, headers=headers, absent=())
        except HttpClientError as error:
            if not part and self.command == "GET":
                raise
            self._respond(error.status)  # the installer will ask for the whole file

    def _forward(self, response: requests.Response) -> None:
        is_decoded = response.headers.get("Content-Encoding", "identity") != "identity"
        # Some servers call a .tar.gz encoded, though its hash is that of the bytes as they come.
        decode = is_decoded and not url_to_path(response.url).name.endswith(".gz")
        headers = {name: response.headers[name] for name in _PASSED_BACK if name in response.headers and not decode}
        is_chunked = self.command == "GET" and "Content-Length" not in headers
        self._send_headers(
            response.status_code,
            headers | {"Cache-Control": _CACHE_FOREVER} | ({"Transfer-Encoding": "chunked"} if is_chunked else {}),
        )
        try:
            for chunk in body_chunks(response, decode=decode):
                self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk) if is_chunked else chunk)
            self.wfile.write(b"0\r\n\r\n" if is_chunked else b"")
        except urllib3.exceptions.HTTPError:  # part was sent already, so only the installer can retry
            self._relay.first_error = self._relay.first_error or cannot_fetch(response.url, "the transfer broke off")
            self.close_connection = True

    def _respond(self, status: int, body: bytes = b"", headers: dict[str, str] | None = None) -> None:
        self._send_headers(status, (headers or {}) | {"Content-Length": str(len(body))})
        self.wfile.write(body if self.command == "GET" else b"")

    def _send_headers(self, status: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
