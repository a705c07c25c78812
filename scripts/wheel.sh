#!/usr/bin/env bash
# Usage: wheel.sh DIRECTORY [MESON OPTION]...
# Builds a wheel that carries its libraries and their licences. It runs on any system whose glibc is
# at least as recent as this one's.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
output_directory=$1
shift

"$root/scripts/install-packages.sh" build
# shellcheck source=scripts/compiler.sh
source "$root/scripts/compiler.sh"
select_compiler
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
/usr/bin/python3 -m venv "$work/tools"
PATH=$work/tools/bin:$PATH
pip install --quiet --disable-pip-version-check auditwheel patchelf wheel
pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir "$work/plain" \
    "${@/#/--config-settings=setup-args=}" "$root"
auditwheel repair --wheel-dir "$work/repaired" "$work"/plain/*.whl

wheel unpack --dest "$work/unpacked" "$work"/repaired/*.whl
metadata=$(echo "$work"/unpacked/*/*.dist-info)
mkdir -p "$metadata/licenses" "$output_directory"
# auditwheel lists the Debian packages of the libraries that it copied.
grep -ohP 'pkg:deb/[^/]+/\K[^@]+' "$metadata"/sboms/*.json | sort -u | while read -r package; do
    cp "/usr/share/doc/$package/copyright" "$metadata/licenses/$package.txt"
done
grep -ohP 'common-licenses/\K[\w.-]*\w' "$metadata"/licenses/*.txt | sort -u | while read -r name; do
    cp "/usr/share/common-licenses/$name" "$metadata/licenses/"
done
wheel pack --dest-dir "$output_directory" "$work"/unpacked/*
