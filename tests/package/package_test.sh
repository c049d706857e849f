#!/usr/bin/env bash
# Installs the build, moves the prefix, and uses it as a user would.
set -euo pipefail
trap 'echo "Failed: $BASH_COMMAND" >&2' ERR
source_dir=$1
build_dir=$2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

cmake --install "$build_dir" --prefix "$scratch/first" >/dev/null
prefix="$scratch/moved here"
mv first "$prefix"

rows=$("$prefix/bin/plait" predict -t atlas-800t-a2 --op allreduce --bytes 1KiB:1GiB --format csv)
[[ $(grep -c '^allreduce,8,' <<<"$rows") == 21 ]]

if grep -rIl -e "$build_dir" -e "$source_dir" -e "$scratch" "$prefix"; then
  echo "These installed files name the place of the build." >&2
  exit 1
fi

cmake -S "$source_dir/examples/cpp" -B examples -G Ninja -DCMAKE_PREFIX_PATH="$prefix" >/dev/null
cmake --build examples --target example_allreduce example_allgather example_scatter example_compare
[[ $(ldd examples/example_allreduce) == *"$prefix/lib/libplait.so"* ]]
[[ $(examples/example_allreduce | grep -c ': 0 8 16 24 32 40 48 56$') == 8 ]]
[[ $(examples/example_allgather) == $'rank 0: 0 0 1 1\nrank 1: 0 0 1 1' ]]
[[ $(examples/example_scatter) == "rank 0: 100"*"rank 7: 107" ]]
[[ $(examples/example_compare) == auto:*stock:*ring:* ]]
