"""The plugin that reports each of a file's tests."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from assay_collect import Chosen, holds_tests
from assay_report import MODULE_ITSELF, ORDER, WHOLE_FILE, Result, Verdict, compared, emit, explain, fault, own

if TYPE_CHECKING:
    from collections.abc import Generator
    from types import FrameType

    from pluggy import Result as Outcome

    from assay_report import Failure

    Report = pytest.TestReport | pytest.CollectReport


def name_of(node_id: str) -> str:
    return node_id.partition("::")[2] or MODULE_ITSELF


def place_of(item: pytest.Item) -> tuple[str, int]:
    file, line, _ = item.location
    return own(f"{item.config.rootpath}/{file}" if file[:1] != "/" else file), (line or 0) + 1


def skip_reason(report: Report) -> str:
    if hasattr(report, "wasxfail"):
        return f"expected to fail: {report.wasxfail}".rstrip(": ")
    reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else str(report.longrepr)
    return reason.partition("Skipped: ")[2] or reason


def doctest_failure(error: BaseException) -> Failure | None:
    if "doctest" not in sys.modules:
        return None
    import doctest

    error = vars(error)["failures"][0] if type(error).__name__ == "MultipleDoctestFailures" else error
    if isinstance(error, doctest.DocTestFailure):
        failure = compared(error.got.rstrip(), error.example.want.rstrip())
        failure.update({"code": "test.assertion_failed", "message": error.example.source.strip() + " gave another result"})
    elif isinstance(error, doctest.UnexpectedException):
        failure = explain(error.exc_info[1], error.exc_info[2])
    else:
        return None
    failure.update({"file": own(error.test.filename), "line": (error.test.lineno or 0) + error.example.lineno + 1})
    return failure


class Reporter:
    def __init__(self, collection: Chosen) -> None:
        self.collection = collection
        self.items: dict[str, pytest.Item] = {}
        self.unfinished: set[str] = set()
        self.failed = self.ended = self.stopped = False
        self.begin(Result(WHOLE_FILE))

    def begin(self, result: Result) -> None:
        self.result, self.seconds, self.retried = result, 0.0, False
        self.accounts: list[str] = []
        self.printed: list[tuple[str, str]] = []
        # The two sides of each `assert a == b` that failed, by its place.
        self.sides: dict[tuple[str | None, int | None], Failure] = {}

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        only = set(ORDER.get("only", []))
        items[:] = [item for item in items if self.unit_of(item) is not None and ORDER.get("name", "") in name_of(item.nodeid)]
        if only:
            items[:] = [item for item in items if name_of(item.nodeid) in only]
        if "line" in ORDER:
            lines = [line if file == ORDER["file"] and line <= ORDER["line"] else 0 for file, line in map(place_of, items)]
            start = max(lines, default=0)
            items[:] = [item for item, line in zip(items, lines) if line == start > 0]

    def unit_of(self, item: pytest.Item) -> int | None:
        return self.collection.units.get(next((node.path for node in item.listchain() if holds_tests(node)), item.path))

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        names: dict[int | None, list[str]] = {}
        for item in session.items:
            names.setdefault(self.unit_of(item), []).append(name_of(item.nodeid))
        for unit in names:
            emit({"event": "collected", "unit": unit, "names": names[unit]})
        skip = set(ORDER.get("skip", []))
        session.items[:] = [item for item in session.items if name_of(item.nodeid) not in skip]
        self.items = {item.nodeid: item for item in session.items}
        self.unfinished = set(self.items)

    def pytest_assertrepr_compare(self, op: str, left: object, right: object) -> None:
        frame: FrameType | None = sys._getframe()
        while frame and frame.f_code.co_name != "_call_reprcompare":
            frame = frame.f_back
        if frame and frame.f_back and op == "==":
            self.sides[own(frame.f_back.f_code.co_filename), frame.f_back.f_lineno] = compared(left, right)

    def describe(self, error: BaseException) -> Failure:
        if isinstance(error, pytest.Collector.CollectError) and error.__cause__:
            error = error.__cause__
        if isinstance(error, pytest.FixtureLookupError):
            return fault(error.msg or f"fixture {error.argname!r} not found")
        failure = doctest_failure(error) or explain(error, error.__traceback__, pytest.fail.Exception)
        sides = self.sides.pop((failure.get("file"), failure.get("line")), None)
        if sides:
            failure.update(sides)
            failure["message"] = failure["message"].partition("\n")[0]
        return failure

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Outcome[pytest.TestReport], None]:
        report = (yield).get_result()
        if call.excinfo and report.failed:
            vars(report)["assay_failure"] = self.describe(call.excinfo.value)

    def pytest_exception_interact(self, call: pytest.CallInfo[None], report: Report) -> None:
        if call.excinfo and report.when == "collect":
            vars(report)["assay_failure"] = self.describe(call.excinfo.value)

    def verdict(self, report: Report) -> Verdict:
        if report.failed:
            self.failed = True
            self.accounts.append(report.longreprtext)
            return Verdict("failed", vars(report).get("assay_failure") or fault(report.longreprtext))
        return Verdict("skipped", reason=skip_reason(report)) if report.skipped else Verdict("passed")

    def end_result(self) -> None:
        self.result.finish(self.seconds, "\n".join(self.accounts + [f"--- {title} ---\n{text}" for title, text in self.printed]))

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            # Whichever tests were asked for, they may be among those that are lost.
            unit = self.collection.units.get(vars(report).get("assay_path", Path()))
            self.begin(Result(WHOLE_FILE if report.failed else name_of(report.nodeid), unit=unit))
            self.printed = report.sections
            self.result.note(self.verdict(report))
            self.end_result()

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        item = self.items.get(nodeid)
        self.begin(Result(name_of(nodeid), *place_of(item), self.unit_of(item)) if item else Result(name_of(nodeid)))
        self.result.start()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        context = vars(report).get("context")
        if str(report.outcome) == "rerun":
            self.retried = True  # A plugin starts it again.
        elif context is not None and hasattr(context, "kwargs"):
            values = ", ".join(f"{name}={value}" for name, value in context.kwargs.items())
            self.result.subtest(" ".join(filter(None, [context.msg, values])) or "subtest", self.verdict(report))
        else:
            self.seconds += report.duration
            self.printed = report.sections
            if report.when == "call" or not report.passed:
                self.result.note(self.verdict(report))

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        if not self.retried:
            self.unfinished.discard(nodeid)
            self.end_result()

    def pytest_keyboard_interrupt(self) -> None:
        self.stopped = True  # pytest.exit can claim any status.

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self.failed:
            self.ended = not self.unfinished or bool(session.shouldfail or session.shouldstop)
        else:
            self.ended = not self.unfinished and not self.stopped and self.collection.reached.issuperset(self.collection.units)

    def finish(self, status: int) -> int:
        codes = pytest.ExitCode
        explained = (codes.TESTS_FAILED, codes.INTERRUPTED) if self.failed else (codes.OK, codes.NO_TESTS_COLLECTED)
        if not self.ended or status not in explained:
            return status or 1
        emit({"event": "end"})
        return int(self.failed)
