"""Meson cross files: a current compiler, with the sysroot's own C and C++ libraries."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from convbench.cross.sysroot import LIBSTDCXX_VERSIONS, TRIPLET, fetch_packages, get_loader_command
from convbench.cross.tools import find_tool, output_of

COMPILERS = ("gcc", "clang")
_GCC, _CLANG = 16, 22
_GCC_SUITE = "forky"  # Debian 14, the first with that gcc

Section = Mapping[str, str | list[str]]


def format_cross_file(root: Path, suite: str, compiler: str) -> str:
    """The text of the cross file for the sysroot `root`."""
    binaries, options = _configure_gcc(root, suite) if compiler == "gcc" else _configure_clang(root)
    pkg_config = find_tool("pkg-config", "pkg-config")
    sections: dict[str, Section] = {
        # meson 1.3 renamed the key.
        "binaries": {**binaries, "pkgconfig": pkg_config, "pkg-config": pkg_config},
        "built-in options": options,
        "properties": {
            "sys_root": str(root),
            "pkg_config_libdir": [f"{root}/usr/lib/{TRIPLET}/pkgconfig"],
        },
        "host_machine": {
            "system": "linux",
            "cpu_family": "aarch64",
            "cpu": "aarch64",
            "endian": "little",
        },
    }
    return "".join(
        f"[{title}]\n" + "".join(f"{key} = {value!r}\n" for key, value in section.items())
        for title, section in sections.items()
    )


def _configure_clang(root: Path) -> tuple[Section, Section]:
    target = [f"--target={TRIPLET}", f"--sysroot={root}", f"--gcc-toolchain={root}/usr"]
    find_tool(f"ld.lld-{_CLANG}", f"lld-{_CLANG}")
    # Each XNNPACK has a build directory of its own, and most objects are the same in all.
    cache = ["ccache"] if shutil.which("ccache") else []
    binaries: Section = {
        "c": [*cache, find_tool(f"clang-{_CLANG}", f"clang-{_CLANG}"), *target],
        "cpp": [*cache, find_tool(f"clang++-{_CLANG}", f"clang-{_CLANG}"), *target],
        "c_ld": f"lld-{_CLANG}",
        "cpp_ld": f"lld-{_CLANG}",
        **_find_binutils(),
    }
    return binaries, {}


def _configure_gcc(root: Path, suite: str) -> tuple[Section, Section]:
    host = output_of("dpkg", "--print-architecture").strip()
    tree = fetch_packages(_GCC_SUITE, [f"g++-{_GCC}-{TRIPLET}"], architecture=host)
    # It needs a newer libc than the host's, so it and its passes start on their own loader.
    start = get_loader_command(tree)
    # GNU ld 2.44 crashes on some programs while it works around Cortex-A53's erratum 843419.
    linkers = Path(find_tool(f"ld.lld-{_CLANG}", f"lld-{_CLANG}")).resolve().parent
    # Debian's cross compiler prefers its own release's libc to a sysroot's, so every path is
    # spelled out.
    directories = [root / "usr/lib" / TRIPLET, linkers, tree / "usr" / TRIPLET / "bin"]
    builtin = next(tree.glob(f"usr/lib/gcc*/{TRIPLET}/{_GCC}/include"))
    c_headers = [builtin, root / "usr/include" / TRIPLET, root / "usr/include"]
    version = LIBSTDCXX_VERSIONS[suite]
    cpp_headers = [root / "usr/include" / sub / f"c++/{version}" for sub in ("", TRIPLET)]

    def get_command(name: str, headers: list[Path]) -> list[str]:
        driver = [*start, f"{tree}/usr/bin/{TRIPLET}-{name}-{_GCC}", "-wrapper", ",".join(start)]
        search = [*(f"-B{path}" for path in directories), *(f"-isystem{path}" for path in headers)]
        return [*driver, f"--sysroot={root}", "-nostdinc", *search]

    link = [f"-L{root}/usr/lib/gcc/{TRIPLET}/{version}"]
    binaries: Section = {
        "c": get_command("gcc", c_headers),
        "cpp": get_command("g++", cpp_headers + c_headers),
        "c_ld": "lld",
        "cpp_ld": "lld",
        **_find_binutils(),
    }
    return binaries, {"c_link_args": link, "cpp_link_args": link}


def _find_binutils() -> dict[str, str]:
    return {name: find_tool(f"{TRIPLET}-{name}", f"binutils-{TRIPLET}") for name in ("ar", "strip")}
