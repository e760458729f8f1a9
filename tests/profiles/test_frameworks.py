"""What the profiles of Ray, TensorFlow, Keras and Torch make of scripts, reports and errors."""

import re
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from packaging.version import Version

from firstbad.analysis.scope import likely_builds
from firstbad.judging.signatures import signature_from_exception
from firstbad.judging.tracebacks import RaisedError
from firstbad.model.options import RunLimits, Settings
from firstbad.model.outcome import Outcome, Signature
from firstbad.model.profile import merge_failure_patterns
from firstbad.model.script import Script
from firstbad.porting.adapters import add_adapter
from firstbad.porting.added_code import with_stage_switch
from firstbad.porting.gpus import rewrite_for_cpu
from firstbad.profiles import load_profiles
from firstbad.repro.imports import infer_package
from firstbad.repro.loading import Loader
from firstbad.runner.setup_faults import find_setup_fault

PROFILES = load_profiles()
FAILURES = merge_failure_patterns(PROFILES.all())


@pytest.mark.parametrize(
    ("code", "env", "package", "requirements"),
    [
        ("import ray\nray.data.range(2)", {}, "ray", {"ray[data]"}),
        ("import ray as r\nr.util.state.list_tasks()", {}, "ray", {"ray[default]"}),
        ("import ray\ndata = ray.get(other.data)", {}, "ray", {"ray"}),
        ("from ray.train.torch import TorchTrainer", {}, "ray", {"ray[train]", "torch"}),
        ("import torch\ntorch.compile(abs)", {}, "torch", {"torch", "setuptools", "packaging"}),
        ("import torch\ntorch.ones(1)", {}, "torch", {"torch"}),
        ("import keras", {}, "tensorflow", {"keras", "tensorflow"}),
        ("import os\nos.environ['KERAS_BACKEND'] = 'torch'\nimport keras", {}, "keras", {"keras", "torch"}),
        ("import keras", {"KERAS_BACKEND": "jax"}, "keras", {"keras", "jax[cpu]"}),
        ("import keras, ray", {"KERAS_BACKEND": "torch"}, "ray", {"keras", "ray", "torch"}),
    ],
)
def test_what_a_script_needs_and_is_about(code, env, package, requirements):
    repro = Loader(Settings(env=env), RunLimits(), PROFILES).read(Script("repro.py", code))
    assert (infer_package(repro, PROFILES), set(repro.requirements)) == (package, requirements)


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        ("BackendCompilerFailed", "backend='inductor' raised:\nKeyError: 'buf0'\n\nSet TORCH_LOGS for more"),
        ("BackendCompilerFailed", "backend='inductor' raised:\nLoweringException: KeyError: 'buf0'"),
        ("InductorError", "LoweringException: KeyError: 'buf0'"),
        ("InternalTorchDynamoError", "KeyError: 'buf0'\n\nfrom user code:"),
    ],
)
def test_the_compilers_wrappers_give_way_to_the_real_error(kind, message):
    assert str(signature_from_exception(RaisedError(type=kind, message=message), "", FAILURES)) == "KeyError: 'buf0'"


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        ("RuntimeError: Found no NVIDIA driver on your system.", "gpu"),
        ("InvalidCxxCompiler: No working C++ compiler found", "compiler"),
        ("ConnectionError: Could not find any running Ray instance.", "cluster"),
        ("NotFoundError: weights.bin; No such file or directory", "file"),
        ("Exception: Unknown config parameter `use_pytorch`", "name"),
        ("OSError: Unable to create file (name = 'a/b.h5', error message = 'No such file or directory')", "file"),
        ("RuntimeError: expected a tensor", None),
    ],
)
def test_a_failure_that_shows_what_is_lacking(error, kind):
    name, _, message = error.partition(": ")
    outcome = Outcome(status="fail", signature=Signature(type=name, message=message))
    fault = find_setup_fault(outcome, Script("repro.py", ""), FAILURES.lacks)
    assert (fault and fault.kind) == kind


@pytest.mark.parametrize(
    ("code", "report", "is_certain"),
    [
        ("x.to('cuda')", "Fails on cuda but succeeds on cpu", True),
        ("x.to('cuda')", "It fails", False),
        ("x.to('cuda')", "The old code works on CPU too", False),
        ("x.to('cuda')", "The data loader runs on the CPU", False),
        ("init_process_group('nccl')", "It hangs", True),
        ("x.to('mps')", "It fails", True),
        ("device = 'mps' if is_a_mac else 'cpu'", "It fails", None),
        ("x.unfold(0, 2, 1)", "Wrong result for overlapping windows", None),
    ],
)
def test_how_sure_it_is_that_a_bug_needs_another_machine(code, report, is_certain):
    found = [rule.find_in(code, report) for each in PROFILES.for_installed(["torch"]) for rule in each.needs]
    assert max((need.is_certain for need in found if need), default=None) == is_certain


