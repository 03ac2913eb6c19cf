"""What the user does to tasks. The daemon says which actions apply, and has the last word."""

import contextlib
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, ClassVar

import msgspec
from textual import work
from textual.app import SystemCommand
from textual.binding import BindingType
from textual.screen import Screen

from orchestrata.cli.render import standing
from orchestrata.cli.tui import keys, looks, pages
from orchestrata.cli.tui.dialogs import Dialog, Menu, OfferDialog
from orchestrata.cli.tui.following import Following
from orchestrata.cli.tui.forms import AssignForm, CardForm, IntentForm, OfferForm
from orchestrata.domain.records import Task
from orchestrata.domain.requests import Params
from orchestrata.domain.text import one_line, printable
from orchestrata.domain.views import Agents, Offer


class Console(Following):
    BINDINGS: ClassVar[list[BindingType]] = keys.in_order(keys.ACTIONS)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Our keys are off in a dialog. In the search box, all but Escape are."""
        is_ours = action in {each.partition("(")[0] for each in keys.ACTIONS.values()}
        is_typing = self.focused is self.search and action != "back"
        return not (is_ours and (self.screen.is_modal or is_typing))

    def action_leave(self) -> None:
        self.exit()

    def draw_bars(self) -> None:
        super().draw_bars()
        offers = [(key, offer.label, f"offer('{key}')") for key, offer in self._by_key().items()]
        if self.place == "board" and self.board.moves and not self.opened:
            offers += [("m", "Move", "move"), ("g", "Assign", "assign")]
        self.offers.update(keys.bar(offers, ""))
        hints = [("esc", "back", "back")] if self.opened else [("n", "new", "new")]
        hints += [("?", "keys", "help"), ("q", "quit", "leave")]
        self.hints.update(keys.bar(hints, looks.MUTED))

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        if not screen.is_modal:
            for offer in self.detail.offers:
                yield SystemCommand(offer.label, "The chosen task", partial(self.take, offer))
        yield SystemCommand("Quit", "Tasks go on", self.exit)

    async def action_offer(self, key: str) -> None:
        await self._catch_up()
        if offer := self._by_key().get(key):
            await self.take(offer)

    async def action_shift(self, step: int) -> None:
        await self._catch_up()
        if self.place == "board" and not self.opened and (offer := self.board.move_by(step)):
            await self.take(offer)

    async def action_move(self) -> None:
        await self._catch_up()
        if self.place == "board" and not self.opened and (moves := [*self.board.moves.values()]):
            menu = Menu("Move the card", (looks.title(offer.label) for offer in moves))

            async def picked(place: int | None) -> None:
                if place is not None:
                    await self.take(moves[place])

            await self.push_screen(menu, picked)

    async def action_help(self) -> None:
        await self.push_screen(Menu("Keys", keys.help_lines()))

    @work(exclusive=True, group="expand")
    async def action_expand(self) -> None:
        with self.reporting():
            await self.detail.show_more()

    async def action_new(self) -> None:
        with self.reporting():
            agents = await self.client.call("agent.list", Params(), Agents)
            if self.place == "board":
                await self.push_screen(Dialog(self._call, CardForm(agents)))
            else:
                paths = await self.client.call("session.uncommitted", Params(), list[str])
                await self.push_screen(Dialog(self._call, IntentForm(agents, paths)))

    async def action_assign(self) -> None:
        await self._catch_up()
        if (view := self.detail.view) and view.task.column:
            with self.reporting():
                agents = await self.client.call("agent.list", Params(), Agents)
                await self.push_screen(Dialog(self._call, AssignForm(agents, view.row)))

    async def take(self, offer: Offer) -> None:
        """Open the offer's dialog. A commit is approved only while its diff is on the screen."""
        detail, view = self.detail, self.detail.view
        if view is None or offer.params.get("task", view.task.id) != view.task.id:
            return
        if "commit" in offer.params and offer.params["commit"] != detail.shown_commit:
            if not detail.display:
                self.open_task(view.task.id)
            self.action_tab("review")
            self.notify("Read the change first. Then press a.")
            return
        about = [
            line
            for need in view.needs
            if need.id == offer.params.get("approval")
            or (need.kind != "approval" and offer.name == "respond")
            for line in pages.of_need(need)
        ]
        if offer.name == "approve_spec" and detail.card:
            about += pages.of_spec(detail.card)
        elif offer.name == "approve" and view.task.waiting_for == "plan":
            about += pages.of_roadmap(view.task)
        await self.push_screen(OfferDialog(self._call, OfferForm(offer, view.task.title, about)))

    async def _catch_up(self) -> None:
        """A key that comes right after a move of the cursor is for the task now under it."""
        self.arrange()
        if self.detail.view is None:
            with self.reporting():
                await self.detail.load()

    def _by_key(self) -> dict[str, Offer]:
        known = (offer for offer in self.detail.offers if offer.name in keys.OFFER_KEYS)
        found: dict[str, Offer] = {}
        for offer in known:
            found.setdefault(keys.OFFER_KEYS[offer.name], offer)
        return found

    async def _call(self, method: str, params: Mapping[str, Any], code: str | None) -> None:
        """On a connection of its own, since a landing may run checks for minutes."""
        async with self.connect() as client:
            result = await client.call(method, params, dict[str, Any], code=code)
        self.stale()
        with contextlib.suppress(msgspec.ValidationError):
            self._tell(method, msgspec.convert(result, Task))

    def _tell(self, method: str, task: Task) -> None:
        if method == "task.create":
            self.search.value = ""
            self.tasks.search("")
            self.action_go("tasks")
            self.open_task(task.id)
        elif method == "board.create":
            self.board.followed = task.id
        elif method not in ("board.move", "board.assign"):
            said = f"{one_line(task.title, 60)}: {standing(task)}"
            self.notify(printable(said), markup=False)
