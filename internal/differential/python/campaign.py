"""Edits a pytest project at random, and compares assay's verdicts with pytest's after each edit.

    python campaign.py --assay BINARY --edits 100 --seed 1 SOURCE_FOLDER

Run it in the project's folder, with the project's own Python. Each edit is undone before the next.
It prints a line of JSON for each edit, then the totals, and exits with 1 after any wrong pass.
"""

from __future__ import annotations

import argparse
import ast
import json
import os
import random
import resource
import signal
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

Function = ast.FunctionDef | ast.AsyncFunctionDef
# An edit gives the span of a node's text to replace, or the node to insert a line before, with the new text.
Change = tuple[ast.stmt | ast.expr, str, bool]

RUN = "(the run as a whole)"
PLUGIN = """
import json, os
failed = set()
def pytest_runtest_logreport(report):
    if report.failed: failed.add(report.nodeid)
pytest_collectreport = pytest_runtest_logreport
def pytest_sessionfinish():
    with open(os.environ["CAMPAIGN_REPORT"], "w") as file: json.dump(sorted(failed), file)
"""


def first_statement(function: Function) -> ast.stmt:
    return function.body[min(ast.get_docstring(function) is not None, len(function.body) - 1)]


def insert(line: str) -> Callable[[ast.Module, Function], Change | None]:
    return lambda _, function: (first_statement(function), line, True)


def replace(nodes: list[ast.expr], text: Callable[[ast.expr], str]) -> Change | None:
    node = random.choice(nodes) if nodes else None
    return node and (node, text(node), False)


def other_value(node: ast.expr) -> str:
    value = ast.literal_eval(node)
    return repr(not value if isinstance(value, bool) or value is None else value + type(value)(1))


def constants(*nodes: ast.AST) -> list[ast.expr]:
    return [n for node in nodes for n in ast.walk(node) if isinstance(n, ast.Constant) and isinstance(n.value, (int, str, type(None)))]


EDITS: dict[str, Callable[[ast.Module, Function], Change | None]] = {
    "harmless": insert("_ = 'edited'"),
    "raise": insert("raise RuntimeError('edited')"),
    "return": insert("return None"),
    "yield": insert("if not __name__: yield"),
    "syntax": insert("nonlocal edited"),
    "warning": insert("_ = __name__ is 'edited'"),
    "global": insert("globals().update({n: None for n in list(globals())[-2:]})"),
    "condition": lambda _, f: replace([n.test for n in ast.walk(f) if isinstance(n, (ast.If, ast.IfExp))], lambda n: f"(not ({ast.unparse(n)}))"),
    "constant": lambda _, f: replace(constants(*f.body[1:]), other_value),
    "default": lambda _, f: replace(constants(*f.args.defaults), other_value),
    "docstring": lambda _, f: replace(constants(f.body[0]) if ast.get_docstring(f) else [], lambda _: "'edited'"),
    "top level": lambda m, _: replace(constants(*(n for n in m.body if isinstance(n, ast.Assign))), other_value),
}
# Most edits that people make are to the bodies of functions.
WEIGHTS = {"harmless": 4, "raise": 4, "return": 4, "condition": 4, "constant": 4}


def apply(source: bytes, change: Change) -> bytes:
    node, text, inserts = change
    lines = source.splitlines(keepends=True)
    if inserts:
        first = min(n.lineno for n in [node, *getattr(node, "decorator_list", [])])
        lines.insert(first - 1, b" " * node.col_offset + text.encode() + b"\n")
    else:
        end = node.end_lineno or node.lineno
        lines[node.lineno - 1 : end] = [lines[node.lineno - 1][: node.col_offset] + text.encode() + lines[end - 1][node.end_col_offset :]]
    return b"".join(lines)


