# Functions for the scripts and the steps of CI, which source this file.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# Sends the compilations of later builds through ccache, if it is installed.
use_ccache() {
  command -v ccache >/dev/null || return 0
  export CMAKE_C_COMPILER_LAUNCHER=ccache CMAKE_CXX_COMPILER_LAUNCHER=ccache
  # With relative paths, a second checkout finds the objects of the first.
  export CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1
}

# build PRESET [TARGET...]: configures and builds in build/PRESET.
build() {
  local preset=$1
  shift
  use_ccache
  cmake -S "$root" --preset "$preset" --log-level=WARNING >/dev/null
  cmake --build "$root/build/$preset" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" \
    ${1:+--target "$@"}
}

# run_tests PRESET [CTEST OPTION...]
run_tests() {
  local preset=$1
  shift
  ctest --test-dir "$root/build/$preset" --parallel "${CTEST_PARALLEL_LEVEL:-$(nproc)}" \
    --output-on-failure --no-tests=error "$@"
}

# The exit status of a step of CI that could not run, as in Automake's tests.
skipped_status=77

# skip REASON: ends a step of CI, which .ci/run then shows as skipped.
skip() {
  echo "Skipped: $1"
  exit "$skipped_status"
}

# download_packages FOLDER ARCHITECTURE APT-ARGUMENT...: runs apt-get as if nothing were installed,
# and unpacks what it downloads into FOLDER. The system's own packages are left alone.
download_packages() {
  local folder=$1 architecture=$2 package
  local state=$folder.apt
  shift 2
  mkdir -p "$folder" "$state"/{lists,archives}/partial
  local apt=(apt-get -qq -o APT::Architecture="$architecture" -o APT::Architectures="$architecture"
    -o APT::Sandbox::User=root -o Dir::State::Lists="$state/lists" -o Dir::State::status=/dev/null
    -o Dir::Cache="$state" -o Debug::NoLocking=1)
  "${apt[@]}" update || true # One unreachable source fails the update, though the others may suffice.
  (cd "$state/archives" && "${apt[@]}" "$@")
  for package in "$state"/archives/*.deb; do dpkg --extract "$package" "$folder"; done
  rm -r "$state"
}

# use_torch_npu: puts the Python that has torch_npu first on PATH. Each rank imports thousands of
# modules, so their bytecode is kept, and in a place that leaves the other environments as they are.
use_torch_npu() {
  local environment
  environment=$("$root/scripts/python-env" torch-npu)
  export PATH=$environment/bin:$PATH PYTHONPYCACHEPREFIX=$environment/bytecode
  unset PYTHONDONTWRITEBYTECODE
}
