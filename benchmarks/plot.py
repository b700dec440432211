"""Accuracy against CPU time as an SVG picture, one panel for each data set."""

import math
from collections.abc import Sequence
from html import escape

Point = tuple[str, str, float, float]
"""The data set, the system, CPU seconds, and accuracy in percent."""

_WIDTH, _HEIGHT, _COLUMNS = 300, 220, 3
_DECADES = (1, 2, 3, 4)
_OURS = ("fast", "best", "compact", "paper")


def scatter(points: Sequence[Point]) -> str:
    sets = list(dict.fromkeys(point[0] for point in points))
    panels = [
        f'<g transform="translate({at % _COLUMNS * _WIDTH},{at // _COLUMNS * _HEIGHT})">'
        f"{_panel([point for point in points if point[0] == name])}</g>"
        for at, name in enumerate(sets)
    ]
    width, height = _WIDTH * min(_COLUMNS, len(sets)), _HEIGHT * math.ceil(len(sets) / _COLUMNS)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif" '
        f'font-size="11"><rect width="100%" height="100%" fill="white"/>{"".join(panels)}</svg>\n'
    )


def _panel(points: Sequence[Point]) -> str:
    low, high = math.floor(min(point[3] for point in points) - 0.5), math.ceil(max(point[3] for point in points) + 0.5)

    def x(seconds: float) -> float:
        return 45 + 75 * (math.log10(seconds) - _DECADES[0])

    def y(accuracy: float) -> float:
        return 175 - 145 * (accuracy - low) / (high - low)

    marks = [f'<text x="45" y="18" font-weight="bold">{escape(points[0][0])}</text>']
    for tick in range(low, high + 1, math.ceil((high - low) / 5)):
        marks.append(f'<path d="M45 {y(tick):.0f}H270" stroke="#ddd"/>')
        marks.append(f'<text x="40" y="{y(tick) + 4:.0f}" text-anchor="end">{tick}%</text>')
    marks += [f'<text x="{x(10**power):.0f}" y="190" text-anchor="middle">{10**power:,}</text>' for power in _DECADES]
    marks.append('<text x="158" y="205" text-anchor="middle">CPU seconds</text>')
    for _, system, seconds, accuracy in points:
        colour = "#1d5fbf" if system.startswith(_OURS) else "#777"
        marks.append(f'<circle cx="{x(seconds):.0f}" cy="{y(accuracy):.0f}" r="4" fill="{colour}"/>')
        marks.append(
            f'<text x="{x(seconds) + 7:.0f}" y="{y(accuracy) + 4:.0f}" fill="{colour}">{escape(system)}</text>'
        )
    return "".join(marks)
