"""The generated pages are as their sources would make them now."""

import subprocess
import sys

from commands import ROOT


def test_the_references_are_up_to_date(tmp_path):
    subprocess.run([sys.executable, ROOT / "tools/references.py", tmp_path], check=True)
    for name in ("api.md", "model-reference.md"):
        kept, fresh = (ROOT / "docs" / name).read_text(), (tmp_path / name).read_text()
        assert kept.splitlines() == fresh.splitlines(), "run `python tools/references.py`"
