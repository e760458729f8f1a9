"""A triage offers a reduced script only where runs prove that it shows the same bug."""

import pytest

import firstbad

pytestmark = pytest.mark.shared_environments

STORE = """
class Store:
    def __init__(self):
        self.items = {{}}
    def add(self, key):
        self.items[{key}] = 1
    def get(self, key):
        return self.items[key]
"""
KEEPS, LOSES = STORE.format(key="key"), STORE.format(key="key.upper()")
SCRIPT = "import demo\nunused = 1\nstore = demo.Store()\nstore.add('a')\nstore.get('a')"
REPORT = f"demo version: 1.1\n\n```python\n{SCRIPT}\n```\n\n```\nKeyError: 'a'\n```\n"


@pytest.mark.parametrize(("first", "is_offered"), [(KEEPS, True), (LOSES, False)], ids=["good build", "none"])
def test_a_reduced_script_needs_a_build_on_which_it_passes(user, index, first, is_offered):
    index.history("demo", [first, LOSES])
    (user.folder / "bug.md").write_text(REPORT)
    finding = firstbad.triage(["bug.md"], user.options(package="demo"))
    reduced = finding.issues[0].reduced
    assert (bool(reduced), "store.add('a')" in reduced) == (is_offered, is_offered)
    assert ("smaller script" in firstbad.render(finding, "markdown")) == is_offered
