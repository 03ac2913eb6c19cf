"""A real Redis on a free loopback port, which keeps nothing on disk."""

import subprocess
import time
from pathlib import Path

from support.ports import reserved_port


def certify(folder):
    """A certificate for 127.0.0.1, with `key.pem` beside it."""
    certificate = folder / "certificate.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=redis"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-keyout", folder / "key.pem", "-out", certificate]
    command = ["openssl", *request.split(), *names, *files]
    subprocess.run(command, check=True, capture_output=True)
    return certificate


class RedisServer:
    """With `tls`, it serves only TLS, and `ca_file` is its certificate, made for 127.0.0.1."""

    def __init__(self, folder, password=None, tls=False, host="127.0.0.1"):
        self.host = host
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.password = password
        self.ca_file = certify(self.folder) if tls else None
        self.port = reserved_port(host)
        self.process = None

    @property
    def url(self):
        login = f":{self.password}@" if self.password else ""
        return f"{'rediss' if self.ca_file else 'redis'}://{login}{self.host}:{self.port}"

    def start(self):
        """After `stop`, it comes back empty on the same port."""
        options = {"bind": self.host, "port": self.port, "save": "", "dir": self.folder}
        if self.password:
            options["requirepass"] = self.password
        if self.ca_file:
            options |= {"port": 0, "tls-port": self.port, "tls-auth-clients": "no"}
            options |= {"tls-cert-file": self.ca_file, "tls-key-file": self.folder / "key.pem"}
        words = [word for name, value in options.items() for word in (f"--{name}", str(value))]
        log = self.folder / "redis.log"
        with log.open("w") as output:
            self.process = subprocess.Popen(["redis-server", *words], stdout=output, stderr=output)
        deadline = time.monotonic() + 30
        while "Ready to accept connections" not in log.read_text():
            assert self.process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.01)
        return self

    def stop(self):
        self.process.kill()
        self.process.wait()

    def call(self, *words):
        """What `redis-cli` prints for one command."""
        command = ["redis-cli", "-h", self.host, "-p", str(self.port), "--raw"]
        if self.password:
            command += ["--no-auth-warning", "-a", self.password]
        if self.ca_file:
            command += ["--tls", "--cacert", self.ca_file]
        done = subprocess.run([*command, *map(str, words)], capture_output=True, check=True)
        return done.stdout.decode(errors="replace").strip()

    __enter__ = start

    def __exit__(self, *_):
        self.stop()
