"""The page on a cluster whose processes come and go."""

import subprocess

import neurond
import pytest
from playwright.sync_api import expect
from viewing import BINARY, build_xor, feed, unit, value

MARKUP = "<img src=x onerror=document.title='broken'>"


@pytest.fixture
def three_nodes():
    """A client of a cluster, and the process of its node `doomed`."""
    with neurond.local_server(BINARY, nodes=2, threads=1) as client:
        command = [BINARY, "node", f"--coordinator={client.url}", "--name=doomed", "--threads=1"]
        with subprocess.Popen([*command, "--exit-with-stdin"], stdin=subprocess.PIPE) as doomed:
            yield client, doomed
            doomed.kill()


def test_passes_values_and_sees_a_killed_node_leave(page, three_nodes):
    client, doomed = three_nodes
    page.goto(client.url)
    nodes = page.locator("#nodes li")
    expect(nodes).to_have_count(3)
    expect(nodes.filter(has_text="doomed")).to_contain_text("healthy")
    network = build_xor(client, placement="spread")
    network.spawn("spare", "linear", 9)
    hosts = page.locator("#sheet .host")
    expect(hosts).to_have_count(14)
    expect(hosts.filter(has_text="doomed").first).to_be_visible()
    for neuron in network.neurons():
        expect(unit(page, f"{neuron.group}[{neuron.index}]")).to_contain_text(neuron.node)

    expect(value(page, "y[0]")).to_have_text("0")
    feed(page, "x[0]", "Pass", "1")
    expect(value(page, "y[0]")).to_have_text("1")

    doomed.kill()
    expect(nodes).to_have_count(2)
    expect(nodes.filter(has_text="doomed")).to_have_count(0)
    expect(hosts.filter(has_text="doomed")).to_have_count(0)
    feed(page, "x[1]", "Pass", "1")
    expect(value(page, "hidden[1]")).to_have_text("1")
    expect(value(page, "y[0]")).to_have_text("0")


def test_names_stay_text_on_a_nodes_port(page, three_nodes):
    client, _ = three_nodes
    network = client.create_network(MARKUP)
    network.spawn(MARKUP, "linear", labels=[MARKUP, "plain"])
    network.connect(f"{MARKUP}[0]", f"{MARKUP}[1]")
    page.goto("http://" + client.nodes()[0].address.removeprefix("http://"))
    names = page.locator("#sheet .name")
    expect(names).to_have_text([MARKUP, "plain"])
    expect(page.get_by_label("Network", exact=True)).to_have_value(MARKUP)
    names.last.click()
    page.locator(".partner", has_text=MARKUP).click()
    expect(page.locator("#chosen-name")).to_have_text(MARKUP)
    expect(page.locator("#trace-title")).to_have_text(f"Level of {MARKUP}")
    expect(page.locator("img[onerror]")).to_have_count(0)
    expect(page).to_have_title(f"{MARKUP} · neurond")


def test_outlives_a_restart_of_the_server(page, tmp_path):
    with (
        neurond.LocalServer(BINARY, data_dir=tmp_path) as first,
        neurond.Client(first.url) as client,
    ):
        build_xor(client)
        page.goto(first.url)
        expect(value(page, "y[0]")).to_have_text("0")
    expect(page.locator("#problem")).to_contain_text("does not answer")
    with neurond.LocalServer(BINARY, data_dir=tmp_path, port=first.port):
        expect(page.locator("#problem")).to_be_empty()
        feed(page, "x[0]", "Pass", "1")
        expect(value(page, "y[0]")).to_have_text("1")
        expect(page.locator("#trace-note")).to_have_text("1")
