"""The plugin that says what each test entered, and whether it left anything behind."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pytest

from assay_outcomes import name_of
from assay_report import emit
from assay_state import State

if TYPE_CHECKING:
    from collections.abc import Generator

    from assay_probes import Probes


def shares_fixture(item: pytest.Item) -> bool:
    """Reports whether a test has used a fixture that outlives it, other than pytest's own settings and folders."""
    if not isinstance(item, pytest.Function):
        return True
    used = [definition for definitions in item._fixtureinfo.name2fixturedefs.values() for definition in definitions]
    return any(outlives(definition) for definition in used)


def outlives(definition: pytest.FixtureDef[object]) -> bool:
    return definition.scope != "function" and definition.argname not in ("tmp_path_factory", "pytestconfig")


class Uses:
    def __init__(self, probes: Probes) -> None:
        self.probes = probes
        self.state: State | None = None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, None]:
        parameters = {item.nodeid: list(item.callspec.params.values()) for item in session.items if hasattr(item, "callspec")}
        config, nodes = session.config, {id(node): node for item in session.items for node in item.listchain()[:-1]}
        try:
            self.state = State(parameters, list(config.pluginmanager.get_plugins()), [pytest, config, *nodes.values()])
            self.probes.listener = self.state.hear
        except Exception:
            self.state = None  # Some object does not bear looking at.
        yield
        try:
            emit({"event": "apart", "apart": self.state is not None and not self.state.others_changed()})
        except Exception:
            return

    @pytest.hookimpl(tryfirst=True)
    def pytest_fixture_setup(self, fixturedef: pytest.FixtureDef[object], request: pytest.FixtureRequest) -> None:
        # A test that asks for it by name does not list it, and nor do those that find it made.
        listed = getattr(request, "_pyfuncitem", None)
        if self.state and outlives(fixturedef) and (listed is None or fixturedef.argname not in listed._fixtureinfo.name2fixturedefs):
            self.state.blind = True

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, None]:
        self.probes.common |= self.probes.take()
        failures = item.session.testsfailed
        yield
        hits = self.probes.take()
        try:
            leaves = self.state is None or self.state.left_by(item.nodeid, item.session.testsfailed > failures) or shares_fixture(item)
        except Exception:
            leaves, self.state = True, None
        emit({"event": "uses", "name": name_of(item.nodeid), "hits": f"{hits:x}", "leaves": leaves})
