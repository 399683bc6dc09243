"""A git repository of the working tree, so that no install reads or writes the checkout."""

import shutil

import pytest
from commands import ROOT, run


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", "-z", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    run("git", "init", cwd=folder)
    run("git", "add", "--force", ".", cwd=folder)
    run("git", *author, "commit", "--no-gpg-sign", "--message=Copy the working tree", cwd=folder)
    return folder
