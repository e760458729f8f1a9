"""Two distributions that install the same files never share an environment."""

import pytest

import firstbad
from users import CALL, GOOD

NIGHTLY = "dev20240301"


@pytest.fixture
def installed(user, index):
    """Gives what a TensorFlow nightly gets beside itself, for a script with these further requirements."""
    index.publish("tensorflow", "2.20.0", requires=["keras"])
    index.publish("tf-nightly", f"2.21.0.{NIGHTLY}", files={"tensorflow.py": ""}, requires=["keras-nightly"])
    for name, release, nightly in (("keras", "3.8.0", "3.9.0"), ("tf-keras", "2.20.0", "2.21.0")):
        files = {f"{name.replace('-', '_')}.py": ""}
        index.publish(name, release, files=files)
        index.publish(f"{name}-nightly", f"{nightly}.{NIGHTLY}", files=files)
    index.publish("addon", "1.0", requires=["keras", "tf-keras", "tf-keras-nightly"])

    def names(*requirements):
        script = user.script("import keras, tensorflow", ["tensorflow", *requirements], 'package = "tensorflow"')
        [run] = firstbad.run(script, "nightly", user.options()).runs
        assert run.outcome == "pass"
        return set(run.versions) - {"tf-nightly", "addon"}

    return names


@pytest.mark.parametrize(
    ("requirements", "expected"),
    [
        (["keras", "tf-keras"], {"keras-nightly", "tf-keras-nightly"}),
        (["addon"], {"keras-nightly", "tf-keras-nightly"}),
        (["keras==3.8.0"], {"keras"}),
        (["keras<3.9", "tf-keras==2.21.*"], {"keras", "tf-keras-nightly"}),
    ],
    ids=["named", "through a dependency", "pinned", "restricted"],
)
def test_a_tensorflow_nightly_gets_one_keras(installed, requirements, expected):
    assert installed(*requirements) == expected


def test_duplicates_that_only_dependencies_require_are_not_both_installed(user, index):
    for name in ("tensorflow", "tensorflow-cpu"):
        index.publish(name, "2.20.0", files={"tensorflow.py": ""})
    index.publish("demo", "1.0", GOOD, requires=["tensorflow", "tensorflow-cpu"])
    assert set(user.run(CALL).versions) == {"demo", "tensorflow-cpu"}