@pytest.mark.parametrize("size", ["80 * 1024**3", "int(8 * 1e10)"])
def test_only_large_settings_are_scaled_down(size):
    before = f"ray.init(object_store_memory={size})\n" + "c = {'num_workers': 64, 'num_env_runners': 3}\nf(num_cpus=n)"
    after = "ray.init(object_store_memory=2 * 10**9)\nc = {'num_workers': 2, 'num_env_runners': 3}\nf(num_cpus=n)"
    assert rewrite_for_cpu(Script("repro.py", before), PROFILES.get("ray").ports.size_limits).text == after


def test_a_script_that_says_how_many_cpus_ray_has_is_not_overruled():
    assert "RAY_OVERRIDE_RESOURCES" not in PROFILES.get("ray").env_for("ray.init(num_cpus=2)")
    assert "RAY_OVERRIDE_RESOURCES" in PROFILES.get("ray").env_for("ray.init()\nf.options(num_cpus=2)")


@pytest.mark.parametrize(
    ("code", "is_eager"),
    [
        ("tf.function(f)()", True),
        ("tf.Session().run(tf.function(f)())", False),
        ("tf.function(f)\nmodel.fit(x)", False),
    ],
)
def test_tensorflow_1_runs_eagerly_what_nothing_else_would_run(code, is_eager):
    assert ("TF2_BEHAVIOR" in PROFILES.get("tensorflow").env_for(code)) == is_eager


def test_made_up_data_has_the_shape_of_the_real_data():
    def load_data():
        raise OSError("no network")

    load_data.__module__ = "keras.src.datasets.mnist"
    script = Script("repro.py", "import os\n(x, y), (x_test, _) = mnist.load_data()\n")
    names = {"mnist": SimpleNamespace(load_data=load_data)}
    exec(add_adapter(script, PROFILES.get("tensorflow").ports.substitutes[0]).text, names)
    assert (names["x"].shape, names["x_test"].shape) == ((60000, 28, 28), (10000, 28, 28))
    assert (str(names["x"].dtype), names["y"].shape, names["y"].max()) == ("uint8", (60000,), 9)


def test_the_stage_switch_comes_after_the_variables_that_a_script_sets():
    script = Script("repro.py", "import os\nos.environ['A'] = '1'\nimport sys, torch\ntorch.compile(abs)\n")
    switched = with_stage_switch(script, PROFILES.get("torch").compiler)
    lines = switched.text.split("\n")
    assert (lines[2], lines[-3]) == ("def compile_with_chosen_backend():", "import sys, torch")
    assert switched.original_line(len(lines) - 1) == 4


@pytest.mark.parametrize(
    ("stated", "first"),
    [
        ("2.5.0.dev20240617", ["2.4.1", "2.5.0"]),
        ("2.5.0rc1", ["2.4.1", "2.5.0"]),
        ("3.0.0.dev0", ["2.3.0", "2.3.1", "2.4.0"]),
        ("23.0", ["2.3.0", "2.3.1", "2.4.0"]),
        (None, ["2.3.0", "2.3.1", "2.4.0"]),
    ],
)
def test_a_nightly_is_looked_for_in_the_releases_on_both_sides(stated, first):
    months = {"2.3.0": 4, "2.3.1": 7, "2.4.0": 7, "2.4.1": 9, "2.5.0": 10, "2.6.0": 12}
    builds = [
        SimpleNamespace(
            parsed_version=Version(label), series=label[:3], created_at=datetime(2024, month, 1, tzinfo=UTC)
        )
        for label, month in months.items()
    ]
    order = likely_builds(builds, stated, datetime(2024, 6, 17, tzinfo=UTC).date())
    assert [list(months)[index] for index in order[: len(first)]] == first


@pytest.mark.parametrize(
    ("title", "error"),
    [
        ("Graph break on divmod", "Unsupported"),
        ("Dynamo captures no graph for a lambda", "Unsupported"),
        ("Wrong result after a graph break", None),
        ("Unnecessary recompilation for an equal constant", "RecompileError"),
        ("The function recompiles on every call", "RecompileError"),
        ("It does not recompile for each new default", None),
    ],
)
def test_a_title_names_a_fault_of_the_compiler_that_raises_nothing(title, error):
    faults = [each.error for each in PROFILES.get("torch").quiet_faults if re.search(each.report, f"{title}\n\nText.")]
    assert faults == ([error] if error else [])


@pytest.mark.parametrize(
    ("line", "ported"),
    [
        ("from tensorflow.data import Dataset", "from tensorflow.compat.v2.data import Dataset"),
        ("from tensorflow.nn.experimental import x", "from tensorflow.compat.v2.nn.experimental import x"),
        ("from tensorflow.keras.layers import Dense", "from tensorflow.keras.layers import Dense"),
        ("from tensorflow.python.ops import math_ops", "from tensorflow.python.ops import math_ops"),
    ],
)
def test_tensorflow_2_0_has_its_modules_imported_through_compat(line, ported):
    [rule] = [each for each in PROFILES.get("tensorflow").ports.lines if "compat.v2" in each.new]
    assert re.sub(rule.old, rule.new, line) == ported
