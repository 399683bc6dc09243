"""`neurond watch`."""

import json
import os
import pty
import signal
from contextlib import contextmanager, suppress

from pytest import approx

FAST = ("--interval", 0.05)
# A watch ends after these, so that a test that waits for an update cannot hang.
BOUNDED = (*FAST, "--updates", 600)


@contextmanager
def watching(cli, *arguments, **options):
    with cli.start("watch", *BOUNDED, *arguments, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def until(process, is_awaited):
    """The first update that is awaited, with its groups by name."""
    for line in process.stdout:
        update = json.loads(line)
        update["groups"] = {group["neurons"]: group for group in update["groups"]}
        if is_awaited(update):
            return update
    raise AssertionError(process.stderr.read())


def test_a_stopped_network_is_shown_and_stays_stopped(cli, network):
    cli("spawn", "x", "--model", "linear", "--count", 2)
    cli("spawn", "s", "--model", "poisson")
    cli("pass", "x", 1, -2)
    assert cli("watch", *FAST, "--updates", 2) == "0.1 ms  stopped  x: 1 -2  s: -\n" * 2
    assert cli("watch", "x[1]", *FAST, "--updates", 1) == "0.1 ms  stopped  x[1]: -2\n"
    assert 'no group "typo"' in cli("watch", "typo", status=1)
    assert network.describe().time_ms == 0.1


def test_rates_follow_edits_and_resets_until_the_network_is_deleted(cli, server, name):
    network = server.client.create_network(name)
    cli("spawn", "s", "--model", "iaf_psc_delta", "--count", 1500)
    with watching(cli, "--json") as watch:
        assert until(watch, lambda _: True)["groups"]["s"]["measured"] == 1000
        cli("pass", "s[0:500]", 1)
        update = until(watch, lambda update: update["groups"]["s"]["rate_hz"] is not None)
        assert update["groups"]["s"]["rate_hz"] == approx(5000)
        cli("terminate", "s[0:1200]")
        cli("spawn", "late")
        update = until(watch, lambda update: "late" in update["groups"])
        assert update["groups"]["s"]["measured"] == 300
        network.reset()
        assert until(watch, lambda update: update["was_reset"])["speed"] is None
        network.start(0.01)
        update = until(watch, lambda update: update["groups"]["late"]["level"] == 0.5)
        assert until(watch, lambda update: update["speed"])["running"]
        network.delete()
        assert "no network" in watch.communicate(timeout=60)[1] and watch.returncode == 1


def test_a_closed_pipe_ends_it_quietly(cli, network):
    with cli.start("watch", *FAST) as watch:
        try:
            assert watch.stdout.readline() == "0 ms  stopped\n"
            watch.stdout.close()
            assert (watch.wait(timeout=60), watch.stderr.read()) == (0, "")
        finally:
            watch.kill()


def test_a_terminal_is_redrawn_in_place_until_ctrl_c(cli, network):
    cli("spawn", "level")
    network.start(0.01)
    screen, terminal = pty.openpty()
    with watching(cli, stdout=terminal, TERM="xterm") as watch:
        os.close(terminal)
        shown = b""
        while "███".encode() not in shown:
            shown += os.read(screen, 4096)
        watch.send_signal(signal.SIGINT)
        # A full terminal would hold the command up.
        with suppress(OSError):
            while os.read(screen, 4096):
                pass
        assert watch.wait(timeout=60) == 0
    os.close(screen)
    assert b"x real time" in shown and b"HISTORY" in shown and b"\x1b[2K" in shown
