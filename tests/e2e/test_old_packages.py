"""Old releases on the real index, which the tools and upload times of today do not fit."""

import pytest

import firstbad

pytestmark = pytest.mark.e2e


def run_import(tmp_path, package, version):
    script = tmp_path / "repro.py"
    script.write_text(f"import {package}\n")
    options = firstbad.Options(package=package, cache_dir=tmp_path / "cache")
    return firstbad.run(script, version, options).runs[0]


def test_a_release_whose_dependency_was_uploaded_again(tmp_path):
    run = run_import(tmp_path, "pytest", "4.6.3")
    assert (run.outcome, run.as_of) == ("pass", "2019-06-12")
    assert ["atomicwrites" in repair for repair in run.repairs] == [True]


@pytest.mark.parametrize(("package", "version"), [("markupsafe", "1.0"), ("termcolor", "1.1.0")])
def test_an_sdist_from_before_wheel_0_31(tmp_path, package, version):
    run = run_import(tmp_path, package, version)
    assert (run.outcome, run.repairs) == ("pass", []), run.reason
