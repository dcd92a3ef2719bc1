"""How many ticks data takes along each path of a plan."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from flowhand.graph.plan import Plan

MAX_ROUTES = 100
Edges = dict[str, dict[str, tuple[int, int]]]  # source module -> target module -> shortest and longest delay
Pattern = tuple[tuple[str, ...], ...]  # for each place on a path, the modules that may stand there; "" is none


@dataclass(frozen=True)
class Route:
    """Modules from a source to an end, or round a loop. Windows and parallel connections give a range of ticks."""

    modules: tuple[str, ...]
    shortest: int
    longest: int

    @property
    def is_loop(self) -> bool:
        return self.modules[0] == self.modules[-1]


def routes(plan: Plan) -> tuple[list[Route], bool]:
    """Return every path and loop, and True; or, where they are too many, the quickest to each end, and False."""
    edges = _edges(plan)
    sources = _sources(edges)
    found = _all_paths(edges, sources)
    complete = found is not None
    paths = list(itertools.islice(_quickest_paths(edges, sources), MAX_ROUTES)) if found is None else found
    return sorted((_route(edges, path) for path in paths), key=lambda route: route.is_loop), complete


def merged(listed: Sequence[Route]) -> dict[tuple[int, int], list[Pattern]]:
    """Return, for each latency, patterns that together stand for exactly its routes."""
    groups: dict[tuple[int, int], list[Pattern]] = {}
    for route in listed:
        patterns = groups.setdefault((route.shortest, route.longest), [])
        pattern: Pattern = tuple((module,) for module in route.modules)
        while pair := next(((other, both) for other in patterns if (both := _union(other, pattern))), None):
            patterns.remove(pair[0])
            pattern = pair[1]
        patterns.append(pattern)
    return groups


def _union(a: Pattern, b: Pattern) -> Pattern | None:
    """Return one pattern for two that differ in a single place between their ends, which one of them may lack."""
    for place in range(1, max(len(a), len(b)) - 1):
        x, y = (p if len(p) >= max(len(a), len(b)) else (*p[:place], ("",), *p[place:]) for p in (a, b))
        if x[:place] == y[:place] and x[place + 1 :] == y[place + 1 :]:
            return (*x[:place], tuple(dict.fromkeys(x[place] + y[place])), *x[place + 1 :])
    return None


def _edges(plan: Plan) -> Edges:
    edges: Edges = {path: {} for path in plan.order}
    for name, inlet in plan.inputs.items():
        target = name.rpartition(".")[0]
        for feed in inlet.feeds:
            leaving = edges[feed.source.rpartition(".")[0]]
            delays = (*feed.delays, *leaving.get(target, ()))
            leaving[target] = min(delays), max(delays)
    return edges


def _sources(edges: Edges) -> list[str]:
    """Return the modules that nothing else feeds, and one from each loop that nothing feeds."""
    sources: dict[str, None] = {}
    seen: set[str] = set()
    for start in edges:
        if start in seen:
            continue
        seen.add(start)
        stack = [start]
        while stack:
            for target in edges[stack.pop()]:
                sources.pop(target, None)
                if target not in seen:
                    seen.add(target)
                    stack.append(target)
        sources[start] = None
    return list(sources)


def _is_end(edges: Edges, path: str) -> bool:
    return edges[path].keys() <= {path}


def _all_paths(edges: Edges, sources: list[str]) -> list[tuple[str, ...]] | None:
    position = {path: index for index, path in enumerate(edges)}
    found: dict[tuple[str, ...], None] = {}
    steps = 20_000 + 10 * len(edges)
    for source in sources:
        trail = {source: iter(edges[source])}
        while trail:
            if (steps := steps - 1) < 0 or len(found) > MAX_ROUTES:
                return None
            target = next(trail[next(reversed(trail))], None)
            if target is None:
                trail.popitem()
            elif target in trail:
                loop = list(itertools.dropwhile(target.__ne__, trail))
                first = loop.index(min(loop, key=position.__getitem__))
                found[(*loop[first:], *loop[: first + 1])] = None
                steps -= len(trail)
            else:
                trail[target] = iter(edges[target])
                if _is_end(edges, target):
                    found[tuple(trail)] = None
    return list(found)


def _quickest_paths(edges: Edges, sources: list[str]) -> Iterator[Sequence[str]]:
    import networkx as nx  # slow to import, so a small graph does without it

    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(edges)
    graph.add_weighted_edges_from((a, b, delays[0]) for a, leaving in edges.items() for b, delays in leaving.items())
    for source in sources[: 2 * MAX_ROUTES]:
        paths = nx.single_source_dijkstra_path(graph, source)
        ends = [path for path in paths if _is_end(edges, path)] or list(paths)[-1:]
        yield from (paths[end] for end in ends if end != source)


def _route(edges: Edges, path: Sequence[str]) -> Route:
    shortest, longest = map(sum, zip(*(edges[a][b] for a, b in itertools.pairwise(path)), strict=True))
    return Route(tuple(path), shortest, longest)
