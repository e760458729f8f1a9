"""Nightlies and wheel files as builds. Ray's and Torch's hosts are played by the loopback index."""

import hashlib
from urllib.parse import quote

import pytest

import firstbad
from firstbad import InputError, MachineError
from indexes import Reply, wheel
from repositories import PYTHON, Bucket, ray_files, ray_user
from users import BAD, GOOD, edges

ONE, TWO = "1" * 40, "2" * 40


def publish(index, builds):
    """One a day, in the order given. None is a build that cannot be installed."""
    for day, (version, code) in enumerate(builds.items()):
        index.publish("demo", version, code or "", day=day, requires=["no-such-package"] if code is None else [])


def test_both_edges_go_down_to_nightlies(user, index):
    came = {"1.0": GOOD, "1.1.dev1": GOOD, "1.1.dev2": BAD, "1.1": BAD}
    publish(index, came | {"1.2.dev1": BAD, "1.2.dev2": GOOD, "1.2": GOOD})
    finding = user.bisect(nightlies=True)
    assert edges(finding) == ("1.1.dev1", "1.1.dev2", "1.2.dev1", "1.2.dev2")
    assert list(finding.releases.values()) == ["1.0", "1.1", "1.1", "1.2"]
    assert finding.summary == "demo is good in 1.1.dev1, bad from 1.1.dev2 to 1.2.dev1, fixed in 1.2.dev2."
    assert (finding.cause.version, finding.fix_cause.version, finding.untested) == ("1.1.dev2", "1.2.dev2", [])
    assert {run.build: run.as_of for run in finding.runs}["1.1.dev2"] == "2024-03-04"


def test_the_nightly_in_which_a_name_came(user, index):
    publish(index, {"1.0": "", "1.1.dev1": "", "1.1.dev2": GOOD, "1.1": GOOD})
    assert user.bisect(nightlies=True, quick=True).first_fixed == "1.1.dev2"


def test_a_span_of_nightlies_still_names_the_release_inside_it(user, index):
    publish(index, {"1.0": GOOD, "1.1.dev1": GOOD, "1.1": None, "1.2.dev1": None, "1.2.dev2": BAD, "1.2": BAD})
    finding = user.bisect(nightlies=True, quick=True, repair=False)
    assert (finding.last_good, finding.first_bad, finding.untested) == ("1.1.dev1", "1.2.dev2", ["1.1", "1.2.dev1"])
    assert "it broke somewhere in 1.1 to 1.2.dev2" in finding.summary


def test_a_fix_that_is_only_in_nightlies_is_seen_past_a_broken_one(user, index):
    publish(index, {"1.0": GOOD, "1.1": BAD, "1.2.dev1": BAD, "1.2.dev2": GOOD, "1.2.dev3": None})
    finding = user.bisect(nightlies=True, quick=True, repair=False, bad="1.1")
    assert edges(finding) == ("1.0", "1.1", "1.2.dev1", "1.2.dev2")
    assert "No nightly between 1.0 and 1.1 is available." in finding.notes


@pytest.mark.parametrize(
    "given", [{"range": ">=1.1.dev1,<=1.1.dev4", "nightlies": True}, {"good": "1.1.dev1", "bad": "nightly:2024-03-05"}]
)
def test_a_search_among_nightlies_alone(user, index, given):
    publish(index, {"1.0": BAD, "1.1.dev1": GOOD, "1.1.dev2": GOOD, "1.1.dev3": BAD, "1.1.dev4": BAD})
    finding = user.bisect(quick=True, **given)
    assert edges(finding) == ("1.1.dev2", "1.1.dev3", "1.1.dev4", None)
    assert [stage.title for stage in finding.stages] == ["Nightlies of demo"]


def test_nightly_is_the_newest_that_is_not_yanked_and_a_stale_one_is_said_to_be(user, index):
    publish(index, {"1.1.dev1": GOOD, "1.1": GOOD})
    index.publish("demo", "1.1.dev2", BAD, yanked=True)
    finding = firstbad.run(user.script(), "nightly", user.options())
    assert finding.runs[0].build == "1.1.dev1"
    assert "The newest nightly, 1.1.dev1, is behind the latest release, 1.1." in finding.notes


@pytest.mark.parametrize(
    ("spelling", "message"),
    [
        ("nightly:2024-03-09", "no nightly of 2024-03-09. The nearest: nightly:2024-03-02 and nightly:2024-03-03"),
        ("nightly:soon", "is not a date"),
        ("1.1.dev7", "has no version 1.1.dev7. The nearest: 1.1.dev2"),
        ("commit:abc", "--commits REPO"),
        ("demo-1.0-py3-none-any.whl", "There is no wheel at"),
        ("demo.whl", "is not a valid file name for a wheel"),
        ("other-1.0-py3-none-any.whl", "is a wheel of other"),
        ("demo-2.0-py3-none-any.whl", "is not a complete wheel"),
        (".", "is not a checkout of demo"),
    ],
)
def test_builds_that_are_not_there(user, index, spelling, message):
    publish(index, {"1.0": GOOD, "1.1.dev1": GOOD, "1.1.dev2": GOOD})
    (user.folder / "demo-2.0-py3-none-any.whl").write_text("half a download")
    with pytest.raises(InputError, match=message):
        firstbad.run(user.script(), spelling, user.options())


