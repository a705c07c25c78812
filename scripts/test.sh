#!/usr/bin/env bash
# Usage: test.sh [PYTEST ARGUMENTS]
# Installs what is missing, builds, lints, and runs every test. The linters are tests too.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/install-packages.sh build cross test
# shellcheck source=scripts/compiler.sh
source scripts/compiler.sh
select_compiler # for the tests that build convbench themselves
export CCACHE_BASEDIR=$PWD # lets copies of the source reuse its objects
venv=$(PYTHONPATH=scripts /usr/bin/python3 -m convbench.libraries)
scripts/build.sh build -Dtests=true
exec "$venv/bin/python" -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile "$@"
