"""Reading issues from a loopback server that answers as GitHub's REST API is documented to."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from firstbad.bug_reports import load
from firstbad.bug_reports.github import api_address, token_for
from firstbad.model.errors import InputError, MachineError
from reading import parse

ISSUE = "/api/v3/repos/acme/gadget/issues/4"
COMMENTS = f"{ISSUE}/comments?per_page=100"
TOKEN = "not-a-real-token"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.tokens.append(self.headers["Authorization"])
        replies = self.server.replies.get(self.path, [(404, {"message": "Not Found"}, {})])
        status, body, headers = replies.pop(0) if len(replies) > 1 else replies[0]
        if status is None:
            return
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


class Api(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.page = f"{self.url}/acme/gadget/issues/4"
        self.tokens = []
        self.replies = {
            ISSUE: [(200, {"title": "Go fails", "number": 4, "body": None, "comments": 1}, {})],
            COMMENTS: [(200, [{"user": {"login": "ann"}, "body": "first"}], {})],
        }

    def answer_first(self, status, headers=None, body=None):
        self.replies[ISSUE].insert(0, (status, body or {}, headers or {}))


def serve():
    with Api() as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()


api = pytest.fixture(serve, name="api")
other = pytest.fixture(serve, name="other")


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    for name in ("GITHUB_API_URL", "GITHUB_SERVER_URL", "GITHUB_TOKEN", "GH_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def trusted(api, monkeypatch):
    monkeypatch.setenv("GITHUB_API_URL", f"{api.url}/api/v3/")
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)


@pytest.mark.parametrize(
    "path", ["/acme/gadget/issues/4", "/acme/gadget/pull/4/files", "/acme/gadget/issues/4?a=b#c", ISSUE]
)
def test_title_body_and_comments(api, path):
    text = load(api.url + path)
    assert text == "acme / gadget\n\n# Go fails #4\n\nann commented\n\nfirst\n"
    assert (parse(text).title, parse(text).project) == ("Go fails", "gadget")


def test_pages_are_followed_by_their_links(api):
    link = f'<{api.url}/next?page=2>; rel="next", <{api.url}/last>; rel="last"'
    api.replies[COMMENTS] = [(200, [{"user": None, "body": "first"}], {"Link": link})]
    api.replies["/next?page=2"] = [(200, [{"body": None}, {"body": "third"}], {})]
    assert [line for line in load(api.page).split() if line in ("first", "third")] == ["first", "third"]


def test_endless_pages_and_redirects_end(api):
    api.replies[COMMENTS] = [(200, [], {"Link": f'<{api.url}{COMMENTS}>; rel="next"'})]
    with pytest.raises(MachineError, match="pages"):
        load(api.page)
    api.replies[ISSUE] = [(302, {}, {"Location": ISSUE})]
    with pytest.raises(MachineError, match="redirected too many times"):
        load(api.page)


@pytest.mark.usefixtures("trusted")
def test_a_transferred_issue(api):
    api.replies = {f"/moved{path}": replies for path, replies in api.replies.items()}
    api.replies[ISSUE] = [(301, {}, {"Location": f"/moved{ISSUE}"})]
    assert "first" in load(api.page)
    assert api.tokens == [f"Bearer {TOKEN}"] * 3


@pytest.mark.parametrize(
    ("status", "headers"),
    [
        (429, {"retry-after": "0"}),
        (403, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "1"}),
        (502, {}),
        (None, {}),
    ],
)
def test_a_temporary_error_is_retried(api, status, headers):
    api.answer_first(status, headers)
    assert "Go fails" in load(api.page)


def test_a_short_wait_is_honoured(api):
    api.answer_first(403, {"retry-after": "1"})
    start = time.monotonic()
    load(api.page)
    assert time.monotonic() - start >= 1


@pytest.mark.parametrize(
    ("status", "headers", "body"),
    [
        (403, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "99999999999"}, None),
        (429, {"retry-after": "600"}, None),
        (429, {"retry-after": "soon"}, None),
        (403, {}, {"message": "You have exceeded a secondary rate limit."}),
    ],
)
def test_a_long_rate_limit_ends_at_once(api, status, headers, body):
    api.answer_first(status, headers, body)
    with pytest.raises(MachineError, match="GITHUB_TOKEN"):
        load(api.page)
    assert len(api.tokens) == 1


@pytest.mark.usefixtures("trusted")
@pytest.mark.parametrize(
    ("status", "error", "message"),
    [
        (404, InputError, "no such issue"),
        (410, InputError, "deleted"),
        (401, InputError, "renew or unset"),
        (403, InputError, "refused"),
        (500, MachineError, "500"),
        (200, MachineError, "did not answer as GitHub"),
    ],
)
def test_http_errors_never_show_the_token(api, monkeypatch, status, error, message):
    monkeypatch.setenv("UV_HTTP_RETRIES", "1")
    api.replies[ISSUE] = [(status, {"message": TOKEN}, {})]
    with pytest.raises(error, match=message) as caught:
        load(api.page.replace("://", f"://me:{TOKEN}@"))
    assert TOKEN not in str(caught.value)


def test_a_thread_above_the_limit_is_refused(api):
    api.replies[COMMENTS] = [(200, [{"body": "x" * 2**20}] * 6, {})]
    with pytest.raises(InputError, match="5 MB"):
        load(api.page)


def test_an_unnamed_host_gets_no_token(api, monkeypatch):
    monkeypatch.setenv("GH_TOKEN", TOKEN)
    load(api.page)
    assert api.tokens == [None, None]


@pytest.mark.usefixtures("trusted")
def test_the_token_does_not_follow_a_link_or_redirect_elsewhere(api, other):
    api.replies[COMMENTS] = [(200, [], {"Link": f'<{other.url}{COMMENTS}>; rel="next"'})]
    load(api.page)
    api.answer_first(301, {"Location": other.url + ISSUE})
    load(api.page)
    load(other.url + ISSUE)
    assert set(api.tokens) == {f"Bearer {TOKEN}"}
    assert other.tokens == [None] * 5


@pytest.mark.usefixtures("trusted")
def test_a_malformed_token_is_not_quoted(api, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", f"{TOKEN}\nmore")
    with pytest.raises(InputError, match="GITHUB_TOKEN") as caught:
        load(api.page)
    assert TOKEN not in str(caught.value)


def test_where_requests_and_the_token_would_go(monkeypatch):
    monkeypatch.setenv("GH_TOKEN", TOKEN)
    public = api_address("http://www.github.com/acme/gadget/pull/4")
    assert public == api_address(public) == "https://api.github.com/repos/acme/gadget/issues/4"
    assert token_for(public) == TOKEN
    assert token_for(public.replace("https", "http")) == ""


@pytest.mark.parametrize(
    ("runner", "its_api", "site", "asked", "has_token"),
    [
        ("github.com", "api.github.com", "git.example", "git.example/api/v3", False),
        ("github.com", "api.github.com", "github.com", "api.github.com", True),
        ("git.example", "git.example/api", "github.com", "api.github.com", False),
        ("git.example", "git.example/api", "git.example", "git.example/api", True),
        ("acme.example", "api.acme.example", "acme.example", "api.acme.example", True),
    ],
)
def test_the_api_of_a_runner_serves_only_its_own_site(monkeypatch, runner, its_api, site, asked, has_token):
    monkeypatch.setenv("GITHUB_SERVER_URL", f"https://{runner}")
    monkeypatch.setenv("GITHUB_API_URL", f"https://{its_api}")
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    url = api_address(f"https://{site}/a/b/issues/1")
    assert url == f"https://{asked}/repos/a/b/issues/1"
    assert bool(token_for(url)) == has_token


@pytest.mark.usefixtures("trusted")
def test_an_issue_on_another_host_is_asked_for_there(api, other):
    load(other.page)
    assert other.tokens
    assert not api.tokens


@pytest.mark.parametrize("path", ["", "/acme/gadget", "/acme/gadget/discussions/4", "/acme/gadget/issues/new"])
def test_other_addresses_are_refused_unasked(api, path):
    with pytest.raises(InputError, match="not that of a GitHub issue"):
        load(api.url + path)
    assert api.tokens == []
