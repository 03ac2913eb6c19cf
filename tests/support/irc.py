"""Real IRC servers on free loopback ports, each with real services, and people to talk there.

ngIRCd has neither SASL nor account tags, and shows an account only in WHOIS. InspIRCd has both.
"""

import contextlib
import os
import signal
import socket
import subprocess
import threading

from support.ports import reserved_port
from support.redis import certify
from support.user import ROOT, eventually

INSTALL = ROOT / ".tools/irc/usr"
PASSWORD = "correct-horse-battery"

_NGIRCD = """
[Global]
Name = irc.test
Info = Test
Listen = 127.0.0.1
Ports = {port}
MotdPhrase = Test
ServerUID = 1000
ServerGID = 1000
[Limits]
MaxConnectionsIP = 0
MaxPenaltyTime = 0
[Options]
DNS = no
Ident = no
PAM = no
IncludeDir = {folder}/none
[SSL]
CertFile = {folder}/certificate.pem
KeyFile = {folder}/key.pem
DHFile = {folder}/dh.pem
Ports = {tls_port}
[Server]
Name = services.test
MyPassword = link
PeerPassword = link
ServiceMask = *Serv
"""
_INSPIRCD = """
<path moduledir="{install}/lib/inspircd/modules" datadir="{folder}" logdir="{folder}">
<server name="irc.test" description="Test" network="Test" id="001">
<sslprofile name="tls" provider="gnutls" certfile="{folder}/certificate.pem"
    keyfile="{folder}/key.pem" dhfile="{folder}/dh.pem">
<bind address="127.0.0.1" port="{port}" type="clients">
<bind address="127.0.0.1" port="{tls_port}" type="clients" sslprofile="tls">
<bind address="127.0.0.1" port="{link_port}" type="servers">
<connect allow="*" localmax="100" globalmax="100" resolvehostnames="no" useident="no"
    commandrate="1000000" threshold="1000000" recvq="1M">
<options casemapping="ascii">
<performance clonesonconnect="no">
<link name="services.test" ipaddr="127.0.0.1" port="{link_port}" allowmask="127.0.0.1"
    sendpass="link" recvpass="link">
<uline server="services.test">
<sasl target="services.test" requiressl="no">
<chanhistory prefixmsg="no">
""" + "".join(
    f'<module name="{name}">\n'
    for name in (
        *("cap", "sasl", "services_account", "spanningtree", "ssl_gnutls", "hidechans"),
        *("ircv3", "ircv3_accounttag", "ircv3_batch", "ircv3_servertime", "chanhistory"),
    )
)
_ANOPE = """
uplink {{ host = "127.0.0.1"; port = {link_port}; password = "link"; }}
serverinfo {{ name = "services.test"; description = "Test"; pid = "{folder}/pid"; motd = "none"; }}
module {{ name = "{protocol}"; }}
networkinfo {{ networkname = "Test"; nicklen = {nicklen}; userlen = 10; hostlen = 64;
    chanlen = 32; }}
options {{ casemap = "ascii"; readtimeout = 1s; warningtimeout = 4h; timeoutcheck = 3s; seed = 7; }}
log {{ target = "services.log"; other = "*"; servers = "*"; }}
service {{ nick = "NickServ"; user = "services"; host = "services.test"; gecos = "Accounts"; }}
module {{ name = "nickserv"; client = "NickServ"; forceemail = no; defaults = "ns_secure"; }}
module {{ name = "enc_sha256"; }}
module {{ name = "ns_register"; registration = "none"; }}
module {{ name = "ns_identify"; }}
command {{ service = "NickServ"; name = "REGISTER"; command = "nickserv/register"; }}
command {{ service = "NickServ"; name = "IDENTIFY"; command = "nickserv/identify"; }}
"""


