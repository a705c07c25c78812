#!/usr/bin/env bash
# Usage: build.sh DIRECTORY [MESON OPTION]...
# Builds DIRECTORY with exactly these options, or as last configured if there are none.
# Prints to stderr only.
set -euo pipefail
exec >&2
root=$(cd "$(dirname "$0")/.." && pwd)
directory=$1
shift
# shellcheck source=scripts/compiler.sh
source "$root/scripts/compiler.sh"

# Meson keeps every option that it was ever given, in meson-private. Object files stay valid.
options_file=$directory/meson-private/convbench-options
if [ ! -f "$directory/build.ninja" ] || { [ $# -gt 0 ] && ! cmp -s - "$options_file" <<<"${*@Q}"; }; then
    select_compiler || true # meson says what is missing
    rm -rf "$directory/build.ninja" "$directory/meson-private"
    meson setup "$directory" "$root" "$@"
    echo "${*@Q}" >"$options_file"
fi
ninja -C "$directory" --quiet
