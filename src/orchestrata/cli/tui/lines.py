"""A long page that lays out only the lines that are in sight."""

from collections.abc import Iterable
from typing import ClassVar, NamedTuple

from textual.binding import Binding, BindingType
from textual.cache import LRUCache
from textual.content import Content
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.style import Style
from textual.visual import Visual

BAR = "│ "


class Line(NamedTuple):
    """`text` wraps beside its `margin`, so that nothing hides beyond the edge.

    A margin that is a `BAR` goes down all of its rows.
    """

    text: Content = Content()
    margin: Content = Content()
    ground: str = ""


class Lines(ScrollView, can_focus=True):
    """One that `follows` stays at its end, until the user scrolls away."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j", "scroll_down", show=False),
        Binding("k", "scroll_up", show=False),
        Binding("space", "page_down", show=False),
    ]
    ALLOW_SELECT = False

    def __init__(self, id: str, *, follows: bool = False) -> None:
        super().__init__(id=id)
        self.lines: list[Line] = []
        self._follows = follows
        self._width = 0
        self._heights: dict[int, int] = {}
        self._rows: list[tuple[Line, int]] = []
        self._strips: LRUCache[int, list[Strip]] = LRUCache(500)

    @property
    def is_at_end(self) -> bool:
        return self.scroll_target_y >= self.max_scroll_y

    def show(self, lines: Iterable[Line], *, afresh: bool = False) -> None:
        # The old lines stay alive until the new are laid out, so that no `id` is used twice.
        old, self.lines = self.lines, list(lines)
        if old != self.lines or afresh:
            self._lay_out(afresh)
        else:
            self.lines = old

    def on_resize(self) -> None:
        if self.scrollable_content_region.width not in (0, self._width):
            self._heights = {}
            self._lay_out(afresh=not self._width)

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._strips.clear()

    def render_line(self, y: int) -> Strip:
        place = self.scroll_offset.y + y
        if place >= len(self._rows):
            return Strip.blank(self._width, self.visual_style.rich_style)
        line, row = self._rows[place]
        if (strips := self._strips.get(id(line))) is None:
            strips = self._strips[id(line)] = self._drawn(line)
        return strips[row]

    def _lay_out(self, afresh: bool) -> None:
        at_end = self.is_at_end
        self._width = self.scrollable_content_region.width
        self._strips.clear()
        lines = self.lines if self._width else []
        self._heights = {id(x): self._heights.get(id(x)) or self._height(x) for x in lines}
        self._rows = [(line, row) for line in lines for row in range(self._heights[id(line)])]
        self.virtual_size = Size(self._width, len(self._rows))
        if self._follows and (at_end or afresh):
            self.scroll_end(animate=False, immediate=True, x_axis=False)
        elif afresh:
            self.scroll_home(animate=False, immediate=True)
        self.refresh()

    def _room(self, line: Line) -> int:
        return max(self._width - line.margin.cell_length, 8)

    def _height(self, line: Line) -> int:
        if line.text.cell_length <= self._room(line):
            return 1
        return line.text.get_height({}, self._room(line))

    def _drawn(self, line: Line) -> list[Strip]:
        style = self.visual_style + (self._get_style(line.ground) if line.ground else Style())
        indent, height = line.margin.cell_length, self._heights[id(line)]

        def strips(text: Content, width: int) -> list[Strip]:
            drawn = Visual.to_strips(self, text, width, None, style, apply_selection=False)
            drawn += [Strip([])] * (height - len(drawn))
            return [each.adjust_cell_length(width, style.rich_style) for each in drawn]

        texts = strips(line.text, self._room(line))
        margins = strips(line.margin, indent) if indent else [Strip([])] * len(texts)
        if line.margin.plain.endswith(BAR):
            margins = margins[:1] * len(texts)
        return [Strip.join(pair) for pair in zip(margins, texts, strict=False)]
