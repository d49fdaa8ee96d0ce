"""pyqtgraph plots that stay put and wear the theme."""

import pyqtgraph
from PySide6.QtCore import Qt

from edgeviewer.gui.theme import Theme

# After Okabe and Ito's colour-blind safe set; they hold up on light and dark.
_SERIES = ("#2F7DD1", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#8C6BD8", "#999933")


def series_colour(index: int) -> str:
    return _SERIES[index % len(_SERIES)]


class Plot(pyqtgraph.PlotWidget):  # type: ignore[misc]
    def __init__(self, theme: Theme, across: str, up: str) -> None:
        super().__init__(enableMenu=False)
        self._theme = theme
        self.titles = {"bottom": across, "left": up}
        self.setAccessibleName(f"{up} against {across}")
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setMouseEnabled(False, False)
        self.hideButtons()
        self.setAntialiasing(True)
        self.showGrid(y=True, alpha=0.25)
        self.getPlotItem().layout.setContentsMargins(2, 10, 14, 2)
        for side in self.titles:
            self.getAxis(side).enableAutoSIPrefix(False)
            self.getAxis(side).setStyle(maxTickLevel=0, tickLength=0, hideOverlappingLabels=False)
        theme.changed.connect(self.restyle)
        self.restyle()

    def restyle(self) -> None:
        colours = self._theme.colours
        self.setBackground(colours.panel)
        for side, title in self.titles.items():
            axis = self.getAxis(side)
            axis.setPen(colours.border)
            axis.setTickPen(colours.muted)
            axis.setTextPen(colours.muted)
            axis.setLabel(title)
