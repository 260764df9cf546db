"""The graph in columns: which nodes fit on a page, in what order, and the curves between them."""

from collections import defaultdict
from itertools import pairwise
from statistics import fmean

from msgspec import Struct

from upheld.report.graph import COLUMNS, Graph, Node
from upheld.report.tracks import Track

MOST_ROWS = 16
_BOX, _WIRE, _GAP = 46, 4, 10
_WIDTH, _BOX_SHARE = 1000, 0.72


class Box(Struct, frozen=True):
    """`left` and `width` are in thousandths of the figure's width, and `top` in pixels."""

    node: Node
    track: Track
    left: float
    top: float
    width: float


class Curve(Struct, frozen=True):
    """From one box to another, by their places in the figure's list."""

    source: int
    target: int
    track: Track
    path: str


class Figure(Struct, frozen=True):
    headings: list[tuple[str, float]]
    boxes: list[Box]
    curves: list[Curve]
    height: int
    left_out: int


def _chosen(graph: Graph) -> list[Node]:
    """From the claims backwards, so that a crowded column keeps what they rest on, and first what is lost."""
    chosen: list[Node] = []
    for column in (3, 2, 1, 0):
        targets = set(chosen)
        feeding = {source for source, target in graph.edges if target in targets}
        nodes = [node for node in graph.nodes if COLUMNS[node.kind] == column]
        kept = set(
            sorted(nodes, key=lambda node: (node not in feeding, graph.nodes[node].last.state == "live"))[:MOST_ROWS]
        )
        chosen = [node for node in nodes if node in kept] + chosen
    return chosen


def lay_out(graph: Graph) -> Figure:
    """An edge that skips a column gets a thin row of its own there, so that it passes behind no box."""
    nodes = _chosen(graph)
    index = {node: at for at, node in enumerate(nodes)}
    routes = {
        (source, target): [(column, source) for column in range(COLUMNS[source.kind], COLUMNS[target.kind])]
        + [(COLUMNS[target.kind], target)]
        for source, target in graph.edges
        if source in index and target in index
    }
    before = defaultdict(list, {(COLUMNS[node.kind], node): list[tuple[int, Node]]() for node in nodes})
    for route in routes.values():
        for earlier, later in pairwise(route):
            before[later].append(earlier)

    middles: dict[tuple[int, Node], float] = {}
    headings = ["Premises", "Evidence", "Claims", "Gates"][: 3 + any(node.kind == "gate" for node in nodes)]
    height = 0
    for column in range(len(headings)):
        slots = [slot for slot in before if slot[0] == column]
        slots.sort(key=lambda slot: fmean([middles[each] for each in before[slot]] or [0]))
        sizes = [(_BOX if COLUMNS[node.kind] == column else _WIRE) + _GAP for _, node in slots]
        height, top = max(height, sum(sizes)), -sum(sizes) / 2
        for slot, size in zip(slots, sizes):
            middles[slot], top = top + size / 2, top + size

    pitch = _WIDTH / (len(headings) - 1 + _BOX_SHARE)
    width = pitch * _BOX_SHARE

    def path(route: list[tuple[int, Node]]) -> str:
        points = [(slot[0] * pitch, height / 2 + middles[slot]) for slot in route]
        bends = [
            f"C{(x + width + to_x) / 2:.0f} {y:.0f} {(x + width + to_x) / 2:.0f} {to_y:.0f} {to_x:.0f} {to_y:.0f}"
            for (x, y), (to_x, to_y) in pairwise(points)
        ]
        return f"M{points[0][0] + width:.0f} {points[0][1]:.0f}" + f"h{width:.0f}".join(bends)

    def box(node: Node) -> Box:
        column = COLUMNS[node.kind]
        return Box(node, graph.nodes[node], column * pitch, (height - _BOX) / 2 + middles[column, node], width)

    return Figure(
        [(heading, column * pitch) for column, heading in enumerate(headings)],
        list(map(box, nodes)),
        [Curve(index[edge[0]], index[edge[1]], graph.edges[edge], path(route)) for edge, route in routes.items()],
        height,
        len(graph.nodes) - len(nodes),
    )
