"""Makes an import depend on its source, and on nothing else.

Python trusts byte code while its source has the same size and second of
modification. Here only an installed package's byte code is trusted. All other code
comes from a cache whose entries hold the source that they were compiled from.
"""

from __future__ import annotations

import _imp
import _thread
import marshal
import os
import sys
import warnings
from _frozen_importlib_external import MAGIC_NUMBER, FileFinder, SourceFileLoader, cache_from_source
from _io import FileIO

# Tests replace those in os, and may import while they have.
from posix import access, fstat, getpid, replace, stat, urandom

# Importing typing would slow every Python that a test starts.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType

CACHE = os.environ.get("ASSAY_PYTHON_CODE")
WORKSPACE = os.environ.get("ASSAY_PYTHON_ROOT", "") + "/"
STANDARD = os.path.dirname(os.__file__) + "/"
# A file in these has a new name in every run, and its entry would never be used.
PRIVATE = (os.path.dirname(__file__) + "/", os.environ.get("TMPDIR", "/tmp") + "/")

# A runner sets this. It gives the code of one of the project's modules with probes, or None.
probe: Callable[[str, bytes], CodeType | None] | None = None

_source_to_code = SourceFileLoader.source_to_code
_fill_cache = FileFinder._fill_cache  # type: ignore[attr-defined]


def is_installed(path: str) -> bool:
    return path.startswith(STANDARD) or "/site-packages/" in path or "/dist-packages/" in path


def installed_code(path: str) -> CodeType | None:
    """Returns a source's byte code if that was written after its last change."""
    try:
        source = stat(path)
        with FileIO(cache_from_source(path)) as file:
            if fstat(file.fileno()).st_ctime_ns < source.st_ctime_ns:
                return None
            data = file.readall()
        words = (0, int(source.st_mtime), source.st_size)
        if data[:16] != MAGIC_NUMBER + b"".join((w & 0xFFFFFFFF).to_bytes(4, "little") for w in words):
            return None
        code: CodeType = marshal.loads(memoryview(data)[16:])
    except (OSError, EOFError, ValueError):
        return None
    _imp._fix_co_filename(code, path)  # type: ignore[attr-defined]
    return code


def cached(path: str, source: bytes, compiler: str, translate: Callable[[], CodeType]) -> CodeType:
    """Returns translate(), which the compiler of that name makes from source."""
    if not CACHE or (path.startswith(PRIVATE) and not path.startswith(WORKSPACE) and not is_installed(path)):
        return translate()
    what = ascii((path, compiler, sys.version, sys.flags.optimize, sorted(sys._xoptions.items())))
    entry = _imp.source_hash(0, what.encode()).hex()
    code: CodeType
    try:
        with FileIO(CACHE + "/" + entry) as file:
            stored_what, stored_source, code = marshal.loads(file.readall())
        if (stored_what, stored_source) == (what, source):
            return code
    except (OSError, EOFError, ValueError, TypeError):
        pass
    if _thread._count():
        return translate()  # Other threads would see the filters below.
    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always")
        code = translate()
    if raised:
        return translate()  # The project's filters may make an error of a warning, each time.
    keep(entry, marshal.dumps((what, source, code)))
    return code


def keep(name: str, data: bytes) -> None:
    try:
        partial = f"{CACHE}/{name}.{getpid()}.{urandom(8).hex()}"
        with FileIO(partial, "x") as file:
            file.write(data)
        replace(partial, f"{CACHE}/{name}")
    except OSError:
        pass  # It is made again next time.


def get_code(self: SourceFileLoader, fullname: str) -> CodeType:
    path = os.fspath(self.get_filename(fullname))
    plain = type(self).source_to_code is _source_to_code
    code = installed_code(path) if plain and is_installed(path) else None
    if code is not None:
        return code
    source = self.get_data(path)
    if not plain:
        return self.source_to_code(source, path)
    # Any other caller may want the code in order to look at it.
    if probe and not is_installed(path) and sys._getframe(1).f_code.co_name == "exec_module":
        code = probe(path, source)
    return code or cached(path, source, "python", lambda: self.source_to_code(source, path))


class Names:
    """A folder's names, asked for one by one so that a new file spoils no other's result."""

    def __init__(self, folder: str) -> None:
        self.folder = folder

    def __contains__(self, name: str) -> bool:
        return "/" not in name and "\0" not in name and access(self.folder + "/" + name, os.F_OK)


def fill_cache(self: FileFinder) -> None:
    if is_installed(self.path + "/"):
        _fill_cache(self)
    else:
        self._path_cache = Names(self.path)  # type: ignore[attr-defined]


SourceFileLoader.get_code = get_code  # type: ignore[method-assign,assignment]
# Elsewhere, only a listing tells the case of a name.
if sys.platform == "linux":
    FileFinder._fill_cache = fill_cache  # type: ignore[attr-defined]
