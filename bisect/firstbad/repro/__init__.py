"""Reads the user's script: its settings, its dependencies and the files that it needs.

loading.py is the entry point. imports.py infers dependencies, and uv_settings.py reads where they come from.
script_files.py collects the files that a script uses; projects.py and project_copy.py do that for a project's tests.
syntax.py and exports.py inspect Python source without running it.
"""
