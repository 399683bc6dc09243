// Fetches what there is to draw of a network: all of a small one, and a sample of a large one.

import { CODE, hasCode } from "./client.js";

/**
 * @import { Client } from "./client.js"
 * @import { Group, Model, Network, Neuron, Synapse } from "./types.js"
 *
 * @typedef {object} Unit A neuron, or a whole group.
 * @property {string} selector
 * @property {string} name
 * @property {string} title The name of its group, or the UUID.
 * @property {string[]} nodes
 * @property {boolean} silenced
 * @property {number} [index] A neuron's index in its group.
 *
 * @typedef {object} Population A group, and the neurons of it that the page follows.
 * @property {string} title
 * @property {Group} group
 * @property {Model} model
 * @property {Unit} whole
 * @property {Unit[]} neurons
 * @property {string} sample A selector of `neurons`; empty if there are none.
 * @property {boolean} isOpen
 * @property {number} sign That of all its outgoing synapses, or 0.
 *
 * @typedef {object} Edge A synapse, or a link between groups. Its ends are units' selectors.
 * @property {string} source
 * @property {string} target
 * @property {number} weight For a link, the mean of a few synapses.
 * @property {boolean} [isUnweighed] For a link of which no synapse was looked at.
 * @property {number} sign
 * @property {boolean} isInstant
 *
 * @typedef {{isGrouped: boolean, populations: Population[], synapses: Edge[], links: Edge[]}} Anatomy
 */

const WHOLE_NETWORK = { neurons: 600, synapses: 12_000 };
const SAMPLE = { total: 480, least: 8, most: 96, groups: 60 };
export const OPEN_NEURONS = 48;
const SIGNED_LINKS = 200;
const SYNAPSES_FOR_A_SIGN = 16;

/** @param {Group} group */
export const living = (group) => group.count - group.terminated;

/** @param {Group} group */
const titleOf = (group) => group.name || group.id;

/** @param {Unit[]} neurons */
const selectorOf = (neurons) =>
  neurons.length ? `${neurons[0].title}[${neurons.map((neuron) => neuron.index)}]` : "";

/** @param {number[]} values */
function commonSign(values) {
  const signs = new Set(values.filter(Boolean).map(Math.sign));
  return signs.size === 1 ? [...signs][0] : 0;
}

/** @param {Group} group @param {Model} model @param {Neuron[]} listed @param {boolean} isOpen
 * @returns {Population} */
function populationOf(group, model, listed, isOpen) {
  const title = titleOf(group);
  const name = group.name || group.id.slice(0, 8);
  const neurons = listed.map(({ index, label, node, silenced }) => ({
    selector: `${title}[${index}]`,
    name: label || (group.count === 1 ? name : `${name}[${index}]`),
    title,
    index,
    nodes: [node],
    silenced,
  }));
  const silenced = neurons.length > 0 && neurons.every((neuron) => neuron.silenced);
  const whole = { selector: title, name, title, nodes: group.nodes, silenced };
  return { title, group, model, whole, neurons, sample: selectorOf(neurons), isOpen, sign: 0 };
}

/** Synapses name their ends by label, by index or by group; units always go by index.
 * @param {Synapse[]} synapses @param {Neuron[]} neurons @returns {Edge[]} */
function edgesOf(synapses, neurons) {
  const selectors = new Map();
  for (const { group, index, label } of neurons) {
    const selector = `${group}[${index}]`;
    for (const name of [group, selector, `${group}/${label}`]) selectors.set(name, selector);
  }
  const edges = synapses.map(({ source, target, weight, delayMs }) => ({
    source: selectors.get(source),
    target: selectors.get(target),
    weight,
    sign: Math.sign(weight),
    isInstant: delayMs === 0,
  }));
  // Another client may have added neurons between the two listings.
  return edges.filter((edge) => edge.source && edge.target);
}

export class Surveyor {
  /** The first index shown of each open group, by title. @type {Map<string, number>} */
  opened = new Map();

  /** @param {Client} client @param {string} network @param {Map<string, Model>} models */
  constructor(client, network, models) {
    this.client = client;
    this.network = network;
    this.models = models;
  }

