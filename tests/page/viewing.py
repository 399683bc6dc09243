"""What the page's tests share: the networks that they look at, and what a user does."""

from neurond.local import find_binary
from playwright.sync_api import expect

BINARY = find_binary()


def build_xor(client, **settings):
    network = client.create_network("xor", **settings)
    network.spawn("x", "linear", 2)
    network.spawn("hidden", "threshold", 2, params={"threshold": [1, 2]})
    network.spawn("y", "threshold", params={"threshold": 1})
    network.connect("x", "hidden", weight=1)
    network.connect("hidden", "y", weight=[1, -1])
    return network


def unit(page, selector):
    return page.locator(f'#sheet [data-selector="{selector}"]')


def value(page, selector):
    return unit(page, selector).locator(".value")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def choose(page, selector):
    unit(page, selector).click()
    expect(unit(page, selector)).to_have_attribute("aria-pressed", "true")


def feed(page, selector, action, text):
    choose(page, selector)
    page.get_by_label("Value", exact=True).fill(text)
    press(page, action)


def search(page, text):
    page.get_by_label("Find a neuron").fill(text)
    page.keyboard.press("Enter")


def pixels_in(page, canvas, colour):
    """The number of a canvas's pixels that have one of the style sheet's colours."""
    script = """(canvas, name) => {
        const hex = getComputedStyle(canvas).getPropertyValue(name);
        const wanted = [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
        const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
        let count = 0;
        for (let at = 0; at < data.length; at += 4) {
            count += data[at + 3] > 0 && wanted.every((part, i) => Math.abs(data[at + i] - part) < 9);
        }
        return count;
    }"""
    return page.locator(canvas).evaluate(script, f"--{colour}")
