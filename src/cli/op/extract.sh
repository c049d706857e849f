#!/usr/bin/env bash
# A package of custom HCCL operators, made with Plait and makeself. Run it with --help.
set -euo pipefail

fail() {
  printf '%s: %s\n' "${0##*/}" "$1" >&2
  exit 1
}

header_lines=@SKIP@
payload() { tail -n "+$((header_lines + 1))" <"$0"; }

digest=$(payload | sha256sum)
[[ ${digest%% *} == @SHA256@ ]] || fail 'the package is damaged; nothing was changed'
work=$(mktemp -d)
trap 'rm -rf -- "$work"' EXIT
payload | (cd -- "$work" && tar -xzp --no-same-owner) || fail 'cannot unpack; nothing was changed'
status=0
bash -- "$work"/opp/vendors/*/scripts/install.sh --package="${0##*/}" "$@" || status=$?
exit "$status"
