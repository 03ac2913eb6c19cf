"""A fleet on one machine: each worker has a home of its own, and shares only Redis."""

import json
import shutil
import signal

from support.user import User, eventually

SECRET = "the-secret-of-the-fleet-0123"


def join(user, redis, lease="5s", secret=SECRET):
    user.env["FLEET_SECRET"] = secret
    user.configure(redis={"url": redis.url}, fleet={"secret": "$FLEET_SECRET", "lease": lease})


class Machine(User):
    """It has no checkout. Give it agents, and then `work`."""

    def __init__(self, folder, redis, **fleet):
        super().__init__(folder)
        shutil.rmtree(self.repo)
        self.name, self.repo, self.process = folder.name, self.home, None
        join(self, redis, **fleet)

    def work(self, *arguments, wait=True):
        with (self.folder / "log").open("a") as log:
            command = ("worker", "--name", self.name, "--json", *arguments)
            self.process = self.start(*command, stderr=log)
        return self.ready() if wait else self

    def ready(self):
        assert json.loads(self.process.stdout.readline() or "null"), self.log
        return self

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def logs(self, text):
        eventually(lambda: text in self.log)

    def end(self, how=signal.SIGKILL):
        self.process.send_signal(how)
        self.process.communicate(timeout=60)
        return self.process.returncode
