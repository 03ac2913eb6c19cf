"""The user's package mirrors and certificates, rewritten for a sandbox without any credential."""

import configparser
import contextlib
import json
import os
import re
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from msgspec import Struct

from orchestrata.domain.errors import UsageError
from orchestrata.sandbox.profile import RUN_FOLDER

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
_PIP_KEYS = ("index-url", "extra-index-url", "trusted-host", "cert")
_LINE_KEYS = re.compile(r"\s*((@[\w.-]+:)?registry|cafile|GO(PROXY|SUMDB|NOSUMDB|PRIVATE))\s*=")
_TOML_KEYS = {
    *("source", "registries", "http", "registry", "replace-with", "index", "cainfo"),
    *("index-url", "extra-index-url", "native-tls", "system-certs", "url", "name", "default"),
}
_TOML_NAMED_TABLES = ("source", "registries")
_CREDENTIALS = re.compile(r"(?<=://)[^/\s\"'<]*@")
_URL_HOST = re.compile(r"(https?)://(\[[^\]]+\]|[\w.-]+)(?::(\d+))?")
_CERTIFICATE_PATH = re.compile(r"""\b(?:cert|cafile|cainfo)"?\s*=\s*"?(/[^\n",}]*)""")


class Mirrors(Struct, frozen=True):
    env: dict[str, str]
    files: dict[Path, bytes]
    certificates: tuple[Path, ...]
    hosts: tuple[str, ...]


def find_mirrors(env: Mapping[str, str], user_home: Path, home: Path) -> Mirrors:
    settings = Path(env.get("XDG_CONFIG_HOME") or user_home / ".config")
    cargo = Path(env.get("CARGO_HOME") or user_home / ".cargo")
    npmrc, go = RUN_FOLDER / "npmrc", RUN_FOLDER / "go.env"
    pip = [Path("/etc/pip.conf"), user_home / ".pip/pip.conf", settings / "pip/pip.conf"]
    texts = {
        Path("/etc/pip.conf"): _read(_pip, *pip),
        Path("/etc/uv/uv.toml"): _read(_toml, Path("/etc/uv/uv.toml"), settings / "uv/uv.toml"),
        npmrc: _read(_lines, Path("/etc/npmrc"), user_home / ".npmrc"),
        go: _read(_lines, settings / "go/env"),
        # Cargo looks in every folder above the project.
        Path("/.cargo/config.toml"): _read(_toml, cargo / "config", cargo / "config.toml"),
        home / ".m2/settings.xml": _read(_maven, user_home / ".m2/settings.xml"),
    }
    texts = {path: _CREDENTIALS.sub("", text) for path, text in texts.items() if text}
    variables = {name: _CREDENTIALS.sub("", env[name]) for name in MIRROR_VARIABLES if name in env}
    everything = "\n".join([*texts.values(), *variables.values()])
    certificates = [env[name] for name in _CERTIFICATES if os.path.isabs(env.get(name, ""))]
    certificates += [path.strip() for path in _CERTIFICATE_PATH.findall(everything)]
    pointers = {"npm_config_userconfig": npmrc, "GOENV": go}
    return Mirrors(
        variables | {name: str(path) for name, path in pointers.items() if path in texts},
        {path: text.encode() for path, text in texts.items()},
        tuple(map(Path, certificates)),
        tuple(
            f"{host}:{port or (443 if scheme == 'https' else 80)}"
            for scheme, host, port in _URL_HOST.findall(everything)
        ),
    )


def scrubbed_settings(prefix: Path) -> dict[str, bytes]:
    """The settings files inside one install, by name, to lay over them: they may hold a token."""
    rewrites = {"pip.conf": _pip, "etc/npmrc": _lines, "conf/settings.xml": _maven}
    return {
        name: _CREDENTIALS.sub("", _read(rewrite, prefix / name)).encode()
        or b"<settings/>" * (rewrite is _maven)
        for name, rewrite in rewrites.items()
        if os.path.isfile(prefix / name)
    }


def _read(rewrite: Callable[[list[str]], str], *files: Path) -> str:
    """Later files override earlier ones."""
    texts = []
    for file in files:
        with contextlib.suppress(OSError):
            texts.append(file.read_text("utf-8-sig", "replace"))
    try:
        return rewrite(texts) if texts else ""
    except (configparser.Error, ValueError, ElementTree.ParseError) as error:
        names = " or ".join(str(file) for file in files if os.path.exists(file))
        raise UsageError(f"{names} does not parse.", "Mend it: it may name your mirror.") from error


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
    settings = ElementTree.Element("settings")
    mirrors = ElementTree.SubElement(settings, "mirrors")
    for found in ElementTree.fromstring(texts[0].lstrip()).iterfind("{*}mirrors/{*}mirror"):
        mirror = ElementTree.SubElement(mirrors, "mirror")
        for key in ("id", "url", "mirrorOf", "blocked"):
            if (text := found.findtext(f"{{*}}{key}")) is not None:
                ElementTree.SubElement(mirror, key).text = text
    return ElementTree.tostring(settings, encoding="unicode") if len(mirrors) else ""
