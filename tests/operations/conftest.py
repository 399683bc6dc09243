"""One S3 server for all tests, and a prefix of its own for each."""

import pytest
from processes import run
from s3 import Store, seaweed


@pytest.fixture(scope="session")
def s3_port(tmp_path_factory):
    with seaweed(tmp_path_factory.mktemp("s3")) as port:
        yield port


@pytest.fixture
def store(s3_port):
    with Store(s3_port) as store:
        yield store
        store.shutdown()


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """The files of a self-signed certificate and its key."""
    files = [tmp_path_factory.mktemp("tls") / name for name in ["neurond.crt", "neurond.key"]]
    command = "openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=neurond"
    command += " -addext basicConstraints=critical,CA:FALSE"
    command += " -addext subjectAltName=DNS:neurond,IP:127.0.0.1"
    run(*command.split(), "-out", files[0], "-keyout", files[1])
    return files
