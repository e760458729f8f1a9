"""A real package index on loopback, serving small generated wheels."""

import base64
import hashlib
import html
import io
import json
import re
import tarfile
import threading
import zipfile
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import metadata
from urllib.parse import unquote

from packaging.requirements import Requirement

START = datetime(2024, 3, 1, 12, tzinfo=UTC)


def wheel(name, version, files, requires=(), requires_python=None, tag="py3-none-any"):
    """A wheel's file name and bytes."""
    stem = f"{name.replace('-', '_')}-{version}"
    headers = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {each}" for each in requires)]
    headers += [f"Requires-Python: {requires_python}"] if requires_python else []
    contents = {
        **files,
        f"{stem}.dist-info/METADATA": "\n".join(["Metadata-Version: 2.1", *headers, ""]),
        f"{stem}.dist-info/WHEEL": f"Wheel-Version: 1.0\nGenerator: tests\nRoot-Is-Purelib: true\nTag: {tag}\n",
    }
    buffer, record = io.BytesIO(), []
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, text in contents.items():
            data = text if isinstance(text, bytes) else text.encode()
            archive.writestr(zipfile.ZipInfo(path), data)
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
            record.append(f"{path},sha256={digest},{len(data)}")
        record.append(f"{stem}.dist-info/RECORD,,")
        archive.writestr(zipfile.ZipInfo(f"{stem}.dist-info/RECORD"), "\n".join(record) + "\n")
    return f"{stem}-{tag}.whl", buffer.getvalue()


def project(name, version, code, before_build="", build_requires=()):
    """The files of a source tree with a build backend of its own, so that it needs no other package."""
    backend = f"""
import zipfile

def build_wheel(folder, config_settings=None, metadata_directory=None):
    {before_build or "pass"}
    stem = "{name}-{version}"
    with zipfile.ZipFile(folder + "/" + stem + "-py3-none-any.whl", "w") as archive:
        archive.write("{name}.py")
        archive.writestr(stem + ".dist-info/METADATA", "Metadata-Version: 2.1\\nName: {name}\\nVersion: {version}\\n")
        archive.writestr(stem + ".dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        archive.writestr(stem + ".dist-info/RECORD", "")
    return stem + "-py3-none-any.whl"
"""
    system = f'requires = {list(build_requires)}\nbuild-backend = "backend"\nbackend-path = ["."]'
    return {
        "pyproject.toml": f"[build-system]\n{system}\n",
        "backend.py": backend,
        f"{name}.py": code,
    }


def sdist(name, version, code, before_build="", build_requires=()):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for path, text in project(name, version, code, before_build, build_requires).items():
            entry = tarfile.TarInfo(f"{name}-{version}/{path}")
            entry.size, entry.mtime = len(text.encode()), START.timestamp()
            archive.addfile(entry, io.BytesIO(text.encode()))
    return f"{name}-{version}.tar.gz", buffer.getvalue()


@dataclass
class Upload:
    filename: str
    data: bytes
    when: datetime | None
    yanked: bool = False
    requires_python: str | None = None


@dataclass
class Reply:
    status: int = 200
    body: bytes = b""
    headers: dict = field(default_factory=dict)


