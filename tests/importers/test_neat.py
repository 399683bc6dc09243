"""Networks of neat-python against its own `activate`."""

import gzip
import json
import random

import neat
import numpy as np
import pytest
from neat.activations import ActivationFunctionSet
from neat.aggregations import AggregationFunctionSet
from neat.export import export_network_json

ACTIVATIONS = ActivationFunctionSet().functions
AGGREGATIONS = AggregationFunctionSet().functions
# Chains of the others magnify the rounding of `f32` without bound.
TAME = ["sigmoid", "tanh", "gauss", "clamped", "hat", "softplus", "relu", "identity", "abs"]


def gene(name, deviation):
    settings = {"init_mean": 0, "init_stdev": deviation, "max_value": 2, "min_value": -2}
    settings |= {"mutate_power": 0.3, "mutate_rate": 0.5, "replace_rate": 0.1}
    return "".join(f"{name}_{key} = {value}\n" for key, value in settings.items())


def configuration(folder, feed_forward):
    path = folder / "neat.ini"
    path.write_text(f"""
[NEAT]
fitness_criterion = max
fitness_threshold = 1e9
pop_size = 30
reset_on_extinction = True
no_fitness_termination = False
[DefaultGenome]
num_inputs = 3
num_hidden = 1
num_outputs = 2
feed_forward = {feed_forward}
initial_connection = partial_direct 0.7
activation_default = sigmoid
activation_mutate_rate = 0.3
activation_options = {" ".join(TAME)}
aggregation_default = sum
aggregation_mutate_rate = 0.3
aggregation_options = {" ".join(AGGREGATIONS)}
compatibility_disjoint_coefficient = 1.0
compatibility_weight_coefficient = 0.5
conn_add_prob = 0.9
conn_delete_prob = 0.1
node_add_prob = 0.4
node_delete_prob = 0.05
enabled_default = True
enabled_mutate_rate = 0.05
{gene("bias", 0.5)}{gene("response", 1)}{gene("weight", 1)}
[DefaultSpeciesSet]
compatibility_threshold = 5.0
[DefaultStagnation]
species_fitness_func = max
max_stagnation = 20
species_elitism = 2
[DefaultReproduction]
elitism = 1
survival_threshold = 0.3
min_species_size = 1
""")
    kinds = (neat.DefaultGenome, neat.DefaultReproduction, neat.DefaultSpeciesSet)
    return neat.Config(*kinds, neat.DefaultStagnation, str(path))


def compare(server, folder, network, rows):
    path = folder / "genome.json"
    export_network_json(network, filepath=str(path))
    done = server.cli("import", path, "--replace", "--placement", "spread")
    assert done.returncode == 0, done.stderr
    expected = [network.activate(row) for row in rows.tolist()]
    (outputs,) = server.client.network("genome").pass_values("input", rows, read=["output"])
    np.testing.assert_allclose(outputs, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("kind", [neat.nn.FeedForwardNetwork, neat.nn.RecurrentNetwork])
def test_evolved_genomes_match(three_nodes, tmp_path, kind):
    random.seed(1)
    config = configuration(tmp_path, kind is neat.nn.FeedForwardNetwork)

    def reward_size(genomes, _config):
        for _, genome in genomes:
            genome.fitness = genome.size()[1] + random.random()

    population = neat.Population(config)
    population.run(reward_size, 20)
    networks = [kind.create(genome, config) for genome in population.population.values()]
    assert max(len(network.node_evals) for network in networks) > 5
    rows = np.random.default_rng(1).uniform(-1, 1, (6, 3)).astype(np.float32)
    for network in networks:
        compare(three_nodes, tmp_path, network, rows)


@pytest.mark.parametrize("inputs", range(6))
def test_every_activation_of_every_aggregation_matches(server, tmp_path, inputs):
    dice = random.Random(inputs)
    keys, nodes = [-1, -2, -3, -4, -5], []
    for activation in ACTIVATIONS.values():
        for aggregation in AGGREGATIONS.values():
            links = [(key, dice.uniform(-1, 1)) for key in keys[:inputs]]
            bias, response = dice.uniform(-1, 1), dice.uniform(-1, 1)
            nodes.append((len(nodes), activation, aggregation, bias, response, links))
    network = neat.nn.FeedForwardNetwork(keys, list(range(len(nodes) + 1)), nodes)
    rows = np.random.default_rng(inputs).uniform(-1, 1, (4, 5)).astype(np.float32)
    compare(server, tmp_path, network, rows)


def test_large_arguments_are_cut_off_alike(server, tmp_path):
    nodes = [
        (key, activation, AGGREGATIONS["sum"], 0.0, 1.0, [(-1, 1.0)])
        for key, activation in enumerate(ACTIVATIONS.values())
    ]
    network = neat.nn.FeedForwardNetwork([-1], list(range(len(nodes))), nodes)
    compare(server, tmp_path, network, np.array([[-500], [-13], [0], [13], [500]], np.float32))


@pytest.mark.parametrize("activation", ["gauss", "sigmoid"])
def test_an_inverse_of_what_is_cut_off_matches(server, tmp_path, activation):
    chain = [(1, activation, -1), (0, "inv", 1)]
    nodes = [
        (key, ACTIVATIONS[name], AGGREGATIONS["sum"], 0.0, 1.0, [(source, 1.0)])
        for key, name, source in chain
    ]
    network = neat.nn.FeedForwardNetwork([-1], [0], nodes)
    compare(server, tmp_path, network, np.array([[-30], [-5], [-4.3], [1], [5]], np.float32))


def test_a_gzipped_export_is_read(server, tmp_path):
    path = tmp_path / "packed.json.gz"
    path.write_bytes(gzip.compress(json.dumps(small_export()).encode()))
    assert "a NEAT network into network `packed`" in server.cli("import", path).stdout


def small_export():
    nodes = [(0, ACTIVATIONS["tanh"], AGGREGATIONS["sum"], 0.0, 1.0, [(-1, 1.0)])]
    return json.loads(export_network_json(neat.nn.FeedForwardNetwork([-1], [0], nodes)))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda it: it["nodes"][0]["activation"].update(custom=True), "node 0: the activation"),
        (lambda it: it["nodes"][0]["aggregation"].update(name="mode"), "node 0: the aggregation"),
        (lambda it: it.update(network_type="ctrnn"), "network_type `ctrnn`"),
        (lambda it: it.update(format_version="2.0"), "format_version"),
        (lambda it: it["nodes"].append(it["nodes"][0]), "lists 0 twice"),
        (lambda it: it["connections"][0].update(to=9), "leads to 9"),
        (lambda it: it["connections"][0].update({"from": 0}), "cycle"),
        (lambda it: it["connections"][0].update(weight=1e300), "out of range"),
        (lambda it: it.clear(), "`neurond run`"),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_nothing(server, tmp_path, change, cause):
    export = small_export()
    change(export)
    path = tmp_path / "refused.json"
    path.write_text(json.dumps(export))
    done = server.cli("import", path)
    assert done.returncode == 1 and cause in done.stderr, done.stderr
    assert "refused" not in server.cli("ps").stdout
