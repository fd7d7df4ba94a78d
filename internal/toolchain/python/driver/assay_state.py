"""Tells whether a test leaves anything behind that a later one could meet.

Such a test is never skipped when others of its file run, and a change to what it
entered reruns the rest of the file. Whatever cannot be watched counts as left behind.
"""

from __future__ import annotations

import _thread
import logging
import os
import re
import sys
from abc import ABCMeta, get_cache_token
from contextvars import copy_context
from gc import get_referents
from itertools import chain
from operator import is_
from os import PathLike, fsdecode, getcwd
from os.path import normpath
from types import CodeType, ModuleType

from assay_imports import STANDARD, is_installed
from assay_report import PROJECT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping

# No more objects are compared after each test, and after each file.
OWN_LIMIT, FOREIGN_LIMIT = 50_000, 300_000
# After so many tests that left something, the rest are taken to do so too.
WALK_LIMIT = 8

ATOMS = {str, bytes, int, float, complex, bool, type(None), range, CodeType}
RUNNER = {"pytest", "_pytest", "pluggy", "iniconfig", "py", "pygments", "packaging", "__main__", "sitecustomize"}
# The classes written in C whose instances never change, or show every change to the garbage collector.
TRANSPARENT = set(
    """object dict list tuple set frozenset str bytes int float complex function cell method builtin_function_or_method type property
    classmethod staticmethod getset_descriptor member_descriptor method_descriptor wrapper_descriptor classmethod_descriptor
    method-wrapper mappingproxy slice ellipsis NotImplementedType GenericAlias UnionType Union Generic TypeVar ParamSpec TypeVarTuple
    TypeAliasType NoDefaultType ParamSpecArgs ParamSpecKwargs OrderedDict defaultdict deque _tuplegetter partial _lru_cache_wrapper
    _lru_list_elem itemgetter attrgetter methodcaller Pattern Struct date datetime time timedelta timezone tzinfo ZoneInfo Decimal Context
    weakref ReferenceType SimpleNamespace _local _localdummy lock RLock ContextVar _abc_data
    dict_keys dict_values dict_items SignalDict SignalDictMixin""".split()  # noqa: SIM905
)
# These show their state only in their text.
TOLD = {_thread.LockType, type(vars(_thread)["RLock"]())}
# pytest sets these in sys for each test.
SWAPPED = {"stdin", "stdout", "stderr", "last_type", "last_value", "last_traceback", "last_exc"}
# pytest gives each test a numbered folder of its own. This matches those, and what it makes on the way.
OWN_FOLDER = re.compile(r"/pytest-of-[^/]+(/pytest-[^/]+(/\.lock|/[^/]*(\d|current)(/.*)?)?)?$")
# These parts of the standard library change only their caches, or are watched by facts.
CACHING = set(
    """sys re sre_compile linecache typing warnings _py_warnings encodings importlib _frozen_importlib _frozen_importlib_external zipimport
    inspect tempfile posixpath threading weakref _strptime platform sysconfig""".split()  # noqa: SIM905
)
# The audit events that change a file, and those that reach beyond the process.
WRITES = set("os.mkdir os.rename os.remove os.rmdir os.link os.symlink os.truncate os.chmod os.chown os.utime".split())  # noqa: SIM905
REACHES = ("subprocess.", "os.fork", "os.exec", "os.posix_spawn", "os.spawn", "os.system", "socket.", "sqlite3.", "ctypes.", "resource.")
HEAP_TYPE, IMMUTABLE_TYPE = 1 << 9, 1 << 8
METACLASSES = (type, ABCMeta)


def package(name: object) -> str:
    return name.partition(".")[0] if type(name) is str else ""


def is_runner(name: object) -> bool:
    return package(name) in RUNNER or package(name).startswith("assay_")


def is_passed(kind: type) -> bool:
    """Reports whether instances are the runner's, or a cache, or are watched by settings."""
    return is_runner(kind.__module__) or kind.__name__ == "_abc_data" or logging.Logger in kind.__mro__ or kind is logging.Manager


def is_opaque(kind: type) -> bool:
    """Reports whether an instance can change unseen, as an iterator or a buffer does."""
    for base in kind.__mro__ if kind is not ModuleType else []:
        in_python = base.__flags__ & (HEAP_TYPE | IMMUTABLE_TYPE) == HEAP_TYPE and not str(base.__module__).startswith("_random")
        if not in_python:
            return base.__name__ not in TRANSPARENT and not issubclass(base, BaseException)
    return False


def same(these: list[object], those: list[object]) -> bool:
    return len(these) == len(those) and all(map(is_, these, those))


