# Sourced by the other scripts. It installs only what is missing, and says so first.

cd "$(dirname "${BASH_SOURCE[0]}")/.."

say() { printf '%s\n' "$*" >&2; }

install_packages() {
    if ! command -v apt-get >/dev/null; then
        say "This needs the system packages that Debian calls: $*"
        say "Install them (with dnf install, pacman -S or zypper install), and run this again."
        exit 2
    fi
    local sudo=
    [ "$(id -u)" = 0 ] || sudo=sudo
    say "Installing $*: $sudo apt-get install $*"
    $sudo apt-get update -qq >&2 || true
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$@" >&2
}

find_python() {
    local name
    for name in python3 python3.14 python3.13 python3.12 python3.11; do
        if "$name" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$name"
            return
        fi
    done
    say "Orchestrata needs Python 3.11 or later."
    exit 2
}

# Arguments: a name for this set of packages, then what to give pip beyond the project itself.
ensure_venv() {
    local stamp=".venv/installed-$1" wanted python
    shift
    wanted="$PWD $(cat pyproject.toml requirements-dev.txt | cksum)"
    [ "$(cat "$stamp" 2>/dev/null)" != "$wanted" ] || return 0
    say "Installing Orchestrata into .venv"
    if [ ! -x .venv/bin/pip ]; then
        python=$(find_python)
        "$python" -c 'import ensurepip' 2>/dev/null || install_packages "$python-venv"
        "$python" -m venv .venv
    fi
    .venv/bin/python -m pip install --quiet --disable-pip-version-check --editable . "$@" >&2
    echo "$wanted" >"$stamp"
}

ensure_system_programs() {
    if ! command -v bwrap >/dev/null || ! command -v swipl >/dev/null; then
        (cd / && "$OLDPWD/.venv/bin/orchestrata" doctor --fix >&2)
    fi
}

# Arguments: a folder under .tools, then exact npm packages.
ensure_npm_packages() {
    local folder=".tools/$1"
    shift
    [ "$(cat "$folder/installed" 2>/dev/null)" != "$*" ] || return 0
    command -v node >/dev/null && command -v npm >/dev/null || install_packages nodejs npm
    say "Installing $* into $folder"
    rm -rf "$folder"
    mkdir -p "$folder"
    npm install --prefix "$folder" --no-package-lock --no-audit --no-fund --ignore-scripts "$@" >&2
    # Claude Code's package puts its platform's binary in place with this script.
    local script="$folder/node_modules/@anthropic-ai/claude-code/install.cjs"
    [ ! -f "$script" ] || node "$script" >&2
    echo "$*" >"$folder/installed"
}

ensure_harnesses() {
    ensure_npm_packages harnesses @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.4
}
