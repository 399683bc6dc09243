// Draws synapses and links. Excitation ends in an arrow; inhibition is dashed and ends in a bar.

import { colours, signColour } from "./canvas.js";
import * as format from "./format.js";

/**
 * @import { Edge } from "./anatomy.js"
 * @import { Point } from "./layout.js"
 * @typedef {Point & {halfWidth: number, halfHeight: number, column: number, isLow: boolean}} Anchor
 * @typedef {{start: Point, controls: [Point, Point], end: Point}} Curve
 * @typedef {{alpha: number, width: number, hasEnds: boolean, hasWeights: boolean}} Look
 */

export const MOST_DRAWN = 1000;
const MOST_WITH_ENDS = 150;
const MOST_WITH_WEIGHTS = 24;
const CLEARANCE = 3;

/** @param {Point} a @param {Point} b @param {number} share */
const between = (a, b, share) => ({ x: a.x + (b.x - a.x) * share, y: a.y + (b.y - a.y) * share });

/** Where a line to `toward` leaves a neuron's circle or a group's box.
 * @param {Anchor} anchor @param {Point} toward */
function rim(anchor, toward) {
  const across = (toward.x - anchor.x) / (anchor.halfWidth + CLEARANCE);
  const down = (toward.y - anchor.y) / (anchor.halfHeight + CLEARANCE);
  const isRound = Math.abs(anchor.halfWidth - anchor.halfHeight) < 1;
  const reach = isRound ? Math.hypot(across, down) : Math.max(Math.abs(across), Math.abs(down));
  return between(anchor, toward, 1 / reach);
}

/** @param {Anchor} anchor @returns {Curve} */
function loop({ x, y, halfHeight, isLow }) {
  const size = Math.min(18, halfHeight);
  const side = isLow ? 1 : -1;
  const base = y + side * (halfHeight + CLEARANCE);
  const tip = base + side * size * 1.9;
  return {
    start: { x: x - size * 0.7, y: base },
    controls: [
      { x: x - size * 1.6, y: tip },
      { x: x + size * 1.6, y: tip },
    ],
    end: { x: x + size * 0.7, y: base },
  };
}

/** Straight to the next column; otherwise bowed to its left, clear of the edge that returns.
 * @param {Anchor} from @param {Anchor} to @param {boolean} isMutual @returns {Curve} */
function curveOf(from, to, isMutual) {
  if (from === to) return loop(from);
  const [across, down] = [to.x - from.x, to.y - from.y];
  const isStraight = to.column === from.column + 1 && !isMutual;
  const bow = isStraight ? 0 : Math.min(0.14, (isMutual ? 26 : 70) / Math.hypot(across, down));
  const bend = { x: from.x + across / 2 + down * bow, y: from.y + down / 2 - across * bow };
  const [start, end] = [rim(from, bend), rim(to, bend)];
  return { start, controls: [between(start, bend, 2 / 3), between(end, bend, 2 / 3)], end };
}

/** @param {Curve} curve @param {number} share */
function along({ start, controls: [first, second], end }, share) {
  const middle = between(first, second, share);
  const early = between(between(start, first, share), middle, share);
  return between(early, between(middle, between(second, end, share), share), share);
}

/** @param {CanvasRenderingContext2D} pen @param {Curve} curve @param {number} sign */
function drawEnd(pen, { controls, end }, sign) {
  const size = 3 + pen.lineWidth;
  pen.save();
  pen.translate(end.x, end.y);
  pen.rotate(Math.atan2(end.y - controls[1].y, end.x - controls[1].x));
  if (sign < 0) pen.fillRect(-2, -size - 1, 2.5, 2 * size + 2);
  else {
    pen.beginPath();
    pen.moveTo(2, 0);
    pen.lineTo(-1.8 * size, -size);
    pen.lineTo(-1.8 * size, size);
    pen.fill();
  }
  pen.restore();
}

