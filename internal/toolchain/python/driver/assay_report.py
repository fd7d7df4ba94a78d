"""Reads a driver's order, and writes its report as lines of JSON."""

from __future__ import annotations

import os
import sys

# Tests replace these in their modules, and may fail while they have.
from functools import lru_cache
from json import JSONEncoder, load
from os import getpid, write
from os.path import join, normpath, relpath
from pprint import pformat
from traceback import format_exception_only, walk_tb

from assay_imports import is_installed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from types import TracebackType
    from typing import Literal, TypedDict

    Status = Literal["passed", "failed", "skipped"]

    class Order(TypedDict, total=False):
        """See order in runners.go."""

        file: str
        name: str
        root: str
        top: str
        whole: bool
        nested: list[str]
        folders: dict[str, list[str]]
        clash: str
        line: int
        only: list[str]
        skip: list[str]
        whole_files: bool
        timeout: float
        id: str
        fork: bool
        members: list[Order]

    class Frame(TypedDict):
        function: str
        file: str
        line: int

    class Failure(TypedDict, total=False):
        code: str
        message: str
        file: str
        line: int
        expected: str
        actual: str
        frames: list[Frame]


FOLDER = os.path.dirname(os.path.abspath(__file__))
PROJECT = os.getcwd()
with open(join(FOLDER, "order.json"), encoding="utf-8") as _file:
    ORDER: Order = load(_file)
# The orders of the files that this process runs. A record's unit is an index into them.
MEMBERS = ORDER.get("members") or [ORDER]
ROOT = normpath(join(PROJECT, ORDER["root"]))
# The names of the failure of a whole file, and of any other result that is no one test's.
WHOLE_FILE, MODULE_ITSELF = "", "(module)"
LONGEST = 64 << 10

_report = os.open(join(FOLDER, "report"), os.O_WRONLY | os.O_APPEND)
_pid = getpid()
_encode = JSONEncoder(separators=(",", ":")).encode
_turn: int | None = None


def begin(turn: int | None) -> None:
    """Makes a forked child the one that reports. With a turn, all that it says is of that unit."""
    global _pid, _turn
    _pid, _turn = getpid(), turn


def enter_project(program: str) -> None:
    """Sets the process up as `python -m program` would."""
    sys.path[:] = [PROJECT] + [path for path in sys.path if path != FOLDER]
    sys.argv[0] = program
    inherited = os.environ.get("PYTHONPATH", "")
    if not inherited.startswith(FOLDER):  # A version manager's shim may have replaced it.
        os.environ["PYTHONPATH"] = (FOLDER + ":" + inherited).rstrip(":")


def emit(record: Mapping[str, object]) -> None:
    if _turn is not None:
        record = {**record, "unit": _turn}
    # A test's forked child may find its way back into the runner.
    data = (_encode(record) + "\n").encode() if getpid() == _pid else b""
    while data:
        data = data[write(_report, data) :]


@lru_cache(maxsize=None)  # noqa: UP033
def own(file: str | None) -> str:
    """Returns the name of a file of the user's from the project's folder, or else ""."""
    path = normpath(join(PROJECT, str(file)))
    inside = path.startswith(ROOT + "/") and not is_installed(path) and not path.endswith(">")
    return relpath(path, PROJECT) if inside else ""


def clip(text: str) -> str:
    if len(text) <= LONGEST:
        return text
    return text[: LONGEST // 2] + "\n[...]\n" + text[-LONGEST // 2 :]


def compared(actual: object, expected: object) -> Failure:
    if not (isinstance(actual, str) and isinstance(expected, str)):
        try:
            actual, expected = pformat(actual), pformat(expected)
        except Exception:
            return {}
    return {"actual": clip(actual), "expected": clip(expected)}


def fault(message: str) -> Failure:
    return {"code": "test.fault", "message": clip(message)}


def explain(error: BaseException, traceback: TracebackType | None, *assertions: type[BaseException]) -> Failure:
    """Describes an exception as a failure. Those of the given classes are failed assertions too."""
    stack = list(walk_tb(traceback))
    frames: list[Frame] = [
        {"function": frame.f_code.co_name, "file": own(frame.f_code.co_filename), "line": line or 0}
        for frame, line in reversed(stack)
        if own(frame.f_code.co_filename)
    ]
    failure = fault("".join(format_exception_only(type(error), error)).strip())
    if frames:
        failure.update({"file": frames[0]["file"], "line": frames[0]["line"], "frames": frames})
    if isinstance(error, SyntaxError) and own(error.filename or ""):
        failure.update({"message": f"{type(error).__name__}: {error.msg}", "file": own(error.filename), "line": error.lineno or 0})
    if isinstance(error, (AssertionError, *assertions)):
        message = failure["message"]
        failure.update({"code": "test.assertion_failed", "message": message.partition("AssertionError: ")[2] or message})
        for frame, _ in stack:
            if frame.f_code.co_name == "assertEqual" and {"first", "second"} <= set(frame.f_locals):
                failure.update(compared(frame.f_locals["first"], frame.f_locals["second"]))
    return failure


class Verdict:
    def __init__(self, status: Status, failure: Failure | None = None, reason: str = "") -> None:
        self.status = status
        self.fields: dict[str, object] = {"status": status, "failure": failure, "skip_reason": reason}


class Result:
    """What is known of a test so far. Its first failure stands."""

    def __init__(self, name: str, file: str = "", line: int = 0, unit: int | None = None) -> None:
        self.name = name
        self.place = {"name": name, "file": file, "line": line if file else 0, "unit": unit}
        self.verdict: Verdict | None = None
        self.subtests: list[dict[str, object]] = []

    def start(self) -> None:
        emit({"event": "start", **self.place})

    def note(self, verdict: Verdict) -> None:
        if not self.verdict or self.verdict.status != "failed":
            self.verdict = verdict

    def subtest(self, label: str, verdict: Verdict) -> None:
        self.subtests.append({"name": self.name + "/" + label, **verdict.fields})
        if verdict.status == "failed":
            self.note(verdict)

    def finish(self, seconds: float = 0, output: str = "") -> None:
        verdict = self.verdict or Verdict("failed", fault("the runner gave no verdict"))
        rest = {"subtests": self.subtests, "duration_ms": int(seconds * 1000), "output": clip(output)}
        emit({"event": "result", **self.place, **verdict.fields, **rest})
