"""The Python client of neurond, a neuron cluster service."""

from neurond.client import Client
from neurond.distributions import glorot, he, normal, uniform
from neurond.errors import ServerError
from neurond.local import LocalServer, local_server
from neurond.network import Network
from neurond.records import Probe, Records, Samples, Spikes
from neurond.results import Outputs, Synapses
from neurond.selection import Group, Selection
from neurond.session import ClosedLoop, Session

__all__ = [
    "Client",
    "ClosedLoop",
    "Group",
    "LocalServer",
    "Network",
    "Outputs",
    "Probe",
    "Records",
    "Samples",
    "Selection",
    "ServerError",
    "Session",
    "Spikes",
    "Synapses",
    "glorot",
    "he",
    "local_server",
    "normal",
    "uniform",
]
