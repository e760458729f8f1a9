"""A loopback server that keeps one repository's issues as GitHub's REST API is documented to."""

import itertools
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

BOT = "github-actions[bot]"
TOKEN = "not-a-real-token"
REPOSITORY = "acme/demo"
PAGE = 2


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        server, address = self.server, urlsplit(self.path)
        data = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null")
        server.requests.append((self.command, address.path))
        trouble = server.troubles.pop(0) if self.command != "GET" and server.troubles else None
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            return self.reply(401, {})
        if trouble == "limit":
            return self.reply(403, {"message": "secondary rate limit"}, {"Retry-After": "1"})
        if trouble == "forbidden":
            return self.reply(403, {"message": "Resource not accessible by integration"})
        query = {name: values[0] for name, values in parse_qs(address.query).items()}
        status, body = server.act(self.command, address.path.removeprefix(f"/repos/{REPOSITORY}"), query, data)
        if trouble == "silence":  # it arrived, and no answer did
            return None
        if self.command != "GET" or not isinstance(body, list):
            return self.reply(status, body)
        page = int(query.get("page", 1))
        following = f'<{server.url}{self.path.partition("&page=")[0]}&page={page + 1}>; rel="next"'
        return self.reply(
            status, body[PAGE * (page - 1) : PAGE * page], {"Link": following} if body[PAGE * page :] else {}
        )

    do_GET = do_POST = do_PATCH = do_DELETE = do_PUT = answer

    def reply(self, status, body, headers=None):
        self.send_response(status)
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


class GitHub(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.issues, self.comments, self.requests, self.troubles = {}, {}, [], []
        self.permissions = {"maintainer": "write"}
        self._ids = itertools.count(100)
        self._thread = threading.Thread(target=self.serve_forever, args=(0.01,))
        self._thread.start()

    def close(self):
        self.shutdown()
        self._thread.join()
        self.server_close()

    def open(self, body, number=1, **more):
        address = f"https://github.example/{REPOSITORY}/issues/{number}"
        fixed = {"number": number, "title": "It melts", "html_url": address, "state": "open", "locked": False}
        self.issues[number], self.comments[number] = {**fixed, "body": body, "labels": [], **more}, []

    def comment(self, number, login, body):
        self.comments[number].append({"id": next(self._ids), "user": {"login": login}, "body": body})
        return self.comments[number][-1]

    def ours(self, number=1):
        return [each["body"] for each in self.comments[number] if each["user"]["login"] == BOT]

    def labels(self, number=1):
        return [each["name"] for each in self.issues[number]["labels"]]

    def act(self, method, path, query, data):
        if found := re.fullmatch(r"/collaborators/(.+)/permission", path):
            level = self.permissions.get(found[1], "read")  # or the status of a refusal
            return (level, {}) if isinstance(level, int) else (200, {"permission": level})
        if path == "/issues":
            label = query["labels"].lower()
            wanted = (each for number, each in self.issues.items() if label in map(str.lower, self.labels(number)))
            return 200, [each for each in wanted if each["state"] == query["state"]]
        if (found := re.fullmatch(r"/issues/comments/(\d+)", path)) and method == "PATCH":
            comment = next(each for thread in self.comments.values() for each in thread if each["id"] == int(found[1]))
            comment["body"] = data["body"]
            return 200, comment
        found = re.fullmatch(r"/issues/(\d+)(/comments|/labels)?(?:/(.+))?", path)
        if not found or not (issue := self.issues.get(number := int(found[1]))):
            return 404, {}
        match method, found[2]:
            case "GET", None:
                return 200, issue
            case "GET", "/comments":
                return 200, self.comments[number]
            case "POST", "/comments" if not issue["locked"]:
                return (201, self.comment(number, BOT, data["body"])) if len(data["body"]) <= 65_536 else (422, {})
            case "POST", "/labels":
                issue["labels"] = (
                    [*issue["labels"], *({"name": each} for each in data["labels"])] if data["labels"] else []
                )
            case "DELETE", "/labels":
                issue["labels"] = [
                    each for each in issue["labels"] if each["name"].lower() != unquote(found[3]).lower()
                ]
            case _:
                return 403, {}
        return 200, issue["labels"]
