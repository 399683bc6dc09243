"""A server whose named checkpoints go to a bucket."""

import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import neurond
import pytest
from networks import future, heavy, learner, response
from neurond.v1 import network_pb2 as pb
from neurond.v1.network_pb2_grpc import NetworkServiceStub
from neurond.v1.training_pb2 import TrainRequest
from processes import BINARY, PATIENCE_S, run, serve
from s3 import KEY_ID, SECRET

Code = grpc.StatusCode


@pytest.fixture
def cluster(store, tmp_path):
    """Starts a server on the folder of that name."""
    yield lambda folder: serve(tmp_path / folder, f"--checkpoint-store={store.url}", env=store.env)
    for log in tmp_path.glob("*.log"):
        assert SECRET not in log.read_text()
        assert KEY_ID not in log.read_text()


def call(client, name: str, /, **fields):
    """One attempt, with the fields that the Python client would choose by itself."""
    with grpc.insecure_channel(client.url) as channel:
        request = getattr(pb, f"{name}Request")(**fields)
        try:
            return getattr(NetworkServiceStub(channel), name)(request, timeout=PATIENCE_S)
        except grpc.RpcError as error:
            raise neurond.ServerError(error.code(), error.details()) from None


def refusal(code: Code, action, *arguments, **options) -> str:
    with pytest.raises(neurond.ServerError) as raised:
        action(*arguments, **options)
    assert raised.value.code == code, raised.value
    return raised.value.message


def titles(client, network: str = "") -> list[tuple[str, str, float]]:
    return [(each.network, each.name, each.time_ms) for each in client.checkpoints(network)]


def test_a_new_cluster_lists_restores_saves_and_deletes(store, cluster, tmp_path):
    with cluster("old") as old:
        network, large = learner(old, "brain"), heavy(old, "large")
        network.checkpoint("day-1")
        large.checkpoint("v1.0")
        synapses, expected = network.describe().synapses, [future(network), response(large)]
    assert store.objects() == ["brain/day-1.neurond", "large/v1.0.neurond"]

    with cluster("new") as new:
        assert titles(new) == [("brain", "day-1", 50), ("large", "v1.0", 0)]
        [info] = new.checkpoints("brain")
        assert (info.neurons, info.synapses) == (100, synapses)
        network, large = new.network("brain"), new.network("copy")
        network.restore("day-1")
        large.restore("v1.0", from_network="large")
        assert [future(network), response(large)] == expected

        network.save(tmp_path / "saved", checkpoint="day-1")
        (tmp_path / "object").write_bytes(store.get("brain/day-1.neurond"))
        for file in ["saved", "object"]:
            assert future(new.load(tmp_path / file, file)) == expected[0]

        refusal(Code.ALREADY_EXISTS, network.checkpoint, "day-1")
        network.checkpoint("day-1", overwrite=True)
        assert titles(new, "brain") == [("brain", "day-1", 100)]
        network.delete_checkpoint("day-1")
        assert store.objects() == ["large/v1.0.neurond"]
        refusal(Code.NOT_FOUND, network.restore, "day-1")
        refusal(Code.NOT_FOUND, network.delete_checkpoint, "day-1")


def test_names_stay_text_and_pages_follow_their_order(store, cluster):
    names = ["..", ".", "a/b", "a%2Fb", "../../x", "%", "a", "a b+?#&", "a.neurond", "神\uffff"]
    expected = []
    with cluster("old") as old:
        for network in [old.create_network(name, dt_ms=1) for name in ["..", "a", "a/b"]]:
            for name in names:
                expected.append((network.name, name, network.run(1).time_ms))
                network.checkpoint(name)
    assert [key.count("/") for key in store.objects()] == [1] * len(expected)
    assert {"%2E./%2E.%2F..%2Fx.neurond", "a%2Fb/a%252Fb.neurond"} < set(store.objects())

    with cluster("new") as new:
        listed, token = [], ""
        for _ in range(5):
            page = call(new, "ListCheckpoints", page_size=6, page_token=token)
            listed += [(each.network, each.name, each.time_ms) for each in page.checkpoints]
            token = page.next_page_token
        assert (listed, token) == (sorted(expected), "")
        assert titles(new, "a") == [each for each in listed if each[0] == "a"]
        for network, name, time_ms in expected:
            assert new.network(network).restore(name).time_ms == time_ms
            new.network(network).delete_checkpoint(name)
    assert store.objects() == []


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_retry_finds_what_a_killed_server_wrote(store, cluster, overwrite):
    request = {"network": "brain", "name": "c", "request_id": "神 1", "overwrite": overwrite}
    written, killed = threading.Event(), threading.Event()

    def withhold_the_answer(method, path, forward):
        answer = forward()
        if method != "PUT":
            return answer
        written.set()
        killed.wait(PATIENCE_S)

    store.meddle = withhold_the_answer
    with ThreadPoolExecutor() as pool:
        with cluster("data") as client:
            network = learner(client, "brain")
            attempt = pool.submit(call, client, "Checkpoint", **request)
            assert written.wait(PATIENCE_S)
            network.run(10)
            assert not attempt.done()
        killed.set()
        refusal(Code.UNAVAILABLE, attempt.result)
    store.mend()

    deletion = {"network": "brain", "name": "c", "request_id": "2"}
    with cluster("data") as client:
        assert call(client, "Checkpoint", **request).time_ms == 50
        assert titles(client) == [("brain", "c", 50)]
        call(client, "DeleteCheckpoint", **deletion)
    with cluster("data") as client:
        call(client, "Checkpoint", **request)
        assert titles(client) == []
        client.network("brain").checkpoint("c")
        call(client, "DeleteCheckpoint", **deletion)
        assert titles(client) == [("brain", "c", 60)]


