"""Reads a page as steps, each a block of code and the output that the page states for it."""

import re
from typing import NamedTuple

from commands import ROOT, blocks_in


class Step(NamedTuple):
    language: str
    code: str
    # The `text` block that follows, if one does.
    stated: str | None = None


def steps_in(markdown):
    steps = []
    for language, text in blocks_in(markdown):
        if language == "text":
            assert steps and steps[-1].stated is None, f"no command prints this:\n{text}"
            steps[-1] = steps[-1]._replace(stated=text)
        else:
            assert language in ("sh", "python"), f"a `{language}` block cannot be run:\n{text}"
            steps.append(Step(language, text))
    assert markdown.count("```") == 2 * len(blocks_in(markdown)), "a block is indented or unclosed"
    return steps


def sections(page):
    """The steps under each of a page's top headings that has some, by heading."""
    parts = re.split(r"^(?=## )", (ROOT / page).read_text(), flags=re.MULTILINE)
    return {part.splitlines()[0].strip("# "): steps for part in parts if (steps := steps_in(part))}


def tokens(text):
    return re.findall(r"[\w.+-]+|\S", text)


def agrees(printed, stated):
    """Whether the two differ only in layout, and where `...` stands for anything."""
    pattern = "".join(r"(\S+ )*" if it == "..." else re.escape(f"{it} ") for it in tokens(stated))
    return re.fullmatch(pattern, "".join(f"{each} " for each in tokens(printed))) is not None
