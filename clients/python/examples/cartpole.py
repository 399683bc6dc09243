"""Evolves a controller for Gymnasium's CartPole, as a population of live networks."""

import argparse
from dataclasses import dataclass

import gymnasium
import numpy as np
from numpy.typing import NDArray

import neurond

SENSORS, HIDDEN = 4, 4
MUTATION = 0.3
TRIALS = 3  # episodes for each network and generation; one alone rewards luck
TEST_EPISODES = 5


@dataclass
class Controller:
    network: neurond.Network

    def weights(self) -> NDArray[np.float64]:
        """A row for each hidden neuron: its weights from the sensors, then that to the motor."""
        incoming = self.network.synapses("sensors", "hidden").weights.reshape(SENSORS, HIDDEN).T
        return np.column_stack([incoming, self.network.synapses("hidden", "motor").weights])

    def rewire(self, weights: NDArray[np.float64]) -> None:
        self.network.update(source="sensors", target="hidden", weight=weights[:, :SENSORS])
        self.network.update(source="hidden", target="motor", weight=weights[:, SENSORS])


def random_controller(client: neurond.Client, name: str, seed: int) -> Controller:
    network = client.create_network(name, seed=seed)
    sensors = network.spawn("sensors", "linear", SENSORS)
    hidden = network.spawn("hidden", "tanh", HIDDEN)
    motor = network.spawn("motor", "linear")
    network.connect(sensors, hidden, weight=neurond.normal(0, 1))
    network.connect(hidden, motor, weight=neurond.normal(0, 1))
    return Controller(network)


def play(session: neurond.Session, players: list[Controller], seeds: list[int]) -> list[int]:
    """The steps for which each player keeps its pole up. All move in one round trip."""
    carts = [gymnasium.make("CartPole-v1") for _ in players]
    playing = {at: cart.reset(seed=seeds[at])[0] for at, cart in enumerate(carts)}
    steps = [0] * len(players)
    while playing:
        replies = session.send_all(
            {"pass": {"network": players[at].network.name, "neurons": "sensors", "values": seen}}
            for at, seen in playing.items()
        )
        for at, reply in zip(list(playing), replies, strict=True):
            pushes_right = reply.outputs[0].values[0] > 0
            playing[at], _, fell, timed_out, _ = carts[at].step(int(pushes_right))
            steps[at] += 1
            if fell or timed_out:
                del playing[at]
    return steps


def evolve(client: neurond.Client, size: int, generations: int, seed: int) -> float:
    """Returns the best controller's mean steps from starts that it has not met."""
    random = np.random.default_rng(seed)
    full_marks = gymnasium.spec("CartPole-v1").max_episode_steps
    seeds = random.integers(2**31, size=size).tolist()
    population = [random_controller(client, f"cart-{at}", seeds[at]) for at in range(size)]
    with client.session() as session:
        for generation in range(1, generations + 1):
            starts = random.integers(2**31, size=TRIALS).tolist()
            scores = np.mean([play(session, population, [start] * size) for start in starts], 0)
            print(f"generation {generation}: best {scores.max():.0f}, mean {scores.mean():.0f}")
            population = [population[at] for at in np.argsort(-scores, kind="stable")]
            if scores.max() == full_marks:
                break
            parents = [parent.weights() for parent in population[: max(1, size // 4)]]
            for at, loser in enumerate(population[len(parents) :]):
                loser.rewire(random.normal(parents[at % len(parents)], MUTATION))
        starts = random.integers(2**31, size=TEST_EPISODES).tolist()
        return float(np.mean(play(session, population[:1] * TEST_EPISODES, starts)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--population", type=int, default=16, help="the number of networks")
    parser.add_argument("--generations", type=int, default=30, help="the most to evolve")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    if args.population < 2:
        parser.error("--population is too small to evolve; give 2 or more")
    with neurond.local_server() as client:
        steps = evolve(client, args.population, args.generations, args.seed)
    print(f"the best controller lasts {steps:.0f} of 500 steps from {TEST_EPISODES} new starts")


if __name__ == "__main__":
    main()
