"""Fetches an issue or pull request, with its comments, from GitHub's REST API."""

import math
import os
import re
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from urllib.parse import urljoin, urlsplit

import requests
from pydantic import TypeAdapter, ValidationError

from firstbad.bug_reports.thread import SIZE_LIMIT, Comment, Issue, too_large_error
from firstbad.index.http import Retry, with_retries
from firstbad.model.errors import FirstbadError, InputError, MachineError

_PUBLIC_SITE = "https://github.com"
_PUBLIC_API = "https://api.github.com"
_ISSUE = r"(?P<repository>/[\w.-]+/[\w.-]+)/(?:issues|pulls?)/(?P<number>[0-9]{1,12})(?:/[\w/]*)?"
_API_PATH = re.compile(rf"(?P<base>(?:/[\w.-]+)*?)/repos{_ISSUE}")
_PAGE_PATH = re.compile(_ISSUE)
_HEADERS = {"Accept": "application/vnd.github+json", "User-Agent": "firstbad"}

_TIMEOUT = 30
_LONGEST_WAIT = 15
_MAX_REDIRECTS = 5
_MAX_PAGES = 100
_MAX_REPLY = 2 * SIZE_LIMIT

_TRY_LATER = "Try again later, or save the report to a file."
_COMMENTS = TypeAdapter(list[Comment])


class NotAccessible(InputError):
    """GitHub answered with an HTTP `status` which means that the item is missing or access is denied."""

    def __init__(self, message: str, hint: str, status: int) -> None:
        super().__init__(message, hint)
        self.status = status


@dataclass(frozen=True)
class Reply:
    response: requests.Response
    body: bytes


def fetch(address: str) -> str:
    """Return the title, description and comments of the issue at `address`, as one text."""
    url = api_address(address)
    with requests.Session() as session:
        try:
            reply = get(session, url)
            issue = Issue.model_validate_json(reply.body)
            # A transferred issue answers at its new address, and its comments have moved with it.
            url = reply.response.url.partition("?")[0]
            issue.url = issue.url or url
            issue.comments = list(_comments(session, f"{url}/comments?per_page=100"))
        except ValidationError:
            raise MachineError(
                f"{_origin(url)} did not answer as GitHub's API does.",
                "Check the address and GITHUB_API_URL.",
            ) from None
    text = issue.text()
    if len(text) > SIZE_LIMIT:
        raise too_large_error()
    return text


def api_address(address: str) -> str:
    """Turn the URL of an issue or pull request into its URL in the REST API."""
    origin = _origin(address)
    path = urlsplit(address).path if origin else ""
    if match := _API_PATH.fullmatch(path):
        base = origin + match["base"]
    elif match := _PAGE_PATH.fullmatch(path):
        base = _api_for_site(origin)
    else:
        raise InputError(
            "The address is not that of a GitHub issue or pull request.",
            "Give one like https://github.com/OWNER/REPOSITORY/issues/NUMBER, or save the report to a file.",
        )
    return f"{base}/repos{match['repository']}/issues/{match['number']}"


def _api_for_site(site: str) -> str:
    """Return the base URL of a GitHub site's API.

    GitHub Actions always sets GITHUB_API_URL for its own site, which need not be the site of the issue.
    """
    site = _PUBLIC_SITE if urlsplit(site).hostname in ("github.com", "www.github.com") else site
    api = _configured_api()
    is_local_proxy = urlsplit(api).hostname in ("localhost", "127.0.0.1", "::1")
    served = _configured_site() or (_PUBLIC_SITE if is_local_proxy else "")
    if api and site in (served, _origin(api), _origin(api).replace("://api.", "://")):
        return api
    return _PUBLIC_API if site == _PUBLIC_SITE else f"{site}/api/v3"


def token_for(url: str) -> str:
    """Return the user's token if it may be sent to `url`, else "".

    Any host can pose as GitHub Enterprise, so only api.github.com and the host in GITHUB_API_URL are trusted.
    """
    runs_on_another_site = _configured_site() not in ("", _PUBLIC_SITE)  # as on a runner of GitHub Enterprise
    trusted = {_origin(_configured_api()), "" if runs_on_another_site else _PUBLIC_API} - {""}
    if _origin(url) not in trusted:
        return ""
    token = os.environ.get("GITHUB_TOKEN", "").strip() or os.environ.get("GH_TOKEN", "").strip()
    if not re.fullmatch(r"[!-~]*", token):
        # requests would refuse the header with a message that quotes it.
        raise InputError("GITHUB_TOKEN or GH_TOKEN contains invalid characters.", "Set it to a valid token.")
    return token


def _origin(url: str) -> str:
    """Return the scheme, host and port of `url` without credentials, or "" if it is not an HTTP(S) URL."""
    try:
        parts = urlsplit(url)
        host, port = parts.hostname, parts.port
    except ValueError:
        return ""
    # urllib3 ends the host at a backslash and urlsplit does not, so they could disagree on the host.
    if parts.scheme not in ("http", "https") or not host or "\\" in parts.netloc:
        return ""
    suffix = "" if port in (None, {"http": 80, "https": 443}[parts.scheme]) else f":{port}"
    return f"{parts.scheme}://{f'[{host}]' if ':' in host else host}{suffix}"


def _configured_site() -> str:
    return _origin(os.environ.get("GITHUB_SERVER_URL", "").strip())


def _configured_api() -> str:
    url = os.environ.get("GITHUB_API_URL", "").strip()
    if url and not _origin(url):
        raise InputError("GITHUB_API_URL is not an HTTP(S) URL.", "Set it like https://HOST/api/v3, or unset it.")
    return url and _origin(url) + urlsplit(url).path.rstrip("/")


