"""samples.py CHECKOUT: checks the samples in the manual, as docs/testing.md describes.

It works in the current folder, and finds Weft through the environment.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CHECKOUT = Path(sys.argv[1]).resolve()
BLOCK = re.compile(r"^(?:<!-- (run|from \S+) -->\n)?```(\w*)\n(.*?)^```$", re.M | re.S)
COMMAND = re.compile(r"(?:^|[;&|(]|\$ |ExecStart=)\s*(?:\w+=\S+ +|sudo )*(?:\S*/bin/)?"
                     r"(weft(?:-arbiter|-bench)?) +([^#;&>\n]*)", re.M)
# Its commands begin with "weft" too.
GDB_SCRIPT = (CHECKOUT / "runtime/gdb/weft_gdb.py").read_text()
SOURCES = {"c": "main.c", "cpp": "main.cc"}
COMPILERS = {"c": "cc -std=c11", "cpp": "c++ -std=c++20"}

# What only the daemon, the tools and the tests use. Hiding pkg-config hides those that it finds.
HIDDEN_PACKAGES = "GTest rapidcheck gflags nlohmann_json tomlplusplus Curses prometheus-cpp"
HIDDEN_HEADERS = re.compile(r"/usr/include/\S*(hwloc|libcgroup|gflags|nlohmann|toml|systemd|acl\.h"
                            r"|gtest|rapidcheck|curses|prometheus|protozero|boost/fiber)")


def shell(script, folder):
    done = subprocess.run(["bash", "-ec", script], cwd=folder, stdin=subprocess.DEVNULL, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
    assert done.returncode == 0, f"status {done.returncode} from\n{script}\n{done.stdout}"
    return done.stdout


def check_source(language, text, folder):
    command = f"{COMPILERS[language]} -Wall -Wextra -Werror {SOURCES[language]} $(pkg-config --cflags weft)"
    if not re.search(r"\bint main\(", text):
        shell(f"{command} -fsyntax-only", folder)
        return
    suite = "-lweft_policy_conformance" if "policy_conformance.h" in text else ""
    packages = "weft-clients" if "weft/clients.h" in text else "weft"
    packages += " weft-tls" if "weft/tls.h" in text else ""
    shell(f"{command} {suite} $(pkg-config --libs {packages}) -o app; timeout 60 ./app", folder)


def check_excerpt(path, text, _folder):
    def unindented(code):
        return "\n".join(line.strip() for line in code.splitlines())
    assert unindented(text) in unindented((CHECKOUT / path).read_text()), f"this is not in {path}"


def commit_checkout(repository):
    """Makes a repository of the files as they are, since the checkout's may be behind or absent."""
    shutil.copytree(CHECKOUT, repository, ignore=lambda folder, names: [
        name for name in names
        if name == ".git" or (Path(folder, name) / "CMakeCache.txt").exists()
        or Path(folder, name) == CHECKOUT / "build"])
    shell("git init -qb main; git add -A; git -c user.name=test -c user.email= commit -qm test", repository)


def check_project(_language, text, folder):
    if "/path/to/weft" in text:
        commit_checkout(folder / "weft")
    (folder / "CMakeLists.txt").write_text(text.replace("/path/to/weft", str(folder / "weft")))
    hide = " ".join(f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in HIDDEN_PACKAGES.split())
    shell(f"cmake -B build -G Ninja -DWEFT_PRECOMPILE=ON -DPKG_CONFIG_EXECUTABLE=/bin/false {hide}", folder)
    shell("cmake --build build -j $(nproc); timeout 60 build/app", folder)
    used = HIDDEN_HEADERS.search(shell("ninja -C build -t deps", folder))
    assert not used, f"the library includes {used[0]}"
    shell("cmake --install build --prefix installed; test ! -e installed", folder)


def check_config(_language, text, folder):
    # The users that a sample names need not exist here.
    (folder / "arbiter.toml").write_text(re.sub(r"(?m)^\[(users|groups)\..*\]", r"[\1.0]", text))
    shell("weft-arbiter --check_config --config=arbiter.toml", folder)


def check_script(_language, text, folder):
    shell(text.replace(" && ", "; "), folder)


def check_command(program, rest, folder):
    """The parsers take flags in order, so one that reaches a last --help has accepted the others."""
    words = re.sub(r"[\[\]()|\"']", " ", re.split(r" \| (?!--)", rest)[0]).split()
    if words and f'"{program} {words[0]}"' in GDB_SCRIPT:
        return
    arguments = []
    if program != "weft-arbiter" and words and not words[0].startswith("-"):
        if words[0].isupper() or words[0].startswith(("<", "$")):
            words[0] = "primitives" if program == "weft-bench" else "run"
        arguments.append(words.pop(0))
    for word in words:
        if not re.match(r"--\w", word):
            break
        # A placeholder, or a flag named without its value, gets a value that suits every type.
        name, _, value = word.partition("=")
        concrete = value and not re.search(r"^[A-Z]|[$<]|\.\.\.", value)
        arguments.append(word if concrete or name in ("--help", "--version") else f"{name}=1")
    if arguments not in (["help"], ["--version"]):
        arguments.append("--help")
    shell(shlex.join([program, *arguments]), folder)


def find_checks(page):
    """Yields the line, the function, its two arguments, and the source files so far."""
    text = page.read_text()
    sources = {}
    checks = {"c": check_source, "cpp": check_source, "cmake": check_project, "toml": check_config}

    def commands(code, start):
        for program, rest in COMMAND.findall(re.sub(r"\\\n|\n +(?=\[--)", " ", code)):
            yield text.count("\n", 0, start) + 1, check_command, program, rest, {}

    for block in BLOCK.finditer(text):
        marked, language, body = block.groups()
        if marked and marked != "run":
            yield text.count("\n", 0, block.start()) + 1, check_excerpt, marked.split()[1], body, {}
            continue
        if language in SOURCES:
            sources = {**sources, SOURCES[language]: body}
        if check := check_script if marked else checks.get(language):
            yield text.count("\n", 0, block.start()) + 1, check, language, body, sources
        elif language or not re.search(r"(?m)^\$ ", body):
            # A block without a language may be a diagram; there only a synopsis counts.
            lines = body if language else "\n".join(re.findall(r"(?m)^(?:weft.*--.*| +\[--.*)", body))
            yield from commands(lines, block.start())
        else:
            yield from commands("\n".join(re.findall(r"(?m)^\$ .*", body)), block.start())
    for span in re.finditer(r"`([^`\n]+)`", BLOCK.sub(lambda block: " " * len(block[0]), text)):
        yield from commands(span[1], span.start())


def attempt(numbered):
    number, (page, line, check, first, second, sources) = numbered
    folder = Path(f"sample{number}").resolve()
    folder.mkdir()
    for name, text in sources.items():
        (folder / name).write_text(text)
    try:
        check(first, second, folder)
    except AssertionError as error:
        print(f"{page.relative_to(CHECKOUT)}:{line}: {error}", flush=True)
        return False
    return True


def main():
    pages = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]
    checks = [(page, *check) for page in pages for check in find_checks(page)]
    counts = Counter(check[2].__name__ for check in checks)
    print(dict(counts))
    assert len(counts) == 6, "a kind of sample was not found at all"
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return 0 if all(list(pool.map(attempt, enumerate(checks)))) else 1


if __name__ == "__main__":
    sys.exit(main())