  /** @param {Network} network @param {Edge[]} [knownLinks] Links that need no new look.
   * @returns {Promise<Anatomy>} */
  async survey(network, knownLinks) {
    const isGrouped =
      network.neurons > WHOLE_NETWORK.neurons || network.synapses > WHOLE_NETWORK.synapses;
    const groups = network.groups.filter(living);
    const neurons = isGrouped
      ? await this.#sample(groups)
      : await this.#neurons([], WHOLE_NETWORK.neurons);
    const listed = Map.groupBy(neurons, (neuron) => neuron.group);
    const populations = groups.map((group) => {
      const model = /** @type {Model} */ (this.models.get(group.model));
      const isOpen = !isGrouped || this.opened.has(titleOf(group));
      return populationOf(group, model, listed.get(titleOf(group)) ?? [], isOpen);
    });
    const links = isGrouped ? (knownLinks ?? (await this.#links(network))) : [];
    const found = isGrouped
      ? await this.#synapsesWithin(populations, links)
      : await this.#synapses("", "", WHOLE_NETWORK.synapses);
    const synapses = edgesOf(found, neurons);
    const outgoing = Map.groupBy(isGrouped ? links : synapses, (edge) => edge.source.split("[")[0]);
    for (const population of populations) {
      population.sign = commonSign(outgoing.get(population.title)?.map((edge) => edge.sign) ?? []);
    }
    return { isGrouped, populations, synapses, links };
  }

  /** @param {string[]} neurons @param {number} pageSize @returns {Promise<Neuron[]>} */
  async #neurons(neurons, pageSize) {
    const request = { network: this.network, neurons, pageSize };
    return (await this.client.call("ListNeurons", request)).neurons;
  }

  /** @param {string} source @param {string} target @param {number} pageSize
   * @returns {Promise<Synapse[]>} */
  async #synapses(source, target, pageSize) {
    const request = { network: this.network, source, target, pageSize };
    return (await this.client.call("ListSynapses", request)).synapses;
  }

  /** The neuron that a selector names first. @param {string} selector */
  async find(selector) {
    return (await this.#neurons([selector], 1))[0];
  }

  /** @param {Group[]} groups */
  async #sample(groups) {
    const share = Math.floor(SAMPLE.total / groups.length);
    const sample = [];
    for (const [at, group] of groups.entries()) {
      const title = titleOf(group);
      const first = this.opened.get(title);
      if (first === undefined && at >= SAMPLE.groups) continue;
      const least = first === undefined ? SAMPLE.least : OPEN_NEURONS;
      const size = Math.max(least, Math.min(SAMPLE.most, share));
      const from = first && first < group.count ? `${title}[${first}:${group.count}]` : title;
      const listed = await this.#neurons([from], size).catch((error) => {
        if (!hasCode(error, CODE.notFound)) throw error;
        // All from that index on have been terminated.
        return this.#neurons([title], size);
      });
      sample.push(...listed);
    }
    return sample;
  }

  /** @param {Network} network */
  async #links({ groups, links }) {
    /** @type {Edge[]} */
    const edges = [];
    for (const [at, link] of links.entries()) {
      const ends = [groups[link.source], groups[link.target]];
      if (!ends.every(living)) continue;
      const [source, target] = ends.map(titleOf);
      const isSigned = at < SIGNED_LINKS;
      const few = isSigned ? await this.#synapses(source, target, SYNAPSES_FOR_A_SIGN) : [];
      if (isSigned && few.length === 0) continue;
      const weights = few.map((synapse) => synapse.weight);
      const weight = weights.reduce((mean, each) => mean + each / weights.length, 0);
      const isInstant = few.some((synapse) => synapse.delayMs === 0);
      edges.push({
        source,
        target,
        weight,
        sign: commonSign(weights),
        isInstant,
        isUnweighed: !isSigned,
      });
    }
    return edges;
  }

  /** The synapses among the neurons that open groups show.
   * @param {Population[]} populations @param {Edge[]} links */
  async #synapsesWithin(populations, links) {
    const open = populations.filter((population) => population.isOpen);
    const shown = new Map(
      open.map((it) => [it.title, selectorOf(it.neurons.slice(0, OPEN_NEURONS))]),
    );
    const synapses = [];
    for (const link of links) {
      const [source, target] = [shown.get(link.source), shown.get(link.target)];
      if (source && target && synapses.length < WHOLE_NETWORK.synapses) {
        synapses.push(...(await this.#synapses(source, target, OPEN_NEURONS ** 2)));
      }
    }
    return synapses;
  }
}
