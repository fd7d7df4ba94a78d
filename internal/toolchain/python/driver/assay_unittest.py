"""Runs the tests that unittest's discovery finds in some files, and reports each."""

from __future__ import annotations

import os
import sys
import unittest
from time import perf_counter
from unittest import TestCase

import assay_process
import assay_report
from assay_report import MEMBERS, MODULE_ITSELF, PROJECT, WHOLE_FILE, Result, Verdict, emit, explain, own

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import TextIO

    from _typeshed import OptExcInfo

    from assay_report import Failure, Order


class Unit:
    def __init__(self, number: int, order: Order) -> None:
        file = os.path.join(PROJECT, order["file"])
        self.number, self.whole, self.name = number, order.get("whole"), order.get("name", "")
        self.top = os.path.normpath(os.path.join(PROJECT, order["top"]))
        self.start = os.path.dirname(file) if os.path.basename(file) == "__init__.py" else file
        self.module = os.path.splitext(os.path.relpath(self.start, self.top))[0].replace("/", ".")


units: list[Unit] = []
# The unit of each test that was loaded, by the test's id().
loaded: dict[int, Unit] = {}
# What the running test has printed.
printed: list[str] = []


def stands_in(test: TestCase) -> bool:
    """Tells the test that the loader makes up for a module that it could not load."""
    return type(test).__module__ == "unittest.loader"


def unit_of(test: TestCase) -> Unit:
    # What stands for the set-up of a class or a module has only that module's name.
    named = [] if id(test) in loaded else [unit for unit in units if f"({unit.module}." in test.id() or f"({unit.module})" in test.id()]
    return loaded.get(id(test)) or max(named or units, key=lambda unit: len(unit.module))


def name_of(test: TestCase) -> str:
    module = unit_of(test).module
    if stands_in(test):
        return test._testMethodName if unit_of(test).whole else MODULE_ITSELF
    if not isinstance(test, TestCase):
        return test.id().replace(module + ".", "")  # Such as "setUpClass (module.Class)".
    return test.id()[len(module) + 1 :] if test.id().startswith(module + ".") else test.id()


def result_of(test: TestCase) -> Result:
    method = getattr(type(test), getattr(test, "_testMethodName", ""), None)
    for _ in range(100):  # A mock has every attribute.
        method = getattr(method, "__wrapped__", method)
    code = getattr(method, "__code__", None)
    file, line = (own(code.co_filename), code.co_firstlineno) if code else ("", 0)
    return Result(name_of(test), file, line, unit_of(test).number)


def narrowed(test: TestCase | unittest.TestSuite, unit: Unit) -> bool:
    """Drops the tests without that name, and keeps the suites, which may have their own ways."""
    if isinstance(test, unittest.BaseTestSuite):
        test._tests[:] = [part for part in test._tests if narrowed(part, unit)]
        return True
    loaded[id(test)] = unit
    return stands_in(test) or unit.name in name_of(test)


class Loader(unittest.TestLoader):
    began = False
    import_error: Failure | None = None

    def discover(self, start_dir: str, pattern: str = "test*.py", top_level_dir: str | None = None) -> unittest.TestSuite:
        if self.began:  # By a load_tests function.
            return super().discover(start_dir, pattern, top_level_dir)
        self.began = True
        return unittest.TestSuite([self.load(unit, pattern) for unit in units])

    def load(self, unit: Unit, pattern: str) -> unittest.TestSuite:
        if unit.top not in sys.path:
            sys.path.insert(0, unit.top)
        self._top_level_dir = unit.top
        if unit.whole:
            suite = super().discover(unit.start, pattern, unit.top)
        else:
            suite = self.suiteClass(filter(None, self._find_test_path(unit.start, pattern)[:1]))  # type: ignore[attr-defined,arg-type]
        narrowed(suite, unit)
        return suite

    def _get_module_from_name(self, name: str) -> ModuleType:
        try:
            __import__(name)
        except BaseException as error:
            # unittest keeps only its text.
            Loader.import_error = explain(error, error.__traceback__)
            raise
        return sys.modules[name]


