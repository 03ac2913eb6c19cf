"""Rust as rustup lays it out, Go, and Java with Maven as SDKMAN lays them out."""

import contextlib
import functools
import hashlib
import http.server
import json
import threading
import zipfile

from toolchains.project import SECRET, Project, put_on_path, shell, tarball

from support.tools import copy, tool, write


@contextlib.contextmanager
def serving(folder):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def _fetch_crate(user):
    """From a mirror that is gone by the time that the task runs."""
    manifest = '[package]\nname = "zero"\nversion = "1.0.0"\n'
    source = "pub const ZERO: i32 = 0;"
    crate = tarball({"zero-1.0.0/Cargo.toml": manifest, "zero-1.0.0/src/lib.rs": source})
    entry = {"name": "zero", "vers": "1.0.0", "deps": [], "features": {}}
    entry["cksum"] = hashlib.sha256(crate).hexdigest()
    with serving(mirror := user.folder / "mirror") as url:
        index = {"config.json": {"dl": f"{url}/{{crate}}.crate"}, "ze/ro/zero": entry}
        write(mirror, {name: json.dumps(value) for name, value in index.items()})
        (mirror / "zero.crate").write_bytes(crate)
        settings = f"""
            source.crates-io.replace-with = "mirror"
            source.mirror.registry = "sparse+{url}/"
            registry.token = "{SECRET}"
        """
        write(user.home, {".cargo/config.toml": settings})
        shell(user, "cargo fetch; git add Cargo.lock; git commit -qm Lock")
    return settings


def cargo(user):
    # Under a channel's name, such as `stable`, an older rustup would try to download it.
    name = "own"
    for part in ("bin", "lib"):
        copy(tool(f"rust/{part}"), user.home / ".rustup/toolchains" / name / part)
    settings = f'version = "12"\ndefault_toolchain = "{name}"\n[overrides]\n'
    write(user.home, {".rustup/settings.toml": settings})
    copy(tool("rustup"), user.home / ".cargo/bin")
    for proxy in ("cargo", "rustc", "rustdoc"):
        (user.home / ".cargo/bin" / proxy).symlink_to("rustup")
    put_on_path(user, ".cargo/bin")
    user.commit(
        {
            ".gitignore": "/target\n",
            "Cargo.toml": '[package]\nname = "calc"\nedition = "2021"\n[dependencies]\nzero = "1"',
            "src/lib.rs": "pub fn add(a: i32, b: i32) -> i32 { a + b + zero::ZERO }\n"
            "#[test] fn adds() { assert_eq!(add(1, 2), 3) }\n",
        }
    )
    decoys = {
        ".cargo/config.toml": _fetch_crate(user),
        ".cargo/credentials.toml": f'[registry]\ntoken = "{SECRET}"\n',
    }
    extend = """echo 'pub fn double(a: i32) -> i32 { 2 * a }
        #[test] fn doubles() { assert_eq!(double(2), 4) }' >> src/lib.rs"""
    cached = ".cargo/registry/src/*/zero-1.0.0/src/lib.rs"
    whoami = "rustc --print sysroot"
    return Project("cargo test", "src/lib.rs", extend, whoami, decoys, cached, ("cargo",))


def _go_test(name, call):
    test = f"func Test{name}(t *testing.T) {{ if {call} != 4 {{ t.Fail() }} }}"
    return f'package calc; import "testing"; {test}'


