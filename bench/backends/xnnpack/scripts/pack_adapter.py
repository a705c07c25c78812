"""Packs xnnpack.pyz: the adapter's source, its support objects, and the scripts that build them.

The archive belongs to one build of convbench, so a module always has that build's interface.
"""

import argparse
import json
import re
import subprocess
import tempfile
import zipfile
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parent
ROOT = SCRIPTS.parents[3]


def find_included_files(sources: list[Path]) -> set[Path]:
    """The sources, and every header of the project that they include, directly or not."""
    found: set[Path] = set()
    pending = list(sources)
    while pending:
        path = pending.pop()
        if path not in found:
            found.add(path)
            for name in re.findall(r'^#include "(.+)"', path.read_text("utf-8"), re.MULTILINE):
                pending += filter(Path.is_file, (ROOT / name, ROOT / "include" / name))
    return found


def archive_objects(objects: list[Path]) -> bytes:
    with tempfile.TemporaryDirectory() as directory:
        archive = Path(directory, "support.a")
        subprocess.run(["ar", "qcsD", archive, *objects], check=True)
        return archive.read_bytes()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("depfile", type=Path)
    parser.add_argument("inputs", type=Path, nargs="+", help="sources and object files")
    parser.add_argument("--compiler", required=True, help="its words, separated by commas")
    parser.add_argument("--flags", required=True, help="separated by commas")
    args = parser.parse_args()

    sources = find_included_files([path.resolve() for path in args.inputs if path.suffix != ".o"])
    files = {str(path.relative_to(ROOT)): path for path in sources}
    files |= {name: SCRIPTS / name for name in ("api_flags.py", "library_files.py", "version.py")}
    files["__main__.py"] = SCRIPTS / "build_module.py"
    contents = {name: path.read_bytes() for name, path in files.items()}
    contents["support.a"] = archive_objects([path for path in args.inputs if path.suffix == ".o"])
    settings = {"compiler": args.compiler.split(","), "flags": args.flags.split(",")}
    contents["settings.json"] = json.dumps(settings).encode()

    # Without timestamps, equal contents give equal archives, and so equal cache keys.
    with zipfile.ZipFile(args.output, "w") as archive:
        for name, data in sorted(contents.items()):
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    paths = (str(path).replace(" ", "\\ ") for path in files.values())
    args.depfile.write_text(f"{args.output}: {' '.join(paths)}\n")


if __name__ == "__main__":
    main()
