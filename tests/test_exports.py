import re
import subprocess
import sys
from pathlib import Path

import dasksub


def test_type_checkers_see_every_export_and_no_other_name(tmp_path):
    lines = ["import dasksub", *(f"reveal_type(dasksub.{name})" for name in dasksub.__all__)]
    (tmp_path / "user.py").write_text("\n".join([*lines, "dasksub.RobustSVM"]))
    # Without site-packages, mypy reads only dasksub, and not the whole stack.
    options = ["--no-site-packages", "--ignore-missing-imports", "--follow-imports=silent"]
    checked = subprocess.run(
        [sys.executable, "-m", "mypy", *options, "user.py"],
        cwd=tmp_path,
        env={"MYPYPATH": str(Path(dasksub.__file__).parents[1])},
        capture_output=True,
        text=True,
    )
    revealed = re.findall(r'Revealed type is "(.*)"', checked.stdout)
    types = dict(zip(dasksub.__all__, revealed, strict=True))
    assert all(signature.startswith("def (") for signature in types.values()), types
    assert types["open_results"].endswith(".Results")
    assert re.search(r"alpha: .* -> dasksub\..*\.RobustSRC$", types["RobustSRC"])
    assert re.findall(r"error: (.*?)[;[]", checked.stdout) == [
        'Module has no attribute "RobustSVM"'
    ]


def test_every_export_can_be_imported_and_completed():
    for name in dasksub.__all__:
        assert getattr(dasksub, name).__name__ == name
        assert name in dir(dasksub)
    assert not hasattr(dasksub, "RobustSVM")
