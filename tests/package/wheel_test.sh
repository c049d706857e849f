#!/usr/bin/env bash
# wheel_test.sh WHEEL: shows that a wheel of scripts/build-wheel stands alone. It is used in a root
# file system that has only Python, a shell and the C and C++ runtime libraries.
set -euo pipefail
trap 'echo "Failed: $BASH_COMMAND" >&2' ERR
source "$(dirname "$0")/../../scripts/common.sh"
wheel=$(realpath "$1")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# The bare root sees this folder at the same path, since a virtual environment cannot move.
home=$scratch/home
mkdir "$home"
cd "$home"
cp -R "$root/examples" "$root/tests/package/use_python_package.sh" .
uv=$("$root/scripts/python-env" tools)/bin/uv
"$uv" --quiet --system-certs venv --seed --python /usr/bin/python3 env
env/bin/pip install --quiet --no-compile "$wheel" pytest
prefix=$(echo "$home"/env/lib/*/site-packages/plait/_prefix)

notices=$(echo env/lib/*/site-packages/plait-*.dist-info/licenses/third-party)
grep -q '^Source: *apt-get source simgrid=' "$notices/README.txt"
[[ -s $notices/simgrid.txt && -s $notices/LGPL-2.1 ]]

# LD_LIBRARY_PATH must still be able to choose a real CANN, and an RPATH would outrank it.
[[ $(readelf --dynamic "$prefix/bin/plait-bench") != *"(RPATH)"* ]]

# A C++ program is built here, against a copy of the toolkit, and runs in the bare root. It links
# the runtime by one of its other names, which are copies in a wheel and links elsewhere.
cp -R "$prefix/lib/plait/cann" toolkit
g++ -pthread -Itoolkit/include examples/hccl/quick_start/main.cpp -Ltoolkit/lib64 -lhccl -lacl_rt \
  -o quick_start

cat >checks.sh <<'CHECKS'
set -euo pipefail
trap 'echo "Failed in the bare root: $BASH_COMMAND" >&2' ERR
shopt -s nullglob
unwanted=(/usr/bin/{cc,c++,gcc,g++,clang}* /usr/lib/*/lib{simgrid,spdlog,fmt,yaml-cpp,hwy}*)
((${#unwanted[@]} == 0))

./use_python_package.sh "$PWD/examples"
plait run -t atlas-800t-a2 -n 2 -- "$prefix/bin/plait-bench" --op allreduce --bytes 1MiB --iters 1

# The copy of the toolkit must need nothing of the installation.
mv "$prefix" "$prefix.hidden"
source toolkit/set_env.sh
./quick_start
CHECKS

namespace=(unshare --mount)
((EUID == 0)) || namespace+=(--map-root-user)
"${namespace[@]}" true || skip "this system allows no mount namespace, which the bare root needs."

bare=$scratch/root
download_packages "$bare" "$(dpkg --print-architecture)" --yes --download-only \
  --no-install-recommends install bash coreutils dash libstdc++6 python3
mkdir -p "$bare"/{dev,proc,tmp} "$bare$home"
"${namespace[@]}" bash -c '
  for folder in /dev /proc "$2"; do mount --rbind "$folder" "$1$folder" || exit; done
  exec env -i PATH="$2/env/bin:/usr/bin:/bin" prefix="$3" \
    unshare --root "$1" --wd "$2" bash checks.sh' - "$bare" "$home" "$prefix"
echo "The wheel works in a bare root."
