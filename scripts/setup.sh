# shellcheck shell=bash
# Sourced by the other scripts: installs what is missing, and builds. Speaks on standard error.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
PATH=$PATH:/usr/local/cuda/bin
export CCACHE_BASEDIR=$root # so that other checkouts and wheels can use what is compiled here

# Installs those of the given Debian packages that are missing. On other systems, and without the
# right to install, it lists them and goes on: they may be there under other names.
need_packages() {
  local package missing=() as_root=()
  if ! command -v apt-get >/dev/null; then
    echo "vrank: this needs your system's counterparts of: $*" >&2
    return
  fi
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "vrank: installing ${missing[*]}" >&2
  {
    "${as_root[@]}" apt-get update -qq &&
      "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq -y --no-install-recommends "${missing[@]}"
  } </dev/null >&2 || echo "vrank: could not install ${missing[*]}; going on without" >&2
}

# Sets $python to an interpreter that has the given packages, installing them into .venv if it must.
need_python_packages() {
  local check="import importlib.metadata as m, sys; list(map(m.version, sys.argv[1:]))"
  for python in "$root/.venv/bin/python" "$(command -v python3)"; do
    if "$python" -c "$check" "$@" 2>/dev/null; then return; fi
  done
  need_packages python3-venv
  echo "vrank: installing $* into $root/.venv" >&2
  python=$root/.venv/bin/python
  [[ -x $python ]] || python3 -m venv "$root/.venv"
  "$python" -m pip install -q "$@" >&2
}

configure() {
  local preset=quick cache packages=(
    g++ ccache cmake ninja-build libcli11-dev libfmt-dev nlohmann-json3-dev librandom123-dev
    libxxhash-dev libminizip-dev zlib1g-dev
  )
  # An MPI that is there already, such as a cluster's own, is the one to test.
  command -v mpicc >/dev/null && mpicc -E -include mpi.h -x c /dev/null &>/dev/null ||
    packages+=(libopenmpi-dev openmpi-bin)
  need_packages "${packages[@]}"
  if nvidia-smi -L &>/dev/null; then preset=native; fi
  cache=$(command -v ccache || true)
  cmake -S "$root" --preset "${VRANK_PRESET:-$preset}" -B "$root/build" -DVRANK_TESTS=OFF \
    -DCMAKE_{CXX,CUDA}_COMPILER_LAUNCHER="$cache" --no-warn-unused-cli >&2
}

# Builds one target, and says nothing if it is up to date. Further arguments go to CMake.
build() {
  local target=$1
  shift
  mkdir -p "$root/build"
  (
    flock 9 # the ranks of a job may all come here at once
    [[ -f $root/build/build.ninja ]] || configure
    if (($#)); then cmake -S "$root" -B "$root/build" "$@" >/dev/null; fi
    [[ $(ninja -C "$root/build" -n "$target") == *"no work to do"* ]] ||
      ninja -C "$root/build" -j "$(nproc)" "$target" >&2
  ) 9>"$root/build/.lock"
}