class Index:
    """`html` and `credentials` change how it serves; `static` holds plain files; `fault` may replace any reply."""

    def __init__(self, tls=None):
        self.projects = {}
        self.static = {}
        self.html = False
        self.prefix = ""  # before every path, as a token or a proxy's client puts it
        self.credentials = None
        self.fault = lambda path, reply: reply
        self.requests = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _handler(self))
        self._server.handle_error = lambda *_: None  # clients hang up when they have what they need
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.base = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        self.url = f"{self.base}/simple/"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def upload(self, name, filename, data, day=0, **more):
        """`day` counts from START; None leaves the file undated."""
        when = None if day is None else START + timedelta(days=day)
        self.projects.setdefault(name, []).append(Upload(filename, data, when, **more))

    def publish(self, name, version, code="", *, day=0, files=None, yanked=False, requires_python=None, **more):
        files = files or {f"{name.replace('-', '_')}/__init__.py": code}
        filename, data = wheel(name, version, files, requires_python=requires_python, **more)
        self.upload(name, filename, data, day, yanked=yanked, requires_python=requires_python)

    def history(self, name, codes, **more):
        """Releases 1.0, 1.1 and so on, three days apart. None is a release that cannot be installed."""
        for number, code in enumerate(codes):
            broken = {"requires": ["no-such-package"]} if code is None else {}
            self.publish(name, f"1.{number}", code or "", day=3 * number, **(more | broken))

    def downloads(self):
        return [path for method, path in self.requests if method == "GET" and path.endswith((".whl", ".tar.gz"))]

    def reply(self, path, headers):
        if self.credentials and headers.get("Authorization") != f"Basic {_base64(self.credentials)}":
            return Reply(401, headers={"WWW-Authenticate": "Basic"})
        if not path.startswith(self.prefix):
            return Reply(404)
        path = path.removeprefix(self.prefix)
        if page := re.fullmatch(r"/simple/([^/]+)/", path):
            return self._page(page[1]) if page[1] in self.projects else Reply(404)
        files = {f"/files/{each.filename}": each.data for uploads in self.projects.values() for each in uploads}
        data = self.static.get(path, files.get(path.removesuffix(".metadata")))
        if data is None:
            return Reply(404)
        return Reply(200, _metadata(data)) if path.endswith(".metadata") else _part(data, headers.get("Range"))

    def _page(self, name):
        entries = [
            {
                "filename": each.filename,
                "url": f"../../files/{each.filename}",
                "hashes": {"sha256": hashlib.sha256(each.data).hexdigest()},
                "size": len(each.data),
                "yanked": each.yanked,
                "requires-python": each.requires_python,
                "core-metadata": each.filename.endswith(".whl"),
                **({"upload-time": each.when.strftime("%Y-%m-%dT%H:%M:%SZ")} if each.when else {}),
            }
            for each in self.projects[name]
        ]
        if self.html:
            return Reply(200, "".join(map(_link, entries)).encode(), {"Content-Type": "text/html"})
        page = {"meta": {"api-version": "1.0"}, "name": name, "files": entries}
        return Reply(200, json.dumps(page).encode(), {"Content-Type": "application/vnd.pypi.simple.v1+json"})


def republish(index, name):
    """Put a package that is installed here on the index, with all that it needs."""
    found = metadata.distribution(name)
    needs = [each for each in map(Requirement, found.requires or ()) if not each.marker or each.marker.evaluate()]
    files = {str(file): file.read_binary() for file in found.files if file.suffix == ".py" and ".." not in file.parts}
    index.publish(name, found.version, files=files, requires=[each.name for each in needs])
    for each in needs:
        if each.name not in index.projects:
            republish(index, each.name.lower())


def _base64(text):
    return base64.b64encode(text.encode()).decode()


def _link(entry):
    wanted = entry["requires-python"]
    attributes = " data-yanked" * entry["yanked"] + (f' data-requires-python="{html.escape(wanted)}"' if wanted else "")
    return f'<a href="{entry["url"]}#sha256={entry["hashes"]["sha256"]}"{attributes}>{entry["filename"]}</a>\n'


def _metadata(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return archive.read(next(name for name in archive.namelist() if re.fullmatch(r"[^/]+-info/METADATA", name)))


def _part(data, wanted):
    headers = {"Accept-Ranges": "bytes", "ETag": f'"{hashlib.sha256(data).hexdigest()}"'}
    if not wanted:
        return Reply(200, data, headers)
    first, last = wanted.removeprefix("bytes=").split("-")
    start = int(first) if first else max(len(data) - int(last), 0)
    end = min(int(last) + 1, len(data)) if first and last else len(data)
    return Reply(206, data[start:end], headers | {"Content-Range": f"bytes {start}-{end - 1}/{len(data)}"})


def _handler(index):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = unquote(self.path.partition("?")[0])
            index.requests.append((self.command, path))
            reply = index.fault(path, index.reply(path, self.headers))
            self.send_response(reply.status)
            for name, value in ({"Content-Length": str(len(reply.body))} | reply.headers).items():
                self.send_header(name, value)
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(reply.body)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    return Handler
