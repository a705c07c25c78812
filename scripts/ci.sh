#!/usr/bin/env bash
# Starts `gate`, `bisect` or `nightly` from this checkout, with nothing built. See docs/ci.md.
set -euo pipefail
scripts=$(cd "$(dirname "$0")" && pwd)
# -P keeps a file in the current directory from shadowing a module. The path is not exported, so
# that the measured commits do not import this checkout's package.
exec python3 -P -c 'import runpy, sys
sys.path.insert(0, sys.argv.pop(1))
runpy.run_module("convbench.gate", run_name="__main__")' "$scripts" "$@"