class Picture:
    """What some objects refer to."""

    def __init__(self, objects: list[object]) -> None:
        self.objects = objects
        self.sized = [o for o in objects if type(o) in (dict, list, set)]
        self.tables = [o for o in objects if type(o) is dict]
        self.told = [o for o in objects if type(o) in TOLD]
        self.parts, self.sizes = self.take()

    def take(self) -> tuple[list[object], list[object]]:
        # A dict does not show its keys if all are strings.
        parts = get_referents(*self.objects) + list(chain.from_iterable(self.tables))
        return parts, [*map(len, self.sized), *map(repr, self.told)]  # type: ignore[arg-type]

    def holds(self) -> bool:
        parts, sizes = self.take()
        return sizes == self.sizes and same(parts, self.parts)


class Walk:
    """Finds the objects that can be reached from some, short of other modules and their classes.

    A module that sys.modules lacks, such as one loaded by its path, is an object like any other.
    """

    def __init__(self, inside: dict[str, ModuleType], limit: int) -> None:
        self.outside, self.limit = sys.modules.keys() - inside.keys(), limit
        self.seen = {id(sys.modules), id(sys.stdin), id(sys.stdout), id(sys.stderr), id(sys.__stdout__), id(sys.__stderr__)}
        self.seen.add(id(vars(os.environ)["_data"]))  # It is among the facts, in any order.
        self.seen.update(map(id, modules().values()))
        self.seen.update(id(vars(m)) for name, m in modules().items() if name not in inside)
        self.found: list[object] = []
        # Whether the instances of each class are passed over, and whether they are opaque.
        self.kinds: dict[int, tuple[bool, bool]] = {}

    def add(self, level: Iterable[object]) -> bool:
        """Reports whether every change to what it reached would show."""
        clear, seen, kinds = True, self.seen, self.kinds
        while level and len(self.found) <= self.limit:
            fresh = []
            for o in level:
                kind = type(o)
                if type(kind) is type and kind in ATOMS or id(o) in seen:
                    continue
                seen.add(id(o))
                if id(kind) not in kinds:
                    kinds[id(kind)] = is_passed(kind), is_opaque(kind)
                passed, opaque = kinds[id(kind)]
                if passed or issubclass(kind, type) and type.__dict__["__module__"].__get__(o) in self.outside:
                    continue
                clear = clear and not opaque
                fresh.append(o)
            self.found += fresh
            level = get_referents(*fresh)
        return clear and len(self.found) <= self.limit


def modules() -> dict[str, ModuleType]:
    return {name: m for name, m in list(sys.modules.items()) if type(m) is ModuleType}


def is_news(before: object, now: object) -> bool:
    """Reports whether an attribute of a standard module has changed, other than by being loaded at its first use."""
    if before is None and (isinstance(now, (ModuleType, type)) or type(now).__name__ == "Pattern"):
        return False
    return now is not before and (type(now) not in (tuple, str, int) or now != before)


def system(shelves: list[object]) -> list[object]:
    """Returns the modules, and the attributes of sys and some shelves. A test may replace any of them."""
    return [*sys.modules.values(), *(v for shelf in [sys, *shelves] for name, v in vars(shelf).items() if name not in SWAPPED)]


def is_shared(path: object) -> bool:
    """Reports whether an argument of a write names a path that another test could know."""
    return isinstance(path, (str, bytes, PathLike)) and path != os.devnull and not OWN_FOLDER.search(normpath(fsdecode(path)))


def facts() -> tuple[object, ...]:
    """Returns the state of the process that no object shows."""
    random, decimal = sys.modules.get("random"), sys.modules.get("decimal")
    return (
        (getcwd(), vars(os.environ)["_data"].copy(), sys.path[:], sys.argv[:], sys.meta_path[:]),
        (sys.getrecursionlimit(), get_cache_token(), _thread._count(), [id(value) for value in copy_context().values()]),
        (random and random.getstate(), decimal and repr(decimal.getcontext())),
    )


def settings() -> tuple[object, ...]:
    """Returns more such state, which is slower to ask for."""
    import _locale
    import _signal  # type: ignore[import-not-found]

    mask = os.umask(0o22)
    os.umask(mask)
    loggers = [logger for logger in [logging.root, *logging.root.manager.loggerDict.values()] if isinstance(logger, logging.Logger)]
    logs = [
        (logger.name, logger.level, logger.propagate, logger.disabled, logger.filters[:], handlers)
        for logger in loggers
        for handlers in [[(h, h.level, h.formatter) for h in logger.handlers if not is_runner(type(h).__module__)]]
        if handlers or logger.level or logger.filters or logger.disabled or not logger.propagate
    ]
    return (
        logs,
        logging.root.manager.disable,
        mask,
        _locale.setlocale(_locale.LC_ALL),
        [_signal.getsignal(number) for number in range(1, 32)],
        sys.excepthook,
    )


