"""How many of the faults in planted.toml a hunt finds.

`planted.py [PROGRAMS [FAULT...]]` plants the named faults, or all, in one copy of the wheel.
"""

import base64
import hashlib
import re
import sys
import tempfile
import tomllib
import zipfile
from pathlib import Path

from _common import show

import firstbad
from firstbad.cli.progress import PlainLines
from firstbad.engine.request import open_request

PLANTED = tomllib.loads(Path(__file__).with_name("planted.toml").read_text())
MINOR = 13


def real_wheel() -> Path:
    with open_request(None, None) as request:
        engine = request.engine
        release = next(each for each in engine.catalogue.releases("ray") if each.version == PLANTED["release"])
        file = release.wheel(MINOR)
        return engine.wheels.path(engine.wheels.download(file.url, file.sha256))


def plant(faults: list[dict], real: Path, folder: Path) -> Path:
    with zipfile.ZipFile(real) as source:
        files = {each: source.read(each) for each in source.infolist()}
    by_name = {each.filename: each for each in files}
    record = next(each for each in files if each.filename.endswith(".dist-info/RECORD"))
    for fault in faults:
        entry = by_name[fault["file"]]
        assert files[entry].count(fault["old"].encode()) == 1, fault["name"]
        data = files[entry] = files[entry].replace(fault["old"].encode(), fault["new"].encode())
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
        line = f"{fault['file']},sha256={digest},{len(data)}"
        files[record] = re.sub(rf"(?m)^{re.escape(fault['file'])},.*", line, files[record].decode()).encode()
    with zipfile.ZipFile(folder / real.name, "w") as copy:
        for entry, data in files.items():
            copy.writestr(entry, data, zipfile.ZIP_STORED)
    return folder / real.name


def main(programs: str = "220", *names: str) -> None:
    """Print the planted faults and the finding of the hunt. Matching the two is left to the reader."""
    by_name = {each["name"]: each for each in PLANTED["faults"]}
    faults = [by_name[name] for name in names or by_name]
    options = firstbad.Options(package="ray", python=f"3.{MINOR}", budget=int(programs), quick=True)
    with tempfile.TemporaryDirectory() as folder:
        candidate = plant(faults, real_wheel(), Path(folder))
        finding = firstbad.hunt(PLANTED["release"], str(candidate), options, listener=PlainLines())
    show([[each["name"], "silent" * each["silent"], each["file"]] for each in faults], "Planted", "Kind", "File")
    print(firstbad.render(finding, "markdown"))


if __name__ == "__main__":
    main(*sys.argv[1:])
