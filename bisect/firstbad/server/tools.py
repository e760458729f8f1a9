"""The server's tools. Their docstrings and their arguments' descriptions are what an agent reads."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

from firstbad import bug_reports
from firstbad.analysis.criterion_text import describe_symptom, has_no_symptom
from firstbad.analysis.report_scripts import ReportScripts
from firstbad.analysis.scope import likely_builds
from firstbad.bug_reports.thread import SIZE_LIMIT
from firstbad.commands import command_function
from firstbad.engine.request import Request, open_request
from firstbad.model.errors import FirstbadError, InputError
from firstbad.model.events import Listener
from firstbad.model.options import Options, Settings
from firstbad.model.redaction import redact
from firstbad.model.version import __version__
from firstbad.output.finding import Finding
from firstbad.repro.loading import without_block
from firstbad.server import sources
from firstbad.server.results import Result, short_result
from firstbad.server.session import KnownReport, Session
from firstbad.textfiles import read_text

T = TypeVar("T")
_LONGEST_TEXT = 20_000
_INSTRUCTIONS = (
    "firstbad finds the release that broke a Python package's behaviour, and the one that fixed it. Call read_report, "
    "write a script, mend it with try_script until it is accepted, and then call bisect. Scripts run with no network."
)

Report = Annotated[str, Field(description="The `report` that read_report returned. The script is then judged by it.")]
Script = Annotated[
    str, Field(description="A plain Python script. With a report, leave it out to run the report's own.")
]
Package = Annotated[str, Field(description="The package's name on the index. A report has its own.")]
Build = Annotated[str, Field(description="A version, `latest`, `nightly`, or the path of a checkout or a wheel.")]
Needs = Annotated[list[str], Field(description="Requirements to install besides what the script imports.")]
TimeLimit = Annotated[float, Field(gt=0, le=3600, description="Seconds, after which the answer so far is given.")]


def make_server(session: Session) -> MCPServer[None]:
    server: MCPServer[None] = MCPServer(
        "firstbad", instructions=_INSTRUCTIONS, version=__version__, log_level="WARNING"
    )
    tools = _Tools(session)
    for name in (each for each in vars(_Tools) if not each.startswith("_")):
        server.add_tool(getattr(tools, name))
    return server


@dataclass(frozen=True)
class _Subject:
    """What a command is about: a script, a report, or a report with a script."""

    report: str
    script: str
    package: str
    needs: list[str]


class _Tools:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._releases: dict[str, str] = {}  # by report: the release to try first

    async def read_report(
        self,
        context: Context,
        source: Annotated[str, Field(description="A file's path, or an issue's address on github.com.")] = "",
        text: Annotated[str, Field(description="The report itself, in place of `source`.")] = "",
        package: Package = "",
        filed: Annotated[str, Field(description="The day on which it was filed, such as 2024-03-01.")] = "",
    ) -> Result:
        """Read a bug report, and run nothing. Gives its release, its symptom, and its script or why it has none."""
        session = self._session

        def work(listener: Listener) -> Result:
            options, path = session.options(package=package, filed=filed), self._saved_report(source, text)
            with open_request(options, listener) as request:
                read = ReportScripts(str(path), request, for_saving=False)
                name, report = session.new_name("report"), read.report
                known = session.reports[name] = KnownReport(path, read.finding.package, options.filed or report.filed)
                self._releases[name] = _reported_release(request, known, report.versions)
            settings = Settings(symptoms=report.symptoms)
            untrusted: dict[str, Any] = {
                "text": redact(report.description[:_LONGEST_TEXT]),
                "symptom": None if has_no_symptom(settings) else describe_symptom(settings),
                "script": without_block(read.scripts[0][0].text).strip() if read.scripts else None,
                "missing": read.finding.missing,
            }
            return Result(
                facts={"report": name, "package": known.package, "release": self._releases[name]}, untrusted=untrusted
            )

        return await self._call(context, work)

    async def try_script(
        self,
        context: Context,
        script: Script = "",
        report: Report = "",
        package: Package = "",
        build: Build = "",
        needs: Needs = [],  # noqa: B006
        time_limit: TimeLimit = 300,
    ) -> Result:
        """Run a script on one build: by default the report's release, or else the newest. A second try is quick.

        `exit_status` is 1 if it shows the bug, 0 if not, 125 if the build cannot tell, and 3 if the script was refused
        for the report; the summary then says how to mend it. A script for a report is first run on the report's
        release, whatever `build` is. Without a report, any failure is the bug. These runs reuse a warm process, so
        they prove nothing: `bisect` and `confirm` do.
        """
        subject = _Subject(report, script, package, needs)
        on = build or self._releases.get(report) or "latest"
        return await self._command(context, "run", subject, {"on": on}, may_warm=True, time_limit=time_limit)

    async def read_source(
        self,
        context: Context,
        package: Package,
        build: Build,
        path: Annotated[str, Field(description='A file or a folder in the wheel, such as "ray/data/".')] = "",
        start: Annotated[int, Field(ge=1, description="The first line.")] = 1,
    ) -> Result:
        """Read up to 300 lines of a release's file, or list a folder of it."""
        return await self._source(
            context, package, lambda request: sources.read(request, package, self._session.build(build), path, start)
        )

    async def search_source(
        self,
        context: Context,
        package: Package,
        build: Build,
        text: Annotated[str, Field(min_length=2, description="Exact text, and no pattern.")],
        under: Annotated[str, Field(description="Search only paths that start with this.")] = "",
    ) -> Result:
        """Find the lines of a release's Python files that hold some text."""
        return await self._source(
            context, package, lambda request: sources.search(request, package, self._session.build(build), text, under)
        )

    async def compare_builds(
        self,
        context: Context,
        script: Script,
        package: Package,
        left: Build,
        right: Build,
        needs: Needs = [],  # noqa: B006
        time_limit: TimeLimit = 600,
    ) -> Result:
        """Run a script on two builds, and give what differs in its outcome and its output."""
        subject = _Subject("", script, package, needs)
        return await self._command(context, "diff", subject, {"left": left, "right": right}, time_limit=time_limit)

    async def bisect(
        self,
        context: Context,
        script: Script = "",
        report: Report = "",
        package: Package = "",
        releases: Annotated[str, Field(description="The releases to search, such as '>=2.3,<2.10'.")] = "",
        pre: Annotated[bool, Field(description="Also search pre-releases, as a report about one needs.")] = False,
        quick: Annotated[bool, Field(description="If false, also find the cause, the patch and its commit.")] = True,
        needs: Needs = [],  # noqa: B006
        time_limit: TimeLimit = 600,
    ) -> Result:
        """Find the first bad release and the first fixed one. `exit_status` is 0 for an answer, and 3 for none.

        If `complete` is false, the time ran out: the same call goes on from there.
        """
        subject = _Subject(report, script, package, needs)
        given = {"range": releases, "pre": pre or None, "quick": quick, "time_limit": time_limit}
        return await self._command(context, "bisect", subject, {}, may_warm=False, **given)

    async def reduce(
        self,
        context: Context,
        script: Script,
        package: Package,
        bad: Build,
        good: Build = "",
        needs: Needs = [],  # noqa: B006
        time_limit: TimeLimit = 600,
    ) -> Result:
        """Shrink a script while it shows the same bug on the build `bad`, and still passes on `good`."""
        subject = _Subject("", script, package, needs)
        return await self._command(context, "reduce", subject, {}, bad=bad, good=good, time_limit=time_limit)

    async def confirm(
        self,
        context: Context,
        build: Build,
        script: Script = "",
        report: Report = "",
        package: Package = "",
        bad: Annotated[str, Field(description="A build that shows the bug. A report has its own.")] = "",
        needs: Needs = [],  # noqa: B006
        time_limit: TimeLimit = 600,
    ) -> Result:
        """Show the bug, and then check whether `build`, such as a checkout with your fix, still has it."""
        subject = _Subject(report, script, package, needs)
        return await self._command(context, "confirm", subject, {"on": build}, bad=bad, time_limit=time_limit)

    async def get_finding(
        self, finding: Annotated[str, Field(description="The `finding` of an earlier result.")]
    ) -> Result:
        """Give the whole of an earlier result, with every run."""
        if finding not in self._session.findings:
            raise ToolError(f"There is no finding {finding!r}. Give the `finding` of an earlier result.")
        return Result(
            facts={"finding": finding}, untrusted=self._session.findings[finding].model_dump(mode="json", by_alias=True)
        )

    def _saved_report(self, source: str, text: str) -> Path:
        """Copy a report, so that it cannot change between calls."""
        if bool(source) == bool(text):
            raise InputError("Give either `source` or `text`.")
        if source and not source.startswith("https://github.com/"):
            source = str(self._session.readable(source))
        if bug_reports.is_notebook(source):
            return self._session.save("report.ipynb", read_text(Path(source), "notebook", SIZE_LIMIT))
        return self._session.save("report.md", text or bug_reports.load(source))

    async def _source(self, context: Context, package: str, look: Callable[[Request], str]) -> Result:
        def work(listener: Listener) -> Result:
            with open_request(self._session.options(package=package), listener) as request:
                return Result(facts={}, untrusted={"source": look(request)})

        return await self._call(context, work)

    async def _command(
        self,
        context: Context,
        name: str,
        subject: _Subject,
        builds: dict[str, str],
        may_warm: bool = False,
        **given: Any,
    ) -> Result:
        """Call one of the commands. `builds` are its own arguments, and `given` are its options."""
        session = self._session

        def work(listener: Listener) -> Finding:
            ends = {key: session.build(given[key]) for key in ("bad", "good") if given.get(key)}
            repro, options = self._inputs(subject, given | ends)
            checked = {key: session.build(build) for key, build in builds.items()}
            finding: Finding = command_function(name)(repro, **checked, options=options, listener=listener)
            return finding

        finding, key = await self._call(context, work, may_warm), session.new_name("finding")
        session.findings[key] = finding
        return short_result(key, finding)

    def _inputs(self, subject: _Subject, given: dict[str, Any]) -> tuple[Path, Options]:
        """Return the file that a command is to read, and its options."""
        session = self._session
        script = session.save("repro.py", subject.script) if subject.script.strip() else None
        if subject.report:
            known = session.report(subject.report)
            package = subject.package or known.package
            return known.path, session.options(
                script=script, package=package, filed=known.filed, with_=subject.needs, **given
            )
        if not script:
            raise InputError("Give a `script`, a `report`, or both.")
        return script, session.options(package=subject.package, with_=subject.needs, **given)

    async def _call(self, context: Context, work: Callable[[Listener], T], may_warm: bool = False) -> T:
        try:
            return await self._session.call(
                work, lambda step, text: context.report_progress(step, None, text), may_warm
            )
        except FirstbadError as error:
            raise ToolError(redact(f"{error.message} {error.hint}".strip())) from None


def _reported_release(request: Request, report: KnownReport, versions: dict[str, str]) -> str:
    """Return the release that a report names, or else the newest on the day it was filed, or "" if neither is known."""
    releases = request.finder(report.package).within(None, pre=False) if report.package else []
    likely = likely_builds(releases, versions.get(report.package or ""), report.filed)
    return releases[likely[0]].label if likely else ""
