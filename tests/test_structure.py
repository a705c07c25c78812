"""The dependency rules of CONTRIBUTING.md."""

import ast
import re
from collections import defaultdict
from graphlib import TopologicalSorter

import pytest

from builds import ROOT

C_SOURCES = [
    path.relative_to(ROOT)
    for directory in ("bench", "kernels", "models")
    for path in (ROOT / directory).rglob("*")
    if path.suffix in (".c", ".h", ".cc")
]
BACKEND_NAME = re.compile(
    r'"(xnnpack|native|onednn)"|\b(xnnpack|native|onednn|reference)_backend\b'
)


def get_component(path):
    """The directory below a top-level one, or the file itself if it has none."""
    return "/".join(str(path).split("/")[:2])


@pytest.fixture(scope="module")
def includes():
    graph = defaultdict(set)
    for path in C_SOURCES:
        for header in re.findall(r'^#include "(\w+/.*)"', (ROOT / path).read_text(), re.M):
            graph[get_component(path)] |= {get_component(header)} - {get_component(path)}
    return dict(graph)


def test_c_components_have_no_cycle(includes):
    order = list(TopologicalSorter(includes).static_order())
    assert order.index("bench/protocol") < order.index("bench/runner") < order.index("bench/cli")


def test_dependencies_point_one_way(includes):
    forbidden = {
        "models": ("bench", "kernels"),
        "kernels": ("bench",),
        "bench/runner": ("bench/worker", "bench/report"),
        "bench/worker": ("bench/runner", "bench/results", "bench/report"),
        "bench/results": ("bench/runner", "bench/worker", "bench/protocol", "bench/backends"),
        "bench/report": ("bench/runner", "bench/worker", "bench/protocol", "bench/backends"),
    }
    for prefix, targets in forbidden.items():
        used = set().union(*(each for name, each in includes.items() if name.startswith(prefix)))
        assert used
        assert [name for name in used if name.startswith(targets)] == [], prefix


def test_python_modules_have_no_import_cycle():
    paths = {
        ".".join(path.relative_to(ROOT / "scripts").with_suffix("").parts).removesuffix(
            ".__init__"
        ): path
        for path in (ROOT / "scripts/convbench").rglob("*.py")
    }
    graph = defaultdict(set)
    for module, path in paths.items():
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module in paths:
                names = (f"{node.module}.{alias.name}" for alias in node.names)
                graph[module] |= {name if name in paths else node.module for name in names}
    assert len(list(TopologicalSorter(graph).static_order())) > len(paths) / 2


def test_only_the_backends_name_a_backend():
    users = {get_component(p) for p in C_SOURCES if BACKEND_NAME.search((ROOT / p).read_text())}
    assert users == {"bench/backends"}
