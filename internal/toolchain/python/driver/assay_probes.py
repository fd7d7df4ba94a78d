"""Notes which of the project's functions a process enters.

A probe stores one byte in a table that forked children share. The table is a constant
of the function's code, so it needs no name. Whoever asks a function for its code gets
that without the probe, and the function then counts as entered.
"""

from __future__ import annotations

import _thread
import os
import sys
from gc import get_referents
from mmap import mmap
from types import CodeType, FunctionType

import assay_imports
import assay_outline
from assay_outline import PLACE, TABLE
from assay_report import ORDER, PROJECT, emit

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

CAPACITY = 1 << 20


class Module:
    def __init__(self, path: str, source: bytes, start: int) -> None:
        self.path, self.source, self.start = path, source, start
        self.plain: dict[tuple[str, int], CodeType] = {}

    def without_probe(self, code: CodeType) -> CodeType:
        if not self.plain:
            whole = assay_imports.cached(
                self.path, self.source, "python", lambda: compile(self.source, self.path, "exec", dont_inherit=True)
            )
            self.plain = {(inner.co_name, inner.co_firstlineno): inner for inner in within(whole)}
        return self.plain.get((code.co_name, code.co_firstlineno), code)


def within(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if type(constant) is CodeType:
            yield from within(constant)
            yield constant


class Probes:
    def __init__(self) -> None:
        self.table, self.used = mmap(-1, CAPACITY), 0
        self.modules: list[Module] = []
        # The probed functions by the id of their code, which is kept alive here.
        self.functions: dict[int, tuple[CodeType, Module, int]] = {}
        # These are sets of places, as bits: of all that was entered, and of what no one test answers for.
        self.entered = self.common = 0
        self.forked = self.in_fork = self.heard = False
        # This hears every other audit event.
        self.listener: Callable[[str, tuple[object, ...]], None] | None = None

    def install(self) -> bool:
        """Reports whether this Python can tell what is entered."""
        if sys.implementation.name != "cpython" or not hasattr(sys, "addaudithook") or not assay_imports.CACHE:
            return False
        sys.addaudithook(self.audit)
        if not within.__code__ or not self.heard:
            return False
        os.register_at_fork(after_in_parent=lambda: setattr(self, "forked", True), after_in_child=lambda: setattr(self, "in_fork", True))
        assay_imports.probe = self.load
        return True

    def load(self, path: str, source: bytes) -> CodeType | None:
        # The compiler's warnings are caught with filters that other threads would see.
        if self.in_fork or _thread._count() or not path.startswith(PROJECT + "/") or self.used + len(source) > CAPACITY:
            return None
        code = assay_outline.load(path, source)
        if code is None:
            return None
        self.modules.append(Module(path, source, self.used))
        return self.bind(code, self.modules[-1])

    def bind(self, code: CodeType, module: Module) -> CodeType:
        constants = list(code.co_consts)
        if TABLE not in constants:
            return code.replace(co_consts=tuple(self.bind(c, module) if type(c) is CodeType else c for c in constants))
        number = assay_outline.place_of(code) or 0
        place = module.start + number
        if place >= self.used:
            self.table[self.used : place + 1] = b"0" * (place + 1 - self.used)
            self.used = place + 1
        constants[constants.index(TABLE)], constants[constants.index(PLACE + str(number))] = self.table, place
        code = code.replace(co_consts=tuple(constants))
        self.functions[id(code)] = code, module, place
        return code

    def audit(self, event: str, args: tuple[object, ...]) -> None:
        if event != "object.__getattr__":
            if self.listener and event != "builtins.id" and event != "sys._getframe":
                self.listener(event, args)
        elif args[1] == "__code__" and type(args[0]) is FunctionType:
            self.heard = True
            for part in get_referents(args[0]):
                if type(part) is CodeType and id(part) in self.functions:
                    code, module, place = self.functions[id(part)]
                    self.table[place] = assay_outline.HIT
                    self.common |= 1 << place
                    args[0].__code__ = module.without_probe(code)

    def take(self) -> int:
        """Returns what was entered since the last call, or since an earlier one."""
        hits = int(self.table[: self.used][::-1] or b"0", 2)
        if not self.forked and not _thread._count():  # Else a hit could be lost.
            self.table[: self.used] = b"0" * self.used
        self.entered |= hits
        return hits

    def report(self) -> None:
        self.common |= self.take()
        modules = [{"file": m.path, "outline": assay_outline.outline_name(m.source), "start": m.start} for m in self.modules]
        emit({"event": "code", "modules": modules, "hits": f"{self.entered:x}", "common": f"{self.common:x}"})


def start() -> Probes | None:
    """Probes the modules that are imported from now on, and reports as the process ends."""
    import atexit

    probes = Probes()
    if ORDER.get("whole_files") or not probes.install():
        return None
    atexit.register(probes.report)
    return probes
