"""Real packages from the real index. The cache is the user's own, so a second run is quick."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

import firstbad
from cases import ANSWERS
from users import edges

pytestmark = pytest.mark.e2e
ROOT = Path(__file__).parents[2]
REPROS = ROOT / "repros"


@pytest.mark.parametrize("name", ANSWERS)
def test_case(name):
    assert edges(firstbad.bisect(REPROS / f"{name}.py", firstbad.Options(quick=True))) == ANSWERS[name]


def test_drift():
    finding = firstbad.drift(REPROS / "drift_jinja2_markupsafe.py", "2022-01-25", "2022-02-25")
    assert (finding.cause.package, finding.cause.version) == ("markupsafe", "2.1.0")
    assert finding.constraints == ["markupsafe<2.1.0"]


def test_early_warning_of_the_click_that_broke_rays_command():
    options = firstbad.Options(package="ray", python="3.10", dependencies="2025-11-20")
    [cause] = firstbad.qualify([REPROS / "ray_command_line.py"], "2.51.1", options=options).causes
    assert ([each.package for each in cause.dependencies], cause.bounds) == (["click"], ["click<8.3.1"])


def test_rllib(tmp_path):
    finding = firstbad.run(REPROS / "tf2_encoder.py", "2.5.1", firstbad.Options(cache_dir=tmp_path))
    assert str(finding.runs[0].signature) == "AttributeError: '_NNStub' object has no attribute 'Tanh'"
    assert finding.isolation in ("bubblewrap", "unshare")


@pytest.mark.parametrize("python", ["3.6", "3.7", "3.11"])
def test_pip_and_uv_install_the_same(tmp_path, python):
    script = tmp_path / "listing.py"
    script.write_text(
        '# /// script\n# dependencies = ["requests", "termcolor==1.1.0"]\n# ///\n'
        "import glob, os, site, requests, termcolor\n"
        "found = glob.glob(site.getsitepackages()[0] + '/*-info')\n"
        "installed = ' '.join(sorted('-'.join(os.path.basename(p).lower()[:-10].split('-')[:2]) for p in found))\n"
    )
    given = {"package": "requests", "python": python, "watch": ["installed"]}
    uv, pip = (
        firstbad.run(script, "2.27.1", firstbad.Options(installer=name, cache_dir=tmp_path, **given)).runs[0]
        for name in ("uv", "pip")
    )
    assert (pip.lock, pip.verdict, pip.values) == (uv.lock, "good", uv.values)
    assert len(uv.values["installed"].split()) == len(uv.versions)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_outside_the_checkout(tmp_path, source):
    def uv(*words):
        subprocess.run([find_uv_bin(), "--quiet", *map(str, words)], check=True, cwd=tmp_path)

    if source == "wheel":
        uv("build", "--wheel", "--out-dir", tmp_path, "--python", sys.executable, ROOT)
    uv("venv", "--python", sys.executable, "env")
    uv(
        "pip",
        "install",
        "--python",
        "env",
        *(tmp_path.glob("*.whl") if source == "wheel" else [f"git+{ROOT.as_uri()}"]),
    )
    command = ["env/bin/firstbad", "bisect", REPROS / "packaging_legacy_version.py", "--json", "--quick"]
    output = subprocess.check_output([*command, "--cache-dir", "cache", "--html", "report.html"], cwd=tmp_path)
    assert json.loads(output)["first_bad"] == "22.0"
    assert "22.0" in (tmp_path / "report.html").read_text()