class Tee:
    """A stream that also keeps what is written to it."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        written = self._stream.write(text)
        printed.append(text)
        return written

    def __getattr__(self, name: str) -> object:
        return getattr(self._stream, name)


class Reporter(unittest.TextTestResult):
    test: TestCase | None = None
    result: Result | None = None

    def startTest(self, test: TestCase) -> None:
        super().startTest(test)
        printed.clear()
        self.test, self.result, self.began = test, result_of(test), perf_counter()
        if not stands_in(test):
            self.result.start()

    def stopTest(self, test: TestCase) -> None:
        super().stopTest(test)
        if self.result and not stands_in(test):
            # A test whose subtests all passed or were skipped gets no word of its own.
            if self.result.subtests and not self.result.verdict:
                self.result.note(Verdict("passed"))
            self.result.finish(perf_counter() - self.began, "".join(printed))
        self.test = self.result = None

    def note(self, test: TestCase, verdict: Verdict) -> None:
        if self.result and getattr(test, "test_case", None) is self.test:
            self.result.subtest(test._subDescription(), verdict)  # type: ignore[attr-defined]
        elif self.result and not stands_in(test):
            self.result.note(verdict)
        else:
            # An import, or the set-up of a class or a module, whose failure must show
            # whichever tests were asked for. Some versions start no skipped test either.
            result = Result(WHOLE_FILE, unit=unit_of(test).number) if verdict.status == "failed" else result_of(test)
            result.note(verdict)
            result.finish(output="".join(printed))
            printed.clear()

    def fail(self, test: TestCase, err: OptExcInfo) -> None:
        failure = explain(err[1] or Exception(), err[2], test.failureException or AssertionError)
        if stands_in(test):
            failure = Loader.import_error or failure
        printed.append(self._exc_info_to_string(err, test))  # type: ignore[attr-defined]
        self.note(test, Verdict("failed", failure))

    def addSuccess(self, test: TestCase) -> None:
        self.note(test, Verdict("passed"))
        super().addSuccess(test)

    def addError(self, test: TestCase, err: OptExcInfo) -> None:
        self.fail(test, err)
        super().addError(test, err)

    def addFailure(self, test: TestCase, err: OptExcInfo) -> None:
        self.fail(test, err)
        super().addFailure(test, err)

    def addSubTest(self, test: TestCase, subtest: TestCase, err: OptExcInfo | None) -> None:
        if err:
            self.fail(subtest, err)
        else:
            self.note(subtest, Verdict("passed"))
        super().addSubTest(test, subtest, err)

    def addSkip(self, test: TestCase, reason: str) -> None:
        self.note(test, Verdict("skipped", reason=str(reason)))
        super().addSkip(test, reason)

    def addExpectedFailure(self, test: TestCase, err: OptExcInfo) -> None:
        self.note(test, Verdict("skipped", reason="expected to fail"))
        super().addExpectedFailure(test, err)

    def addUnexpectedSuccess(self, test: TestCase) -> None:
        self.note(test, Verdict("failed", explain(AssertionError("it passed, and was expected to fail"), None)))
        super().addUnexpectedSuccess(test)


class Runner(unittest.TextTestRunner):
    resultclass = Reporter  # type: ignore[assignment]


def main() -> int:
    assay_report.enter_project("python -m unittest")
    assay_process.supervise()
    units.extend(Unit(number, order) for number, order in enumerate(MEMBERS))
    sys.stdout, sys.stderr = Tee(sys.stdout), Tee(sys.stderr)
    argv = [sys.argv[0], "discover", *sys.argv[1:]]
    result = unittest.main(None, argv=argv, testRunner=Runner, testLoader=Loader(), exit=False).result
    if result.shouldStop and (result.wasSuccessful() or len(units) > 1):
        return 1
    emit({"event": "end"})
    return int(not result.wasSuccessful())


if __name__ == "__main__":
    sys.exit(main())
