#!/bin/sh
# Installs what a build or the tests need and this machine lacks.
#
#   setup.sh build   a C++ compiler, libpcap and libtorch
#   setup.sh test    the programs that the tests run against
#   setup.sh peers   PyTorch and transformers, which a test compares the models with (2 to 5 GB)
#   setup.sh bench   those, and llama.cpp, which `airlint bench` runs beside the models
#   setup.sh apt P.. the Debian packages P..
set -eu

# tch 0.24 binds exactly this release, and the release links against these two.
TORCH=2.11.0
CUDA_STUBS="nvidia-cuda-runtime==13.0.96 nvidia-cuda-cupti==13.0.85"
TRANSFORMERS=5.17.0

root=$(cd "$(dirname "$0")/.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/airlint

packages() {
    if ! command -v dpkg-query >/dev/null; then
        echo "Not a Debian system: assuming that you have the equivalents of: $*" >&2
        return
    fi
    missing=
    for package in "$@"; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing="$missing $package"
    done
    [ -n "$missing" ] || return 0
    echo "Installing$missing" >&2
    sudo=$([ "$(id -u)" = 0 ] || echo sudo)
    $sudo apt-get update -qq
    # shellcheck disable=SC2086
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
}

# The PyPI wheel serves as libtorch. Its CUDA libraries (3 GB) come along only where there is a GPU.
libtorch() {
    if nvidia-smi -L >/dev/null 2>&1; then
        dir=$cache/torch-$TORCH-cuda wheels="torch==$TORCH"
    else
        dir=$cache/torch-$TORCH-cpu wheels="--no-deps torch==$TORCH $CUDA_STUBS"
    fi
    if [ ! -d "$dir" ]; then
        python3 -m pip --version >/dev/null 2>&1 || packages python3-pip
        echo "Installing libtorch $TORCH in $dir" >&2
        rm -rf "$dir.partial"
        # shellcheck disable=SC2086
        python3 -m pip install --quiet --no-compile --target "$dir.partial" $wheels
        mv "$dir.partial" "$dir"
    fi
    mkdir -p "$root/target"
    ln -sfn "$dir/torch" "$root/target/libtorch"
}

# Debian has no grpcurl. The tests look for it here, and then on the path.
grpcurl_tool() {
    dir=$cache/grpcurl
    if [ -x "$dir/bin/grpcurl" ] || command -v grpcurl >/dev/null; then
        return
    elif command -v micromamba >/dev/null; then
        echo "Installing grpcurl in $dir" >&2
        micromamba create --quiet --yes --prefix "$dir" --override-channels --channel conda-forge grpcurl >&2
    elif command -v go >/dev/null; then
        echo "Installing grpcurl in $dir" >&2
        GOBIN=$dir/bin go install github.com/fullstorydev/grpcurl/cmd/grpcurl@v1.9.3
    else
        echo "Without micromamba or Go, grpcurl is not installed: the tests that use it will be skipped" >&2
    fi
}

# conda-forge has a PyTorch without CUDA. PyPI's takes 3 GB more, and does not import without them.
peers() {
    dir=$cache/peers wanted="transformers==$TRANSFORMERS"
    [ "$(cat "$dir/installed" 2>/dev/null)" != "$wanted" ] || return 0
    echo "Installing PyTorch and $wanted in $dir" >&2
    rm -rf "$dir"
    trap 'rm -rf "$dir"' EXIT
    if command -v micromamba >/dev/null; then
        micromamba create --quiet --yes --prefix "$dir" --override-channels --channel conda-forge \
            python=3.12 pytorch-cpu "$wanted" >&2
    else
        python3 -c "import ensurepip" 2>/dev/null || packages python3-venv
        python3 -m venv "$dir"
        "$dir/bin/pip" install --quiet --disable-pip-version-check "torch==$TORCH" "$wanted"
    fi
    echo "$wanted" >"$dir/installed"
    trap - EXIT
}

llama_cpp() {
    dir=$cache/llama.cpp
    [ ! -x "$dir/bin/python" ] || return 0
    if ! command -v micromamba >/dev/null; then
        echo "llama.cpp comes from conda-forge: install micromamba, or leave it out with \`airlint bench --peers\`" >&2
        exit 1
    fi
    echo "Installing llama.cpp in $dir" >&2
    micromamba create --quiet --yes --prefix "$dir" --override-channels --channel conda-forge \
        'llama.cpp=9222=cpu*' python=3.12 gguf safetensors >&2
}

what=${1:-build}
[ $# = 0 ] || shift
case $what in
build)
    packages g++ libpcap-dev
    [ -n "${LIBTORCH:-}" ] || libtorch
    ;;
test)
    packages tshark iproute2 openssl nats-server prometheus prometheus-alertmanager chromium man-db python3-sklearn
    grpcurl_tool
    ;;
peers) peers ;;
bench)
    peers
    llama_cpp
    ;;
apt) packages "$@" ;;
*)
    echo "usage: setup.sh build | test | peers | bench | apt PACKAGE..." >&2
    exit 2
    ;;
esac
