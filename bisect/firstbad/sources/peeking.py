"""Reads a few files of a wheel on an index, without downloading a large one."""

import io
import zipfile
from collections.abc import Callable

from firstbad.sources import http
from firstbad.sources.http import Http
from firstbad.sources.index import File

_SMALL = 2**20  # a wheel up to this size is quicker to download than to read by range requests
_UNPACKED_LIMIT = 32 * 2**20


def is_small(file: File) -> bool:
    return file.size is not None and file.size <= _SMALL


def peek(client: Http, file: File, wanted: Callable[[str], bool]) -> dict[str, bytes]:
    """The files whose path, as installed, is `wanted`."""
    with _open(client, file) as wheel:
        members = {each.filename.rpartition(".data/purelib/")[2]: each for each in wheel.infolist()}
        chosen = {path: each for path, each in members.items() if wanted(path)}
        if sum(each.file_size for each in chosen.values()) > _UNPACKED_LIMIT:
            raise zipfile.LargeZipFile(f"{file.filename} unpacks to too much")
        return {path: wheel.read(each) for path, each in chosen.items()}


def _open(client: Http, file: File) -> zipfile.ZipFile:
    if not is_small(file):
        import remotezip

        try:
            remote: zipfile.ZipFile = remotezip.RemoteZip(
                file.url, auth=client.credentials(file.url), timeout=http.timeout()
            )
            return remote
        except remotezip.RangeNotSupported:
            pass
    start = client.fetch(file.url, lambda response: response.raw.read(_SMALL + 1, decode_content=True))
    return zipfile.ZipFile(io.BytesIO(start or b""))
