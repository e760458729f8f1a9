import shlex
import subprocess
import sys

import pytest

import sample_findings as samples
from firstbad.output.rebuild import commands, virtualenv_requirement


@pytest.mark.parametrize(
    ("python", "requirement"),
    [
        ("3.6.15", "virtualenv<20.22"),
        ("3.7", "virtualenv<20.27"),
        ("3.8.20", "virtualenv<21.5"),
        ("3.9", "virtualenv<21.5"),
        ("3.10.14", "virtualenv"),
    ],
)
def test_old_pythons_get_a_virtualenv_that_knows_them(python, requirement):
    assert virtualenv_requirement(python) == requirement
    assert shlex.split(commands(samples.run("2.5.1", python=python))[1])[-1] == requirement


def test_each_pin_is_installed_from_its_origin():
    run = samples.run(
        "nightly",
        versions={"numpy": "1.24.3", "ray": "3.0.0.dev0", "torch": "2.0", "gym": "0.1"},
        wheels={
            "ray": "https://me:secret@wheels.invalid/ray.whl",
            "torch": "my wheels/torch.whl",
            "gym": "the checkout gym\nat 3f9c2ab",
        },
    )
    *_, install, comment, _ = commands(run)
    pins = ["numpy==1.24.3", "ray @ https://wheels.invalid/ray.whl", "my wheels/torch.whl"]
    assert shlex.split(install)[-5:] == ["--no-deps", "--", *pins]
    assert comment == "# Install gym 0.1 by hand, with --no-deps, from: the checkout gym at 3f9c2ab"


def test_a_shell_passes_names_and_variables_on_unchanged(tmp_path):
    value = "a 'b' $(echo c); d"
    (tmp_path / "repro-env/bin").mkdir(parents=True)
    (tmp_path / "repro-env/bin/python").symlink_to(sys.executable)
    (tmp_path / "my $bug.py").write_text("import os; print(os.environ['MODE'])")
    command = commands(samples.run("2.5.1", repro="my $bug.py", env={"MODE": value}))[-1]
    assert subprocess.check_output(["sh", "-c", command], cwd=tmp_path, text=True) == value + "\n"


def test_a_pytest_test_is_run_by_pytest():
    assert commands(samples.run("2.5.1", repro="test_a.py::test_b"))[-1].endswith("-m pytest test_a.py::test_b")


def test_a_cell_without_a_lock_has_only_its_reason():
    run = samples.run("0.1", versions={}, outcome="unbuildable", reason="No wheel.")
    assert commands(run) == ["# There is no environment to rebuild. No wheel."]