def run(args: list[str], env: dict[str, str], limit: float) -> tuple[int | None, bytes, float]:
    """Returns a command's status, which is None if it took too long, its output and its CPU time."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    with subprocess.Popen(args, env={**os.environ, **env}, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True) as child:
        try:
            output, status = child.communicate(timeout=limit)[0], child.returncode
        except subprocess.TimeoutExpired:
            os.killpg(child.pid, signal.SIGKILL)
            output, status = b"", None
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return status, output, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def native(scratch: Path, limit: float) -> tuple[int | None, list[str], float]:
    report = scratch / "report"
    report.write_text("[]")
    env = {"CAMPAIGN_REPORT": str(report), "PYTHONPATH": str(scratch)}
    bounded = ["sh", "-c", 'ulimit -v 2000000; exec "$@"', "sh"]  # An edit can make a list endless.
    status, _, cpu = run([*bounded, sys.executable, "-m", "pytest", "-q", "--tb=no", "-p", "campaign_plugin", "-p", "no:cacheprovider"], env, limit)
    return status, json.loads(report.read_text()), cpu


def write(path: Path, data: bytes) -> None:
    """Leaves no byte code that Python could take for the new text's."""
    path.write_bytes(data)
    for stale in path.parent.glob(f"__pycache__/{path.stem}.*.pyc"):
        stale.unlink()


def passes(command: list[str], limit: float) -> tuple[set[str], int, float]:
    """Returns the tests that assay passed or skipped as pytest names them, how many ran, and the CPU time."""
    status, output, cpu = run(command, {}, 20 * limit)
    data = json.loads(output)["data"]
    passed = {t["id"][2:].replace(":", "::", 1) for t in data.get("tests", []) if t["status"] in ("passed", "skipped")}
    return passed | ({RUN} if status == 0 else set()), data.get("counts", {}).get("executed", 0), cpu


def trial(assay: str, scratch: Path, limit: float) -> dict[str, object] | None:
    status, failed, native_cpu = native(scratch, limit)
    if status is None or status < 0:
        return None
    passed, executed, cpu = passes([assay, "test", "--json", f"--timeout={limit}s"], limit)
    # A collection error names a file, and stands for all its tests.
    missed = [test for test in passed if test in failed or test.partition("::")[0] in failed or test == RUN and status != 0]
    # A test may fail under pytest only because one of another file has run in its process. A fresh run tells.
    fresh = passes([assay, "test", "--json", f"--timeout={limit}s", "--no-cache"], limit)[0] if missed else set()
    return {
        "native_red": status != 0,
        "red": RUN not in passed,
        "wrong": sorted(test for test in missed if test not in fresh),
        "passed_apart": sum(test in fresh for test in missed),
        "green_apart": RUN in missed and RUN in fresh,
        "executed": executed,
        "cpu": round(cpu, 3),
        "native_cpu": round(native_cpu, 3),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("--assay", default="assay")
    parser.add_argument("--edits", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--limit", type=float, default=20, help="seconds after which an edit is taken to hang pytest, and is dropped")
    parser.add_argument("--only", choices=EDITS, help="make one kind of edit")
    options = parser.parse_args()
    random.seed(options.seed)
    sources = {path: path.read_bytes() for path in sorted(options.source.rglob("*.py")) if "tests" not in path.parts}
    trees = {path: ast.parse(source) for path, source in sources.items()}
    functions = [(path, node) for path, tree in trees.items() for node in ast.walk(tree) if isinstance(node, Function)]
    functions = [(path, node) for path, node in functions if first_statement(node).lineno > node.lineno]
    trials: list[dict[str, object]] = []
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        (scratch / "campaign_plugin.py").write_text(PLUGIN)
        print(json.dumps({"unedited": trial(options.assay, scratch, options.limit)}), flush=True)
        while len(trials) < options.edits:
            path, function = random.choice(functions)
            kind = options.only or random.choices(list(EDITS), [WEIGHTS.get(name, 1) for name in EDITS])[0]
            change = EDITS[kind](trees[path], function)
            if change is None:
                continue
            try:
                write(path, apply(sources[path], change))
                found = trial(options.assay, scratch, options.limit)
            finally:
                write(path, sources[path])
            if found:
                trials.append(found)
                print(json.dumps({"edit": kind, "file": str(path), "line": change[0].lineno, **found}), flush=True)
    totals: dict[str, object] = {name: sum(bool(t[name]) for t in trials) for name in ("native_red", "red", "wrong", "passed_apart", "green_apart")}
    medians = {name: statistics.median(float(str(t[name])) for t in trials) for name in ("executed", "cpu", "native_cpu")}
    print(json.dumps({"edits": len(trials), **totals, "medians": medians}))
    return int(bool(totals["wrong"]))


if __name__ == "__main__":
    sys.exit(main())
