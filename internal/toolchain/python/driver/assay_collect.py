"""Plugins that list pytest's files, or narrow its collection to some.

Either way pytest gets no path as an argument, which would override the project's
testpaths, python_files and collect_ignore. Each patch here only spares reruns: where
a version of pytest does not go through it, the folder's listing joins the trace.
"""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import pytest
from _pytest.reports import CollectReport

from assay_outline import COMPILER
from assay_report import FOLDER, MEMBERS, ORDER, PROJECT, emit

if TYPE_CHECKING:
    from collections.abc import Callable, Generator, Iterable

    from pluggy import Result as Outcome


def nothing(collector: pytest.Collector) -> CollectReport:
    return CollectReport(collector.nodeid, "passed", None, [])


def holds_tests(node: object) -> bool:
    # Before pytest 8, a package is a kind of file.
    return isinstance(node, pytest.File) and not isinstance(node, pytest.Package)


def module_name(collector: pytest.Module) -> str:
    """Returns the name that pytest imports a file under, unless it uses importlib."""
    from _pytest import pathlib

    namespaces = pytest.version_tuple >= (8, 1) and collector.config.getini("consider_namespace_packages")
    if namespaces:
        return str(collector.path)  # Its name depends on sys.path.
    top = pathlib.resolve_package_path(collector.path) or collector.path
    return str(collector.path.relative_to(top.parent))


def with_conftest(folder: Path) -> list[str]:
    with os.scandir(folder) as entries:
        return [e.name for e in entries if e.name.startswith("test") and e.is_dir() and Path(e, "conftest.py").exists()]


class Collection:
    """Answers the two questions about folders that pytest asks as it starts."""

    def __init__(self) -> None:
        self.folders = ORDER.get("folders", {})
        try:
            from importlib.metadata import FastPath  # type: ignore[attr-defined]
        except ImportError:
            return
        children: Callable[[FastPath], list[str]] = FastPath.children

        def distributions(folder: FastPath) -> list[str]:
            if folder.root != PROJECT:
                return children(folder)
            return self.names("distributions", lambda: [n for n in children(folder) if n.lower().endswith(("-info", ".egg", ".egg-link"))])

        FastPath.children = distributions

    def names(self, question: str, find: Callable[[], list[str]]) -> list[str]:
        if question not in self.folders:
            self.folders[question] = sorted(find())
        return self.folders[question]

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(self) -> Generator[None, object, None]:
        glob: Callable[..., Iterable[Path]] = Path.glob

        def early(folder: Path, pattern: str, **options: object) -> Iterable[Path]:
            if pattern != "test*" or sys._getframe(1).f_globals.get("__name__") != "_pytest.config":
                return glob(folder, pattern, **options)
            return [folder / name for name in self.names("conftests in " + os.path.relpath(folder, PROJECT), lambda: with_conftest(folder))]

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Path, "glob", early)
            yield


