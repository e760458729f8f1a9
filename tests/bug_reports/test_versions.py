"""Titles, projects and versions."""

import pytest

from reading import parse

SHA = "0a1b2c3d4e5f60718293a4b5c6d7e8f901234567"


def read(body, title="It is wrong", project="gadget"):
    return parse(f"acme / {project}\n\n# {title} #12\n\n{body}")


@pytest.mark.parametrize(
    ("text", "project"),
    [
        (
            "search\n\nacme / gadget\n\nA kit.\n9 stars\n\nSplit fails #12\n\nOpen ann opened 1 year ago\n",
            "gadget",
        ),
        ("Split fails · Issue #12 · acme/gadget\n\nText", "gadget"),
        ("# Split fails\n\nText", None),
        ("Split fails\n\nand/or\n\nSee #12", None),
    ],
)
def test_title_and_project(text, project):
    report = parse(text)
    assert (report.title, report.project) == ("Split fails", project)


@pytest.mark.parametrize(
    "body",
    [
        "Environment:\n\n- Python version: 3.9.12\n- Gadget version: 2.5.1",
        "• OS (e.g., Ubuntu 16.04): Ubuntu 18.04\n• Gadget version (e.g., 1.0): v2.5.1\n• Python version: 3.9.12",
        "- **Gadget version (see below)**: v2.5.0-rc2-17-gabcdefa 2.5.1\n- **Python version**: 3.9.12",
        "You can obtain the Gadget version with: 1. Gadget 1.0: a\n\nIt is gadget 2.5.1 on Python 3.9.12.",
        "### Gadget Version in Use\n\n2.5.1\n\n### Python Version\n\n3.9.12\n\n### Bazel version\n\n6.1.0",
        "### Version\n\n2.5.1\n\n### CUDA/cuDNN version\n\n11.8\n\n### Python version\n\nPython 3.9.12",
        "### Python and Gadget Versions:\n\n2.5.1\n3.9.12 (main, Jan 1 2022) [GCC 11.2.0]",
        "### Gadget/Python version information:\n\n```\n2.5.1 3.9.12 | packaged by someone\n```",
        "- [X] I tried Gadget 9.0\n\n```\n   gadget version: 2.5.1\n   python version: 3.9.12 (main)\n```",
        "```\npython: 3.9.12\nOS-release: 4.15.0-1\ngadget: 2.5.1\n  user_api: blas\n  version: 0.3.20\n```",
        "Versions / Dependencies\n\nFedora 37 Python 3.9.12 Gadget 2.5.1",
        "Python: 3.9.12 Gadget: 2.5.1 OS: macOS 10.14.6",
        "| Package | Version |\n|---|---|\n| python | 3.9.12 |\n| gadget | 2.5.1 |",
        "```\nName: gadget\nVersion: 2.5.1\n```\nOn python3.9.12.",
        "```\n$ uv run --with 'gadget[all]==2.5.1' bug.py\n```\nwith Python 3.9.12, CUDA 11.8 and Ubuntu 22.04.1",
        "Gadget version: 2.5.1+cu118\nGCC version: (Ubuntu 9.4.0) 9.4.0\n"
        "Libc version: glibc-2.31\nPython version: 3.9.12",
        "I use `gadget==2.5.1` on Python 3.9.12. It takes 1.5 s and fails with 0.25 as the rate.",
    ],
)
def test_one_version_and_no_junk(body):
    report = read(body)
    assert (report.versions, report.good_versions, report.python) == ({"gadget": "2.5.1"}, {}, "3.9.12")


@pytest.mark.parametrize(
    "rows",
    [
        "Gadget==2.5.1\nodd_name==0.3.1\npython-dateutil==2.8.2",
        "Package         Version\n--------------- -------\ngadget  2.5.1\nodd.name 0.3.1\npython-dateutil 2.8.2",
        "gadget  2.5.1  A kit of parts\nodd-name 0.3.1 Something odd\npython-dateutil 2.8.2 Dates, done well",
        "gadget==2.5.1\nodd-name - 0.3.1\npython-dateutil-2.8.2",
        "python-bits : 64\nOS-release : 5.4.0\ngadget : 2.5.1\nodd_name : 0.3.1\ndateutil : 2.8.2\nxlrd : None",
        "gadget 2.5.1 pypi_0 pypi\nzlib 1.2.13 h5eee18b_0\nodd-name 0.3.1 py39h06a4308_0\n"
        "python-dateutil 2.8.2 pyhd3eb1b0_0",
        "[pip3] gadget==2.5.1\n[pip3] odd-name==0.3.1\n[pip3] python-dateutil==2.8.2",
        "pip install gadget==2.5.1 odd-name==0.3.1 python-dateutil==2.8.2",
        "Successfully installed gadget-2.5.1 odd-name-0.3.1 python-dateutil-2.8.2",
    ],
)
def test_package_lists(rows):
    report = read(f"<details>\n\n```text\n{rows}\n```\n</details>")
    assert report.versions == {"gadget": "2.5.1", "odd-name": "0.3.1", "python-dateutil": "2.8.2"}


