"""The layers of the Python package in docs/architecture.md are true."""

import ast
import graphlib
import re

from manual import SOURCE

ROOT = SOURCE / "python"
MODULES = {
    ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): file
    for file in (ROOT / "plait").rglob("*.py")
}
ROW = re.compile(r"^\| (\d) \| (.*?) \|", re.MULTILINE)
LAYERS = {
    f"plait.{name}": int(layer)
    for layer, names in ROW.findall((SOURCE / "docs/architecture.md").read_text())
    for name in re.findall(r"`(.*?)`", names)
}


def imports_in(source):
    """Walks the whole tree, so an import inside a function counts."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "a relative import would escape these checks"
            for alias in node.names:
                member = f"{node.module}.{alias.name}"
                yield member if member in MODULES else node.module


IMPORTS = {
    name: set(imports_in(file.read_text())) & MODULES.keys() for name, file in MODULES.items()
}


def layer_of(module):
    return LAYERS.get(".".join(module.split(".")[:2]), max(LAYERS.values()) + 1)


def test_an_import_inside_a_function_counts():
    assert list(imports_in("def f():\n    from plait import errors")) == ["plait.errors"]


def test_every_module_of_the_table_exists():
    assert LAYERS
    assert LAYERS.keys() <= MODULES.keys()


def test_no_module_imports_from_a_higher_layer():
    upward = [
        f"{module} imports {imported}"
        for module, imports in IMPORTS.items()
        for imported in imports
        if layer_of(imported) > layer_of(module)
    ]
    assert upward == []


def test_imports_form_no_cycle():
    assert set(graphlib.TopologicalSorter(IMPORTS).static_order()) == MODULES.keys()
