"""The user's package mirrors and certificates, rewritten for a sandbox without any credential."""

import configparser
import contextlib
import functools
import json
import os
import re
import shlex
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct

from orchestrata.config.system import RUN_FOLDER

_CERTIFICATES = (
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO"),
    *("NODE_EXTRA_CA_CERTS", "PIP_CERT", "CARGO_HTTP_CAINFO", "npm_config_cafile"),
)
MIRROR_VARIABLES = (
    *("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_TRUSTED_HOST", "UV_INDEX", "UV_INDEX_URL"),
    *("UV_DEFAULT_INDEX", "UV_EXTRA_INDEX_URL", "UV_NATIVE_TLS", "UV_SYSTEM_CERTS"),
    *("npm_config_registry", "NPM_CONFIG_REGISTRY", "YARN_REGISTRY", "YARN_NPM_REGISTRY_SERVER"),
    *("COREPACK_NPM_REGISTRY", "GOPROXY", "GOSUMDB", "GONOSUMDB", "GOPRIVATE", *_CERTIFICATES),
)
_POINTERS = {"npm_config_userconfig": RUN_FOLDER / "npmrc", "GOENV": RUN_FOLDER / "go.env"}
_NO_PASSWORD = (
    "Your mirror's password or token is never passed in. If it needs one, install the packages "
    "yourself and drop `setup`."
)
_ACTIVATION = re.compile(r"(pre|post)(de)?activate|activate(\.(fish|csh|nu))?")
_ACTIVATE = 'export VIRTUAL_ENV={}\nexport PATH="$VIRTUAL_ENV/bin:$PATH"\ndeactivate() {{ :; }}\n'
_PIP_KEYS = ("index-url", "extra-index-url", "trusted-host", "cert")
_LINE_KEYS = re.compile(
    r"\s*((@[\w.-]+:)?registry|cafile|GO(PROXY|SUMDB|NOSUMDB|PRIVATE|TOOLCHAIN)"
    r"|CC|CXX|CGO_ENABLED)\s*="
)
_TOML_KEYS = {
    *("source", "registries", "http", "registry", "replace-with", "index", "cainfo"),
    *("index-url", "extra-index-url", "native-tls", "system-certs", "url", "name", "default"),
}
_TOML_NAMED_TABLES = ("source", "registries")
_CREDENTIALS = re.compile(r"(?<=://)[^/\s<]*@")
_URL = re.compile(r"\w+://[^\s\"<,|]+")
# Some registries take a token as a part of the path, so only one made of words is known to be safe.
_PLAIN_URL = re.compile(r"\w+://[\w.:\[\]-]*(/[a-z+_.-]{0,24}\d?)*")
_LONG_WORD = re.compile(r"(?<=[/=])[\w-]{12,}(?=[/&]|$)")
_URL_HOST = re.compile(r"(https?)://(\[[^\]]+\]|[\w.-]+)(?::(\d+))?")
_CERTIFICATE_PATH = re.compile(r"""\b(?:cert|cafile|cainfo)"?\s*=\s*"?(/[^\n",}]*)""")


class Settings(Struct, frozen=True):
    env: dict[str, str]
    files: dict[Path, bytes]


class Mirrors(Struct, frozen=True):
    """`whole` is for `setup`. `plain` is for all else, and lacks what may hold one of `tokens`.

    `caveats` say what could not be passed on.
    """

    whole: Settings
    plain: Settings
    tokens: tuple[str, ...]
    certificates: tuple[Path, ...]
    hosts: tuple[str, ...]
    caveats: tuple[str, ...]


def find_mirrors(env: Mapping[str, str], user_home: Path, home: Path) -> Mirrors:
    settings = Path(env.get("XDG_CONFIG_HOME") or user_home / ".config")
    cargo = Path(env.get("CARGO_HOME") or user_home / ".cargo")
    pip = [Path("/etc/pip.conf"), user_home / ".pip/pip.conf", settings / "pip/pip.conf"]
    caveats: list[str] = []
    read = functools.partial(_read, caveats)
    texts = {
        Path("/etc/pip.conf"): read(_pip, *pip),
        Path("/etc/uv/uv.toml"): read(_toml, Path("/etc/uv/uv.toml"), settings / "uv/uv.toml"),
        _POINTERS["npm_config_userconfig"]: read(_lines, Path("/etc/npmrc"), user_home / ".npmrc"),
        _POINTERS["GOENV"]: read(_lines, settings / "go/env"),
        # Cargo looks in every folder above the project.
        Path("/.cargo/config.toml"): read(_toml, cargo / "config", cargo / "config.toml"),
        home / ".m2/settings.xml": read(_maven, user_home / ".m2/settings.xml"),
    }
    texts = {path: text for path, text in texts.items() if text}
    variables = {name: env[name] for name in MIRROR_VARIABLES if name in env}
    everything = _CREDENTIALS.sub("", "\n".join([*texts.values(), *variables.values()]))
    certificates = [env[name] for name in _CERTIFICATES if os.path.isabs(env.get(name, ""))]
    certificates += [path.strip() for path in _CERTIFICATE_PATH.findall(everything)]
    hosts = [
        f"{host}:{port or (443 if scheme == 'https' else 80)}"
        for scheme, host, port in _URL_HOST.findall(everything)
    ]
    caveats += [_NO_PASSWORD] * bool(hosts)
    odd = [url for url in _URL.findall(everything) if not _PLAIN_URL.fullmatch(url)]
    return Mirrors(
        whole=_settings(variables, texts, lambda _: True),
        plain=_settings(variables, texts, _is_plain),
        tokens=tuple(word for url in odd for word in _LONG_WORD.findall(url)),
        certificates=tuple(map(Path, certificates)),
        hosts=tuple(hosts),
        caveats=tuple(caveats),
    )


