"""Writes the licence notices of a wheel's third-party code. scripts/build-wheel runs it.

auditwheel records the Debian packages whose libraries it has copied. Libraries that consist of
headers leave no such record, so the build's own list of packages is added.
"""

import argparse
import json
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

COMMON_LICENCES = Path("/usr/share/common-licenses")

INTRODUCTION = """\
Third-party code in this wheel

The shared libraries in plait/_prefix/lib/plait/cann/third_party are Debian's builds. Only their
names and search paths have been changed. Other libraries consist of headers, and are compiled
into Plait. Each has its notice in this folder, beside the licences that the notices refer to.

SimGrid is under the GNU LGPL 2.1. It remains a shared library, which Plait loads at run time. To
use another build of the same version, copy it over third_party/libsimgrid-*.so*, keeping that
file's name. Debian's SimGrid links ns-3 and the GNU Scientific Library, which are under the GNU
GPL. They are here because SimGrid does not load without them; Plait does not call them.

On Debian, each command below fetches the exact source of a library, with Debian's patches.
"""


@dataclass(frozen=True)
class Package:
    name: str
    source: str  # The name of the source package that it was built from.
    version: str
    homepage: str

    @property
    def notice(self) -> Path:
        return Path("/usr/share/doc", self.name, "copyright")


def installed(name: str) -> Package:
    fields = "${Package}\t${source:Package}\t${source:Version}\t${Homepage}\n"
    rows = subprocess.check_output(["dpkg-query", "--show", "-f", fields, name], text=True)
    return Package(*rows.splitlines()[0].split("\t"))


def copied_packages(dist_info: Path) -> list[str]:
    record = json.loads((dist_info / "sboms/auditwheel.cdx.json").read_text())
    names = [part["name"] for part in record["components"] if part["purl"].startswith("pkg:deb/")]
    libraries = {file.name for file in dist_info.parent.glob("**/third_party/*")}
    if len(names) < len(libraries):
        raise SystemExit("Some of the copied libraries are not Debian's, so they have no notice.")
    return names


def build_packages() -> list[str]:
    lines = Path(__file__).with_name("packages.txt").read_text().splitlines()
    names = [name for line in lines if line.startswith("build ") for name in line.split()]
    return [name for name in names if name.endswith("-dev")]


def write_notices(packages: list[Package], folder: Path) -> None:
    folder.mkdir(parents=True)
    entries = [INTRODUCTION]
    for source, package in sorted({package.source: package for package in packages}.items()):
        notice = package.notice.read_text()
        (folder / f"{source}.txt").write_text(notice)
        # Debian's notices name the common licences, and do not quote them.
        for licence in re.findall(r"common-licenses/([\w.-]*\w)", notice):
            if (COMMON_LICENCES / licence).exists():
                shutil.copyfile(COMMON_LICENCES / licence, folder / licence)
        entry = f"Notice:   {source}.txt\nSource:   apt-get source {source}={package.version}\n"
        entries.append(entry + (f"Homepage: {package.homepage}\n" if package.homepage else ""))
    (folder / "README.txt").write_text("\n".join(entries))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dist_info", type=Path, help="the .dist-info folder of an unpacked wheel")
    dist_info = parser.parse_args().dist_info
    names = {*copied_packages(dist_info), *build_packages()}
    write_notices([installed(name) for name in sorted(names)], dist_info / "licenses/third-party")


if __name__ == "__main__":
    main()
