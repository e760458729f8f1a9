"""Turns an exception into data."""

import os
import traceback
from typing import Any, Dict, List

HERE = os.path.dirname(os.path.abspath(__file__))


def describe(error: BaseException, depth: int = 0) -> Dict[str, Any]:
    """Return the type, message and frames of an exception and its causes, as JSON data."""
    try:
        message = str(error)
    except Exception:
        message = "<unprintable>"
    frames = [
        {"file": frame.f_code.co_filename, "line": line or 0, "function": frame.f_code.co_name}
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not frame.f_code.co_filename.startswith(HERE) and "__unittest" not in frame.f_globals
    ]
    described: Dict[str, Any] = {"type": type(error).__name__, "message": message[:200000], "frames": frames}
    members = getattr(error, "exceptions", None) if "ExceptionGroup" in type(error).__name__ else None
    cause = members[0] if members else error.__cause__
    if depth < 20 and cause is not None:
        described["cause"] = describe(cause, depth + 1)
    elif depth < 20 and error.__context__ is not None and not error.__suppress_context__:
        described["context"] = describe(error.__context__, depth + 1)
    return described


def failure(error: BaseException) -> Dict[str, Any]:
    """Return the result of a run that raised `error`, without the harness's own frames."""
    trace = error.__traceback__
    while trace is not None and trace.tb_frame.f_code.co_filename.startswith(HERE):
        trace = trace.tb_next
    text = "".join(traceback.format_exception(type(error), error, trace))
    return {"raised": describe(error), "traceback": text[-200000:]}


def operands(error: BaseException, path: str, expressions: List[str]) -> List[str]:
    """Evaluate each expression in the script's innermost frame of the traceback, and return the reprs."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == path]
    values = []
    for expression in expressions if frames else ():
        try:
            values.append(repr(eval(expression, {**frames[-1].f_globals, **frames[-1].f_locals}))[:2000])
        except Exception as failure:
            values.append(f"<{type(failure).__name__}>")
    return values
