"""Values that the server draws, one for each neuron or synapse."""

from neurond.v1.neuron_pb2 import Distribution


def uniform(min: float, max: float) -> Distribution:
    """Uniform in [min, max)."""
    return Distribution(uniform=Distribution.Uniform(min=min, max=max))


def normal(
    mean: float, std: float, *, min: float | None = None, max: float | None = None
) -> Distribution:
    """Normal, redrawn outside its bounds."""
    return Distribution(normal=Distribution.Normal(mean=mean, std=std, min=min, max=max))


def glorot() -> Distribution:
    """First weights that suit sigmoid, tanh and softmax targets."""
    return Distribution(glorot=Distribution.Glorot())


def he() -> Distribution:
    """First weights that suit relu and its relatives."""
    return Distribution(he=Distribution.He())
