# shellcheck shell=bash
# Sourced by the other scripts: finds a compiler that can build convbench.

# Whether the command in $1 is GCC 16 or Clang 22, or later.
is_supported_compiler() {
    # shellcheck disable=SC2086 # it may have several words, as "ccache gcc" has
    $1 -E -x c - >/dev/null 2>&1 <<'END'
#if defined __clang__ ? __clang_major__ < 22 : __GNUC__ < 16
#error too old
#endif
END
}

# Exports CC and CXX if the default compiler is too old and another is installed. Returns 1 if none
# is. The user's own CC is kept: the build checks it.
select_compiler() {
    if [ -n "${CC:-}" ] || is_supported_compiler cc; then
        return 0
    fi
    local c cxx
    while read -r c cxx; do
        if is_supported_compiler "$c" && is_supported_compiler "$cxx"; then
            # meson adds ccache by itself only to the default compiler.
            local launcher
            launcher=$(command -v ccache >/dev/null && echo 'ccache ') || true
            export CC=$launcher$c CXX=$launcher$cxx
            return 0
        fi
    done <<<$'gcc-16 g++-16\nclang-22 clang++-22\ngcc g++\nclang clang++'
    return 1
}
