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
    [ -n "${has_updated-}" ] || $sudo apt-get update -qq >&2 || true
    has_updated=yes
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$@" >&2
}

# The system's own comes first, if it needs nothing installed: it is optimised, and pyenv's is not.
find_python() {
    local name first=
    ! /usr/bin/python3 -c 'import ensurepip' 2>/dev/null || first=/usr/bin/python3
    for name in $first python3 python3.14 python3.13 python3.12 python3.11; do
        if "$name" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$name"
            return
        fi
    done
    say "Orchestrata needs Python 3.11 or later."
    exit 2
}

make_venv() {
    local python
    [ ! -x .venv/bin/pip ] || return 0
    python=$(find_python)
    "$python" -c 'import ensurepip' 2>/dev/null || install_packages "$python-venv"
    "$python" -m venv .venv
}

# Arguments: a name for this set of packages, then what to give pip beyond the project itself.
ensure_venv() {
    local stamp=".venv/installed-$1" wanted
    shift
    wanted="$PWD $(cat pyproject.toml requirements-dev.txt | cksum)"
    [ "$(cat "$stamp" 2>/dev/null)" != "$wanted" ] || return 0
    say "Installing Orchestrata into .venv"
    make_venv
    .venv/bin/python -m pip install --quiet --disable-pip-version-check --editable . "$@" >&2
    echo "$wanted" >"$stamp"
}

ensure_system_programs() {
    if ! command -v bwrap >/dev/null || ! command -v swipl >/dev/null; then
        (cd / && "$OLDPWD/.venv/bin/orchestrata" doctor --fix >&2)
    fi
}

ensure_git_lfs() {
    command -v git-lfs >/dev/null || install_packages git-lfs
}

ensure_chromium() {
    command -v chromium >/dev/null || install_packages chromium
}

ensure_shells() {
    { command -v zsh && command -v fish; } >/dev/null || install_packages zsh fish
}

ensure_curl() {
    command -v curl >/dev/null || install_packages curl
}

ensure_redis() {
    { command -v redis-server && command -v openssl; } >/dev/null ||
        install_packages redis-server openssl
}

has_recent_node() {
    command -v npm >/dev/null && node -e '
        const [major, minor] = process.versions.node.split(".").map(Number)
        process.exit(major > 24 || (major == 24 && minor >= 15) ? 0 : 1)' 2>/dev/null
}

# Kimi Code needs Node 24.15. The tests look for Node in the same place first.
ensure_node() {
    PATH="$PWD/.tools/node/bin:$PATH"
    ! has_recent_node || return 0
    say "Installing Node 24 from conda-forge into .tools/node"
    rm -rf .tools/node
    .venv/bin/python scripts/conda-forge "$PWD/.tools/node" 'nodejs>=24.15,<25' >&2
    hash -r
}

# Arguments: a folder under .tools, then exact npm packages.
ensure_npm_packages() {
    local folder=".tools/$1" script
    shift
    ensure_node
    [ "$(cat "$folder/installed" 2>/dev/null)" != "$*" ] || return 0
    say "Installing $* into $folder"
    rm -rf "$folder"
    mkdir -p "$folder"
    npm install --prefix "$folder" --no-package-lock --no-audit --no-fund --ignore-scripts "$@" >&2
    # These packages put their platform's binary in place with a script.
    for script in @anthropic-ai/claude-code/install.cjs opencode-ai/postinstall.mjs pnpm/install.js; do
        [ ! -f "$folder/node_modules/$script" ] || node "$folder/node_modules/$script" >&2
    done
    echo "$*" >"$folder/installed"
}

ensure_harnesses() {
    ensure_npm_packages harnesses @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.4
    ensure_npm_packages acp opencode-ai@1.19.5 @moonshot-ai/kimi-code@2.11.1 \
        @kilocode/cli@7.7.7 @google/gemini-cli@0.72.0
}
