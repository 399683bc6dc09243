"""An empty cluster offers the examples."""

import re

import numpy as np
from playwright.sync_api import expect
from viewing import pixels_in, press, search, unit, value


def load(page, name):
    page.locator(".example", has=page.get_by_text(name, exact=True)).click()


def test_xor_is_laid_out_by_layer_with_signed_synapses(page, client):
    page.goto(client.url)
    expect(page.locator(".example", has_text="microcircuit")).to_contain_text("3 GB")
    load(page, "xor")
    expect(value(page, "hidden[1]")).to_have_text("1")
    lefts = [value(page, it).bounding_box()["x"] for it in ("x[0]", "hidden[0]", "y[0]")]
    assert lefts[0] < lefts[1] < lefts[2]
    assert pixels_in(page, "#edges", "excites") > pixels_in(page, "#edges", "inhibits") > 0
    np.testing.assert_array_equal(client.network("xor").synapses().weights, [1, 1, 1, 1, 1, -1])

    press(page, "Examples")
    load(page, "xor")
    expect(page.get_by_label("Network", exact=True)).to_have_value("xor-2")


def test_coincidence_shows_its_spikes(page, client):
    page.goto(client.url)
    load(page, "coincidence")
    # Ten from the ears, and one for each of their two coincidences.
    expect(page.locator("#raster-note")).to_have_text("12 spikes from 3 neurons")
    assert pixels_in(page, "#raster-canvas", "excites") > 0
    search(page, "det")
    expect(unit(page, "detector[0]")).to_have_attribute("aria-pressed", "true")


def test_learn_xor_shows_its_loss_without_the_nodes_that_it_names(page, client):
    page.goto(client.url)
    load(page, "learn_xor")
    expect(page.locator("#loss-note")).to_have_text("0.693 after 2,000 epochs")
    expect(value(page, "alone[0]")).to_have_text("0.5")
    expect(value(page, "y[0]")).to_have_text(re.compile(r"^0\.00\d+$"))
    assert pixels_in(page, "#loss-canvas", "accent") > 100
