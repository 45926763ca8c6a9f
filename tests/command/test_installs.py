import ast
import json
import re
import subprocess
import sys
import tomllib
import zipfile
from functools import cache
from importlib import metadata
from pathlib import Path

import pytest
from hatchling.builders.sdist import SdistBuilder
from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import listenpost
from tests.command.names import command_names
from tests.support import beeps, tone_detector, write_audio

ROOT = Path(__file__).parents[2]
SETTINGS = tomllib.loads((ROOT / "pyproject.toml").read_text())
PACKAGES = [ROOT / folder for folder in SETTINGS["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]]
DEVICE_PACKAGES = PACKAGES[:2]
PLAIN, EXTRAS = SETTINGS["project"]["dependencies"], SETTINGS["project"]["optional-dependencies"]
# pyproject.toml says what each is for.
NEVER_IMPORTED = {"tzdata", "httptools", "onnxscript", "python-multipart", "silero-vad"}

# With its options, and what it says if it gets as far as it can here.
PLAIN_COMMANDS = {
    "info": ("a.wav", "16000 Hz"),
    "scan": ("a.wav --model a.onnx -o out --format raven --clips --timezone Asia/Tokyo", "1 detection"),
    "search": ("a.wav --like a.wav -o -", "Searched 1 file"),
    "labels convert": ("out/raven --audio a.wav -o labels.csv", "Wrote"),
    "practice": (".", "folder"),
    "edge join": ("lp1-cut --data device", "not a whole join string"),
    "edge install": ("--mic any --join lp1-cut --root root", "not a whole join string"),
    "edge move": ("localhost:1 --data device", "edge join"),
    "edge run": ("--watch . --data device", "edge join"),
    "edge check": ("--data device", "edge join"),
}
SERVER_COMMANDS = {
    "demo": "",
    "serve": "",
    "train": "--audio a.wav -o b.onnx",
    "evaluate": "--audio a.wav --model a.onnx --json",
    "backup": "backups",
    "restore": "backups",
    "export": "effort -o -",
    "agreement": "a.csv",
    "consensus": "a.csv -o -",
    "audit estimate": "a.csv",
}


def names(requirements):
    return {canonicalize_name(Requirement(text).name) for text in requirements}


def brought_by(requirements, extras=()):
    """The distributions that installing these brings."""
    found = set()
    for one in map(Requirement, requirements):
        if not one.marker or any(one.marker.evaluate({"extra": extra}) for extra in ("", *extras)):
            found |= {canonicalize_name(one.name), *brought_by(metadata.requires(one.name) or (), one.extras)}
    return found


@cache
def distributions():
    """By the name under which they are imported."""
    found = metadata.packages_distributions()
    return {module: set(map(canonicalize_name, owners)) for module, owners in found.items()}


@cache
def imported_by(package):
    modules = set()
    for path in package.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                modules |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module)
    tops = {module.partition(".")[0] for module in modules} - {*sys.stdlib_module_names, "_typeshed"}
    return {name for top in tops if not top.startswith("listenpost") for name in distributions()[top]}


def test_the_dependencies_are_what_is_imported():
    # It comes with the dask extra.
    optional = {"distributed"}
    assert set().union(*map(imported_by, DEVICE_PACKAGES)) - optional <= names(PLAIN)
    imported = set().union(*map(imported_by, PACKAGES))
    assert imported - optional | NEVER_IMPORTED == names(PLAIN + EXTRAS["server"])


def test_the_lock_pins_every_dependency_to_a_public_version_that_is_allowed():
    lines = [line for line in (ROOT / "constraints.txt").read_text().splitlines() if line[0] != "#"]
    assert [line for line in lines if not re.fullmatch(r"[\w.-]+==[\w.]+", line)] == []
    pins = {canonicalize_name(name): version for name, version in (line.split("==") for line in lines)}
    for one in map(Requirement, PLAIN + [text for extra in EXTRAS.values() for text in extra]):
        assert pins[canonicalize_name(one.name)] in one.specifier, one


def test_every_file_that_names_a_python_names_the_one_that_is_tested():
    tested = (ROOT / ".python-version").read_text().strip()
    assert SETTINGS["project"]["requires-python"] == f">={tested}"
    files = [ROOT / "README.md", ROOT / "deploy/Dockerfile", *ROOT.glob("d*/*.md")]
    named = {x for file in files for x in re.findall(r"(?:python:?|-python |py -)(3\.\d+)", file.read_text())}
    assert named == {tested}


def test_the_wheel_holds_every_file_of_the_packages_and_nothing_else(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert held == {
        path.relative_to(package.parent).as_posix()
        for package in PACKAGES
        for path in package.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert {f"{package.name}/py.typed" for package in PACKAGES} <= held
    kinds = {".py", ".typed", ".html", ".css", ".js", ".svg", ".mako", ".service"}
    assert {Path(name).suffix for name in held} == kinds


def test_the_sdist_leaves_out_secrets_and_recordings_that_lie_in_the_checkout(tmp_path):
    for name in ("pyproject.toml", ".gitignore", "README.md", "LICENSE"):
        (tmp_path / name).write_bytes((ROOT / name).read_bytes())
    private = {"deploy/.env", "deploy/archives/a.wav", "cards/a.wav", "study/keys/signing"}
    for name in (*private, "deploy/compose.yaml"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    held = {Path(x.relative_path).as_posix() for x in SdistBuilder(str(tmp_path)).recurse_included_files()}
    assert ("deploy/compose.yaml" in held, held & private) == (True, set())


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    """Imports all of a device's code too."""
    folder = tmp_path_factory.mktemp("plain")
    write_audio(folder / "a.wav", beeps(4, at=[1.6]))
    (folder / "a.onnx").write_bytes(tone_detector())
    present = brought_by(PLAIN) | {"listenpost"}
    hidden = [module for module, owners in distributions().items() if not owners & present]
    assert {"torch", "scipy"} <= set(hidden)
    asked = {
        "modules": [
            ".".join(path.relative_to(package.parent).with_suffix("").parts)
            for package in DEVICE_PACKAGES
            for path in package.rglob("[!_]*.py")
        ],
        "commands": {name: options for name, (options, _) in PLAIN_COMMANDS.items()} | SERVER_COMMANDS,
        "api": listenpost.__all__,
    }
    command = [sys.executable, "-P", Path(__file__).with_name("plain.py"), *hidden]
    run = subprocess.run(command, input=json.dumps(asked), cwd=folder, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return json.loads(run.stdout)


def test_each_command_runs_on_the_plain_install_or_names_the_extra(plain):
    assert sorted(plain["commands"]) == sorted(command_names())
    for name, (_, expected) in PLAIN_COMMANDS.items():
        said = plain["commands"][name][1]
        assert (expected in said, "server extra" in said) == (True, False), (name, said)
    for name in SERVER_COMMANDS:
        status, said = plain["commands"][name]
        assert (status, "needs the server extra" in said) == (2, True), (name, said)


def test_each_function_loads_on_the_plain_install_or_names_the_extra(plain):
    loaded = {name for name, outcome in plain["api"].items() if "needs the server extra" not in outcome}
    assert loaded == {"ListenpostError", "scan", "search"}


def test_no_folder_of_tests_is_left_out_of_the_suite():
    folders = {"/".join(path.relative_to(ROOT).parts[:2]) for path in ROOT.glob("tests/**/test_*.py")}
    assert folders <= set(SETTINGS["tool"]["pytest"]["ini_options"]["testpaths"])
