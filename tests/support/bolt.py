"""A real Bolt server on loopback: ArcadeDB, whose wheel brings its own Java."""

import contextlib
import importlib.util
import subprocess
from pathlib import Path

import neo4j

from support.ports import reserved_port
from support.user import eventually

PASSWORD = "bolt-password-0123456789"
_HOME = Path(importlib.util.find_spec("arcadedb_embedded").origin).parent


class BoltServer:
    def __init__(self, folder):
        self.folder, self.port, self._process = folder, reserved_port(), None
        self.url = f"bolt://127.0.0.1:{self.port}"
        self.settings = {"url": self.url, "user": "root", "password": "$BOLT", "database": "graph"}

    def start(self):
        settings = {
            "server.rootPath": self.folder,
            "server.rootPassword": PASSWORD,
            "server.defaultDatabases": "graph[root]",
            "server.plugins": "Bolt:com.arcadedb.bolt.BoltProtocolPlugin",
            "server.httpIncomingHost": "127.0.0.1",
            "server.httpIncomingPort": reserved_port(),
            "bolt.host": "127.0.0.1",
            "bolt.port": self.port,
        }
        (self.folder / "config").mkdir(parents=True, exist_ok=True)
        with open(self.folder / "log.txt", "w") as log:
            self._process = subprocess.Popen(
                [
                    *(_HOME / "jre/bin/java", "-Xmx512m", "-XX:TieredStopAtLevel=1"),
                    *("-XX:+UseSerialGC", "-XX:-UsePerfData", "-cp", f"{_HOME}/jars/*"),
                    *(f"-Darcadedb.{name}={value}" for name, value in settings.items()),
                    "com.arcadedb.server.ArcadeDBServer",
                ],
                cwd=self.folder,
                env={},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        eventually(self._is_up)

    def _is_up(self):
        assert self._process.poll() is None, (self.folder / "log.txt").read_text()
        with contextlib.suppress(neo4j.exceptions.DriverError, neo4j.exceptions.Neo4jError):
            return self.rows("RETURN 1 AS one")

    def rows(self, cypher, **parameters):
        with (
            neo4j.GraphDatabase.driver(self.url, auth=("root", PASSWORD)) as driver,
            driver.session(database="graph") as session,
        ):
            return session.run(cypher, parameters).values()

    def stop(self):
        if self._process:
            self._process.kill()
            self._process.wait()
