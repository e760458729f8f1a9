"""Which names a wheel certainly lacks, going by its source."""

import threading
import zipfile
from functools import partial

import pytest

from firstbad import activity
from firstbad.cache.store import Store
from firstbad.index.archives import Archive
from firstbad.model.errors import Cancelled
from firstbad.porting.wheel_api import WheelApi


def archive_of(source, folder):
    with zipfile.ZipFile(folder / "demo.whl", "w") as wheel:
        wheel.writestr("demo/__init__.py", source)
    return Archive("demo", [partial(zipfile.ZipFile, folder / "demo.whl")], Store(folder / "store"))


def test_no_wheel_is_opened_once_the_time_has_run_out(tmp_path):
    stop = threading.Event()
    stop.set()
    with activity.cancelled_also_by(stop), pytest.raises(Cancelled):
        WheelApi(archive_of("SIZE = 1", tmp_path)).look_up("demo.SIZE")


@pytest.mark.parametrize(
    ("source", "is_missing"),
    [
        ("SIZE = 1", True),
        ("__path__.append(ELSEWHERE)", True),
        ("__path__.append(ELSEWHERE)  # that folder has shapes", False),
        ("def __getattr__(name):\n    return load(name, ['shapes'])", False),
    ],
)
def test_a_name_is_not_missing_if_its_package_may_get_it_at_run_time(tmp_path, source, is_missing):
    archive = archive_of(source, tmp_path)
    assert WheelApi(archive).look_up("demo.shapes").is_missing == is_missing
    archive.close()
