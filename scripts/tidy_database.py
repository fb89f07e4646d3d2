"""Rewrites a build's compile_commands.json for clang-tidy, which does not know nvcc's options."""

import json
import shlex
import sys
from pathlib import Path

Entry = dict[str, str]

# GCC has warnings of its own, and its std::stable_sort calls a function that it has deprecated.
QUIET = ["-Wno-unknown-warning-option", "-Wno-deprecated-declarations"]


def for_clang(entry: Entry, host_flags: list[str]) -> Entry:
    compiler, *flags = shlex.split(entry["command"])
    if entry["file"].endswith(".cu"):
        toolkit = Path(compiler).parents[1]
        cuda = ["-x", "cuda", "--cuda-host-only", "-nocudalib", f"--cuda-path={toolkit}"]
        cuda += ["-Wno-unknown-cuda-version", "-isystem", str(toolkit / "include/cccl")]
        defines = [flag for flag in flags if flag.startswith("-D")]
        flags = ["-std=c++20", *cuda, *host_flags, *defines, "-c", entry["file"]]
    return entry | {"command": shlex.join(["clang++", *QUIET, *flags])}


def main() -> None:
    entries: list[Entry] = json.loads(Path(sys.argv[1]).read_text())
    flags = {flag for entry in entries for flag in shlex.split(entry["command"])}
    includes = sorted(flag for flag in flags if flag.startswith("-I"))
    by_file = {entry["file"]: for_clang(entry, includes) for entry in entries}
    json.dump(list(by_file.values()), sys.stdout)


if __name__ == "__main__":
    main()
