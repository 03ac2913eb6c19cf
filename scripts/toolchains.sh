# Sourced after setup.sh. It installs into .tools what the tests put in their users' homes.

# Arguments: a folder under .tools, a function that fills it, then that function's packages.
ensure_tool() {
    local folder="$PWD/.tools/$1" fill=$2
    shift 2
    [ "$(cat "$folder.installed" 2>/dev/null)" != "$*" ] || return 0
    say "Installing $* into $folder"
    rm -rf "$folder" "$folder.installed"
    mkdir -p .tools
    "$fill" "$folder" "$@" >&2
    echo "$*" >"$folder.installed"
}

# Their dependencies are a C compiler and desktop libraries, which would triple the download.
from_conda_forge() {
    .venv/bin/python scripts/conda-forge --no-deps "$@"
}

wheels() {
    .venv/bin/python -m pip download --quiet --disable-pip-version-check --only-binary :all: \
        --constraint requirements-dev.txt --dest "$@"
}

programs_from_pypi() {
    .venv/bin/python -m pip install --quiet --disable-pip-version-check --root-user-action ignore \
        --target "$@"
}

# HALO's loader needs only pydantic, which the tests have already.
without_dependencies() {
    programs_from_pypi "$@" --no-deps
}

# Arguments: a folder, packages, and any options of apt's. Nothing is installed or started.
unpack() (
    local folder=$1 package
    shift
    mkdir -p "$folder" && cd "$folder" || return
    apt-get -qq -o "APT::Sandbox::User=$(id -un)" download "$@" || return
    for package in ./*.deb; do dpkg -x "$package" . && rm "$package" || return; done
)

# Unpacks packages of Debian 13, from the mirror that apt already uses. Fails without one.
unpack_trixie() (
    local folder=$1 mirror work options
    shift
    mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' 2>/dev/null |
        grep -m1 '/debian/$') || return
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    cd "$work" && mkdir -p lists/partial || return
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >list
    options=(-o "Dir::Etc::sourcelist=$work/list" -o Dir::Etc::sourceparts=-
        -o "Dir::State::lists=$work/lists" -o "Dir::Cache=$work")
    apt-get -qq -o "APT::Sandbox::User=$(id -un)" "${options[@]}" update &&
        unpack "$folder" "$@" "${options[@]}"
)

# Away from Debian, the scripts of the machine's own pyenv will do.
pyenv_scripts() {
    if unpack_trixie "$1" "$2"; then
        mv "$1/usr/share/pyenv/libexec" "$1"
    else
        command -v pyenv >/dev/null || install_packages pyenv
        mkdir -p "$1"
        cp -rL "$(dirname "$(readlink -f "$(command -v pyenv)")")" "$1/libexec"
    fi
}

# Only the program is taken, never a toolchain. Neither conda-forge nor Debian 12 has it, and
# Debian 13's needs that release's C library.
rustup_program() {
    local own debs=$1/debs
    if own=$(PATH="$PATH:$HOME/.cargo/bin" command -v rustup); then
        install -D "$own" "$1/rustup"
    elif unpack_trixie "$debs" rustup libc6; then
        install -D -t "$1/trixie" "$debs/usr/bin/rustup" "$debs"/usr/lib/*-linux-gnu/*.so.*
        install /dev/stdin "$1/rustup" <<'SCRIPT'
#!/bin/sh
own=${0%/*}/trixie
exec "$own"/ld-linux*.so.* --library-path "$own" --argv0 "$0" "$own/rustup" "$@"
SCRIPT
    else
        unpack "$debs" rustup
        mv "$debs/usr/bin/rustup" "$1"
    fi
    rm -rf "$debs"
}

# Compiling Go's standard library takes longer than all the tests that read its reports.
go_build_cache() (
    export GOCACHE=$1 CGO_ENABLED=0
    local go="$PWD/.tools/go/bin/go" work
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    cd "$work"
    printf 'package warm\nimport "testing"\nfunc TestWarm(*testing.T) {}\n' >warm_test.go
    "$go" test warm_test.go
)

# Unpacked and not installed: an install would start them, on IRC's usual ports.
irc_servers() {
    install_packages libident
    unpack "$@"
}

ensure_toolchains() {
    { command -v cc && command -v make; } >/dev/null || install_packages gcc libc6-dev make
    ensure_tool go from_conda_forge go=1.26.3
    ensure_tool go-cache go_build_cache "Go 1.26.3's standard library"
    ensure_tool rust from_conda_forge rust=1.96.0 "rust-std-$(uname -m)-unknown-linux-gnu=1.96.0"
    ensure_tool java from_conda_forge openjdk=21.0.10 maven=3.9.16
    ensure_tool grpcurl from_conda_forge grpcurl=1.9.3
    ensure_tool uv programs_from_pypi uv==0.14.0
    ensure_tool halo without_dependencies halo-engine==0.3.5
    ensure_tool wheels wheels pytest flit_core==3.12.0 pip==25.3
    ensure_tool irc irc_servers ngircd inspircd anope
    ensure_tool pyenv pyenv_scripts pyenv=2.5.4-1
    ensure_tool rustup rustup_program rustup
    ensure_npm_packages runners jest@30.5.2 vitest@5.1.2
    ensure_npm_packages pnpm pnpm@12.31.0
}
