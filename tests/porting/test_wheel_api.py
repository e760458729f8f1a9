"""Which names a wheel certainly lacks, going by its source."""

import zipfile
from functools import partial

import pytest

from firstbad.cache.store import Store
from firstbad.index.archives import Archive
from firstbad.porting.wheel_api import WheelApi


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
    with zipfile.ZipFile(tmp_path / "demo.whl", "w") as wheel:
        wheel.writestr("demo/__init__.py", source)
    archive = Archive("demo", [partial(zipfile.ZipFile, tmp_path / "demo.whl")], Store(tmp_path / "store"))
    assert WheelApi(archive).look_up("demo.shapes").is_missing == is_missing
    archive.close()
