"""A worker's workspace, as the coordinator has it: trees that came as checked git objects."""

from orchestrata.domain.errors import Blocked
from orchestrata.domain.text import head, one_line
from orchestrata.domain.threads import off_loop
from orchestrata.fleet.shipping import Shipping
from orchestrata.fleet.wire.messages import BringIn, Bundle, Snapshot, Work
from orchestrata.fleet.wire.peer import Peer
from orchestrata.kernel.job import Job
from orchestrata.workspace.base import Collected
from orchestrata.workspace.git import GitError

_NAME_CHARS = 4_200


class RemoteWorkspace:
    def __init__(self, job: Job, base: str, peer: Peer, shipping: Shipping) -> None:
        self._job = job
        self._base = base
        self._peer = peer
        self._shipping = shipping
        self._latest: tuple[str, ...] = ()

    async def snapshot(self) -> str:
        return (await self.take(await self._peer.call(Snapshot(), Work))).tree

    async def bring_in(self, old: str, new: str) -> None:
        self._shipping.offered |= {old, new}
        await self._peer.call(BringIn(old, new), None)

    async def take(self, work: Work) -> Collected:
        """Only its trees count. The commit that is judged is one of our own, on our base."""
        repository, base = self._job.repository, self._base
        commits = tuple(filter(None, (work.commit, work.aside)))
        change = work.commit or base
        try:
            if commits:
                wanted = Bundle("", commits, (*self._latest, base), ())
                await self._shipping.fetch(wanted, trusted=False)
            names = (f"{each}^{{commit}}^{{tree}}" for each in (change, work.aside or change))
            tree, whole = (await off_loop(repository.git.text, "rev-parse", *names)).split()
        except GitError as error:
            problem = one_line(error.stderr, 500)
            raise Blocked(f"{self._peer.name} sent work that git refuses: {problem}") from error
        if repository.lfs and commits:
            changes = await off_loop(repository.changes, base, whole)
            blobs = [each.new_blob for each in changes if each.new_mode.startswith("100")]
            await self._shipping.fetch_large("", blobs, self._job.limits.disk)
        self._latest = commits or self._latest
        left_out = tuple(head(name, _NAME_CHARS) for name in work.left_out)
        return Collected(tree, whole, (work.aside,) if work.aside else (), left_out)
