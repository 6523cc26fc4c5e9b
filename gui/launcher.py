"""Starts the editor, or says what it lacks. Importing this needs no Qt."""

import argparse
import os
import sys
from importlib import import_module
from pathlib import Path

NO_PYSIDE = """\
the editor needs PySide6, which is not installed. Install it with:
  pip install PySide6-Essentials
or install bayesdsl with its extra, as 'bayesdsl[gui]'."""

SYSTEM_LIBRARIES = """\
On Debian or Ubuntu, install Qt's system libraries with:
  sudo apt install libegl1 libgl1 libglib2.0-0 libxkbcommon0 libfontconfig1 libdbus-1-3 \\
    libxcb-cursor0 libxkbcommon-x11-0 libxcb-icccm4 libxcb-keysyms1 libxcb-shape0 \\
    libxcb-image0 libxcb-render-util0"""

NO_DISPLAY = """\
the editor needs a display, and neither DISPLAY nor WAYLAND_DISPLAY is set.
Start it from a desktop, or connect with ssh -X. `bayesdsl plot` draws to a file without one."""


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="bayesdsl-gui", description="The bayesdsl editor.")
    parser.add_argument("spec", nargs="?", type=Path, help="a .bayes file to open or create")
    spec = parser.parse_args(arguments).spec
    if lacking := _what_is_lacking():
        sys.exit(f"error: {lacking}")

    from .application import run

    sys.exit(run(spec))


def _what_is_lacking() -> str | None:
    try:
        import_module("PySide6.QtWidgets")
    except ModuleNotFoundError:
        return NO_PYSIDE
    except ImportError as error:
        return f"Qt cannot be loaded: {error}\n{SYSTEM_LIBRARIES}"
    has_display = any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")))
    return NO_DISPLAY if sys.platform == "linux" and not has_display else None
