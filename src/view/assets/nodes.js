// The panel of nodes, and the marks by which neurons show their host.

import { byId, changeDetector, element } from "./dom.js";
import * as format from "./format.js";

/** @import { ClusterNode } from "./types.js" */

const HOST_COLOURS = 6;

/** @param {string} node @param {string[]} hosts */
export const hostClass = (node, hosts) => `host-${hosts.indexOf(node) % HOST_COLOURS}`;

/** Tells nodes apart without colour. @param {string} node @param {string[]} hosts */
export const hostMark = (node, hosts) => (hosts.length > 1 ? String(hosts.indexOf(node) + 1) : "");

/** @param {string} node @param {string[]} hosts */
export const hostTag = (node, hosts) => element("span", `host ${hostClass(node, hosts)}`, node);

/** @param {ClusterNode} node */
function healthOf({ unresponsive, draining }) {
  if (unresponsive) return "unresponsive";
  return draining ? "draining" : "healthy";
}

export class NodesPanel {
  /** Every node seen, so that each keeps its mark when another leaves. @type {string[]} */
  hosts = [];
  /** @type {Map<string, ClusterNode>} */
  #previous = new Map();
  #previousAt = 0;
  #hasNewText = changeDetector();

  /** @param {ClusterNode[]} nodes */
  update(nodes) {
    this.hosts = [...new Set([...this.hosts, ...nodes.map((node) => node.name)])];
    const seconds = (performance.now() - this.#previousAt) / 1000;
    const rows = nodes.map((node) => this.#row(node, seconds));
    this.#previous = new Map(nodes.map((node) => [node.name, node]));
    this.#previousAt = performance.now();
    if (rows.length === 0) rows.push(element("li", "hint", "No node is connected."));
    if (this.#hasNewText(rows.map((row) => row.textContent).join())) {
      byId("nodes").replaceChildren(...rows);
    }
  }

  /** @param {ClusterNode} node @param {number} seconds */
  #row(node, seconds) {
    const { name, neurons, synapses, memoryBytes, freeBytes } = node;
    const before = this.#previous.get(name) ?? node;
    const flow = (/** @type {"sentBytes" | "receivedBytes"} */ total) =>
      `${format.bytes(Math.round(Math.max(0, node[total] - before[total]) / seconds))}/s`;
    const badge = element(
      "span",
      `soma ${hostClass(name, this.hosts)}`,
      hostMark(name, this.hosts),
    );
    const health = element("span", `health ${healthOf(node)}`, healthOf(node));
    return element(
      "li",
      "",
      element("div", "top", badge, element("strong", "", name), health),
      element(
        "div",
        "",
        `${format.count(neurons, "neuron")} · ${format.count(synapses, "synapse")}`,
      ),
      element(
        "div",
        "",
        `${format.bytes(memoryBytes)} of memory · ${format.bytes(freeBytes)} free`,
      ),
      element("div", "", `${flow("sentBytes")} sent · ${flow("receivedBytes")} received`),
    );
  }
}
