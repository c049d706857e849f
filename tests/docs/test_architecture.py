"""The table of folders in docs/architecture.md is true."""

import re
from pathlib import Path

import pytest
from manual import SOURCE

ROW = re.compile(r"^\| `([\w./]+)/` \|.*\|(.*)\|$", re.MULTILINE)
MAY_USE = {
    Path(folder): re.findall(r"`(.*?)`", uses)
    for folder, uses in ROW.findall((SOURCE / "docs/architecture.md").read_text())
}
PUBLIC = Path("include/plait")
CODE = [
    file.relative_to(SOURCE)
    for folder in ("include", "python", "src")
    for file in (SOURCE / folder).rglob("*")
    if file.suffix in (".c", ".cpp", ".h", ".hpp")
]


def row_of(path: Path) -> Path:
    return next(folder for folder in (path, *path.parents) if folder in MAY_USE)


def named(name: str) -> list[Path]:
    """A name is the end of a row's folder, all of core, or one file under src."""
    if name == "core":
        return [folder for folder in MAY_USE if folder.parent.name == "core"]
    if (SOURCE / "src" / name).is_file():
        return [Path("src", name)]
    (folder,) = (folder for folder in MAY_USE if folder.match(name))
    return [folder]


def within_reach(row: Path) -> set[Path]:
    reach = {PUBLIC}
    pending = [row]
    while pending:
        if (folder := pending.pop()) not in reach:
            reach.add(folder)
            pending += [used for name in MAY_USE.get(folder, []) for used in named(name)]
    return reach


def includes(file: Path) -> list[str]:
    return re.findall(r'^#\s*include [<"](.*?)[>"]', (SOURCE / file).read_text(), re.MULTILINE)


def ours(file: Path, header: str) -> Path | None:
    for folder in (file.parent, "src", "include", "src/cann_abi/include"):
        if (found := SOURCE / folder / header).is_file():
            return found.resolve().relative_to(SOURCE)
    return None


def test_every_row_is_a_folder():
    assert [folder for folder in MAY_USE if not (SOURCE / folder).is_dir()] == []


@pytest.mark.parametrize(
    "pattern", ["*/CMakeLists.txt", "src/*/*", "src/core/*/*", "src/backend_sim/*/*"]
)
def test_every_folder_has_a_row(pattern):
    folders = {file.parent.relative_to(SOURCE) for file in SOURCE.glob(pattern)}
    assert folders - {Path("src/core")} <= MAY_USE.keys()


def test_code_includes_only_what_its_folder_may_use():
    found = [(file, ours(file, header)) for file in CODE for header in includes(file)]
    pairs = [(file, header) for file, header in found if header]
    reach = {row: within_reach(row) for row in MAY_USE}
    assert pairs
    assert [
        f"{file} includes {header}"
        for file, header in pairs
        if reach[row_of(file)].isdisjoint({header, row_of(header)})
    ] == []


def test_the_backends_and_core_keep_apart():
    simulator, npu, cann = (
        Path("src", name) for name in ("backend_sim", "backend_npu", "cann_abi")
    )
    assert simulator not in within_reach(npu)
    assert npu not in within_reach(Path("src/virtual_cann"))
    for folder in named("core"):
        assert within_reach(folder).isdisjoint({simulator, npu, cann})


def test_nothing_uses_the_command():
    assert [row for row in MAY_USE if Path("src/cli") in within_reach(row)] == [Path("src/cli")]


def test_only_the_traits_and_the_model_of_hccl_name_chips():
    naming = [file for file in CODE if re.search(r"\bChip::", (SOURCE / file).read_text())]
    assert naming
    assert [
        file for file in naming if file.stem != "chip_traits" and file.parent.name != "stock"
    ] == []


def test_only_one_folder_sees_simgrid():
    users = [file for file in CODE if any(re.match("simgrid|xbt", h) for h in includes(file))]
    assert {file.parent for file in users} == {Path("src/backend_sim/simgrid")}


def test_public_headers_need_only_the_standard_library():
    headers = {header for file in CODE if file.parent == PUBLIC for header in includes(file)}
    assert [name for name in headers if not re.fullmatch(r"\w+|plait/\w+\.hpp", name)] == []
