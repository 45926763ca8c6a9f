"""Runs what standard input lists as if only the plain install were there, and prints each outcome.

Its arguments are the packages to hide.
"""

import contextlib
import io
import json
import sys
from importlib import import_module


class Hiding:
    def find_spec(self, name, *_):
        if name in sys.argv[1:]:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)


def run(command):
    with contextlib.redirect_stderr(io.StringIO()) as said, contextlib.redirect_stdout(said):
        try:
            import_module("listenpost.cli").main(command.split())
        except SystemExit as ended:
            return ended.code or 0, said.getvalue()


def look_up(name):
    package = import_module("listenpost")
    try:
        return getattr(package, name).__name__
    except package.ListenpostError as error:
        return str(error)


if __name__ == "__main__":
    sys.meta_path.insert(0, Hiding())
    asked = json.load(sys.stdin)
    for module in asked["modules"]:
        import_module(module)
    commands = {name: run(f"{name} {options}") for name, options in asked["commands"].items()}
    print(json.dumps({"commands": commands, "api": {name: look_up(name) for name in asked["api"]}}))
