"""Forks a warm process for each of a command's files, and watches it.

The parent has imported the runner and nothing of the project's. It looks up a mark
before each fork, so that the sandbox can tell what each child used.
"""

from __future__ import annotations

import faulthandler
import gc
import os
import signal
import sys
from contextlib import suppress
from time import perf_counter

import assay_report
from assay_report import FOLDER, MEMBERS, ORDER, emit

TYPE_CHECKING = False
if TYPE_CHECKING:
    from assay_report import Order

# This asks a child where it is. A process that does not handle it ignores it.
WHERE = signal.SIGURG
# The seconds before the deadline at which to ask first, and between two askings.
NOTICE, PAUSE = 2.0, 0.25
# After so many seconds no further child starts, so that verdicts do not wait for long.
PATIENCE = 4.0
BEGAN = perf_counter()


def wait(child: int, began: float, kills: bool) -> tuple[int, bool]:
    """Returns a child's status, and whether it was killed for being late."""
    deadline, late = began + ORDER.get("timeout", 0), False

    def ask(*_: object) -> None:
        nonlocal late
        late = kills and perf_counter() > deadline
        with suppress(ProcessLookupError):
            os.kill(child, signal.SIGKILL if late else WHERE)

    if "timeout" in ORDER:
        signal.signal(signal.SIGALRM, ask)
        signal.setitimer(signal.ITIMER_REAL, max(deadline - perf_counter() - NOTICE, PAUSE), PAUSE)
    status = os.waitpid(child, 0)[1]
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    return status, late


def fork() -> int:
    child = os.fork()
    if child == 0:
        faulthandler.register(WHERE, os.open(FOLDER + "/stack", os.O_WRONLY | os.O_APPEND))
    return child


class Scratch:
    """The sandbox's private folders, which each child must find as the first did."""

    def __init__(self) -> None:
        folders = {"/tmp", "/var/tmp", "/dev/shm", os.environ.get("TMPDIR", "/tmp"), os.environ.get("HOME", "/tmp")}
        self.names = {folder: set(os.listdir(folder)) for folder in folders if os.path.isdir(folder)}

    def clear(self, turn: int) -> None:
        for folder, known in self.names.items():
            for name in set(os.listdir(folder)) - known:
                known.add(f".assay-{turn}-{len(known)}")
                os.rename(f"{folder}/{name}", f"{folder}/.assay-{turn}-{len(known) - 1}")


def others_remain() -> bool:
    """Reports whether the sandbox has other processes. Signal 0 is not sent."""
    try:
        os.kill(-1, 0)
    except ProcessLookupError:
        return False
    return True


def become(turn: int, member: Order) -> None:
    ORDER.clear()  # type: ignore[attr-defined]
    ORDER.update(member)
    assay_report.begin(turn)
    os.environ["ASSAY_TEST_ID"] = member["id"]
    output = os.open(f"{FOLDER}/output.{turn}", os.O_WRONLY | os.O_APPEND)
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.close(output)
    MEMBERS[:] = [member]


def supervise() -> None:
    """Returns only in a child, which then has the ORDER of one command."""
    gc.freeze()  # A collection in a child would copy all the parent's pages.
    if not ORDER.get("fork"):
        child = fork()
        if child == 0:
            return assay_report.begin(None)
        status, _ = wait(child, BEGAN, kills=False)
        if os.WIFSIGNALED(status):
            os.kill(os.getpid(), os.WTERMSIG(status))
        os._exit(os.WEXITSTATUS(status) if os.WIFEXITED(status) else 128 + os.WTERMSIG(status))
    scratch = Scratch()
    for turn, member in enumerate(MEMBERS):
        os.access(FOLDER + "/survey.turn", os.F_OK)
        began, child = perf_counter(), fork()
        if child == 0:
            return become(turn, member)
        status, late = wait(child, began, kills=True)
        code = os.WEXITSTATUS(status) if os.WIFEXITED(status) else -1
        emit({"event": "exit", "unit": turn, "exit": code, "late": late, "duration_ms": int((perf_counter() - began) * 1000)})
        try:
            if late or perf_counter() > BEGAN + PATIENCE or others_remain():
                break
            scratch.clear(turn)
        except OSError:
            break  # The rest get sandboxes of their own.
    sys.stdout.flush()
    os._exit(0)
