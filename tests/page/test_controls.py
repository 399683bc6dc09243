"""Looking at a network, and acting on it."""

import re

from playwright.sync_api import expect
from viewing import build_xor, choose, feed, pixels_in, press, search, unit, value


def test_stimulates_silences_and_terminates(page, client):
    network = build_xor(client)
    page.goto(client.url)
    feed(page, "x[0]", "Stimulate", "1.5")
    expect(value(page, "x[0]")).to_have_text("1.5")
    expect(value(page, "y[0]")).to_have_text("1")
    feed(page, "x[0]", "Stimulate", "1 2 3")
    expect(page.locator("#notice")).to_contain_text("values")

    press(page, "Silence")
    expect(page.get_by_role("button", name="Revive")).to_be_visible()
    press(page, "Step")
    expect(value(page, "y[0]")).to_have_text("0")

    page.once("dialog", lambda dialog: dialog.accept())
    press(page, "Terminate")
    expect(unit(page, "x[0]")).to_have_count(0)
    assert [neuron.index for neuron in network.neurons("x")] == [1]


def test_steps_starts_stops_and_resets(page, client):
    network = build_xor(client)
    page.goto(client.url)
    choose(page, "y[0]")
    assert network.describe().time_ms == 0
    press(page, "Step")
    expect(page.locator("#clock")).to_have_text("0.1 ms")
    page.get_by_label("Pace").select_option("0.01")
    press(page, "Start")
    expect(page.locator("#speed")).to_contain_text("× real time")
    assert network.describe().speed == 0.01
    press(page, "Stop")
    expect(page.locator("#speed")).to_have_text("stopped")
    press(page, "Reset")
    expect(page.locator("#clock")).to_have_text("0 ms")


def test_a_keyboard_alone_passes_a_spike_and_the_neuron_lights_up(page, client):
    client.network().spawn("cells", "iaf_psc_delta", labels=["AVAL", "AVAR"])
    page.goto(client.url)
    lamp = unit(page, "cells[1]").locator(".lamp")
    expect(lamp).to_have_css("--glow", "0")
    search(page, "avar")
    expect(page.locator("#chosen-name")).to_be_focused()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(lamp).to_have_css("--glow", "1")
    expect(unit(page, "cells[0]").locator(".lamp")).to_have_css("--glow", "0")
    expect(page.locator("#trace-note")).to_have_text("−70 mV")


def test_a_large_network_shows_as_groups_that_open(page, client):
    network = client.network()
    # Every neuron fires twice in 100 ms.
    for name in ("exc", "inh"):
        network.spawn(name, "iaf_psc_delta", 1000, params={"I_e": 385})
    network.connect("exc", "inh", in_degree=2, weight=0.001)
    network.connect("inh", "exc", in_degree=2, weight=-0.002)
    page.goto(client.url)
    expect(page.locator(".group")).to_have_count(2)
    expect(page.locator("#sheet .neuron")).to_have_count(0)
    choose(page, "exc")
    expect(page.locator(".partner")).to_have_text(["inh−0.002", "inh0.001"])
    assert pixels_in(page, "#edges", "inhibits") > 0

    page.get_by_label("Length of a step").select_option("1000")
    press(page, "Step")
    expect(value(page, "exc")).to_have_text("20.0 Hz")
    expect(page.locator("#raster-note")).to_have_text("384 spikes from a sample of 192 neurons")

    press(page, "Open inh")
    expect(page.locator("#sheet .neuron")).to_have_count(48)
    search(page, "exc[777]")
    expect(unit(page, "exc[777]")).to_have_attribute("aria-pressed", "true")
    search(page, "exc[1000]")
    expect(page.locator("#notice")).to_contain_text("1000")


def test_a_rate_is_of_the_neurons_that_are_followed(page, client):
    network = client.network()
    network.spawn("cells", "iaf_psc_delta", 10, params={"I_e": 385})
    page.goto(client.url)
    page.get_by_label("Length of a step").select_option("1000")
    press(page, "Step")
    expect(page.locator("#raster-note")).to_have_text("20 spikes from 10 neurons")
    network.terminate("cells[0:5]")
    expect(page.locator("#raster-note")).to_have_text("0 spikes from 5 neurons")


def test_a_hidden_tab_stops_watching(page, client):
    network = build_xor(client)
    with page.expect_response(re.compile("/Watch$")):
        page.goto(client.url)
    set_hidden = """(value) => {
        Object.defineProperty(document, "hidden", { value, configurable: true });
        document.dispatchEvent(new Event("visibilitychange"));
    }"""
    with page.expect_event("requestfailed", lambda request: request.url.endswith("/Watch")):
        page.evaluate(set_hidden, True)
    network.pass_values("x", [1, 0])
    page.evaluate(set_hidden, False)
    expect(page.locator("#clock")).to_have_text("0.1 ms")
    expect(value(page, "y[0]")).to_have_text("1")


def test_follows_a_network_that_runs_flat_out_to_its_end(page, client):
    network = client.create_network("fast", dt_ms=1)
    network.spawn("cell", "iaf_psc_delta", params={"I_e": 385})
    page.goto(client.url)
    expect(unit(page, "cell[0]")).to_be_visible()
    network.start()
    expect(page.locator("#speed")).to_contain_text("× real time")
    network.stop()
    network.reset()
    expect(page.locator("#clock")).to_have_text("0 ms")
    network.run(100)
    expect(page.locator("#clock")).to_have_text("100 ms")
    expect(page.locator("#raster-note")).to_have_text("2 spikes from 1 neuron")


def test_follows_the_edits_of_other_clients(page, client):
    network = build_xor(client)
    page.goto(client.url)
    choose(page, "hidden[1]")
    network.update(source="hidden[1]", target="y", weight=-7)
    expect(page.locator(".partner").last).to_have_text("y−7")
    network.terminate("hidden")
    network.spawn(model="iaf_psc_delta", count=2)
    expect(page.locator("#raster-note")).to_have_text("0 spikes from 2 neurons")
    expect(page.locator("#sheet .neuron")).to_have_count(5)
    expect(page.locator("#chosen")).to_be_hidden()
    network.delete()
    expect(page.get_by_role("heading", name="Start with an example")).to_be_visible()
    expect(page.locator("#problem")).to_be_empty()