def test_another_clusters_request_id_is_no_retry(cluster):
    request = {"network": "brain", "name": "c", "request_id": "1"}
    with cluster("old") as client:
        learner(client, "brain")
        assert call(client, "Checkpoint", **request, overwrite=True).time_ms == 50
    with cluster("new") as client:
        learner(client, "brain").run(10)
        assert call(client, "Checkpoint", **request, overwrite=True).time_ms == 60
        assert titles(client) == [("brain", "c", 60)]
    with cluster("newer") as client:
        learner(client, "brain")
        refusal(Code.ALREADY_EXISTS, call, client, "Checkpoint", **request)


def test_a_write_whose_answer_is_lost_is_not_in_its_own_way(store, cluster):
    def lose_one_answer(method, path, forward):
        answer = forward()
        if method != "PUT":
            return answer
        store.mend()
        return 503, [], b""

    store.meddle = lose_one_answer
    with cluster("data") as client:
        learner(client, "brain")
        assert call(client, "Checkpoint", network="brain", name="c").time_ms == 50


def test_a_store_that_is_down_fails_only_the_calls_that_need_it(store, cluster):
    store.meddle = lambda method, path, forward: None
    with cluster("data") as client:
        network = learner(client, "brain")
        for action in [network.checkpoint, network.restore, network.delete_checkpoint]:
            assert store.url in refusal(Code.UNAVAILABLE, action, "c")
        assert "AWS_ENDPOINT_URL" in refusal(Code.UNAVAILABLE, client.checkpoints)

        asked, ended = threading.Event(), threading.Event()

        def stay_silent(method, path, forward):
            asked.set()
            ended.wait(PATIENCE_S)

        store.meddle = stay_silent
        with ThreadPoolExecutor() as pool:
            attempt = pool.submit(network.checkpoint, "c")
            assert asked.wait(PATIENCE_S)
            assert network.fork("copy").run(10).time_ms == 60
            assert "no answer" in refusal(Code.UNAVAILABLE, attempt.result)
        ended.set()
        store.mend()
        assert titles(client) == []
        assert network.checkpoint("c").time_ms == 50


def test_checkpoints_from_before_the_store_stay_in_use(store, cluster, tmp_path):
    with serve(tmp_path / "data") as client:
        network = learner(client, "brain")
        for name in "abc":
            network.checkpoint(name)
        network.run(10)
    with cluster("data") as client:
        network = client.network("brain")
        refusal(Code.ALREADY_EXISTS, network.checkpoint, "b")
        network.checkpoint("b", overwrite=True)
        network.delete_checkpoint("c")
        assert network.restore("a").time_ms == 50
    with cluster("data") as client:
        assert titles(client) == [("brain", "a", 50), ("brain", "b", 60)]
    assert store.objects() == ["brain/b.neurond"]


def test_a_copied_file_is_a_checkpoint_and_other_objects_are_not(store, cluster, tmp_path):
    with cluster("data") as client:
        learner(client, "brain").save(tmp_path / "file")
        whole = (tmp_path / "file").read_bytes()
        store.put("other/half.neurond", whole[:-1])
        for key in ["other/whole.neurond", "notes.txt", "a/b/c.neurond", "other/%61.neurond"]:
            store.put(key, whole)
        assert titles(client) == [("other", "whole", 50)]
        assert "cut short" in refusal(Code.INTERNAL, client.network("other").restore, "half")
        assert client.network("other").restore("whole").time_ms == 50


def test_a_copied_file_is_downloaded_for_a_listing_only_when_it_is_new(store, cluster, tmp_path):
    downloads = []

    def count(method, path, forward):
        if method == "GET" and path.endswith(".neurond"):
            downloads.append(path)
        return forward()

    store.meddle = count
    with cluster("data") as client:
        network = learner(client, "brain")
        for version, time_ms in enumerate([50, 60], 1):
            network.save(tmp_path / f"{version}")
            store.put("other/copy.neurond", (tmp_path / f"{version}").read_bytes())
            assert titles(client) == titles(client) == [("other", "copy", time_ms)]
            assert len(downloads) == version
            network.run(10)


def test_checkpoints_that_wait_for_a_training_hold_up_no_other(cluster):
    with cluster("data") as client, grpc.insecure_channel(client.url) as channel:
        busy, stub = client.create_network("busy"), NetworkServiceStub(channel)
        busy.connect(busy.spawn("x", "linear"), busy.spawn("y", "linear"))
        samples = {"inputs": ["x"], "outputs": ["y"], "values": [1] * 9999, "targets": [2] * 9999}
        training = stub.Train(TrainRequest(network="busy", epochs=10**6, **samples))
        next(training)
        requests = [pb.CheckpointRequest(network="busy", name=f"c{at}") for at in range(8)]
        waiting = [stub.Checkpoint.future(request) for request in requests]
        for at in range(5):
            call(client, "Checkpoint", name=f"free{at}")
        training.cancel()
        assert len([each.result(PATIENCE_S) for each in waiting]) == len(titles(client, "busy"))


def test_a_wrong_bucket_or_address_is_named(store, tmp_path):
    flags = ["--in-memory", "--listen=127.0.0.1:0", "--checkpoint-store=/srv/checkpoints"]
    done = run(BINARY, "coordinator", *flags, env=store.env, check=False)
    assert (done.returncode, "--checkpoint-store: this is no S3" in done.stderr) == (1, True)
    with serve(
        tmp_path / "data", "--checkpoint-store=s3://no-such-bucket", env=store.env
    ) as client:
        assert "NoSuchBucket" in refusal(Code.FAILED_PRECONDITION, client.checkpoints)
