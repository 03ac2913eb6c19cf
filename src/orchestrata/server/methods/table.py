"""The table that each module of this package adds its methods to."""

from collections.abc import Callable

from orchestrata.domain.remote import Scope
from orchestrata.kernel.tools.registry import Handler, Registry
from orchestrata.server.caller import Caller


class Table(Registry[Caller]):
    def __init__(self) -> None:
        super().__init__()
        self.scopes: dict[str, Scope] = {}

    def add(
        self,
        name: str,
        serves: Callable[[Caller], bool] = lambda _: True,
        *,
        token: Scope | None = None,
    ) -> Callable[[Handler], Handler]:
        """`token` is the least that may call it. With none, it is served on the Unix socket only.

        Give none to a method that widens what runs may do, or takes a host path or an environment.
        Give "read" only if it changes, starts and spends nothing.
        """
        if token:
            self.scopes[name] = token
        return super().add(name, serves)


TABLE = Table()
