"""Compares two builds of libweft.so with abidiff, and fails unless the later one only adds.

Both need full debug information. abidw describes each library's exported functions, and the public
types that they reach, as XML. This script then takes the reserved space out of both descriptions,
and abidiff compares the rest.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

PRIVATE_TYPES = Path(__file__).with_name("private_types.abignore")
# A definition at the left margin of a header, unless it is a template's.
DEFINITION = re.compile(r"(?<!>\n)^(?:typedef )?(?:class|struct|enum class) (\w+) [^;\n]*\{", re.M)


def describe(library: Path) -> Element:
    command = ["abidw", "--exported-interfaces-only", "--suppressions", str(PRIVATE_TYPES), str(library)]
    return ElementTree.fromstring(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def public_types(description: Element) -> list[Element]:
    """The classes and enumerations that a public header defines."""
    return [node for node in description.iter()
            if node.tag in ("class-decl", "enum-decl") and "is-declaration-only" not in node.attrib
            and "/include/weft/" in node.get("filepath", "")]


def fields(struct: Element) -> dict[str, Element]:
    return {member[0].attrib["name"]: member for member in struct.findall("data-member")
            if "layout-offset-in-bits" in member.attrib}


def offset(field: Element) -> int:
    return int(field.attrib["layout-offset-in-bits"])


def hide_reserved_space(old: Element, new: Element) -> None:
    """Allows new fields to be taken from the array `reserved` at the end of a released struct.

    This removes that array from both descriptions, and from the new one each new field that starts
    within the old array. So abidiff still sees the struct's size and every released field.
    """
    new_types = public_types(new)
    for released in public_types(old):
        old_fields = fields(released)
        if list(old_fields)[-1:] != ["reserved"]:
            continue
        reserved = old_fields.pop("reserved")
        released.remove(reserved)
        for struct in new_types:
            if struct.get("name") != released.get("name"):
                continue
            for name, field in fields(struct).items():
                if name not in old_fields and offset(field) >= offset(reserved):
                    struct.remove(field)


def require_types(description: Element, library: Path, names: set[str]) -> None:
    """abidiff silently accepts any change to a type that is missing from either description."""
    missing = names - {node.attrib["name"] for node in public_types(description)}
    if missing:
        sys.exit(f"The debug information of {library} does not define {', '.join(sorted(missing))}, "
                 "so they cannot be compared. If these public types have not been removed, check "
                 "the compiler flags in tests/compat/common.sh.")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", type=Path)
    parser.add_argument("new", type=Path)
    parser.add_argument("headers", type=Path, nargs="+",
                        help="released headers, all of whose types must be in both libraries")
    arguments = parser.parse_args()

    names = {name for header in arguments.headers for name in DEFINITION.findall(header.read_text())}
    old, new = describe(arguments.old), describe(arguments.new)
    require_types(old, arguments.old, names)
    require_types(new, arguments.new, names)
    hide_reserved_space(old, new)

    with tempfile.TemporaryDirectory() as folder:
        files = [f"{folder}/old.abi", f"{folder}/new.abi"]
        for description, file in zip((old, new), files):
            # libabigail recognises its format by the first bytes, including the kind of quote.
            text = ElementTree.tostring(description, encoding="unicode")
            Path(file).write_text(re.sub(r'^<abi-corpus version="(.*?)"', r"<abi-corpus version='\1'", text))
        status = subprocess.run(["abidiff", "--no-default-suppression", "--no-added-syms", *files],
                                check=False).returncode
    if status != 0:
        print("Programs that were built against the release may not run with this library. Undo the "
              "changes above; docs/testing.md says what may change.")
        return 1
    print(f"The interface is compatible, including these types: {', '.join(sorted(names))}.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
