from firstbad.envs.likely_imports import follow_imports


def test_the_imports_that_always_run_are_followed(tmp_path):
    files = {
        "demo/__init__.py": "import os, helper as h\nfrom . import first\nfrom .sub.deep import (\n  a,  # b\n  c)\n",
        "demo/first.py": "def later():\n    import demo.lazy\nfrom .. import nothing\n",
        "demo/lazy.py": "",
        "demo/sub/__init__.py": "",
        "demo/sub/deep.py": "from ..second import value\nimport demo\n",
        "demo/second.py": "",
        "helper.py": "",
        "h.py": "",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert set(files) - set(follow_imports(tmp_path, ["demo", "../outside"])) == {"demo/lazy.py", "h.py"}
