"""The five basic calls, through stubs that grpcio-tools generates from the proto files."""

import importlib
import sys

import grpc
import pytest
from compose import ROOT, run


@pytest.fixture(scope="session")
def generated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stubs")
    files = [str(file) for file in (ROOT / "proto/neurond/v1").glob("*.proto")]
    targets = [f"--python_out={folder}", f"--grpc_python_out={folder}"]
    run([sys.executable, "-m", "grpc_tools.protoc", f"-I{ROOT / 'proto'}", *targets, *files])
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        yield [importlib.import_module(f"neurond.v1.neuron_{end}") for end in ["pb2", "pb2_grpc"]]


def test_the_five_calls(api, generated):
    pb, stubs = generated
    token = [("authorization", f"Bearer {api.token}")]

    def values(reply):
        return {output.neurons: round(output.values[0], 6) for output in reply.outputs}

    with grpc.insecure_channel(api.address) as channel:
        neurons = stubs.NeuronServiceStub(channel)
        for n in "123":
            reply = neurons.Spawn(pb.SpawnRequest(name=f"n{n}", node=f"node-{n}"), metadata=token)
            assert reply.group.nodes == [f"node-{n}"]
        for target in ["n2", "n3"]:
            reply = neurons.Connect(pb.ConnectRequest(source="n1", target=target), metadata=token)
            assert reply.synapses == 1

        passing = pb.PassRequest(neurons=["n1"], values=[0.5])
        assert values(neurons.Pass(passing, metadata=token)) == {"n2": 0.562177, "n3": 0.562177}
        stimulus = pb.StimulateRequest(neurons=["n2"], source="n1", values=[0])
        assert values(neurons.Stimulate(stimulus, metadata=token)) == {"n2": 0.5}
        reply = neurons.Terminate(pb.TerminateRequest(neurons=["n2"]), metadata=token)
        assert (reply.neurons, reply.synapses) == (1, 1)
        assert values(neurons.Pass(passing, metadata=token)) == {"n3": 0.562177}

        # An error that quotes a huge name must still fit this client's limit on headers.
        for name in ["n2", "神" * 20_000]:
            with pytest.raises(grpc.RpcError) as refusal:
                neurons.Read(pb.ReadRequest(neurons=[name]), metadata=token)
            assert refusal.value.code() == grpc.StatusCode.NOT_FOUND
