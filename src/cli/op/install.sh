#!/usr/bin/env bash
# Installs or removes a package of custom HCCL operators. The packages of one vendor share a folder,
# in which scripts/NAME.manifest lists the files of each, with their SHA-256 digests.
set -euo pipefail
shopt -s nullglob

program=install.sh
packaged=false
here=$(dirname -- "$(dirname -- "$(realpath -- "${BASH_SOURCE[0]}")")")
vendor=${here##*/}

usage() {
  cat <<END
Usage: $program ACTION [--install-path=DIR] [--quiet]

  --install          Install under DIR/opp/vendors/$vendor, or upgrade what is there
  --uninstall        Remove this package's files, and no others
  --whitelist-entry  Print what conf/ascend_package_load.ini needs for it
  --list             Check the package, and list its files
  --ops=NAME         Which package an installed install.sh acts on, if there are several

DIR is a CANN toolkit. By default it is that of \$ASCEND_CUSTOM_OPP_PATH or \$ASCEND_OPP_PATH.
END
}

fail() {
  printf '%s: %s\n' "$program" "$1" >&2
  exit "${2:-1}"
}

say() { $quiet || printf '%s\n' "$1" >&2; }

# read_manifest FILE ARRAY adds each file's digest to the array, under its path.
# shellcheck disable=SC2034
read_manifest() {
  local -n digests=$2
  local line
  {
    IFS= read -r line || true
    [[ $line == 'version 1' ]] || fail "$1 is no manifest of version 1"
    while IFS= read -r line; do
      [[ $line =~ ^[0-9a-f]{64}\ [^/] && /${line:65}/ != */../* ]] || fail "$1 is damaged"
      digests["${line:65}"]=${line:0:64}
    done
  } <"$1"
}

has_digest() { [[ -f $1 && $(sha256sum <"$1") == "$2 "* ]]; }
exists() { [[ -e $1 || -L $1 ]]; }

find_opp() {
  local custom=${ASCEND_CUSTOM_OPP_PATH:-}
  custom=${custom%/}
  if [[ -n $install_path ]]; then
    opp=$install_path/opp
    [[ -d $opp || ! -d $install_path/cann/opp ]] || opp=$install_path/cann/opp
  elif ! $packaged && [[ $action == --uninstall ]]; then
    opp=$here/../..
  elif [[ $custom == *:* && ! -d $custom ]]; then
    fail 'ASCEND_CUSTOM_OPP_PATH is a list; choose with --install-path=DIR' 2
  elif [[ $custom == */opp || $custom == */opp/vendors/* ]]; then
    opp=${custom%/opp/vendors/*}
    opp=${opp%/opp}/opp
  elif [[ -n $custom ]]; then
    opp=$custom/opp
  elif [[ -n ${ASCEND_OPP_PATH:-} ]]; then
    opp=$ASCEND_OPP_PATH
  else
    fail 'give --install-path=DIR, or set ASCEND_CUSTOM_OPP_PATH or ASCEND_OPP_PATH' 2
  fi
  opp=$(realpath -ms -- "$opp")
  target=$opp/vendors/$vendor
}

# Sets `installed` to what this package has at the target, and `shared` to what others have.
survey() {
  local other
  for other in "$target"/scripts/*.manifest; do
    if [[ $other == "$target/$manifest" ]]; then
      read_manifest "$other" installed
    else
      read_manifest "$other" shared
    fi
  done
}

# Every change goes through the next two functions, so that `roll_back` can undo it.
made=() moved_from=() moved_to=() staging=

make_folder() {
  [[ ! -d $1/ ]] || return 0
  make_folder "${1%/*}"
  mkdir -m 755 -- "$1"
  made=("$1" "${made[@]}")
}

move() {
  make_folder "${2%/*}"
  moved_from+=("$1") moved_to+=("$2")
  mv -T -- "$1" "$2"
}

roll_back() {
  local step
  trap '' HUP INT TERM
  for ((step = ${#moved_to[@]} - 1; step >= 0; step--)); do
    exists "${moved_from[step]}" || mv -T -- "${moved_to[step]}" "${moved_from[step]}" ||
      fail "cannot undo the changes; the old files are in $staging"
  done
  [[ -z $staging ]] || rm -rf -- "$staging"
  for step in "${made[@]}"; do [[ ! -d $step ]] || rmdir -- "$step"; done
  fail 'failed; nothing was changed'
}

begin() {
  trap roll_back EXIT
  trap 'exit 1' HUP INT TERM
  make_folder "$target"
  staging=$(mktemp -d -- "$target/.staging.XXXXXX")
}

commit() {
  local file
  trap - EXIT
  rm -rf -- "$staging"
  for file in "${!installed[@]}"; do
    while [[ $file == */* ]]; do
      file=${file%/*}
      rmdir -- "$target/$file" 2>/dev/null || break
    done
  done
  rmdir -- "$target" 2>/dev/null || true
}

set_aside() { ! exists "$target/$1" || move "$target/$1" "$staging/old/$1"; }

# Sets aside the installed files, except those that another package needs or somebody has changed.
retire_installed() {
  local file
  for file in "${!installed[@]}"; do
    if [[ -n ${shared["$file"]:-} ]]; then
      continue
    elif has_digest "$target/$file" "${installed["$file"]}"; then
      set_aside "$file"
    elif exists "$target/$file" && [[ $action == --uninstall || -z ${own["$file"]:-} ]]; then
      say "Kept $target/$file, which has changed since it was installed"
    fi
  done
  set_aside "$manifest"
}

check_package() {
  local file
  for file in "${!own[@]}"; do
    has_digest "$here/$file" "${own["$file"]}" || fail "the package is damaged: $file is wrong"
  done
}

# Whether a file at the target may give way to the package's.
is_replaceable() {
  ! exists "$target/$1" || has_digest "$target/$1" "${own["$1"]}" && return
  if [[ -n ${shared["$1"]:-} ]]; then
    [[ $1 == scripts/install.sh ]]
  else
    [[ -n ${installed["$1"]:-} && -f $target/$1 ]]
  fi
}

install_package() {
  local file
  for file in "${!own[@]}"; do
    is_replaceable "$file" || fail "$target/$file is not this package's; nothing was changed"
  done
  begin
  mkdir -- "$staging/new"
  (cd -- "$here" && cp --parents --preserve=mode -- "${!own[@]}" "$manifest" "$staging/new")
  retire_installed
  for file in "${!own[@]}" "$manifest"; do
    set_aside "$file"
    move "$staging/new/$file" "$target/$file"
  done
  commit
  say "Installed $name in $target"
  [[ -z $(whitelist_entry) ]] ||
    say "Its kernel loads once ${opp%/*}/conf/ascend_package_load.ini has what --whitelist-entry prints"
}

uninstall_package() {
  [[ -f $target/$manifest ]] || fail "$name is not installed in $target"
  begin
  retire_installed
  commit
  say "Removed $name from $target"
}

whitelist_entry() {
  local file
  for file in "${!own[@]}"; do
    [[ $file == aicpu/kernel/*.tar.gz ]] || continue
    printf '%s\n' "name:${file##*/}" install_path:2 optional:true \
      "package_path:opp/vendors/$vendor/aicpu/kernel" load_as_per_soc:false
  done
}

action='' install_path='' name='' quiet=false
while (($# > 0)); do
  case $1 in
    --install | --uninstall | --whitelist-entry | --list)
      [[ -z $action ]] || fail "give only one of $action and $1" 2
      action=$1
      ;;
    --install-path=?*) install_path=${1#*=} ;;
    --ops=?*) name=${1#*=} ;;
    --package=*) program=${1#*=} packaged=true ;;
    --quiet) quiet=true ;;
    -h | --help) usage && exit ;;
    *) fail "cannot use the argument '$1'; see --help" 2 ;;
  esac
  shift
done
[[ -n $action ]] || { usage >&2 && exit 2; }

if [[ -z $name ]]; then
  manifests=("$here"/scripts/*.manifest)
  ((${#manifests[@]} == 1)) || fail "$here holds ${#manifests[@]} packages; choose with --ops=NAME" 2
  name=$(basename -- "${manifests[0]}" .manifest)
fi
manifest=scripts/$name.manifest
[[ $name != */* && -f $here/$manifest ]] || fail "there is no package '$name' in $here" 2
declare -A own=() installed=() shared=()
read_manifest "$here/$manifest" own

case $action in
  --whitelist-entry) whitelist_entry ;;
  --list)
    check_package
    for file in "${!own[@]}" "$manifest"; do printf '%s\n' "opp/vendors/$vendor/$file"; done | LC_ALL=C sort
    ;;
  --install)
    check_package
    find_opp
    survey
    install_package
    ;;
  --uninstall)
    find_opp
    survey
    uninstall_package
    ;;
esac
