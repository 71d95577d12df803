# SPDX-License-Identifier: GPL-2.0
"""Turn samples into medians and ratios, and show them as a table and a chart."""
import math
from dataclasses import dataclass
from html import escape
from statistics import median

from measure import Sample
from rows import Figure, Job, Row

# A job that failed once has no samples at all.
Samples = dict[Job, list[Sample]]
COLOURS = {"myna": "#0b6e99", "rxe": "#d9822b", "TCP": "#8a9199"}
OTHER_COLOUR = "#c5cad0"


@dataclass
class Result:
    name: str
    title: str
    unit: str
    less_is_better: bool
    medians: dict[str, float | None]
    samples: dict[str, list[float]]
    ratios: dict[str, float]
    goals: dict[str, float]
    met: bool | None  # None without a goal, or without the figures to judge it


def series(figure: Figure, samples: Samples) -> list[float]:
    values = [sample[figure.metric] * figure.scale for sample in samples.get(figure.job, [])]
    if not figure.of:
        return values
    whole = series(figure.of, samples)
    return [100 * value / median(whole) for value in values] if whole and median(whole) else []


def evaluate(row: Row, samples: Samples) -> Result:
    values = {name: series(figure, samples)
              for name, figure in {"myna": row.myna, **row.beside}.items()}
    medians = {name: median(each) if each else None for name, each in values.items()}
    ours = medians["myna"]
    ratios, met = {}, None
    if ours is not None:
        # The idle load is a difference near zero, of which a ratio says nothing.
        ratios = {name: ours / value for name, value in medians.items()
                  if value and name != "myna" and row.unit != "% CPU"}
        reached = {"": ours, **ratios}
        if row.goals and row.goals.keys() <= reached.keys():
            met = all(reached[name] <= goal if row.less_is_better else reached[name] >= goal
                      for name, goal in row.goals.items())
    return Result(row.name, row.title, row.unit, row.less_is_better, medians, values, ratios,
                  row.goals, met)


def number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if abs(value) >= 99.5 else f"{round(value, 3):.3g}"


def table(results: list[Result]) -> str:
    lines = [["row", "unit", "myna", "rxe", "TCP", "myna/rxe", "beside", "target", ""]]
    for result in results:
        others = [f"{name} {number(value)}" +
                  (f" ({number(result.ratios[name])}x)" if name in result.ratios else "")
                  for name, value in result.medians.items() if name not in COLOURS]
        goals = [f"{goal:.2g}x {name}" if name else f"{goal:g}"
                 for name, goal in result.goals.items()]
        bound = "<= " if result.less_is_better else ">= "
        lines.append([
            result.name, result.unit,
            *(number(result.medians[name]) if name in result.medians else "" for name in COLOURS),
            number(result.ratios["rxe"]) if "rxe" in result.ratios else "", ", ".join(others),
            bound + ", ".join(goals) if goals else "",
            {True: "met", False: "SHORT", None: ""}[result.met]])
    widths = [max(map(len, column)) for column in zip(*lines)]
    return "\n".join("  ".join(cell.rjust(width) if 2 <= i <= 5 else cell.ljust(width)
                               for i, (cell, width) in enumerate(zip(line, widths))).rstrip()
                     for line in lines)


def chart(results: list[Result], caption: str) -> str:
    """A group of bars for each row, on a linear scale of its own."""
    left, span, bar = 300, 380, 13
    parts = [f'<text x="10" y="22" font-size="13">{escape(caption)}</text>']
    y = 40
    for result in results:
        values = {name: value for name, value in result.medians.items() if value is not None}
        note = f"{result.name}: {result.unit}" + (", less is better" * result.less_is_better)
        parts += [f'<text x="10" y="{y + 11}" font-size="13">{escape(result.title)}</text>',
                  f'<text x="10" y="{y + 25}" fill="#555">{escape(note)}</text>']
        for i, (name, value) in enumerate(values.items()):
            width = math.ceil(span * value / max(values.values())) if value > 0 else 0
            top = y + i * bar
            parts += [f'<rect x="{left}" y="{top}" width="{width}" height="{bar - 2}"'
                      f' fill="{COLOURS.get(name, OTHER_COLOUR)}"/>',
                      f'<text x="{left + width + 5}" y="{top + 10}">'
                      f'{escape(name)} {number(value)}</text>']
        y += max(len(values), 2) * bar + 12
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="800" height="{y}"'
        ' font-family="sans-serif" font-size="11">',
        '<rect width="100%" height="100%" fill="white"/>', *parts, "</svg>\n"])
