"""The code keeps the shape that the docs describe."""

import re
import runpy
from pathlib import Path

from support import run_python

PROJECT = Path(__file__).parents[1]


def test_each_module_uses_only_those_above_it():
    order = re.findall(r"^\| `(\w+)` \|", (PROJECT / "docs/architecture.md").read_text(), re.MULTILINE)
    assert order == re.findall(r"^(?:pub )?mod (\w+);", (PROJECT / "src/lib.rs").read_text(), re.MULTILINE)
    for file in (PROJECT / "src").rglob("*.rs"):
        module = file.relative_to(PROJECT / "src").parts[0].removesuffix(".rs")
        # A package of its own cannot use casita's modules at all.
        if module != "lib" and not file.with_name("Cargo.toml").exists():
            used = set(re.findall(r"\bcrate::(\w+)", file.read_text()))
            assert used <= set(order[: order.index(module) + 1]), file


def test_the_reference_and_the_stubs_are_current():
    for name, text in runpy.run_path(str(PROJECT / "tools/generate.py"))["FILES"].items():
        assert (PROJECT / name).read_text() == text, f"run `make generate` to update {name}"


def test_each_planted_bug_still_has_its_place():
    bugs = runpy.run_path(str(PROJECT / "tests/simulation/plant_bugs.py"))["BUGS"]
    assert [(PROJECT / name).read_text().count(right) for name, right, _ in bugs.values()] == [1] * 4


def test_importing_casita_loads_no_heavy_package():
    code = "import sys, casita; print({'numpy', 'pandas', 'pyarrow', 'tqdm'} & set(sys.modules))"
    assert run_python(code) == "set()\n"
