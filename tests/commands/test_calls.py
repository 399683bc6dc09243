"""The five calls as commands, the help, and completions."""

import json
import re
import subprocess

import pytest
from pytest import approx


def test_two_perceptrons_from_spawn_to_terminate(cli, network, name):
    assert (
        cli("spawn", "n1") == f"spawned `n1` (sigmoid): 1 neuron on node-1, in network `{name}`\n"
    )
    cli("spawn", "n2")
    assert "1 synapse" in cli("connect", "n1", "n2")
    assert cli("pass", "n1", 0.5) == "0.1 ms  n2: 0.5621765\n"
    assert cli("stimulate", "n2", 0, "--source", "n1") == "0.2 ms  n2: 0.5\n"
    reply = json.loads(cli("terminate", "n2", "--json"))
    assert reply == {"neurons": 1, "synapses": 1, "time_ms": 0.2}
    assert "n2" in cli("pass", "n2", 1, status=1)


def test_negative_numbers_work_in_every_spelling(cli, network):
    cli("spawn", "x", "--model", "linear", "--weights", "-1,-.5", "--param", "bias=-1")
    cli("spawn", "y", "--model", "linear")
    cli("connect", "x", "y", "--weight", "-5e-1")
    reply = json.loads(cli("stimulate", "x", "-2,-4", "-.5", "-1e-1", "--rows", 2, "--json"))
    values = {output["neurons"]: output["values"] for output in reply["outputs"]}
    assert values == {"x": approx([3, -0.45]), "y": approx([-1.5, 0.225])}
    assert cli("pass", "--ticks", 3, "x", -4) == "0.5 ms  y: 2\n"


def test_flags_reach_their_fields(cli, network):
    cli("spawn", "a", "--labels", "p,q", "--model", "linear")
    cli("spawn", "b", "--count", 2, "--model", "linear", "--combine", "product")
    cli("connect", "a", "b", "--weights", "1,2,-3,4")
    assert cli("pass", "a/q", 5, 1, "--also", "a/p", "--read", "b") == "0.1 ms  b: 10 -60\n"
    assert "2 synapses" in cli("connect", "b", "b", "--no-self", "--delay-ticks", 2)


def test_only_a_calls_own_variables_change_it(cli, network):
    others = {"NAME": "node", "MODEL": "relu", "NODES": "3", "PARAM": "bias=9", "INPUTS": "x"}
    others = {f"NEUROND_{key}": value for key, value in others.items()}
    group = json.loads(cli("spawn", "--json", **others))["group"]
    assert (group["name"], group["model"], group["count"]) == ("", "sigmoid", 1)
    assert cli("stimulate", group["id"], 0, **others).endswith(": 0.5\n")
    assert "(tanh)" in cli("spawn", "n", NEUROND_SPAWN_MODEL="tanh")
    variables = {"NEUROND_PASS_TICKS": "9", "NEUROND_STIMULATE_TICKS": "4"}
    assert cli("stimulate", "n", 0, **variables) == "0.5 ms  n: 0\n"


@pytest.mark.parametrize(
    ("arguments", "status", "word"),
    [
        ("pass n", 2, "VALUES"),
        ("pass n nan", 2, "finite"),
        ("pass n 1e39", 2, "3.4e38"),
        ("connect n n --total 1 --probability 0.5", 2, "--total"),
        ("spawn m --param bias=1,bias=2", 1, "twice"),
        ("spawn m --model tanhh", 1, "tanh"),
    ],
)
def test_a_mistake_changes_nothing(cli, network, arguments, status, word):
    network.spawn("n")
    before = network.describe()
    assert word in cli(*arguments.split(), status=status)
    assert network.describe() == before


def test_bash_completes_every_command_that_the_help_lists(cli):
    listed = set(re.findall(r"^  ([a-z]+)  ", cli("--help"), re.MULTILINE))
    assert {"serve", "pass", "watch", "plot", "completions"} <= listed

    def complete(*words):
        ask = f"COMP_WORDS=({' '.join(words)}); COMP_CWORD={len(words) - 1}"
        ask += f'; _neurond neurond {words[-1]} {words[-2]}; echo "${{COMPREPLY[@]}}"'
        script = cli("completions", "bash") + ask
        return subprocess.check_output(["bash"], input=script, text=True).split()

    assert {word for word in complete("neurond", "''") if word[0] != "-"} == listed | {"help"}
    assert complete("neurond", "connect", "--prob") == ["--probability"]
    for shell in "zsh", "fish", "powershell", "elvish":
        assert "in-degree" in cli("completions", shell)
