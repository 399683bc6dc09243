// The elements that stand for neurons and groups in the graph.

import { living, OPEN_NEURONS } from "./anatomy.js";
import { button, element, setText } from "./dom.js";
import * as format from "./format.js";
import { hostClass, hostMark, hostTag } from "./nodes.js";

/**
 * @import { Population, Unit } from "./anatomy.js"
 * @import { NetworkModel } from "./model.js"
 *
 * @typedef {object} Figure
 * @property {HTMLElement} box What the layout places.
 * @property {HTMLElement} body What edges end at.
 * @property {HTMLElement} control What chooses it.
 * @property {HTMLElement} value
 */

const DOTS_OF_A_CLOSED_GROUP = 16;
/** An open group with no more neurons than this has room for their names and values. */
const MOST_LISTED = 10;
const GLOW_STEPS = 5;

/** The elements of one anatomy. */
export class Figures {
  /** By selector. @type {Map<string, Figure>} */
  all = new Map();
  /** What lights up for each neuron. @type {Map<string, HTMLElement>} */
  #lamps = new Map();

  /** @param {NetworkModel} model @param {string[]} hosts The names of the cluster's nodes. */
  constructor(model, hosts) {
    this.model = model;
    this.hosts = hosts;
    const { isGrouped, populations } = model.anatomy;
    /** The units that the layout places. */
    this.placed = populations.flatMap((it) => (isGrouped ? [it.whole] : it.neurons));
    for (const population of populations) {
      if (isGrouped) this.#addGroup(population);
      else for (const neuron of population.neurons) this.#addNeuron(neuron);
    }
  }

  /** @param {Unit} unit @param {string} className @param {...HTMLElement} children */
  #chooser({ selector, name, nodes, silenced }, className, ...children) {
    const made = button(className, () => this.model.choose(selector), ...children);
    made.dataset.selector = selector;
    made.title = `${name} on ${nodes.join(", ")}${silenced ? ", silenced" : ""}`;
    made.classList.toggle("silenced", silenced);
    return made;
  }

  /** @param {Unit} neuron */
  #addNeuron(neuron) {
    const [node] = neuron.nodes;
    const value = element("span", "value");
    const mark = element("span", "mark", hostMark(node, this.hosts));
    const body = element("span", `soma lamp ${hostClass(node, this.hosts)}`, mark);
    const name = element("span", "name", neuron.name);
    const box = this.#chooser(neuron, "neuron", body, name, value, hostTag(node, this.hosts));
    this.all.set(neuron.selector, { box, body, control: box, value });
    this.#lamps.set(neuron.selector, body);
    return box;
  }

  /** @param {Unit} neuron */
  #addDot(neuron) {
    const dot = element("span", "dot lamp");
    this.#lamps.set(neuron.selector, dot);
    return dot;
  }

  /** @param {Population} population */
  #addGroup({ title, group, whole, neurons, isOpen }) {
    const value = element("span", "value");
    const control = this.#chooser(whole, "heading", element("span", "name", whole.name), value);
    const toggle = () => this.model.open(title, isOpen ? undefined : 0);
    const opener = button("opener", toggle, isOpen ? "−" : "+");
    opener.dataset.selector = `${title}/`;
    opener.ariaLabel = opener.title = `${isOpen ? "Close" : "Open"} ${whole.name}`;
    const members = isOpen
      ? neurons.slice(0, OPEN_NEURONS).map((neuron) => this.#addNeuron(neuron))
      : neurons.slice(0, DOTS_OF_A_CLOSED_GROUP).map((neuron) => this.#addDot(neuron));
    const isPart = isOpen && members.length < living(group);
    const size = `${isPart ? `${members.length} of ` : ""}${format.count(living(group), "neuron")}`;
    const box = element(
      "div",
      isOpen ? "group open" : "group",
      element("div", "top", control, opener),
      element("div", "size", size),
      element(
        "div",
        isOpen && members.length <= MOST_LISTED ? "members listed" : "members",
        ...members,
      ),
      element("div", "hosts", ...whole.nodes.map((node) => hostTag(node, this.hosts))),
    );
    this.all.set(title, { box, body: box, control, value });
  }

  /** Shows the present activity, touching only the elements that change. */
  light() {
    const { anatomy, activity } = this.model;
    for (const population of anatomy.populations) {
      const glows = activity.glows(population);
      let sum = 0;
      for (const [at, { selector }] of population.neurons.entries()) {
        const lamp = this.#lamps.get(selector);
        const glow = String(Math.round(glows[at] * GLOW_STEPS) / GLOW_STEPS);
        if (lamp && lamp.style.getPropertyValue("--glow") !== glow) {
          lamp.style.setProperty("--glow", glow);
        }
        const [figure, level] = [this.all.get(selector), activity.levels.get(selector)];
        if (figure && level !== undefined) setText(figure.value, format.number(level));
        sum += level ?? 0;
      }
      const group = this.all.get(population.title);
      if (!group || !population.sample) continue;
      const rate = `${activity.rate(population).toFixed(1)} Hz`;
      const level = `mean ${format.number(sum / population.neurons.length)}`;
      setText(group.value, population.model.spiking ? rate : level);
    }
  }
}
