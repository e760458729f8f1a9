"""Adds a profile's code to a script, to change how a package behaves from the moment that it is imported."""

import re
from dataclasses import replace

from firstbad.model.profile import Compiler
from firstbad.model.python import parse_leniently
from firstbad.model.records import Rewrite
from firstbad.model.script import Script


def add_before_import(script: Script, module: str, code: str, rewrite: Rewrite) -> Script:
    """Return the script with `code` before the statement that first imports `module`, or unchanged if none does.

    At the very top, the code would import the module before the script has set its environment variables.
    """
    lines = script.text.split("\n")
    imports = re.compile(rf"(?m)^\s*(import|from) ([\w., ]+, ?)?{re.escape(module)}\b")
    for statement in parse_leniently(script.text).body:
        start = min(each.lineno for each in (statement, *getattr(statement, "decorator_list", ()))) - 1
        if imports.search("\n".join(lines[start : statement.end_lineno])):
            text = "\n".join([*lines[:start], code.strip(), *lines[start:]])
            return replace(script.with_text(text), rewrites=(*script.rewrites, rewrite))
    return script


def with_stage_switch(script: Script, compiler: Compiler) -> Script:
    """Make the script's compiler stop after the stage that its variable names. Unchanged if it compiles nothing."""
    if compiler.variable in script.code or not re.search(compiler.matches, script.code):
        return script
    rewrite = Rewrite(new=f"${compiler.variable}", why="it says after which stage the compiler stops")
    return add_before_import(script, compiler.module, compiler.code, rewrite)
