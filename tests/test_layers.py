"""Imports point down the layers, never up."""

import ast
from pathlib import Path

import pyepi

LAYERS = [
    {"errors", "parameters"},
    {"_ext", "limits", "journal"},
    {"data"},
    {"result"},
    {"io"},
    {"stats"},
    {"runtime"},
    {"engine"},
    {"genetics"},
    {"inference"},
    {"methods"},
    {"simulate"},
    {"followup"},
    {"report"},
    {"study"},
    {"cli", "sklearn"},
    {"__init__", "__main__"},
]
HEIGHT = {name: height for height, names in enumerate(LAYERS) for name in names}
ROOT = Path(pyepi.__file__).parent


def used_layers(tree):
    """Those imported, and those reached through a public name such as pyepi.scan."""
    stub = ast.parse((ROOT / "__init__.pyi").read_text())
    homes = {
        alias.name: (node.module or alias.name).split(".")[0]
        for node in stub.body
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
    }
    for node in ast.walk(tree):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            names = [f"{node.value.id}.{node.attr}"]
        for package, *rest in (name.split(".") for name in names):
            if package == "pyepi" and rest and not rest[0].startswith("__"):
                yield homes.get(rest[0], rest[0])


def test_imports_point_down():
    edges = {
        (path.relative_to(ROOT).with_suffix(""), used)
        for path in ROOT.rglob("*.py")
        for used in used_layers(ast.parse(path.read_text(encoding="utf-8")))
    }
    assert len(edges) > 100
    assert [(str(path), used) for path, used in edges if HEIGHT[used] > HEIGHT[path.parts[0]]] == []
