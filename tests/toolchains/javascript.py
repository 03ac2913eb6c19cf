"""Node as nvm lays it out, with npm's and pnpm's installs."""

import json

from toolchains.project import SECRET, Project, put_on_path, shell, tarball

from support.tools import copy, node_prefix, tool

NODE = ".nvm/versions/node/v24"
NPMRC = f"//mirror.example/:_authToken={SECRET}\n"
DECOYS = {".npmrc": NPMRC, f"{NODE}/etc/npmrc": NPMRC, ".npm/_logs/debug.log": SECRET}
SOURCE = "exports.add = (a, b) => a + b;\n"
WHOAMI = "node -p process.execPath"


def install_node(user):
    for part in ("bin", "lib"):
        copy(node_prefix() / part, user.home / NODE / part)
    (user.home / NODE / "include").mkdir()
    (user.bin / "node").unlink()
    put_on_path(user, f"{NODE}/bin")


def _test(module, call):
    return f'test("it", () => {{ if (require("{module}").{call} !== 4) throw Error("wrong") }});'


def _extend(source, module, test_file):
    return f"""echo 'exports.double = a => 2 * a;' >> {source}
        echo '{_test(module, "double(2)")}' > {test_file}"""


def npm(user):
    install_node(user)
    scripts = {"test": "vitest run --globals && jest"}
    user.commit(
        {
            ".gitignore": "node_modules\n",
            "package.json": json.dumps({"scripts": scripts}),
            "calc.js": SOURCE,
            "add.test.js": _test("./calc.js", "add(1, 3)"),
        }
    )
    copy(tool("runners/node_modules"), user.repo / "node_modules")
    # A file of its own, as the others are hard links into the tools.
    program = user.repo / "node_modules/jest/bin/jest.js"
    text = program.read_text()
    program.unlink()
    user.write({program: text})
    extend = _extend("calc.js", "./calc.js", "double.test.js")
    cached = str(program.relative_to(user.home))
    return Project("npm test", "calc.js", extend, WHOAMI, DECOYS, cached, ("jest", "vitest"))


RUNNER = """#!/usr/bin/env node
globalThis.test = (_, body) => body();
for (const file of process.argv.slice(2)) require(process.cwd() + "/" + file);
"""


def pnpm(user):
    """A workspace, where the tests reach the code through a link in `node_modules`."""
    install_node(user)
    copy(tool("pnpm/node_modules/pnpm/pnpm"), user.home / ".local/share/pnpm/bin/pnpm")
    user.env["PNPM_HOME"] = str(user.home / ".local/share/pnpm")
    put_on_path(user, ".local/share/pnpm/bin")
    runner = json.dumps({"name": "runner", "version": "1.0.0", "bin": "run.js"})
    archive = user.folder / "runner.tgz"
    archive.write_bytes(tarball({"package/package.json": runner, "package/run.js": RUNNER}))
    needs = {"calc": "workspace:*", "runner": f"file:{archive}"}
    app = {"name": "app", "scripts": {"test": "runner *.test.js"}, "dependencies": needs}
    user.commit(
        {
            ".gitignore": "node_modules\n",
            "package.json": json.dumps({"scripts": {"test": "pnpm -r test"}}),
            "pnpm-workspace.yaml": "packages: [app, calc]\n",
            "calc/package.json": json.dumps({"name": "calc", "version": "1.0.0"}),
            "calc/index.js": SOURCE,
            "app/package.json": json.dumps(app),
            "app/add.test.js": _test("calc", "add(1, 3)"),
        }
    )
    shell(user, "pnpm install --offline; git add -A; git commit -qm Lock")
    archive.unlink()
    extend = _extend("calc/index.js", "calc", "app/double.test.js")
    decoys = DECOYS | {".config/pnpm/auth.ini": NPMRC}
    cached = "project/node_modules/.pnpm/runner*/node_modules/runner/run.js"
    return Project("pnpm test", "calc/index.js", extend, WHOAMI, decoys, cached, ())
