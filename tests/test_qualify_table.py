import firstbad
from users import GOOD


def test_the_projects_matrix_is_for_its_own_paths(user, index):
    index.history("demo", [GOOD, GOOD])
    user.script(name="suite/a.py"), user.script(name="other/b.py")
    table = 'paths = ["suite"]\npackage = "demo"\naxes = { "env.MODE" = ["x"] }'
    (user.folder / "pyproject.toml").write_text(f"[tool.firstbad.qualify]\n{table}")
    findings = [firstbad.qualify([path], "1.0", "1.1", user.options()) for path in ("suite/a.py", "other")]
    assert [each.axes for each in findings] == [{"env.MODE": ["x"]}, {}]