class Network:
    """`kind` is ngircd or inspircd. Each of the `accounts` has the password `PASSWORD`."""

    def __init__(self, folder, kind, accounts):
        assert INSTALL.exists(), "run scripts/test, which unpacks the IRC servers"
        self.folder, self.kind = folder, kind
        self.ca_file = certify(folder)
        self.processes, self.people = [], []
        self.port, self.tls_port, link_port = (reserved_port() for _ in range(3))
        old = kind == "ngircd"
        values = {"folder": folder, "install": INSTALL, "port": self.port}
        values |= {"tls_port": self.tls_port, "link_port": self.port if old else link_port}
        values |= {"protocol": "ngircd" if old else "inspircd3", "nicklen": 9 if old else 30}
        sasl = "" if old else 'module { name = "m_sasl"; }\n'
        (folder / "none").mkdir()
        (folder / "ircd.conf").write_text((_NGIRCD if old else _INSPIRCD).format(**values))
        (folder / "anope.conf").write_text(_ANOPE.format(**values) + sasl)
        group = "genpkey -genparam -algorithm DH -pkeyopt group:ffdhe2048 -out dh.pem"
        subprocess.run(["openssl", *group.split()], cwd=folder, check=True, capture_output=True)
        self._accounts = accounts

    def __enter__(self):
        with contextlib.ExitStack() as undo:
            undo.push(self)
            self._start_server()
            undo.pop_all()
        return self

    def __exit__(self, *_):
        self.clear()
        for process in self.processes:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def settings(self, **more):
        """The `irc` section of a user who connects here."""
        server = f"127.0.0.1:{self.tls_port}"
        return {"server": server, "ca_file": str(self.ca_file), "pace": "1ms", **more}

    def person(self, nick, account=None, channel="#agents"):
        self.people.append(person := Person(self.port, nick))
        if account:
            person.send(f"PRIVMSG NickServ :IDENTIFY {account} {PASSWORD}")
            person.expect("Password accepted")
        if channel:
            person.join(channel)
        return person

    def clear(self):
        while self.people:
            self.people.pop().quit()

    def _start_server(self):
        configuration = f"--config={self.folder}/ircd.conf"
        if self.kind == "ngircd":
            self._start("ngircd", "--nodaemon", "--config", f"{self.folder}/ircd.conf")
        else:
            self._start("inspircd", "--nofork", "--nopid", configuration)
        eventually(self._is_listening)
        places = [f"--{name}dir={self.folder}" for name in ("conf", "db", "log")]
        modules = f"--modulesdir={INSTALL}/lib/anope"
        (self.folder / "runtime").mkdir()
        self._start("anope", "--nofork", "--config=anope.conf", modules, *places)
        people = [Person(self.port, name, wait=False) for name in self._accounts]
        for person in people:
            person.expect(" 001 ")
        first = people[0]
        eventually(lambda: first.ask("WHOIS NickServ", " 318 ") and first.heard("services.test"))
        for person in people:
            person.ask(f"PRIVMSG NickServ :REGISTER {PASSWORD}", "registered")
            person.quit()

    def _start(self, program, *arguments):
        """As an ordinary user, since none of them will run as root."""
        unprivileged = "bwrap --dev-bind / / --die-with-parent --unshare-user --uid 1000 --gid 1000"
        command = [*unprivileged.split(), INSTALL / "sbin" / program, *arguments]
        with (self.folder / f"{program}.out").open("w") as log:
            options = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self.processes.append(subprocess.Popen(command, start_new_session=True, **options))

    def _is_listening(self):
        assert self.processes[0].poll() is None, (self.folder / f"{self.kind}.out").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class Person:
    """`lines` holds all that the server has sent. `expect` goes through them in order."""

    def __init__(self, port, nick, wait=True):
        self.lines, self._read = [], 0
        self._socket = socket.create_connection(("127.0.0.1", port))
        self._reading = threading.Thread(target=self._listen, daemon=True)
        self._reading.start()
        self.send(f"NICK {nick}", "USER person 0 * :Person")
        if wait:
            self.expect(" 001 ")

    def send(self, *lines):
        self._socket.sendall("".join(f"{line}\r\n" for line in lines).encode())

    def join(self, channel):
        self.channel = channel
        self.ask(f"JOIN {channel}", " 366 ")

    def say(self, *texts):
        self.send(*(f"PRIVMSG {self.channel} :{text}" for text in texts))

    def ask(self, line, answer):
        self.send(line)
        return self.expect(answer)

    def expect(self, text):
        def found():
            while self._read < len(self.lines):
                self._read += 1
                if text in self.lines[self._read - 1]:
                    return self.lines[self._read - 1]
            return None

        try:
            return eventually(found, 60)
        except AssertionError:
            raise AssertionError(f"No {text!r} in:\n" + "\n".join(self.lines[-40:])) from None

    def heard(self, text):
        return [line for line in self.lines if text in line]

    def quit(self):
        with contextlib.suppress(OSError):
            self.send("QUIT")
        self._reading.join(10)
        self._socket.close()

    def _listen(self):
        with contextlib.suppress(OSError), self._socket.makefile("rb") as lines:
            for line in lines:
                if line.startswith(b"PING"):
                    self._socket.sendall(b"PONG" + line[4:])
                else:
                    self.lines.append(line.decode().removesuffix("\r\n"))


@contextlib.contextmanager
def bot_of(user):
    """`orchestrata irc`, once it is in the channel. It must end well, and `log` is its stderr."""
    bot = user.start("irc", "--json", cwd=user.home)
    try:
        assert bot.stdout.readline(), bot.stderr.read()
        yield bot
    finally:
        bot.terminate()
        bot.log = bot.communicate(timeout=30)[1]
    assert bot.returncode == 0 and "Traceback" not in bot.log, bot.log
