"""Installing: the wheel outside the checkout, the pinned versions and the supported Pythons."""

import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
SHIPPED = ("how2", "configs", "metadata", "pyproject.toml", "README.md", "LICENSE", ".gitignore")
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]


def call(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def test_the_constraints_pin_all_that_make_installs():
    lines = (ROOT / "constraints.txt").read_text(encoding="utf-8").splitlines()
    pins = [Requirement(line) for line in lines if not line.startswith("#")]
    extras = [
        PROJECT["optional-dependencies"][name] for name in ("neural", "cluster", "dev", "japanese", "thai")
    ]
    lines = [line for group in [PROJECT["dependencies"], *extras] for line in group]
    for needed in (Requirement(line) for line in lines if not line.startswith("how2[")):
        versions = [
            s.version for pin in pins if pin.name == canonicalize_name(needed.name) for s in pin.specifier
        ]
        assert versions and all(map(needed.specifier.contains, versions)), f"Run `make constraints`: {needed}"


def test_every_dependency_has_a_lower_bound_and_none_is_pinned():
    for needed in map(Requirement, PROJECT["dependencies"] + PROJECT["optional-dependencies"]["neural"]):
        operators = {specifier.operator for specifier in needed.specifier}
        assert ">=" in operators and "==" not in operators, needed


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
@pytest.mark.parametrize("minor", range(9, 17))
def test_make_pip_and_the_classifiers_accept_the_same_pythons(tmp_path, minor):
    # Stands in for Python 3.minor. It runs the Makefile's check, and makes no environment.
    python = tmp_path / "python.py"
    python.write_text(
        f"import sys\nsys.version_info = (3, {minor}, 0)\nif sys.argv[1] == '-c': exec(sys.argv[2])"
    )
    command = ["make", "-f", ROOT / "Makefile", ".venv/bin/pip", f"PYTHON='{sys.executable}' python.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    supported = f"3.{minor}.0" in SpecifierSet(PROJECT["requires-python"])
    assert (f"Programming Language :: Python :: 3.{minor}" in PROJECT["classifiers"]) == supported
    assert (done.returncode == 0) == supported
    assert ("how2 needs Python" in done.stderr) != supported


@pytest.mark.slow
def test_from_a_wheel_and_from_git(tmp_path):
    project = tmp_path / "project"
    project.mkdir()
    for name in SHIPPED:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, project / name)
    git = ["git", "-c", "user.name=how2", "-c", "user.email=how2@localhost"]
    for step in (["init"], ["add", "."], ["commit", "-m", "The working tree"]):
        call(*git, *step, cwd=project)
    call(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", cwd=project)
    call(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    pip, how2 = tmp_path / "env/bin/pip", tmp_path / "env/bin/how2"

    [wheel] = (tmp_path / "dist").glob("*.whl")
    in_wheel = set(zipfile.ZipFile(wheel).namelist())
    files = [
        path for path in (project / "how2").rglob("*") if path.is_file() and "__pycache__" not in path.parts
    ]
    assert {path.relative_to(project).as_posix() for path in files} <= in_wheel
    licences = {name.partition(".dist-info/licenses/")[2] for name in in_wheel} - {""}
    assert licences == {"LICENSE"} | {p.relative_to(project).as_posix() for p in files if "LICENSE" in p.name}

    for number, source in enumerate([[wheel], ["--force-reinstall", "--no-deps", f"git+{project.as_uri()}"]]):
        call(pip, "install", "--quiet", "--no-compile", "-c", ROOT / "constraints.txt", *source, cwd=tmp_path)
        done = call(how2, "run", "--sample", "-c", "how2-style", "-w", f"work{number}", cwd=tmp_path)
        assert "'neural' extra" in done.stderr
        assert (tmp_path / f"work{number}/dataset/data/train/feats.scp").exists()
    assert not list((tmp_path / "env").glob("lib/*/site-packages/torch"))
    for command in (["verify"], ["report"], ["export", "lhotse"], ["export", "huggingface"]):
        call(how2, *command, "-w", "work1", cwd=tmp_path)
    (tmp_path / "ids.txt").write_text("abcdefghijk\n")
    call(how2, "fetch", "--subset", "2000h", "--ids", "ids.txt", "--offline", "-w", "official", cwd=tmp_path)
