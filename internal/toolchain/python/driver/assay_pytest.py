"""Runs pytest on some files and reports each test, or lists the files."""

from __future__ import annotations

import os
import sys

import assay_imports
import assay_probes
import assay_process
import assay_report
from assay_report import FOLDER, MEMBERS, ORDER, WHOLE_FILE, Result, Verdict, emit, fault

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator
    from pathlib import Path
    from types import CodeType

NOT_INSTALLED = 127

assay_report.enter_project("pytest")
try:
    import pytest
except ModuleNotFoundError as error:
    if error.name != "pytest":
        raise
    sys.exit(NOT_INSTALLED)
if int(pytest.__version__.partition(".")[0]) in range(1, 7):
    sys.exit(NOT_INSTALLED)

sys.path.append(FOLDER)
from assay_collect import Chosen, Listing  # noqa: E402
from assay_outcomes import Reporter  # noqa: E402
from assay_uses import Uses  # noqa: E402

sys.path.pop()


def cache_rewrites() -> None:
    """Gives the byte code of pytest's rewritten assertions the rules of all other."""
    from _pytest.assertion import rewrite

    rewrite_test, rewrite_asserts = rewrite._rewrite_test, rewrite.rewrite_asserts

    def rewritten(path: Path, config: pytest.Config) -> tuple[os.stat_result, CodeType]:
        if rewrite.rewrite_asserts is not rewrite_asserts:
            return rewrite_test(path, config)  # A plugin has its own way to rewrite.
        compiler = f"pytest {pytest.__version__} {config.getini('enable_assertion_pass_hook')}"
        source = path.read_bytes()

        def translate() -> CodeType:
            code = rewrite_test(path, config)[1]
            if path.read_bytes() != source:
                raise ImportError(f"{path} changed while it was imported")
            return code

        return os.stat(path), assay_imports.cached(str(path), source, compiler, translate)

    vars(rewrite).update(_read_pyc=lambda *_, **__: None, _rewrite_test=rewritten)


class Settings:
    """Turns off what makes sense only for a whole suite."""

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config, args: list[str]) -> Generator[None, object, None]:
        known = early_config.known_args_namespace
        if hasattr(known, "no_cov"):
            known.no_cov = True
            args.append("--no-cov")
        if hasattr(known, "numprocesses"):
            known.numprocesses = 0
            args += ["-n0", "--dist=no"]
        if hasattr(known, "xmlpath"):
            args.append("--junit-xml=")
        # It is too late for -o, which would be an error without the cache's plugin.
        # Files that take turns share the folder, and must not share the cache.
        early_config._inicache["cache_dir"] = os.path.join(FOLDER, f"cache.{os.getpid()}")
        yield


def warm_up() -> None:
    """Imports what every run of pytest would."""
    from _pytest import config

    for name in config.default_plugins:
        __import__("_pytest." + name)
    # tmp_path would look the user up, and so seem to depend on the machine's users.
    vars(sys.modules["_pytest.tmpdir"])["get_user"] = lambda: "assay"


def report_clash() -> int:
    failure = fault(
        f"pytest cannot collect this file beside {ORDER['clash']}, whose module has the same name\n"
        "Rename one, give each folder an __init__.py, or set --import-mode=importlib."
    )
    failure.update({"file": ORDER["file"], "line": 1})
    result = Result(WHOLE_FILE)
    result.note(Verdict("failed", failure))
    result.finish()
    emit({"event": "end"})
    return 1


def main() -> int:
    cache_rewrites()
    if "file" not in ORDER:
        listing = Listing()
        return listing.finish(pytest.main(["--collect-only", *sys.argv[1:]], [Settings(), listing]))
    warm_up()
    assay_process.supervise()
    if "clash" in ORDER:
        return report_clash()
    probes, collection = assay_probes.start(), Chosen()
    reporter = Reporter(collection)
    plugins = [Settings(), collection, reporter, *([Uses(probes)] if probes and len(MEMBERS) == 1 else [])]
    return reporter.finish(pytest.main(sys.argv[1:], plugins))


if __name__ == "__main__":
    sys.exit(main())
