"""scikit-learn on the `digits` and `wide` workloads of WORKLOADS.md."""

import warnings
from time import perf_counter

import classification
import common
import sklearn
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits


def main() -> None:
    parser = common.parser(__doc__, classification.WORKLOADS)
    parser.add_argument("--solver", choices=classification.LEARNING_RATES, default="adam")
    args = parser.parse_args()
    start = perf_counter()
    task = classification.task(args.workload, args.scale)
    model = MLPClassifier(
        task.hidden, activation="tanh", solver=args.solver, alpha=0.0, batch_size=task.batch,
        learning_rate_init=classification.LEARNING_RATES[args.solver], momentum=0.0,
        max_iter=task.epochs, n_iter_no_change=task.epochs, random_state=args.seed,
    )  # fmt: skip
    build_s = perf_counter() - start
    warnings.simplefilter("ignore", ConvergenceWarning)
    with threadpool_limits(args.threads):
        start = perf_counter()
        model.fit(task.train.values, task.train.labels)
        run_s = perf_counter() - start
    common.report(
        "scikit-learn", sklearn.__version__, args, neurons=sum(task.layers), synapses=task.synapses,
        build_s=build_s, run_s=run_s, solver=args.solver, epochs=model.n_iter_,
        s_per_epoch=run_s / model.n_iter_, accuracy=model.score(task.test.values, task.test.labels),
    )  # fmt: skip


if __name__ == "__main__":
    main()
