// The graph: buttons for neurons and groups, over a canvas of edges that is seldom redrawn.

import { darkScheme, freshPen } from "./canvas.js";
import { byId, changeDetector, setText, typed } from "./dom.js";
import { drawEdges, drawOwnEdges, MOST_DRAWN, touches } from "./edges.js";
import * as format from "./format.js";
import { layOut } from "./layout.js";
import { Figures } from "./units.js";

/**
 * @import { Anatomy } from "./anatomy.js"
 * @import { NetworkModel } from "./model.js"
 */

/** The space for one unit, in each of the style sheet's ways of showing it. */
const CELLS = {
  roomy: { width: 104, height: 100 },
  compact: { width: 62, height: 17 },
  valued: { width: 136, height: 22 },
  groups: { width: 220, height: 140 },
  openGroups: { width: 266, height: 220 },
};
const MOST_ROOMY = 32;
const MOST_VALUED = 160;
const FEWEST_TO_DIM = 12;

/** @param {Anatomy} anatomy @param {number} count */
function styleOf({ isGrouped, populations }, count) {
  if (isGrouped) return populations.some((it) => it.isOpen) ? "openGroups" : "groups";
  if (count <= MOST_ROOMY) return "roomy";
  return count <= MOST_VALUED ? "valued" : "compact";
}

/** @param {Anatomy} anatomy */
function captionOf({ isGrouped, synapses }) {
  if (isGrouped) return "Rates, signs and weights come from a sample of each group.";
  if (synapses.length <= MOST_DRAWN) return "";
  return `The ${format.exact(MOST_DRAWN)} strongest synapses. Choose a neuron for all of its own.`;
}

export class Graph {
  #view = byId("graph");
  #sheet = byId("sheet");
  #canvas = typed("edges", HTMLCanvasElement);
  /** @type {Figures | undefined} */
  #figures;
  /** @type {Map<string, import("./edges.js").Anchor>} */
  #anchors = new Map();
  #needsFigures = changeDetector();
  #needsPlacing = changeDetector();
  #needsMarking = changeDetector();
  #needsEdges = changeDetector();
  #hasNewChoice = changeDetector();
  #room = { width: 0, height: 0 };
  #scrolls = 0;

  /** @param {() => void} changed */
  constructor(changed) {
    new ResizeObserver(() => {
      this.#room = { width: this.#view.clientWidth, height: this.#view.clientHeight };
      changed();
    }).observe(this.#view);
    this.#view.addEventListener("scroll", () => {
      this.#scrolls++;
      changed();
    });
    this.#view.addEventListener("click", ({ target }) => {
      if (target === this.#sheet) this.#figures?.model.choose("");
    });
  }

  /** @param {NetworkModel} model @param {string[]} hosts */
  update(model, hosts) {
    const { anatomy } = model;
    if (this.#needsFigures(anatomy, hosts.join("\n"))) this.#build(model, hosts);
    const [figures, room] = [/** @type {Figures} */ (this.#figures), this.#room];
    const chosen = model.choice?.unit.selector;
    if (this.#needsPlacing(figures, room)) this.#place(figures);
    if (this.#needsMarking(figures, chosen)) this.#mark(figures, chosen);
    if (this.#hasNewChoice(chosen)) {
      figures.all.get(chosen ?? "")?.box.scrollIntoView({ block: "nearest", inline: "nearest" });
    }
    if (this.#needsEdges(figures, room, chosen, this.#scrolls, darkScheme.matches)) {
      const { pen } = freshPen(this.#canvas);
      pen.translate(-this.#view.scrollLeft, -this.#view.scrollTop);
      drawEdges(pen, anatomy.links, this.#anchors, chosen);
      const draw = anatomy.isGrouped ? drawOwnEdges : drawEdges;
      draw(pen, anatomy.synapses, this.#anchors, chosen);
    }
    figures.light();
  }

  /** @param {NetworkModel} model @param {string[]} hosts */
  #build(model, hosts) {
    const focused = document.activeElement?.getAttribute("data-selector");
    const figures = new Figures(model, hosts);
    this.#figures = figures;
    this.#sheet.className = styleOf(model.anatomy, figures.placed.length);
    this.#sheet.replaceChildren(
      ...figures.placed.flatMap((unit) => figures.all.get(unit.selector)?.box ?? []),
    );
    for (const control of focused ? this.#sheet.querySelectorAll("button") : []) {
      if (control.dataset.selector === focused) control.focus({ preventScroll: true });
    }
    setText(byId("graph-note"), captionOf(model.anatomy));
  }

  /** @param {Figures} figures */
  #place({ placed, all, model: { anatomy } }) {
    const slots = new Map(placed.map((unit, slot) => [unit.selector, slot]));
    const edges = anatomy.isGrouped ? anatomy.links : anatomy.synapses;
    const arcs = edges.flatMap(({ source, target, isInstant }) => {
      const [from, to] = [slots.get(source), slots.get(target)];
      return from === undefined || to === undefined ? [] : [{ from, to, isInstant }];
    });
    const cell = CELLS[styleOf(anatomy, placed.length)];
    const { width, height, points, columns } = layOut(placed.length, arcs, cell, this.#room);
    Object.assign(this.#sheet.style, { width: `${width}px`, height: `${height}px` });
    for (const [slot, { selector }] of placed.entries()) {
      const [left, top] = [points[slot].x, points[slot].y].map((at) => `${Math.round(at)}px`);
      Object.assign(all.get(selector)?.box.style ?? {}, { left, top });
    }
    const origin = this.#sheet.getBoundingClientRect();
    this.#anchors = new Map();
    for (const [selector, { body }] of all) {
      const box = body.getBoundingClientRect();
      const [halfWidth, halfHeight] = [box.width / 2, box.height / 2];
      const [x, y] = [box.x - origin.x + halfWidth, box.y - origin.y + halfHeight];
      const column = columns[slots.get(selector) ?? -1] ?? 0;
      const isLow = anatomy.isGrouped && y > height / 2 + 1;
      this.#anchors.set(selector, { x, y, halfWidth, halfHeight, column, isLow });
    }
  }

  /** Marks the chosen unit and, in a crowd, dims those that it has no synapse with.
   * @param {Figures} figures @param {string | undefined} chosen */
  #mark({ all, placed, model: { anatomy } }, chosen) {
    const own = anatomy.synapses.filter((edge) => touches(edge, chosen));
    const near = new Set(own.flatMap((edge) => [edge.source, edge.target]));
    const dims = near.size > 0 && !anatomy.isGrouped && placed.length >= FEWEST_TO_DIM;
    for (const [selector, { box, control }] of all) {
      control.ariaPressed = String(selector === chosen);
      box.classList.toggle("chosen", selector === chosen);
      box.classList.toggle("far", dims && !near.has(selector));
    }
  }
}
