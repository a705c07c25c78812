#!/usr/bin/env bash
# Usage: cross.sh [--suite bookworm|trixie] [--compiler gcc|clang] [-DOPTION=VALUE]... [TARGET]...
# Installs what is missing, builds for AArch64 and prints the build directory. --help has the rest.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
"$root/scripts/install-packages.sh" cross
PYTHONPATH=$root/scripts exec python3 -P -m convbench.cross --source "$root" "$@"