class Listing(Collection):
    """Finds the files that pytest would collect, and imports none of them."""

    def __init__(self) -> None:
        super().__init__()
        self.files: dict[str, None] = {}
        self.ignored: list[str] = []
        # The first file of each module's name, and for each later file that first one.
        self.modules: dict[str, str] = {}
        self.clashes: dict[str, str] = {}
        self.surveying = self.stopped = self.skipped = False
        self.nested = {Path(PROJECT, name) for name in ORDER.get("nested", [])}

    def survey(self, on: bool) -> None:
        if on != self.surveying:
            self.surveying = on
            os.access(os.path.join(FOLDER, "survey"), os.F_OK)

    # This comes after the project's hooks and before pytest's own, which asks of
    # each entry what the folder's listing has already told.
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        if collection_path in self.nested:
            return True
        self.survey(True)
        return None

    @pytest.hookimpl(hookwrapper=True, specname="pytest_ignore_collect")
    def pytest_end_survey(self, collection_path: Path) -> Generator[None, Outcome[bool], None]:
        outcome = yield
        self.survey(False)
        if not outcome.excinfo and outcome.get_result():
            self.ignored.append(os.path.relpath(collection_path, PROJECT))

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> CollectReport | None:
        if not holds_tests(collector):
            return None
        if self.nested.isdisjoint(collector.path.parents):
            file = os.path.relpath(collector.path, PROJECT)
            self.files[file] = None
            if isinstance(collector, pytest.Module) and collector.config.getoption("importmode") != "importlib":
                first = self.modules.setdefault(module_name(collector), file)
                if first != file and os.path.basename(file) not in ("__init__.py", "conftest.py"):
                    self.clashes[file] = first
        return nothing(collector)

    def pytest_collectreport(self, report: CollectReport) -> None:
        self.skipped = self.skipped or report.skipped

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        if collector.config.option.noconftest and not holds_tests(collector):
            conftest = collector.path / "conftest.py"
            if conftest.is_file() and b"pytest_collect_" in conftest.read_bytes():
                pytest.exit(f"the tests cannot be listed without {conftest}")

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        # Some plugins make an item of a file, with no collector between.
        self.files[os.path.relpath(item.path, PROJECT)] = None

    def pytest_keyboard_interrupt(self) -> None:
        self.stopped = True  # pytest.exit can claim any status.

    def finish(self, status: int) -> int:
        if self.stopped or status not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
            return status or 1
        found = {"files": list(self.files), "ignored": self.ignored, "clashes": self.clashes}
        emit({**found, "skipped": self.skipped, "folders": self.folders, "compiler": COMPILER})
        return 0


class Entry:
    """As much of os.DirEntry as pytest uses."""

    def __init__(self, path: Path) -> None:
        self.path, self.name, self.is_dir, self.is_file = str(path), path.name, path.is_dir, path.is_file

    def __fspath__(self) -> str:
        return self.path


class Chosen(Collection):
    """Keeps pytest from looking at any file but those of the order."""

    def __init__(self) -> None:
        super().__init__()
        self.units = {Path(os.path.normpath(os.path.join(PROJECT, member["file"]))): unit for unit, member in enumerate(MEMBERS)}
        self.way = {path for file in self.units for path in (file, *file.parents)}
        self.reached: set[Path] = set()
        for module in (sys.modules["_pytest.main"], sys.modules["_pytest.python"]):
            if hasattr(module, "scandir"):
                vars(module)["scandir"] = self.scandir

    def scandir(self, folder: str | Path, sort_key: Callable[[Entry], str] = lambda entry: entry.name) -> list[Entry]:
        folder = Path(folder)
        return sorted((Entry(path) for path in self.way if path.parent == folder != path), key=sort_key)

    def reach(self, path: Path) -> None:
        self.reached.update(file for file in self.units if path == file or path in file.parents)

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        # Before pytest 8, a package is collected through this file.
        return None if collection_path in self.way or collection_path.name == "__init__.py" else True

    @pytest.hookimpl(hookwrapper=True, specname="pytest_ignore_collect")
    def pytest_note_ignored(self, collection_path: Path) -> Generator[None, Outcome[bool], None]:
        outcome = yield
        if collection_path in self.way and not outcome.excinfo and outcome.get_result():
            self.reach(collection_path)  # The project leaves it out for a reason that the listing did not have.

    @pytest.hookimpl(hookwrapper=True, specname="pytest_make_collect_report")
    def pytest_note_skipped(self, collector: pytest.Collector) -> Generator[None, Outcome[CollectReport], None]:
        outcome = yield
        if not outcome.excinfo:
            vars(outcome.get_result())["assay_path"] = collector.path
            if outcome.get_result().skipped:
                self.reach(collector.path)

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> CollectReport | None:
        self.reached.add(collector.path)
        folder = isinstance(collector, getattr(pytest, "Directory", ()))
        if (holds_tests(collector) or folder) and collector.path not in self.way:
            return nothing(collector)
        return None

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self.reached.add(item.path)
