"""Taking a network's graph apart into chains, and paths that fork and meet again."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import pairwise
from typing import Generic, TypeVar

from ecc.convert.checking import Unconvertible

Node = TypeVar("Node", bound=Hashable)


class Paths(Generic[Node]):
    """The paths through a graph, whose `nodes` come after their `sources`."""

    def __init__(self, nodes: Iterable[Node], sources: Callable[[Node], Sequence[Node]]) -> None:
        self._taken: set[Node] = set()
        self._passed: dict[Node, list[Node]] = {}  # the nodes that every path to each goes through
        for node in nodes:
            ways = [self._passed[source] for source in sources(node)]
            common = [at_depth[0] for at_depth in zip(*ways) if len(set(at_depth)) == 1]
            self._passed[node] = [*common, node]

    def take(self, start: Node, end: Node) -> list[tuple[Node, Node]]:
        """Lists the nodes that every path from `start` to `end` goes through, each after the one before it.

        A node with several sources joins paths that forked at the one before it. No node can be taken twice.
        """
        way = self._passed[end]
        if start not in way or self._taken & set(way[way.index(start) + 1 :]):
            raise Unconvertible("has paths that cross, or a constant of its own")
        steps = list(pairwise(way[way.index(start) :]))
        self._taken.update(node for _, node in steps)
        return steps
