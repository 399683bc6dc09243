"""Runs every block of the README and the tutorial, and the manual's other whole programs.

A `text` block is the output of the block before it. Each `##` section starts afresh.
"""

import os
import re
import shutil
from pathlib import Path

import pytest
from pages import Step, agrees, sections, steps_in
from terminal import needs_image

README, TUTORIAL = sections("README.md"), sections("docs/tutorial.md")
FIRST_SCREEN = README.pop("neurond")


@pytest.mark.image
def test_the_first_screen_gives_the_figures_in_its_comment(terminal):
    [step] = FIRST_SCREEN
    comment = r"# ([\d,]+) neurons and ([\d.]+) million synapses .* three node .* about ([\d.]+) Hz"
    stated = [float(each.replace(",", "")) for each in re.search(comment, step.code).groups()]
    summary = r"(?s)(\d+) neurons, (\d+) synapses on 3 nodes.*mean rate ([\d.]+) Hz"
    neurons, synapses, rate_hz = map(float, re.search(summary, terminal.follow(step)).groups())
    assert [neurons, round(synapses / 1e6, 1), round(rate_hz, 1)] == stated


@pytest.mark.parametrize(
    "steps",
    [
        pytest.param(steps, id=heading, marks=[pytest.mark.image] if needs_image(steps) else [])
        for heading, steps in [*README.items(), *TUTORIAL.items()]
    ],
)
def test_a_section_prints_what_it_states(steps, terminal):
    assert any(step.stated for step in steps), "the section states no output to check"
    for step in steps:
        terminal.follow(step)


def test_neurond_and_brian2_print_the_same_spikes(terminal):
    # NEST is no tool of CI. Its recorded results are in tests/oracle.
    [(_nest, brian2, neurond)] = sections("docs/from-nest-and-brian2.md").values()
    assert neurond.stated
    terminal.follow(neurond)
    uncompiled = "import brian2\nbrian2.prefs.codegen.target = 'numpy'\n"
    terminal.follow(Step("python", uncompiled + brian2.code, neurond.stated))


@pytest.mark.skipif("NEUROND_PUBLISHED_DATA" not in os.environ, reason="needs the published data")
def test_the_worms_lesion_study(terminal):
    edges = Path(os.environ["NEUROND_PUBLISHED_DATA"], "celegans/herm_full_edgelist.csv")
    shutil.copy(edges, terminal.folder)
    steps = sections("docs/connectomes.md")["The worm"]
    assert steps[-1].stated
    for step in [Step("sh", "neurond serve\n"), *steps]:
        terminal.follow(step)


@pytest.mark.parametrize(
    ("printed", "stated", "expected"),
    [
        ('{\n  "a": [\n    0.5\n  ]\n}\n', '{"a": [0.5]}', True),
        ("one\ntwo\nend: 1\n", "...\nend: 1", True),
        ("rate 0.51", "rate 0.5", False),
        ("rate -1", "rate 1", False),
        ("10.5", "... 0.5", False),
        ("1 2", "12", False),
        ("end: 1\nmore", "end: 1", False),
    ],
)
def test_outputs_may_differ_only_in_layout(printed, stated, expected):
    assert agrees(printed, stated) == expected


@pytest.mark.parametrize(
    ("markdown", "complaint"),
    [
        ("```sh\necho 1\n```\n```text\n2\n```\n", "prints"),
        ("```sh\nfalse\necho 1\n```\n", "false"),
        ("```sh\ncargo bench\n```\n", "STAND_INS"),
        ("```bash\necho 1\n```\n", "cannot be run"),
        ("- Then:\n  ```sh\n  echo 1\n  ```\n", "indented"),
    ],
)
def test_a_wrong_or_unrunnable_block_fails(markdown, complaint, terminal):
    with pytest.raises(AssertionError, match=complaint):
        for step in steps_in(markdown):
            terminal.follow(step)