def test_a_wheel_by_path_or_address_is_known_by_its_content(user, index):
    index.publish("demo", "1.0", GOOD)
    for code, outcome in ((BAD, "fail"), (GOOD, "pass")):
        name, data = wheel("demo", "1.0", {"demo.py": code})
        (user.folder / name).write_bytes(data)
        index.static[f"/builds/{name}"] = data
        runs = [user.run("import demo; demo.work()", on) for on in (name, f"{index.base}/builds/{name}")]
        assert [(run.outcome, run.cached) for run in runs] == [(outcome, False), (outcome, True)]
        assert runs[0].as_of == "2024-03-02"


def test_tensorflow_nightly_has_the_keras_of_its_day_and_no_second_tensorflow(user, index):
    index.publish("tensorflow", "2.20.0", BAD)
    index.publish("addon", "1.0", requires=["tensorflow"])
    for day in (5, 10):
        stamp = f"dev202403{day + 1:02}"
        index.publish("keras-nightly", f"3.9.0.{stamp}", day=day)
        for name in ("tf-nightly", "tf-nightly-cpu"):
            files = {"tensorflow/__init__.py": GOOD}
            index.publish(name, f"2.21.0.{stamp}", files=files, day=day, requires=["keras-nightly>=3.9.0.dev"])
    script = user.script(
        "import addon, tensorflow\ntensorflow.work()", ["tensorflow", "addon"], 'package = "tensorflow"'
    )
    [run] = firstbad.run(script, "nightly:2024-03-06", user.options()).runs
    assert run.outcome == "pass"
    assert run.versions == {
        "addon": "1.0",
        "keras-nightly": "3.9.0.dev20240306",
        "tf-nightly-cpu": "2.21.0.dev20240306",
    }


def torch_index(index, folder, builds, attributes=""):
    """As Torch's: HTML, root-relative links without hashes, 403 for the unknown, and a copy of a dependency."""
    pages = {"torch": "", "filelock": ""}
    wheels = [wheel("torch", version, {"torch/__init__.py": code}, ["filelock"]) for version, code in builds.items()]
    for name, data in (*wheels, wheel("filelock", "99.0", {"filelock.py": "raise SystemExit('a shadow')"})):
        index.static[f"{folder}/{name}"] = data
        pages[name.split("-")[0]] += f'<a href="{folder}/{quote(name)}"{attributes}>{name}</a><br/>\n'
    index.static |= {f"{folder}/{name}/": page.encode() for name, page in pages.items()}
    index.fault = lambda path, reply: Reply(403) if path.startswith("/whl") and reply.status == 404 else reply
    index.publish("filelock", "3.0")
    index.publish("filelock", "4.0", day=200)
    return f"{index.base}{folder}"


CALL_TORCH = "import filelock, torch\ntorch.work()"


@pytest.mark.parametrize("attributes", ["", ' data-upload-time="2025-01-01T00:00:00Z"'], ids=["undated", "copied"])
def test_torch_nightly_index(user, index, attributes):
    index.publish("torch", "2.3.0", GOOD, requires=["filelock"])
    index.publish("torch", "2.4.0", BAD, day=30, requires=["filelock"])
    nights = {"2.4.0.dev20240305+cpu": GOOD, "2.4.0.dev20240306+cpu": GOOD, "2.4.0.dev20240307+cpu": BAD}
    url = torch_index(index, "/whl/nightly/cpu", nights | {"2.4.0.dev20240307+cpu.cxx11.abi": GOOD}, attributes)
    del index.static["/whl/nightly/cpu/torch-2.4.0.dev20240306+cpu-py3-none-any.whl"]
    finding = user.bisect(user.script(CALL_TORCH, ["torch"]), nightlies=True, nightly_url=url, quick=True, repair=False)
    assert edges(finding) == ("2.4.0.dev20240305+cpu", "2.4.0.dev20240307+cpu", "2.4.0", None)
    assert finding.untested == ["2.4.0.dev20240306+cpu"]
    run = next(run for run in finding.runs if run.build == finding.first_bad)
    assert (run.as_of, run.versions["filelock"]) == ("2024-03-08", "3.0")


def test_a_nightly_index_that_does_not_know_the_project(user, index):
    index.publish("torch", "2.3.0", GOOD)
    url = torch_index(index, "/whl/nightly/cpu", {}).replace("cpu", "tpu")
    with pytest.raises(InputError, match="No nightly of torch was found"):
        firstbad.run(user.script(CALL_TORCH, ["torch"]), "nightly", user.options(nightly_url=url))