class State:
    """Watches the project's own objects after each test, and those of other packages after the file."""

    def __init__(self, parameters: dict[str, list[object]], plugins: list[object], shelves: list[object]) -> None:
        """The shelves are the runner's objects on which a test can put things."""
        self.parameters, self.plugins, self.shelves = parameters, plugins, shelves
        self.walks = 0
        # blind says that changes can no longer be told, and touched that the running test has made one.
        self.blind = self.touched = False
        # These tests have parameters that can change unseen.
        self.opaque: set[str] = set()
        self.known: set[str] = set()
        self.foreign: list[Picture] = []
        self.standard: list[tuple[Mapping[str, object], dict[str, object]]] = []
        self.settings = settings()
        self.walk()

    def walk(self) -> None:
        self.walks += 1
        own, installed = {}, {}
        for name, module in modules().items():
            file = str(vars(module).get("__file__") or STANDARD)
            if is_runner(name):
                # The project may be one of the runner's own packages.
                self.blind = self.blind or file.startswith(PROJECT + "/") and not is_installed(file)
                continue
            if not is_installed(file):
                own[name] = module
            elif name in self.known:
                continue
            elif "-packages/" in file or package(name) == "logging":
                installed[name] = module
            elif package(name) not in CACHING:
                classes = [v for v in vars(module).values() if type(v) in METACLASSES and v.__flags__ & HEAP_TYPE and v.__module__ == name]
                self.standard += [(vars(o), vars(o).copy()) for o in [module, *classes]]
                tables = {k: v for k, v in vars(module).items() if type(v) in (dict, list, set)}
                self.foreign.append(Picture([v for k, v in tables.items() if k[:2] != "__" and "cache" not in k and k != "environ"]))
            self.known.add(name)
            self.blind = self.blind or not file.startswith(STANDARD + "lib-dynload") and file.endswith((".so", ".pyd"))
        others = Walk(installed, FOREIGN_LIMIT)
        others.add([vars(module) for module in installed.values()] if not self.blind else [])
        self.foreign.append(Picture(others.found))
        walk = Walk(own, OWN_LIMIT)
        self.blind = self.blind or self.walks > WALK_LIMIT or len(others.found) > FOREIGN_LIMIT
        # pytest keeps only the last conftest.py of a name in sys.modules.
        plugins = [plugin for plugin in self.plugins if type(plugin) is ModuleType or type(plugin).__module__ not in walk.outside]
        self.blind = self.blind or not walk.add([*(vars(module) for module in own.values()), *plugins, *copy_context().values()])
        for test, values in self.parameters.items() if not self.blind else []:
            if not walk.add(values):
                self.opaque.add(test)
        shelves = [vars(shelf) for shelf in self.shelves]
        stashes = [getattr(shelf["stash"], "_storage", {}) for shelf in shelves if "stash" in shelf]
        runner = {id(v) for name, module in modules().items() if is_runner(name) for v in vars(module).values()}
        # Plugins keep streams there too, so only what shows counts.
        walk.add([v for stash in stashes for key, v in stash.items() if id(key) not in runner])
        walk.add([v for shelf in shelves for k, v in shelf.items() if k[:1] != "_" and not callable(v)])
        self.blind = self.blind or len(walk.found) > OWN_LIMIT
        self.picture, self.facts, self.system = Picture([*walk.found, *stashes]), facts(), system(self.shelves)

    def hear(self, event: str, args: tuple[object, ...]) -> None:
        if event == "open":
            writes = type(args[2]) is int and args[2] & (os.O_WRONLY | os.O_RDWR)
        else:
            writes = event in WRITES
            self.touched = self.touched or event.startswith(REACHES)
        if writes and any(map(is_shared, args[: 1 if event == "open" else 2])):
            self.touched = True

    def left_by(self, test: str, failed: bool) -> bool:
        """Follows each test."""
        if self.blind:
            return True
        # pytest imports modules of its own to explain a failure, and counts it.
        if failed:
            self.system = system(self.shelves)
        changed = not self.picture.holds() or facts() != self.facts or not same(system(self.shelves), self.system)
        left = changed or self.touched or bool(_thread._count()) or test in self.opaque
        if changed:
            self.walk()
        self.touched = False
        return left

    def others_changed(self) -> bool:
        """Follows the last test."""
        for now, before in self.standard:
            differs = len(now) != len(before) or not all(map(is_, now.values(), before.values()))
            if differs and (before.keys() - now.keys() or any(k[:2] != "__" and is_news(before.get(k), v) for k, v in now.items())):
                return True
        return settings() != self.settings or not all(picture.holds() for picture in self.foreign)