def go(user):
    copy(tool("go/go"), user.home / "sdk/go")
    put_on_path(user, "sdk/go/bin", "go/bin")
    module, versions = "module example.com/zero\n", user.folder / "mirror/example.com/zero/@v"
    write(versions, {"list": "v1.0.0", "v1.0.0.mod": module, "v1.0.0.info": '{"Version":"v1.0.0"}'})
    with zipfile.ZipFile(versions / "v1.0.0.zip", "w") as archive:
        archive.writestr("example.com/zero@v1.0.0/zero.go", "package zero; const Zero = 0")
    user.commit(
        {
            "go.mod": "module calc\ngo 1.26\nrequire example.com/zero v1.0.0\n",
            "calc.go": 'package calc\nimport "example.com/zero"\n'
            "func Add(a, b int) int { return a + b + zero.Zero }\n",
            "add_test.go": _go_test("Add", "Add(1, 3)"),
        }
    )
    mirror = {"GOPROXY": f"file://{user.folder}/mirror", "GOSUMDB": "off"}
    shell(user, "go mod tidy -modcacherw; git add -A; git commit -qm Lock", **mirror)
    extend = f"""echo 'func Double(a int) int {{ return 2 * a }}' >> calc.go
        echo '{_go_test("Double", "Double(2)")}' > double_test.go"""
    decoys = {
        ".config/go/env": f"GOPROXY=https://me:{SECRET}@mirror.example\n",
        ".cache/go-build/other-project": SECRET,
        "go/src/other-project/main.go": SECRET,
    }
    # Each sandbox would compile the standard library afresh. These flags halve the time for that,
    # and it is done once here, for the checks to copy into their own cache.
    flags, compiled = "-gcflags='all=-N -l -dwarf=false'", user.home / "sdk/go/pkg/compiled"
    shell(user, f"go build {flags} testing testing/internal/testdeps", GOCACHE=str(compiled))
    check = f"mkdir -p ~/.cache && cp -rT {compiled} ~/.cache/go-build"
    check += f" && go test -vet=off {flags} ./..."
    cached = "go/pkg/mod/example.com/zero@v1.0.0/zero.go"
    return Project(check, "calc.go", extend, "go env GOROOT", decoys, cached, ("go",))


def _pom(artifact, rest):
    names = f"<groupId>example</groupId><artifactId>{artifact}</artifactId><version>1</version>"
    return f"<project><modelVersion>4.0.0</modelVersion>{names}{rest}</project>"


def _java_test(name, call):
    return f"class {name} {{ public static void main(String[] a) {{ assert Calc.{call} == 4; }} }}"


def java(user):
    """Maven's plug-ins would need its registry, so it only resolves a parent from the cache."""
    candidates = user.home / ".sdkman/candidates"
    for name, source in {"java": "java/lib/jvm", "maven": "java/opt/maven"}.items():
        copy(tool(source), candidates / name / "1.0")
        (candidates / name / "current").symlink_to(candidates / name / "1.0")
        put_on_path(user, f".sdkman/candidates/{name}/current/bin")
    user.env["JAVA_HOME"] = str(candidates / "java/current")
    cached = ".m2/repository/example/parent/1/parent-1.pom"
    write(user.home, {cached: _pom("parent", "<packaging>pom</packaging>")})
    parent = "<groupId>example</groupId><artifactId>parent</artifactId><version>1</version>"
    user.commit(
        {
            ".gitignore": "target\n",
            "pom.xml": _pom("calc", f"<parent>{parent}</parent>"),
            "Calc.java": "class Calc {\nstatic int add(int a, int b) { return a + b; }\n}\n",
            "AddTest.java": _java_test("AddTest", "add(1, 3)"),
        }
    )
    extend = f"""sed -i '1a static int twice(int a) {{ return 2 * a; }}' Calc.java
        echo '{_java_test("TwiceTest", "twice(2)")}' > TwiceTest.java"""
    server = f"<server><id>own</id><password>{SECRET}</password></server>"
    settings = f"<settings><servers>{server}</servers></settings>"
    decoys = {
        ".m2/settings.xml": settings,
        ".m2/settings-security.xml": SECRET,
        ".sdkman/candidates/maven/1.0/conf/settings.xml": settings,
        ".gradle/gradle.properties": f"password={SECRET}\n",
    }
    check = "mvn -q validate && javac -d target *.java && for each in *Test.java; do"
    check += " java -ea -cp target ${each%.java} || exit; done"
    whoami = "java -XshowSettings:properties -version 2>&1 | sed -n 's/.*java.home = //p'"
    return Project(check, "Calc.java", extend, whoami, decoys, cached, ())