/** @param {CanvasRenderingContext2D} pen @param {Point} point @param {number} weight */
function drawWeight(pen, { x, y }, weight) {
  const text = format.number(weight);
  const width = pen.measureText(text).width + 8;
  pen.globalAlpha = 1;
  pen.fillStyle = colours.panel;
  pen.fillRect(x - width / 2, y - 8, width, 16);
  pen.fillStyle = colours.ink;
  pen.textAlign = "center";
  pen.fillText(text, x, y);
}

/** @param {CanvasRenderingContext2D} pen @param {Edge[]} edges
 * @param {Map<string, Anchor>} anchors @param {Look} look */
function drawAlike(pen, edges, anchors, look) {
  const strongest = Math.max(1e-30, ...edges.map((edge) => Math.abs(edge.weight)));
  const pairs = new Set(edges.map((edge) => `${edge.source}\n${edge.target}`));
  const labels = [];
  for (const { source, target, weight, sign } of edges) {
    const [from, to] = [anchors.get(source), anchors.get(target)];
    if (!from || !to) continue;
    const curve = curveOf(from, to, pairs.has(`${target}\n${source}`));
    const [first, second] = curve.controls;
    pen.globalAlpha = look.alpha;
    pen.strokeStyle = pen.fillStyle = signColour(sign);
    pen.lineWidth = look.width * (0.35 + 0.65 * Math.sqrt(Math.abs(weight) / strongest));
    pen.setLineDash(sign < 0 ? [6, 3] : []);
    pen.beginPath();
    pen.moveTo(curve.start.x, curve.start.y);
    pen.bezierCurveTo(first.x, first.y, second.x, second.y, curve.end.x, curve.end.y);
    pen.stroke();
    if (look.hasEnds) drawEnd(pen, curve, sign);
    // Off the middle, where edges between two layers cross.
    if (look.hasWeights) labels.push({ point: along(curve, from === to ? 0.5 : 0.68), weight });
  }
  for (const { point, weight } of labels) drawWeight(pen, point, weight);
}

/** The more edges there are, the fainter each is. @param {number} count @returns {Look} */
const lookOf = (count) => ({
  alpha: Math.max(0.16, Math.min(0.9, 5 / Math.sqrt(count))),
  width: count <= MOST_WITH_WEIGHTS ? 2.4 : 1.6,
  hasEnds: count <= MOST_WITH_ENDS,
  hasWeights: count <= MOST_WITH_WEIGHTS,
});

/** @param {Edge[]} edges */
export const strongestFirst = (edges) =>
  edges.toSorted((a, b) => Math.abs(b.weight) - Math.abs(a.weight));

/** @param {Edge} edge @param {string | undefined} selector */
export const touches = (edge, selector) => edge.source === selector || edge.target === selector;

/** Draws edges; among many, those of the chosen unit stand out.
 * @param {CanvasRenderingContext2D} pen @param {Edge[]} edges @param {Map<string, Anchor>} anchors
 * @param {string} [chosen] */
export function drawEdges(pen, edges, anchors, chosen) {
  const drawn = strongestFirst(edges).slice(0, MOST_DRAWN);
  const look = lookOf(drawn.length);
  const own = look.hasWeights ? [] : edges.filter((edge) => touches(edge, chosen));
  if (own.length === 0) {
    drawAlike(pen, drawn, anchors, look);
    return;
  }
  const others = drawn.filter((edge) => !touches(edge, chosen));
  drawAlike(pen, others, anchors, { ...look, alpha: look.alpha / 5 });
  drawAlike(pen, own, anchors, { ...lookOf(own.length), width: 2.4, hasEnds: true });
}

/** Draws only the chosen neuron's edges, where there is no room for weights.
 * @type {typeof drawEdges} */
export function drawOwnEdges(pen, edges, anchors, chosen) {
  const own = edges.filter((edge) => touches(edge, chosen));
  drawAlike(pen, own, anchors, { ...lookOf(own.length), width: 1.6, hasWeights: false });
}
