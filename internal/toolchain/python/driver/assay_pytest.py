"""Runs pytest on one file and reports each test, or lists the files."""

from __future__ import annotations

import os
import sys

import assay_imports
import assay_report
from assay_report import FOLDER, ORDER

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
from assay_collect import Listing, OneFile  # noqa: E402
from assay_outcomes import Reporter  # noqa: E402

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
        early_config._inicache["cache_dir"] = os.path.join(FOLDER, "cache")
        yield


def main() -> int:
    cache_rewrites()
    if "file" not in ORDER:
        listing = Listing()
        return listing.finish(pytest.main(["--collect-only", *sys.argv[1:]], [Settings(), listing]))
    collection = OneFile()
    reporter = Reporter(collection)
    return reporter.finish(pytest.main(sys.argv[1:], [Settings(), collection, reporter]))


if __name__ == "__main__":
    sys.exit(main())
