"""Finds the loops of a control-flow graph, which may be irreducible or lack its entry."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

Graph = Mapping[int, Collection[int]]  # the successors of each address


class Region(NamedTuple):
    # Without those of nested loops. In reverse postorder, so an iteration starts at the first.
    addresses: list[int]
    depth: int  # 0 outside all loops
    is_innermost: bool


def _reverse_graph(graph: Graph) -> Graph:
    predecessors: dict[int, list[int]] = defaultdict(list)
    for source, targets in graph.items():
        for target in targets:
            predecessors[target].append(source)
    return predecessors


def _find_reachable(graph: Graph, start: int, excluded: Collection[int]) -> set[int]:
    reached, pending = set(), [start]
    while pending:
        if (node := pending.pop()) not in reached and node not in excluded:
            reached.add(node)
            pending += graph[node]
    return reached


def _sort_in_reverse_postorder(graph: Graph, entry: int | None = None) -> list[int]:
    """Searches from `entry`, and then from the lowest address that has not been reached."""
    postorder, visited = [], set()
    roots = sorted(graph, key=lambda node: (node != entry, node), reverse=True)
    pending = [(node, False) for node in roots]
    while pending:
        node, is_finished = pending.pop()
        if is_finished:
            postorder.append(node)
        elif node not in visited:
            visited.add(node)
            pending += [(node, True), *((target, False) for target in graph[node])]
    return postorder[::-1]


def _find_cyclic_components(graph: Graph) -> Iterator[set[int]]:
    """Kosaraju's algorithm for strongly connected components."""
    predecessors = _reverse_graph(graph)
    assigned: set[int] = set()
    for node in _sort_in_reverse_postorder(graph):
        component = _find_reachable(predecessors, node, assigned)
        assigned |= component
        if len(component) > 1:
            yield component


def _remove_outer_back_edges(loop: Graph, entries: Collection[int]) -> Graph:
    """Two nested loops may share their header. A backward branch whose body lies within another
    edge's body therefore stays."""
    predecessors = _reverse_graph(loop)
    bodies = {
        (source, target): _find_reachable(predecessors, source, {target}) | {target}
        for source, targets in loop.items()
        for target in targets
        if (target in entries if entries else target <= source)
    }
    outer_edges = {
        (source, target)
        for (source, target), body in bodies.items()
        if source < target or not any(body < other for other in bodies.values())
    }
    return {
        source: [target for target in targets if (source, target) not in outer_edges]
        for source, targets in loop.items()
    }


def find_regions(graph: Graph, entry: int | None) -> list[Region]:
    """Partitions the graph into its loops and the code outside them."""
    predecessors = _reverse_graph(graph)
    ranks = {node: rank for rank, node in enumerate(_sort_in_reverse_postorder(graph, entry))}
    regions = []
    pending = [(graph, 0)]
    while pending:
        subgraph, depth = pending.pop()
        own = set(subgraph)
        for nodes in _find_cyclic_components(subgraph):
            own -= nodes
            loop = {node: [each for each in subgraph[node] if each in nodes] for node in nodes}
            entries = {
                node for node in nodes if node == entry or not nodes.issuperset(predecessors[node])
            }
            pending.append((_remove_outer_back_edges(loop, entries), depth + 1))
        if own:
            addresses = sorted(own, key=ranks.__getitem__)
            regions.append(Region(addresses, depth, depth > 0 and len(own) == len(subgraph)))
    return regions
