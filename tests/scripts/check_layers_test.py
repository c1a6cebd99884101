"""Runs scripts/check-layers on a small tree, into which each test plants one mistake."""

import subprocess
import tempfile
import unittest
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "scripts/check-layers"

TABLE = """
[base]
job = "The bottom"
paths = ["base/"]
uses = []

[left]
job = "One side"
paths = ["src/left/"]
uses = ["base"]

[right]
job = "The other side"
paths = ["src/right/"]
uses = ["base"]

[top]
job = "The files directly in src, and one header in the bottom layer's folder"
paths = ["src/*", "base/include/base/all.h"]
uses = ["left", "right"]

[tests]
job = "Anything"
paths = ["tests/"]
uses = ["*"]
"""

SOURCES = {
    "base/include/base/text.h": "#include <string>\n",
    "base/include/base/all.h": '#include "left/left.h"\n',
    "src/left/left.h": '#include "base/text.h"\n#include "names.h"\n',
    "src/left/names.h": "",
    "src/right/right.h": '#include <base/text.h>\n#include "names.h"\n',
    "src/right/names.h": "",
    "src/main.h": '#include "left/left.h"\n#include "right/right.h"\n#include "base/text.h"\n',
    "tests/test.cc": '#include "main.h"\n',
    "build/generated.cc": '#include "nothing.h"\n',
}


class CheckLayers(unittest.TestCase):
    def setUp(self) -> None:
        self.tree = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for path, text in {"scripts/layers.toml": TABLE, **SOURCES}.items():
            self.append(path, text)

    def append(self, path: str, text: str) -> None:
        (self.tree / path).parent.mkdir(parents=True, exist_ok=True)
        with (self.tree / path).open("a") as file:
            file.write(text)

    def expect(self, status: int, *problems: str) -> None:
        """The script must print one line for each problem, which starts as given."""
        done = subprocess.run([SCRIPT, self.tree], capture_output=True, text=True, check=False)
        lines = done.stderr.splitlines()
        self.assertEqual((done.returncode, len(lines)), (status, len(problems)), done.stderr)
        for line, problem in zip(lines, problems):
            self.assertEqual(line[:len(problem)], problem)

    def test_accepts_includes_that_run_downwards(self) -> None:
        self.expect(0)

    def test_rejects_an_upward_include_however_it_is_spelled(self) -> None:
        self.append("base/text.cc", '#include "left/left.h"\n'
                                    '  #  include "../src/left/left.h"  // Why not?\n'
                                    "#include <base/all.h>\n")
        self.expect(1, "base/text.cc:1: the layer 'base' may not include src/left/left.h, of the layer 'left'",
                    "base/text.cc:2: the layer 'base' may not include src/left/left.h",
                    "base/text.cc:3: the layer 'base' may not include base/include/base/all.h, of the layer 'top'")

    def test_rejects_an_include_of_an_earlier_layer_that_is_not_used(self) -> None:
        self.append("src/right/right.h", '#include "left/left.h"\n')
        self.expect(1, "src/right/right.h:3: the layer 'right' may not include src/left/left.h")

    def test_rejects_a_cycle_within_a_layer(self) -> None:
        self.append("src/left/names.h", '#include "third.h"\n')
        self.append("src/left/third.h", '#include "left.h"\n')
        self.expect(1, "src/left/left.h: these files include each other: "
                       "src/left/left.h -> src/left/names.h -> src/left/third.h -> src/left/left.h")

    def test_rejects_a_file_in_no_layer(self) -> None:
        self.append("src/new/file.cc", "")
        self.expect(1, "src/new/file.cc: this file is in no layer")

    def test_rejects_an_include_that_it_cannot_follow(self) -> None:
        self.append("tests/test.cc", '#include "names.h"\n#include "missing.h"\n')
        self.expect(1, "tests/test.cc:2: names.h may be src/left/names.h or src/right/names.h",
                    "tests/test.cc:3: no source file is named missing.h")

    def test_rejects_a_layer_without_files(self) -> None:
        self.append("scripts/layers.toml", '[gone]\njob = ""\npaths = ["gone/"]\nuses = []\n')
        self.expect(1, "scripts/layers.toml: no source file is in gone/")

    def test_rejects_a_table_in_which_layers_use_each_other(self) -> None:
        self.append("scripts/layers.toml", '[a]\njob = ""\npaths = []\nuses = ["b"]\n'
                                           '[b]\njob = ""\npaths = []\nuses = ["a"]\n')
        self.expect(2, "scripts/layers.toml: the layer 'a' uses 'b', which is not listed before it")


if __name__ == "__main__":
    unittest.main()
