"""Install dasksub into .venv, and run the demo or the tests there, on any system.

    python scripts/run.py demo [ARGUMENTS]   arguments go to `dasksub demo`
    python scripts/run.py test [ARGUMENTS]   arguments go to pytest
    python scripts/run.py install [EXTRAS]   such as "lint", or "test,docs"

PYTHON chooses the interpreter of a new .venv. Set DASKSUB_TEST_DATA to a folder of the papers'
datasets to run the tests on real data too.
"""

# This file must run on Python 3.6, so that an old `python3` can find a newer one.

import os
import signal
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")
PIP = [str(PROGRAMS / "python"), "-m", "pip"]
ONLY_WHEELS = ["--only-binary", ":all:", "--no-binary", "liac-arff"]  # which is pure Python

IS_SUPPORTED = "sys.version_info >= (3, 11)"
# h5py has no wheel for Python 3.15, nor numba for 3.14 on an Intel Mac.
HAS_WHEELS = (
    "(3, 11) <= sys.version_info[:2] <= "
    "(3, 13 if (sys.platform, platform.machine()) == ('darwin', 'x86_64') else 14)"
)


def install(extras: str = "") -> None:
    """Make .venv and install into it, unless that was done since the dependencies last changed."""
    stamp = VENV / f"installed-{extras or 'plain'}"
    wanted = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    if not succeeds([*PIP, "--version"]) and subprocess.call([*python(), "-m", "venv", str(VENV)]):
        sys.exit(f"Cannot make {VENV}.")
    print("Installing dasksub into .venv; this takes a minute or two.", file=sys.stderr)
    pip = [*PIP, "install", "--quiet", "--editable", f".[{extras}]" if extras else "."]
    if subprocess.call([*pip, *ONLY_WHEELS, "--constraint", "constraints.txt"], cwd=ROOT):
        print("The tested versions did not install. Trying others with wheels.", file=sys.stderr)
        if subprocess.call([*pip, "--prefer-binary"], cwd=ROOT):
            sys.exit(
                "Cannot install dasksub. If pip tried to compile a package, see docs/install.md "
                "for the Pythons that need no compiler, remove .venv and set PYTHON to one."
            )
    for one in stamp, VENV / "installed-plain":  # extras only add to it
        one.write_bytes(wanted)


def python() -> "list[str]":
    """The command of a supported Python, if possible one for which nothing has to be compiled."""
    versions = [f"3.{minor}" for minor in range(15, 10, -1)]
    others = [["py", f"-{one}"] if os.name == "nt" else [f"python{one}"] for one in versions]
    chosen = os.environ.get("PYTHON")
    for condition in HAS_WHEELS, IS_SUPPORTED:
        for command in [[chosen]] if chosen else [[sys.executable], *others, ["python"]]:
            if succeeds([*command, "-c", f"import platform, sys; sys.exit(not ({condition}))"]):
                return command
    print("dasksub needs Python 3.11 or later. Install it, or set PYTHON to it.", file=sys.stderr)
    sys.exit(2)


def succeeds(command: "list[str]") -> bool:
    try:
        return not subprocess.call(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    except OSError:
        return False


def hand_over(program: str, *arguments: str) -> None:
    """Run a program of .venv in place of this one, so that it gets Ctrl-C and gives the status."""
    command = [str(PROGRAMS / program), *arguments]
    if os.name != "nt":
        os.execv(command[0], command)
    # On Windows, exec returns to the prompt at once, and Ctrl-C reaches both processes.
    signal.signal(signal.SIGINT, lambda *_: None)
    sys.exit(subprocess.call(command))


def main(task: str = "", *arguments: str) -> None:
    if task == "install":
        install(",".join(arguments))
    elif task == "demo":
        install()
        hand_over("dasksub", "demo", *arguments)
    elif task == "test":
        install("test")
        if os.environ.get("DASKSUB_TEST_DATA"):
            data = Path(os.environ["DASKSUB_TEST_DATA"]).absolute()
            if not data.is_dir():
                sys.exit(f"DASKSUB_TEST_DATA is {data}, which is not a folder.")
            os.environ["DASKSUB_TEST_DATA"] = str(data)
        os.environ.setdefault("PYTHONUTF8", "1")  # the tests' own files, on Windows
        os.chdir(ROOT)
        hand_over("python", "-m", "pytest", *arguments)
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main(*sys.argv[1:])