def workflow_api_url() -> str:
    """Return the API's base URL. URLs in a workflow event are never used: a forged one could steal the token."""
    return _configured_api() or _PUBLIC_API


def _comments(session: requests.Session, url: str) -> Iterator[Comment]:
    size = 0
    for body in pages(session, url):
        page = _COMMENTS.validate_json(body)
        size += sum(len(comment.body or "") for comment in page)
        if size > SIZE_LIMIT:
            raise too_large_error()
        yield from page


def pages(session: requests.Session, url: str, longest_wait: float = _LONGEST_WAIT) -> Iterator[bytes]:
    """Yield the body of each page of a paginated API response."""
    for _ in range(_MAX_PAGES):
        reply = get(session, url, longest_wait)
        yield reply.body
        if "next" not in reply.response.links:
            return
        url = _resolve_link(reply, reply.response.links["next"]["url"])
    raise MachineError(f"{_origin(url)} sent more than {_MAX_PAGES} pages of comments.", _TRY_LATER)


def get(session: requests.Session, url: str, longest_wait: float = _LONGEST_WAIT) -> Reply:
    # Redirects are followed here so that every hop gets its own decision about the token.
    for _ in range(_MAX_REDIRECTS + 1):
        reply = with_retries(partial(send_once, session, url), threading.Event(), longest_wait)
        if reply.response.status_code == 200:
            return reply
        if not reply.response.is_redirect:
            raise _error_for_status(reply.response.status_code, url)
        url = _resolve_link(reply, reply.response.headers["location"])
    raise MachineError(f"{_origin(url)} redirected too many times.", _TRY_LATER)


def _resolve_link(reply: Reply, link: str) -> str:
    """Return the absolute URL of a link in a reply."""
    try:
        url = urljoin(reply.response.url, link)
    except ValueError:
        url = ""
    if not _origin(url):
        raise MachineError(f"{_origin(reply.response.url)} sent a link that is not an HTTP(S) URL.", _TRY_LATER)
    return url


def send_once(session: requests.Session, url: str, method: str = "GET", data: object = None) -> Reply:
    """Send one request. Raise Retry after a network error, a rate limit or a server error."""
    try:
        reply = _send(session, url, method, data)
    except (requests.RequestException, ValueError) as error:
        raise Retry(MachineError(f"Cannot reach {_origin(url)} ({type(error).__name__}).", _TRY_LATER)) from None
    if (wait := _rate_limit_wait(reply)) is not None:
        raise Retry(_rate_limit_error(wait, url), wait)
    if reply.response.status_code >= 500:
        raise Retry(_error_for_status(reply.response.status_code, url))
    return reply


def _send(session: requests.Session, url: str, method: str, data: object) -> Reply:
    token = token_for(url)

    # Given as `auth`, or requests would replace the header with whatever ~/.netrc holds.
    def authorize(request: requests.PreparedRequest) -> requests.PreparedRequest:
        if token:
            request.headers["Authorization"] = f"Bearer {token}"
        return request

    with session.request(
        method, url, json=data, headers=_HEADERS, auth=authorize, timeout=_TIMEOUT, stream=True, allow_redirects=False
    ) as response:
        body = bytearray()
        for chunk in response.iter_content(2**16):
            body += chunk
            if len(body) > _MAX_REPLY:
                raise too_large_error()
    return Reply(response, bytes(body))


def _rate_limit_wait(reply: Reply) -> float | None:
    """Return the seconds that GitHub's documentation says to wait, or None if the reply is not a rate limit."""
    status, headers = reply.response.status_code, reply.response.headers
    if status not in (403, 429):
        return None
    after, reset = (
        int(value) if re.fullmatch(r"[0-9]{1,12}", value := headers.get(name, "")) else None
        for name in ("retry-after", "x-ratelimit-reset")
    )
    exhausted = headers.get("x-ratelimit-remaining") == "0"
    if after is not None:
        return after
    if exhausted and reset is not None:
        return max(reset - time.time(), 0)
    return 60 if exhausted or status == 429 or b"rate limit" in reply.body.lower() else None


def _rate_limit_error(wait: float, url: str) -> MachineError:
    return MachineError(
        f"The rate limit of {_origin(url)} has been reached.",
        f"Try again in {max(math.ceil(wait / 60), 1)} min."
        + (" GITHUB_TOKEN was sent." if token_for(url) else f" For a higher limit, {_token_advice(url)}."),
    )


def _token_advice(url: str) -> str:
    trusted = _origin(url) in (_PUBLIC_API, _origin(_configured_api()))
    return "set GITHUB_TOKEN" if trusted else "set GITHUB_TOKEN, and GITHUB_API_URL to this host's API"


def _error_for_status(status: int, url: str) -> FirstbadError:
    # The response body is left out, because it could contain the token.
    answer = f"{_origin(url)} answered {status}"
    if status == 404:
        return NotAccessible(
            f"There is no such issue ({answer}).",
            f"Check the address. For a private repository, {_token_advice(url)}.",
            status,
        )
    if status == 410:
        return NotAccessible(f"The issue was deleted ({answer}).", "Give a saved copy instead.", status)
    if status in (401, 403, 451):
        advice = "renew or unset GITHUB_TOKEN and GH_TOKEN" if token_for(url) else _token_advice(url)
        return NotAccessible(f"Access to the issue was refused ({answer}).", f"To read it, {advice}.", status)
    return MachineError(f"{answer}.", _TRY_LATER)
