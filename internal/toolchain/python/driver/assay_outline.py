"""Compiles a module with a probe at the top of each function, and digests its parts.

An outline has a digest for each function that no other encloses, and one for all the
rest of the module. They are made from compiled code without its lines, so comments and
layout do not count. As a program, this writes the outlines of the files that it is given.
"""

from __future__ import annotations

import ast
import json
import os
import sys
import warnings
from hashlib import sha256
from types import CodeType

import assay_imports

# Constants that stand for the table of hits, and for a function's place in it.
TABLE, PLACE = "\0assay", "\0assay "
HIT = ord("1")
TOP_LEVEL = "(top level)"
# Raise the number whenever the same source gets other probes or digests.
COMPILER = f"probes 1 {sys.version} {sys.flags.optimize}"


def outline_name(source: bytes) -> str:
    """See outlineName in source.go."""
    return sha256(COMPILER.encode() + source).hexdigest() + ".json"


def add_probes(node: ast.AST, prefix: str, names: list[str]) -> None:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, (ast.FunctionDef, ast.AsyncFunctionDef)):
            name = prefix + child.name
            while name in names:
                name += "'"
            target = ast.Subscript(ast.Constant(TABLE), ast.Constant(PLACE + str(len(names))), ast.Store())
            if sys.hexversion < 0x03090000:
                target.slice = vars(ast)["Index"](target.slice)
            at = int(ast.get_docstring(child, clean=False) is not None)
            probe, line = ast.Assign([target], ast.Constant(HIT)), child.body[min(at, len(child.body) - 1)]
            for part in ast.walk(probe):
                ast.copy_location(part, line)
            child.body.insert(at, probe)
            names.append(name)
        elif not isinstance(child, ast.expr):
            add_probes(child, prefix + child.name + "." if isinstance(child, ast.ClassDef) else prefix, names)


def place_of(code: CodeType) -> int | None:
    """Returns the number of a function that has a probe."""
    return next((int(c[len(PLACE) :]) for c in code.co_consts if type(c) is str and c.startswith(PLACE)), None)


def facade(code: CodeType) -> tuple[object, ...]:
    """Returns what shows of a function without a call, such as its docstring and whether it yields."""
    count = code.co_argcount + code.co_kwonlyargcount + bool(code.co_flags & 4) + bool(code.co_flags & 8)
    doc = code.co_consts[0] if code.co_consts and type(code.co_consts[0]) is str else None
    return code.co_name, code.co_flags, code.co_argcount, code.co_posonlyargcount, code.co_varnames[:count], code.co_freevars, doc


def meaning(value: object, functions: dict[int, str]) -> object:
    """Returns a constant in a form whose text is the same in every run. It moves probed functions to functions."""
    if isinstance(value, frozenset):
        return "set", sorted(ascii(meaning(item, functions)) for item in value)
    if isinstance(value, tuple):
        return tuple(meaning(item, functions) for item in value)
    if not isinstance(value, CodeType):
        return value
    handlers = getattr(value, "co_exceptiontable", b"")
    whole = (
        facade(value),
        value.co_code,
        handlers,
        value.co_names,
        value.co_varnames,
        value.co_cellvars,
        meaning(value.co_consts, functions),
    )
    place = place_of(value)
    if place is None:
        return whole
    # The compiler repeats the body of a finally clause.
    functions[place] = digest(whole)
    return facade(value)


def digest(value: object) -> str:
    return sha256(ascii(value).encode()).hexdigest()


def probed(path: str, source: bytes) -> CodeType:
    """Compiles a source with probes, and stores its outline. It raises whatever the compiler has to say."""
    names: list[str] = []
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        tree = ast.parse(source, path)
        add_probes(tree, "", names)
        code = lineless = compile(tree, path, "exec", dont_inherit=True)
        if sys.hexversion >= 0x030D0000:  # A class's line has become one of its constants.
            for node in ast.walk(tree):
                for part in [node, *node.decorator_list] if isinstance(node, ast.ClassDef) else []:
                    vars(part).update(lineno=1, col_offset=0)
            lineless = compile(tree, path, "exec", dont_inherit=True)
    functions: dict[int, str] = {}
    top = digest((COMPILER, names, meaning(lineless, functions)))
    parts = [(name, functions.get(place, top)) for place, name in enumerate(names)]
    assay_imports.keep(outline_name(source), json.dumps([*parts, (TOP_LEVEL, top)]).encode())
    return code


def load(path: str, source: bytes) -> CodeType | None:
    """Returns a source's code with probes, or None if it is to be compiled in the usual way."""
    if b"\\0assay" in source:
        return None
    try:
        if not os.access(f"{assay_imports.CACHE}/{outline_name(source)}", os.F_OK):
            code = probed(path, source)
            return assay_imports.cached(path, source, COMPILER, lambda: code)
        return assay_imports.cached(path, source, COMPILER, lambda: probed(path, source))
    except (SyntaxError, Warning, ValueError, RecursionError, MemoryError):
        return None


if __name__ == "__main__":
    for name in sys.argv[1:]:
        with open(name, "rb") as file:
            load(name, file.read())