@pytest.mark.parametrize("also_for_macos", [False, True])
def test_torch_cpu_index_stands_in_for_a_release(user, index, also_for_macos):
    index.publish("torch", "2.3.0", GOOD, requires=["a-gigabyte-of-cuda"])
    url = torch_index(index, "/whl/cpu", {"2.3.0+cpu": GOOD})
    if also_for_macos:
        index.static["/whl/cpu/torch/"] += b'<a href="/whl/cpu/torch-2.3.0-cp311-none-macosx_11_0_arm64.whl">mac</a>'
    (user.folder / "torch.toml").write_text(f'cpu-index = "{url}"\n[nightly]\nindex = "{url}"\n')
    options = user.options(profile=[user.folder / "torch.toml"])
    [run] = firstbad.run(user.script(CALL_TORCH, ["torch"]), "2.3.0", options).runs
    assert (run.build, run.outcome, run.versions) == ("2.3.0", "pass", {"filelock": "3.0", "torch": "2.3.0+cpu"})


@pytest.fixture
def bucket(index):
    index.publish("ray", "2.9.0", files=ray_files(BAD, "9" * 40))
    return Bucket(index)


def run_ray(user, on, **given):
    script, options = ray_user(user, **given)
    return firstbad.run(script, on, options)


def test_rays_latest_wheel_changes_under_one_name(user, index, bucket):
    for code, sha, outcome in ((BAD, ONE, "fail"), (GOOD, TWO, "pass")):
        bucket.put("latest", code, sha)
        finding = run_ray(user, "nightly")
        [data] = index.static.values()
        assert (finding.runs[0].outcome, finding.runs[0].cached) == (outcome, False)
        assert any(sha in note and hashlib.sha256(data).hexdigest()[:12] in note for note in finding.notes)
    assert run_ray(user, "nightly").runs[0].cached
    assert run_ray(user, "nightly", offline=True).runs[0].outcome == "pass"


def test_a_latest_wheel_left_behind_for_a_dropped_python_is_not_the_nightly(user, bucket):
    bucket.put("latest", BAD, ONE, day=0)
    bucket.put("latest", GOOD, TWO, python="3.8", day=300)
    [run] = run_ray(user, "nightly", repair=False).runs
    assert run.outcome == "unbuildable"
    assert f"does not support Python {PYTHON}, only 3.8" in run.reason


def test_a_commit_needs_no_repository_and_is_dated_by_its_upload(user, bucket):
    bucket.put(f"master/{ONE}", GOOD, ONE, day=9)
    [run] = run_ray(user, f"commit:{ONE}").runs
    assert (run.build, run.outcome, run.as_of) == (ONE, "pass", "2024-03-11")
    assert run_ray(user, f"commit:{ONE}", offline=True).runs[0].cached


def test_a_misfiled_wheel_is_refused(user, bucket):
    bucket.put(f"master/{ONE}", GOOD, TWO)
    finding = run_ray(user, f"commit:{ONE}")
    assert (finding.exit_status, finding.runs[0].outcome) == (125, "unbuildable")
    assert f"was built from {TWO[:10]}, so it is refused" in finding.summary


def test_a_missing_wheel_is_a_gap(user, bucket):
    finding = run_ray(user, f"commit:{ONE}")
    assert finding.exit_status == 125
    assert "There is no wheel of commit" in finding.summary


@pytest.mark.parametrize(("on", "folder"), [("nightly", "latest"), (f"commit:{ONE}", f"master/{ONE}")])
def test_a_server_error_is_trouble_and_is_not_stored(user, bucket, on, folder):
    bucket.put(folder, GOOD, ONE)
    bucket.busy = [folder]
    with pytest.raises(MachineError, match="503") as caught:
        run_ray(user, on)
    assert caught.value.exit_status == 4
    bucket.busy = []
    [run] = run_ray(user, on).runs
    assert (run.outcome, run.cached) == ("pass", False)


def test_bisect_reaches_rays_latest_wheel_unless_the_range_ends_before(user, index, bucket):
    index.publish("ray", "2.10.0", files=ray_files(BAD, "a" * 40), day=5)
    bucket.put("latest", GOOD, ONE)
    assert firstbad.bisect(*ray_user(user, nightlies=True, quick=True)).first_fixed == "nightly"
    assert firstbad.bisect(*ray_user(user, nightlies=True, quick=True, range="<2.10")).first_fixed is None


def test_naming_a_nightly_distribution_searches_its_builds_alone(user, index):
    index.publish("tensorflow", "2.0.0", BAD)
    for day, code in enumerate([GOOD, BAD], 1):
        index.publish("tf-nightly-cpu", f"2.1.0.dev2024030{day}", files={"tensorflow/__init__.py": code}, day=day)
    finding = user.bisect(
        user.script("import tensorflow; tensorflow.work()", None), package="tf-nightly-cpu", quick=True
    )
    assert [run.build for run in finding.runs] == ["2.1.0.dev20240302", "2.1.0.dev20240301"]
