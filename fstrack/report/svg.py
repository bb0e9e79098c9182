"""A square SVG plot with axes. It is rendered for every trial, for which a plotting library would be too slow."""

import math
from dataclasses import dataclass
from html import escape

import numpy as np

from fstrack.report.colors import GRID_COLOR, MUTED_COLOR, TEXT_COLOR

LEFT, TOP, PLOT_SIZE = 76, 58, 400
RIGHT, BOTTOM = LEFT + PLOT_SIZE, TOP + PLOT_SIZE
HEIGHT = BOTTOM + 54


@dataclass(frozen=True)
class Axis:
    title: str
    low: float = 0.0
    high: float = 1.0

    @classmethod
    def from_values(cls, title: str, values: np.ndarray) -> Axis:
        low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)
        # The range must be nonempty even if `values` are constant up to rounding error.
        margin = max((high - low) * 0.04, abs(high) * 1e-9) or 1.0
        return cls(title, low - margin, high + margin)

    def normalize_values(self, values: np.ndarray | float) -> np.ndarray:
        return (np.asarray(values) - self.low) / (self.high - self.low)

    def compute_ticks(self) -> list[float]:
        """Return at most 7 multiples of 1, 2 or 5 times a power of 10."""
        min_step = (self.high - self.low) / 6
        unit = 10 ** math.floor(math.log10(min_step))
        step = unit * next(multiple for multiple in (1, 2, 5, 10) if unit * multiple >= min_step * 0.999)
        return [step * count for count in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)]


@dataclass(frozen=True)
class Plot:
    x: Axis
    y: Axis

    def format_points(self, x: np.ndarray, y: np.ndarray, template: str) -> str:
        """Repeat `template`, formatted with the pixel coordinates of each point."""
        points = np.column_stack(
            [LEFT + PLOT_SIZE * self.x.normalize_values(x), BOTTOM - PLOT_SIZE * self.y.normalize_values(y)]
        )
        return template * len(points) % tuple(points.ravel().tolist())

    def draw_line(self, x: np.ndarray, y: np.ndarray, style: str) -> str:
        return f'<polyline points="{self.format_points(x, y, "%.0f,%.1f ")}" fill="none" {style}/>'

    def draw_reference_line(self, start: float, end: float) -> str:
        """Draw a dashed line from y=`start` at the left edge to y=`end` at the right edge."""
        x_limits = np.array([self.x.low, self.x.high])
        return self.draw_line(x_limits, np.array([start, end]), f'stroke="{MUTED_COLOR}" stroke-dasharray="4 4"')

    def draw_points(self, x: np.ndarray, y: np.ndarray, radius: float, style: str) -> str:
        circles = self.format_points(x, y, f'<circle cx="%.1f" cy="%.1f" r="{radius}"/>')
        return f"<g {style}>{circles}</g>"

    def render_document(self, title: str, caption: str, body: str, legend_width: int = 0) -> str:
        """Return the SVG file. Its background is white, so that it is legible on a dark page."""
        width = RIGHT + 28 + legend_width
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{HEIGHT}" '
            f'viewBox="0 0 {width} {HEIGHT}" font-family="Helvetica, Arial, sans-serif" font-size="12" '
            f'fill="{TEXT_COLOR}" '
            f'role="img"><title>{escape(title)}</title><rect width="100%" height="100%" rx="6" fill="#fff"/>'
            + draw_text(LEFT, 24, title, 'font-size="15" font-weight="bold"')
            + draw_text(LEFT, 43, caption, f'fill="{MUTED_COLOR}"')
            + f"{self._draw_axes()}{body}</svg>"
        )

    def _draw_axes(self) -> str:
        columns = {
            round(LEFT + PLOT_SIZE * float(self.x.normalize_values(tick))): tick for tick in self.x.compute_ticks()
        }
        rows = {
            round(BOTTOM - PLOT_SIZE * float(self.y.normalize_values(tick))): tick for tick in self.y.compute_ticks()
        }
        grid = "".join([f"M{x} {TOP}v{PLOT_SIZE}" for x in columns] + [f"M{LEFT} {y}h{PLOT_SIZE}" for y in rows])
        centered = 'text-anchor="middle"'
        return "".join(
            [
                f'<path d="{grid}" stroke="{GRID_COLOR}"/>',
                f'<rect x="{LEFT}" y="{TOP}" width="{PLOT_SIZE}" height="{PLOT_SIZE}" fill="none" stroke="#b8c0ca"/>',
                *(draw_text(x, BOTTOM + 17, f"{tick:.8g}", centered) for x, tick in columns.items()),
                *(draw_text(LEFT - 7, y + 4, f"{tick:.8g}", 'text-anchor="end"') for y, tick in rows.items()),
                draw_text(LEFT + PLOT_SIZE // 2, BOTTOM + 40, self.x.title, centered),
                draw_text(-TOP - PLOT_SIZE // 2, 20, self.y.title, f'{centered} transform="rotate(-90)"'),
            ]
        )


def draw_text(x: int, y: int, text: str, style: str = "") -> str:
    return f'<text x="{x}" y="{y}" {style}>{escape(text)}</text>'
