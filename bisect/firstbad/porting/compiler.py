"""Adds the code that makes a script's compiler stop after the stage that an environment variable names."""

import re
from dataclasses import replace

from firstbad.model.profile import Compiler
from firstbad.model.python import parse_leniently
from firstbad.model.records import Rewrite
from firstbad.model.script import Script


def with_stage_switch(script: Script, compiler: Compiler) -> Script:
    """Return the script with the compiler's code added, or unchanged if it has that already or compiles nothing.

    The code goes just before the statement that first imports the package, so that variables set earlier still count.
    """
    if compiler.variable in script.code or not re.search(compiler.matches, script.code):
        return script
    lines = script.text.split("\n")
    imports = re.compile(rf"(?m)^\s*(import|from) ([\w., ]+, ?)?{re.escape(compiler.module)}\b")
    for statement in parse_leniently(script.text).body:
        start = min(each.lineno for each in (statement, *getattr(statement, "decorator_list", ()))) - 1
        if imports.search("\n".join(lines[start : statement.end_lineno])):
            text = "\n".join([*lines[:start], compiler.code.strip(), *lines[start:]])
            rewrite = Rewrite(new=f"${compiler.variable}", why="it says after which stage the compiler stops")
            return replace(script.with_text(text), rewrites=(*script.rewrites, rewrite))
    return script
