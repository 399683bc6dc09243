import re
import subprocess
import sys
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent


def python(*arguments):
    return subprocess.check_output([sys.executable, *arguments], text=True)


def test_the_readmes_first_example_computes_xor():
    code = re.search(r"```python\n(.*?)```", (PROJECT / "README.md").read_text(), re.DOTALL)[1]
    assert python("-c", code) == "[0. 1. 1. 0.]\n"


def test_evolution_balances_the_pole():
    said = python(PROJECT / "examples/cartpole.py")
    assert int(re.search(r"generation 1: .* mean (\d+)", said)[1]) < 150
    assert int(re.search(r"lasts (\d+)", said)[1]) >= 400


def lesion_rates(plot, *arguments):
    said = python(PROJECT / "examples/lesion.py", *arguments, "--plot", plot)
    assert plot.read_bytes().startswith(b"\x89PNG")
    return [float(rate) for rate in re.findall(r"([\d.]+) Hz", said)]


def test_losing_the_hubs_costs_more_than_losing_others(tmp_path):
    intact, control, hubs = lesion_rates(tmp_path / "plot.png")
    assert 0 < hubs < 0.7 * min(intact, control)


def test_the_lesion_takes_a_users_file(tmp_path):
    star = tmp_path / "star.csv"
    star.write_text("pre,post,mV\n" + "".join(f"hub,leaf{at},20\n" for at in range(20)))
    flags = ["--lesion", "1", "--weight-column", "mV"]
    intact, control, hubs = lesion_rates(tmp_path / "plot.png", star, *flags)
    assert hubs < control == intact
