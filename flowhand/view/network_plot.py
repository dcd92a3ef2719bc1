"""A Network picture as SVG: edges and nodes over tinted regions, each region named where it lies."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from flowhand.view.plots import COLORS, Floats, text

SIZE = 340.0
MAX_NODES = 5000
MAX_NAMED = 24
_UNLABELLED = "#8793a1"
_RINGS = 7


def network(
    positions: Floats, edges: NDArray[np.intp], labels: Sequence[str], marked: int | None, colors: dict[str, str]
) -> str:
    """`colors` gains each new label, so that a label keeps its colour from one picture to the next."""
    if len(positions) > MAX_NODES:
        raise ValueError(f"it has {len(positions):,} nodes, and the view draws up to {MAX_NODES:,}")
    if not np.isfinite(positions).all():
        raise ValueError("a node's position is not finite")
    names = np.array(labels if len(labels) else [""] * len(positions)).reshape(len(positions))
    points = (positions - positions.min(0)) * (SIZE / (np.ptp(positions, axis=0).max() or 1))
    ends = points[edges]
    lengths = np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1)
    spacing = float(np.clip(np.median(lengths) if len(edges) else SIZE / np.sqrt(len(points)), 6, 40))
    groups = {str(name): points[names == name] for name in dict.fromkeys(names)}
    for name in filter(None, groups):
        colors.setdefault(name, COLORS[len(colors) % len(COLORS)])
    dots = {name: "".join(f"M{x:.1f} {y:.1f}h0" for x, y in group) for name, group in groups.items()}
    radius = float(np.clip(spacing / 6, 1.5, 4.5))

    # Discs of shrinking size, painted over each other, leave each spot with the colour of its nearest node.
    marks = [
        f'<path d="{dots[name]}" stroke="{_tint(colors[name]) if name else "#fff"}" stroke-width="{width:.1f}"/>'
        for width in np.linspace(1.6, 0.4, _RINGS) * spacing
        for name in dots
    ]
    links = "".join(f"M{x0:.1f} {y0:.1f}L{x1:.1f} {y1:.1f}" for (x0, y0), (x1, y1) in ends)
    marks.append(f'<path class="edges" d="{links}"/>')
    marks += [
        f'<path class="nodes" d="{path}" stroke="{colors.get(name, _UNLABELLED)}" stroke-width="{2 * radius:.1f}"/>'
        for name, path in dots.items()
    ]
    width, height = points.max(0)
    marks += _names(groups, colors, width)
    if marked is not None:
        x, y = points[marked]
        marks.append(f'<circle class="marked" cx="{x:.1f}" cy="{y:.1f}" r="{radius + 4:.1f}"/>')
    pad = 0.8 * spacing + 4
    box = f"{-pad:.0f} {-pad:.0f} {width + 2 * pad:.0f} {height + 2 * pad:.0f}"
    return f'<svg class="network" viewBox="{box}">{"".join(marks)}</svg>'


def _tint(color: str) -> str:
    return "#" + "".join(f"{255 - (255 - part) // 5:02x}" for part in bytes.fromhex(color[1:]))


def _names(groups: dict[str, Floats], colors: dict[str, str], width: float) -> Iterator[str]:
    """Name the largest regions at their most central node, moved up or down where names would collide."""
    taken: list[tuple[float, float, float]] = []
    for name in sorted(filter(None, groups), key=lambda name: -len(groups[name]))[:MAX_NAMED]:
        group, half = groups[name], 3.7 * min(len(name), 20)
        x, middle = group[np.linalg.norm(group - np.median(group, 0), axis=1).argmin()]
        x = float(np.clip(x, min(half - 12, width / 2), max(width - half + 12, width / 2)))
        for y in middle + np.array([-7, 18, -21, 32, -35]):
            if all(abs(x - x0) > half + half0 or abs(y - y0) > 13.5 for x0, y0, half0 in taken):
                taken.append((x, y, half))
                yield f'<text x="{x:.1f}" y="{y:.1f}" fill="{colors[name]}">{text(name, 20)}</text>'
                break