def scrubbed_settings(prefix: Path, seen_at: Path) -> dict[str, bytes]:
    """The settings files inside one install, by name, to lay over them: they may hold a token."""
    rewrites = {"pip.conf": _pip, "etc/npmrc": _lines, "conf/settings.xml": _maven}
    scrubbed = {}
    for name, rewrite in rewrites.items():
        if os.path.isfile(prefix / name):
            text = _CREDENTIALS.sub("", _read([], rewrite, prefix / name))
            empty = "<settings/>" if rewrite is _maven else ""
            scrubbed[name] = (text if text and _is_plain(text) else empty).encode()
    if os.path.isfile(prefix / "pyvenv.cfg"):
        # People export their secrets from an environment's activation scripts.
        scrubbed |= {
            f"bin/{script.name}": b""
            for script in prefix.glob("bin/*activate*")
            if _ACTIVATION.fullmatch(script.name)
        }
        if "bin/activate" in scrubbed:
            where = shlex.quote(str(seen_at))
            scrubbed["bin/activate"] = os.fsencode(_ACTIVATE.format(where))
    elif os.path.isdir(prefix / "shims"):
        kept = filter(os.path.isfile, [*prefix.glob("credentials*"), prefix / "config.toml"])
        scrubbed |= {file.name: b"" for file in kept}
    return scrubbed


def _settings(
    variables: dict[str, str], texts: dict[Path, str], is_kept: Callable[[str], bool]
) -> Settings:
    env = {k: bare for k, v in variables.items() if is_kept(bare := _CREDENTIALS.sub("", v))}
    files = {k: bare.encode() for k, v in texts.items() if is_kept(bare := _CREDENTIALS.sub("", v))}
    return Settings(env | {name: str(p) for name, p in _POINTERS.items() if p in files}, files)


def _is_plain(text: str) -> bool:
    return all(map(_PLAIN_URL.fullmatch, _URL.findall(text)))


def _read(caveats: list[str], rewrite: Callable[[list[str]], str], *files: Path) -> str:
    """Later files override earlier ones."""
    texts = []
    for file in files:
        with contextlib.suppress(OSError):
            texts.append(file.read_text("utf-8-sig", "replace"))
    try:
        return rewrite(texts) if texts else ""
    except (configparser.Error, ValueError, SyntaxError):
        names = " or ".join(str(file) for file in files if os.path.exists(file))
        caveats.append(f"{names} does not parse, so any mirror that it names was not used.")
        return ""


def _pip(texts: list[str]) -> str:
    parser = configparser.RawConfigParser()
    for text in texts:
        parser.read_string(text)
    sections = [parser[name] for name in ("global", "install") if name in parser]
    values = {key.replace("_", "-"): value for each in sections for key, value in each.items()}
    kept = [f"{key} = {' '.join(values[key].split())}\n" for key in _PIP_KEYS if key in values]
    return "".join(["[global]\n", *kept]) if kept else ""


def _lines(texts: list[str]) -> str:
    return "".join(f"{line}\n" for t in texts for line in t.splitlines() if _LINE_KEYS.match(line))


def _toml(texts: list[str]) -> str:
    import tomllib

    merged = {key: value for text in texts for key, value in tomllib.loads(text).items()}
    return "".join(f"{pair}\n" for pair in _toml_pairs(merged, ""))


def _toml_pairs(table: dict[str, Any], name: str) -> list[str]:
    keys = [key for key in table if key in _TOML_KEYS or name in _TOML_NAMED_TABLES]
    return [f"{json.dumps(key)} = {_toml_value(table[key], key)}" for key in keys]


def _toml_value(value: object, name: str) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(_toml_pairs(value, name))}}}"
    if isinstance(value, list):
        return f"[{', '.join(_toml_value(item, name) for item in value)}]"
    return json.dumps(value, ensure_ascii=False)


def _maven(texts: list[str]) -> str:
    from xml.etree import ElementTree

    settings = ElementTree.Element("settings")
    mirrors = ElementTree.SubElement(settings, "mirrors")
    for found in ElementTree.fromstring(texts[0].lstrip()).iterfind("{*}mirrors/{*}mirror"):
        mirror = ElementTree.SubElement(mirrors, "mirror")
        for key in ("id", "url", "mirrorOf", "blocked"):
            if (text := found.findtext(f"{{*}}{key}")) is not None:
                ElementTree.SubElement(mirror, key).text = text
    return ElementTree.tostring(settings, encoding="unicode") if len(mirrors) else ""
