"""`neurond save` and `neurond load` with s3:// addresses."""

import signal
import threading

import pytest
from networks import future, heavy, learner, response
from processes import BINARY, PATIENCE_S, Process, run, serve, wait_until
from s3 import SECRET


@pytest.fixture(scope="module")
def origin(tmp_path_factory):
    with serve(tmp_path_factory.mktemp("origin") / "data") as client:
        learner(client, "small")
        heavy(client, "large")
        yield client


@pytest.fixture
def cli(origin, store):
    def cli(*arguments, on=origin, env=None, **options):
        env = store.env | (env or {})
        return run(BINARY, *arguments, f"--server={on.url}", env=env, **options)

    return cli


def refusal(cli, *arguments, **options) -> str:
    done = cli(*arguments, check=False, **options)
    assert done.returncode == 1, done.stderr
    assert SECRET not in done.stderr
    return done.stderr


def test_saved_networks_go_on_bit_for_bit_in_a_new_cluster(origin, store, cli, tmp_path):
    network = learner(origin, "moving")
    network.checkpoint("early")
    first = future(network)
    cli("save", "moving", f"{store.url}/early", "--checkpoint=early")
    cli("save", "moving", f"{store.url}/a b/100%.nd")
    said = cli("save", "large", f"{store.url}/large").stdout
    assert store.objects() == ["a b/100%.nd", "early", "large"]
    size = len(store.get("large"))
    assert size > 8 << 20
    assert f"{size} bytes" in said.replace(",", "")

    with serve(tmp_path / "new") as new:
        cli("load", f"{store.url}/early", "--network=early", on=new)
        cli("load", f"{store.url}/a b/100%.nd", on=new)
        cli("load", f"{store.url}/large", on=new)
        assert future(new.network("early")) == first
        assert future(new.network("moving")) == future(network) != first
        assert response(new.network("large")) == response(origin.network("large"))


@pytest.mark.parametrize("network", ["small", "large"])
def test_only_overwrite_replaces_an_object(store, cli, network):
    store.put("taken", b"mine")
    assert "pass --overwrite" in refusal(cli, "save", network, f"{store.url}/taken")
    assert store.get("taken") == b"mine"
    cli("save", network, f"{store.url}/taken", "--overwrite")
    assert store.get("taken").startswith(b"NRNDSAVE")


@pytest.mark.parametrize("network", ["small", "large"])
def test_an_object_that_appears_during_the_save_is_kept(store, cli, network):
    def race(method, path, forward):
        if method == "PUT":
            store.put("raced", b"mine")
        return forward()

    store.meddle = race
    assert "another writer" in refusal(cli, "save", network, f"{store.url}/raced")
    assert (store.get("raced"), store.unfinished()) == (b"mine", [])


def test_a_failed_upload_leaves_nothing_and_repeats_no_secret(store, cli):
    def refuse_the_second_part(method, path, forward):
        if "partNumber=2" not in path:
            return forward()
        assert store.unfinished() == ["old"]
        return 403, [], f"<Error><Code>AccessDenied</Code><Echo>{SECRET}</Echo></Error>".encode()

    store.put("old", b"mine")
    store.meddle = refuse_the_second_part
    assert "403 AccessDenied" in refusal(cli, "save", "large", f"{store.url}/old", "--overwrite")
    assert (store.get("old"), store.unfinished()) == (b"mine", [])


def test_an_interrupted_upload_leaves_nothing(origin, store, tmp_path):
    arrived, released = threading.Event(), threading.Event()

    def hold_the_first_part(method, path, forward):
        if "partNumber=1" in path:
            arrived.set()
            released.wait(PATIENCE_S)
        return forward()

    store.meddle = hold_the_first_part
    command = [BINARY, "save", "large", f"{store.url}/cut", f"--server={origin.url}"]
    with Process(tmp_path / "log", *command, "--log-level=debug", env=store.env) as saving:
        saving.wait_until("a part arrives", arrived.is_set)
        assert store.unfinished() == ["cut"]
        saving.send_signal(signal.SIGINT)
        wait_until("it has the signal", lambda: "asked to stop" in saving.log.read_text())
        released.set()
        assert saving.wait(PATIENCE_S) == 130
    assert "nothing was written" in saving.log.read_text()
    assert store.objects() == store.unfinished() == []


def test_a_missing_or_damaged_object_makes_no_network(origin, store, cli):
    assert "no such object" in refusal(cli, "load", f"{store.url}/none", "--network=copy")
    cli("save", "small", f"{store.url}/whole")
    store.put("half", store.get("whole")[:-100])
    assert "cut short" in refusal(cli, "load", f"{store.url}/half", "--network=copy")
    assert "copy" not in [each.network for each in origin.networks()]
    assert "NoSuchBucket" in refusal(cli, "load", "s3://no-such-bucket/key")


@pytest.mark.parametrize(
    ("url", "env", "complaint"),
    [
        ("s3://", {}, "bucket's name"),
        (f"s3://user:{SECRET}@bucket/key", {}, "bucket's name"),
        ("{}/", {}, "names no object"),
        ("{}/../key", {}, "`..`"),
        ("{}/" + "k" * 1024, {}, "at most 1024 bytes"),
        ("{}/key", {"AWS_SECRET_ACCESS_KEY": "wrong"}, "403"),
        ("{}/key", {"AWS_SECRET_ACCESS_KEY": ""}, "set AWS_ACCESS_KEY_ID and AWS_SECRET"),
        ("{}/key", {"AWS_SESSION_TOKEN": f"{SECRET}\n"}, "AWS_SESSION_TOKEN holds"),
        ("{}/key", {"AWS_REGION": "a\nb"}, "AWS_REGION is no region"),
        ("{}/key", {"AWS_ENDPOINT_URL": "127.0.0.1:1"}, "AWS_ENDPOINT_URL is no plain URL"),
        ("{}/key", {"AWS_CA_BUNDLE": "/dev/null"}, "AWS_CA_BUNDLE: it holds no certificate"),
    ],
    ids=range(11),
)
def test_a_bad_address_or_setting_is_named(store, cli, url, env, complaint):
    assert complaint in refusal(cli, "save", "small", url.format(store.url), env=env)
    assert store.objects() == []


def test_an_https_store_is_trusted_by_its_authority_alone(store, cli, certificate):
    store.secure(*certificate)
    arguments = ["save", "small", f"{store.url}/key"]
    refusal(cli, *arguments)
    assert store.objects() == []
    cli(*arguments, env={"AWS_CA_BUNDLE": str(certificate[0])})
    assert store.objects() == ["key"]
