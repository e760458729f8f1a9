"""`firstbad mcp`: a Model Context Protocol server. A coding agent writes scripts, and firstbad judges them."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from firstbad.engine.request import open_engine
from firstbad.model.errors import InputError, MachineError
from firstbad.model.options import Options


def serve(folders: Sequence[str], options: Options) -> None:
    """Answer one client on standard input and output until it goes away. Tools may read only within `folders`."""
    try:
        from firstbad.server.tools import make_server
    except ModuleNotFoundError as error:
        raise InputError(
            f"`firstbad mcp` needs the package {error.name}.", "Install firstbad with its extra: pip install '.[mcp]'."
        ) from None
    from firstbad.server.session import Session

    roots = [Path(each).resolve() for each in folders]
    if missing := next((each for each in roots if not each.is_dir()), None):
        raise InputError(f"{missing} is not a folder.", "Give the folders that hold your reports and checkouts.")
    with open_engine(options) as engine, TemporaryDirectory(prefix="firstbad-") as scratch:
        if not engine.sandbox.isolates:
            raise MachineError(
                "`firstbad mcp` runs untrusted code, and no sandbox is in use.", "See `firstbad doctor`."
            )
        session = Session(engine, options, roots, Path(scratch))
        try:
            make_server(session).run("stdio")
        finally:
            session.close()
