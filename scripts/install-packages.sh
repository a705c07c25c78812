#!/usr/bin/env bash
# Usage: install-packages.sh ROLE...
# Installs the missing ones of the Debian packages in packages/ROLE.txt, and Clang 22 if no compiler
# is recent enough. If it cannot install them all, it changes nothing. Prints to stderr only.
set -euo pipefail
exec >&2
scripts=$(dirname "$0")
# shellcheck source=scripts/compiler.sh
source "$scripts/compiler.sh"

fail() {
    echo "convbench: $1"
    echo "Nothing was changed. $2"
    echo "The wheel needs neither a compiler nor a package: see docs/install.md."
    exit 2
}

if ! command -v dpkg-query >/dev/null; then
    advice="install the counterparts of the packages in $scripts/packages"
    select_compiler || fail "building takes GCC 16 or Clang 22, and neither is installed." \
        "Install one, or name it in CC and CXX, and $advice."
    echo "convbench: this system has no apt; if the build fails, $advice"
    exit 0
fi

missing=()
select_compiler || missing+=(clang-22)
for role in "$@"; do
    while read -r package; do
        state=$(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null || true)
        [[ $state == installed* || " ${missing[*]} " == *" $package "* ]] || missing+=("$package")
    done <"$scripts/packages/$role.txt"
done
[ ${#missing[@]} -gt 0 ] || exit 0

# A private copy of apt's sources and indexes, so that checking changes nothing and needs no root.
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
chmod 755 "$work"
mkdir -p "$work/lists/partial" "$work/sources"
eval "$(apt-config shell source_parts Dir::Etc::SourceParts/d)"
[ ! -d "${source_parts:-}" ] || cp -RL "$source_parts/." "$work/sources"
options=(-qq -o "Dir::State::Lists=$work/lists" -o "Dir::Etc::SourceParts=$work/sources"
    -o Dir::Cache::PkgCache= -o Dir::Cache::SrcPkgCache=)
install=(apt-get "${options[@]}" install -y --no-install-recommends "${missing[@]}")

check_packages() {
    # One unreachable third-party source must not stop the install; a missing package still does.
    apt-get "${options[@]}" update || true
    "${install[@]}" --simulate >/dev/null 2>"$work/errors"
}

# Debian 12 has Clang 22 in its security archive, which a minimal system does not list.
add_security_archive() {
    local mirror
    # shellcheck disable=SC2016 # apt expands this
    mirror=$(apt-get "${options[@]}" indextargets --format '$(SITE)' 'Origin: Debian' 'Codename: bookworm' | head -n 1)
    [ -n "$mirror" ] && echo "deb $mirror-security bookworm-security main" >"$work/sources/convbench.list"
}

check_packages || { add_security_archive && check_packages; } ||
    fail "apt cannot install what is missing:"$'\n'"$(cat "$work/errors")" \
        "Add a source that has these packages, or use Debian 12 or 13. CC and CXX can name a GCC 16 or Clang 22 of your own."

as_root=(env DEBIAN_FRONTEND=noninteractive)
if [ "$(id -u)" != 0 ]; then
    command -v sudo >/dev/null ||
        fail "packages are missing, and sudo is not installed." "As root, run: $0 $*"
    as_root=(sudo "${as_root[@]}")
fi
echo "convbench: installing ${missing[*]}"
"${as_root[@]}" "${install[@]}" -o DPkg::Lock::Timeout=300
