"""A view on matplotlib axes, whose curves can be replaced while everything else holds still."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from heston_vae.core.checks import Array
from heston_vae.core.grid import Grid
from heston_vae.core.surface import Surface
from heston_vae.viz import camera, style
from heston_vae.viz.views import Curves, View


def _segments(curves: Curves) -> list[Array]:
    return list(np.stack([curves.x, curves.y], axis=-1))


class Drawing:
    def __init__(
        self,
        ax: Axes,
        view: View,
        grid: Grid,
        limits: tuple[float, float],
        seen_by: camera.Camera | None = None,
    ) -> None:
        self.view, self.scale = view, style.maturity_scale(grid.days)
        self.camera = (seen_by or camera.Camera(grid, limits)) if view.kind == "surface" else None
        self.layers = [LineCollection([], linewidths=1.4, zorder=3)]
        if self.camera:
            self.layers.append(LineCollection([], linewidths=0.6, colors=style.GREY))
            lines, labels = self.camera.frame(view.labels[1])
            ax.add_collection(LineCollection(_segments(lines), linewidths=0.6, colors="#cccccc"))
            for x, y, text in labels:
                ax.text(x, y, text, ha="center", va="center", fontsize=9)
            ax.set(xlim=camera.EXTENT[0], ylim=camera.EXTENT[1])
            ax.set_axis_off()
        else:
            ax.set(xlim=view.span(grid), ylim=limits, xlabel=view.labels[0], ylabel=view.labels[1])
        if view.kind in ("smiles", "density"):
            ax.figure.colorbar(self.scale, ax=ax, label=style.DAYS_LABEL)
        for layer in self.layers:
            ax.add_collection(layer, autolim=False)

    def show(self, surface: Surface, within_quotes: bool = False) -> None:
        curves = self.view.within_quotes(surface) if within_quotes else self.view.curves(surface)
        drawn = self.camera.wireframe(curves) if self.camera else (curves,)
        for layer, lines in zip(self.layers, drawn, strict=True):
            layer.set_segments(_segments(lines))
        self.layers[0].set_color(style.curve_colours(self.scale, curves.days))

    def mark_extrapolated(self, ax: Axes, surface: Surface) -> None:
        """What is drawn becomes a pale backdrop to the part that quotes span."""
        for layer in self.layers:
            lines, colours = [path.vertices for path in layer.get_paths()], layer.get_color()
            pale = LineCollection(
                lines, colors=colours, linewidths=0.8, alpha=0.35, linestyles="--"
            )
            ax.add_collection(pale, autolim=False)
        self.show(surface, within_quotes=True)
        ax.set_title("dashed: extrapolated", loc="right", size="small", color=style.GREY)