@pytest.mark.parametrize(
    "body",
    [
        "This worked in 2.4.0 but fails in 2.5.1.",
        "It works with gadget 2.4.0 and crashes with gadget 2.5.1.",
        "In 2.4.0, it works. In 2.5.1, it doesn't work.",
        "It fails on v2.5.1, but not on v2.4.0.",
        "After upgrading from 2.4.0 to 2.5.1 I get an error.",
        "I upgraded gadget from 2.4.0 to 2.5.1.",
        "Gadget 2.5.1 is broken. Downgrading to 2.4.0 fixes the error.",
        "The error does not occur with 2.4.0.\n\nGadget version: 2.5.1",
        "Gadget version: 2.5.1 (works in 2.4.0)",
        "Gadget version: 2.5.1\nLast working version: 2.4.0",
        "2.3.0 and 2.4.0 are fine; 2.5.1 hangs.",
        "Working:\n```\ngadget==2.4.0\n```\nBroken:\n```\ngadget==2.5.1\n```",
        "```\n# broken\ngadget==2.5.1\n# works\ngadget==2.4.0\n```",
        "```\nworking          broken\ngadget==2.4.0    gadget==2.5.1\n```",
        "| | Broken | Working |\n|-|-|-|\n| gadget | 2.5.1 | 2.4.0 |",
        "```diff\n-gadget==2.4.0\n+gadget==2.5.1\n```",
        "Gadget version: 2.5.1\n\nann commented\n\nIt works for me on 2.4.0. It was fixed in 2.6.0.",
    ],
)
def test_good_and_bad(body):
    report = read(body)
    assert (report.versions, report.good_versions) == ({"gadget": "2.5.1"}, {"gadget": "2.4.0"})


def test_versions_in_the_title():
    report = read("No more to say.", title="Regression from 2.4.0 to 2.5.0rc1")
    assert (report.versions, report.good_versions) == ({"gadget": "2.5.0rc1"}, {"gadget": "2.4.0"})


def test_pythons_are_not_versions_of_the_project():
    report = read("It works on Python 3.8 but fails on 3.9.")
    assert (report.versions, report.good_versions, report.python) == ({}, {}, "3.9")


def test_numbers_in_code_and_settings_are_not_versions():
    body = "```\ngamma: 0.99\nlr: 0.001\nclip: 0.2\n```\n```python\nassert loss==0.5\n```\nHost: 10.0.0.1"
    assert read(body).versions == {}


def test_vague_and_several_versions_are_noted():
    vague = read("- Python version: 3.x\n- Gadget version: 2.2.x")
    assert (vague.versions, vague.python) == ({}, None)
    assert vague.notes == ["The report gives gadget only as 2.2.x."]
    several = read("- Gadget version: 2.5.1, 2.5.2")
    assert several.versions == {"gadget": "2.5.1"}
    assert "several versions" in several.notes[0]


@pytest.mark.parametrize(
    ("body", "commit"),
    [
        (f"gadget: 0.9.0.dev0 (revision {SHA})", SHA),
        (f"### Versions\n\n{SHA[:7]}", SHA[:7]),
        (f"### Versions\n\nmaster {SHA}", SHA),
        (f"Gadget version: 1.9.0.dev0+{SHA[:7]}", SHA[:7]),
        (f"```\ncommit : {SHA}\ngadget : 1.3.0\n```", SHA),
        (f"I think commit {SHA} introduced it in gadget.", None),
    ],
)
def test_commits(body, commit):
    assert read(body).commits.get("gadget") == commit


def test_a_repository_may_be_named_unlike_its_distribution():
    report = read("PyTorch version: 2.1.0\nTF 2.9", project="pytorch")
    assert (report.project, report.versions) == ("pytorch", {"torch": "2.1.0", "tensorflow": "2.9"})


def test_a_commenters_environment_is_not_mixed_into_the_reporters():
    comment = "\n\nann commented\n\nSame here.\n\ngadget==2.7.0\nnumpy==2.0.0"
    assert read("Gadget version: 2.5.1" + comment).versions == {"gadget": "2.5.1"}
    assert read("It is wrong." + comment).versions == {"gadget": "2.7.0", "numpy": "2.0.0"}


@pytest.mark.parametrize(
    ("path", "python"), [("/env/lib/python3.10/os.py", "3.10"), ("C:\\Python38\\lib\\os.py", "3.8")]
)
def test_python_from_a_traceback(path, python):
    assert read(f'  File "{path}", line 1, in f\nKeyError: 1').python == python


def test_a_report_names_packages_by_the_profiles_import_names():
    assert parse("import skimage, zmq\n\nskimage 0.19.2\nzmq version: 25.1").versions == {
        "scikit-image": "0.19.2",
        "pyzmq": "25.1",
    }


def test_a_bare_number_that_was_given_for_python_is_not_the_packages():
    text = "I use python3.4 with gadget (2.5.1). I tried python2.6 too. Something between 2.6 and 3.4 makes it fail."
    assert read(text).versions == {"gadget": "2.5.1"}
