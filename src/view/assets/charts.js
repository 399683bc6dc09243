// The spike raster, the population rates, the chosen neuron's trace and the training loss.

import { Series } from "./activity.js";
import { living } from "./anatomy.js";
import { colours, darkScheme, signColour } from "./canvas.js";
import { byId, changeDetector, setText, show, typed } from "./dom.js";
import * as format from "./format.js";
import { tracedVariable } from "./model.js";
import { Plot, spanOf } from "./plot.js";

/**
 * @import { Population } from "./anatomy.js"
 * @import { NetworkModel } from "./model.js"
 */

const RATE_BINS = 50;
const MEAN_RATE_WIDTH = 52;
const LEAST_TICKS = 10;

/** @param {string} chart */
const canvasOf = (chart) => typed(`${chart}-canvas`, HTMLCanvasElement);

/** @param {string} chart @param {string} text */
const note = (chart, text) => setText(byId(`${chart}-note`), text);

/** @param {Population} population */
const colourOf = ({ sign }) => (sign ? signColour(sign) : colours.ink);

/** @param {string} chart @param {NetworkModel} model @param {number} [right] */
function timePlot(chart, { activity, network }, right) {
  const end = Math.max(activity.timeMs, activity.sinceMs + LEAST_TICKS * (network?.dtMs ?? 1));
  const plot = new Plot(canvasOf(chart), [activity.sinceMs, end], "ms", right);
  for (const gap of activity.gaps) plot.shade(gap.fromMs, gap.toMs);
  return plot;
}

/** @param {NetworkModel} model @param {Population[]} populations */
function drawRaster(model, populations) {
  const plot = timePlot("raster", model);
  let [spikes, followed, total] = [0, 0, 0];
  for (const [at, population] of populations.entries()) {
    const { title, whole, neurons, group } = population;
    const { top, height } = plot.strip(whole.name, at, populations.length);
    const pitch = height / neurons.length;
    const mark = Math.round(Math.max(2, Math.min(14, pitch * 0.8)));
    const rows = new Map(
      neurons.map((it, row) => [it.index, top + (row + 0.5) * pitch - mark / 2]),
    );
    const { positions, values } = model.activity.spikes.get(title) ?? new Series();
    const width = values.length > 1000 ? 1 : 2;
    plot.pen.fillStyle = colourOf(population);
    for (let spike = 0; spike < values.length; spike++) {
      const y = rows.get(values[spike]);
      if (y === undefined) continue;
      plot.pen.fillRect(Math.round(plot.x(positions[spike])), Math.round(y), width, mark);
    }
    spikes += values.length;
    followed += neurons.length;
    total += living(group);
  }
  const sampled = followed < total ? "a sample of " : "";
  note(
    "raster",
    `${format.count(spikes, "spike")} from ${sampled}${format.count(followed, "neuron")}`,
  );
}

/** @param {NetworkModel} model @param {Population[]} populations */
function drawRates(model, populations) {
  const { activity, network } = model;
  const plot = timePlot("rates", model, MEAN_RATE_WIDTH);
  const dtMs = network?.dtMs ?? 1;
  const binMs = dtMs * Math.ceil((plot.span[1] - plot.span[0]) / RATE_BINS / dtMs - 1e-6);
  // Bins are fixed to the clock, so that the curve scrolls rather than shimmers.
  const first = Math.ceil(activity.sinceMs / binMs);
  const length = Math.max(0, Math.floor(activity.timeMs / binMs + 1e-6) - first);
  const middles = Array.from({ length }, (_, bin) => (first + bin + 0.5) * binMs);
  const curves = populations.map(({ title, neurons }) => {
    const rates = middles.map(() => 0);
    for (const time of activity.spikes.get(title)?.positions ?? []) {
      const bin = Math.floor((time - dtMs / 2) / binMs) - first;
      if (bin >= 0 && bin < length) rates[bin] += 1000 / binMs / neurons.length;
    }
    return rates;
  });
  const isMissed = middles.map((ms) =>
    activity.gaps.some((gap) => gap.fromMs < ms + binMs / 2 && gap.toMs > ms - binMs / 2),
  );
  const peak = Math.max(1, ...curves.map((rates) => Math.max(...rates)));
  for (const [at, population] of populations.entries()) {
    const { top, height, isLabelled } = plot.strip(population.whole.name, at, populations.length);
    const heights = curves[at].map((rate, bin) =>
      isMissed[bin] ? Number.NaN : top + height * (1 - rate / peak),
    );
    plot.line(middles, heights, colourOf(population));
    const mean = `${activity.rate(population).toFixed(1)} Hz`;
    if (isLabelled)
      plot.write(mean, plot.x(plot.span[1]) + MEAN_RATE_WIDTH, top + height / 2, "right");
  }
  note("rates", `0 to ${format.number(peak)} Hz, in bins of ${format.number(binMs)} ms`);
}

/** @param {NetworkModel} model */
function drawTrace(model) {
  const { choice, activity } = model;
  if (!choice) return;
  const { positions, values } = activity.trace;
  const { spiking } = choice.population.model;
  const { name, unit } = tracedVariable(choice.population.model);
  const plot = timePlot("trace", model);
  const heights = values.map(plot.scale(spanOf(values.filter(Number.isFinite))));
  plot.line(positions, heights, colours.accent, !spiking);
  const last = values.findLastIndex(Number.isFinite);
  if (last >= 0) plot.dot(positions[last], heights[last]);
  // A potential is reset within its spike's tick, so the spike itself never shows in it.
  const spikes = activity.spikes.get(choice.unit.title) ?? new Series();
  plot.pen.fillStyle = colours.ink;
  for (const [at, index] of spikes.values.entries()) {
    if (index === choice.unit.index) plot.pen.fillRect(plot.x(spikes.positions[at]), 0, 1.5, 10);
  }
  setText(byId("trace-title"), `${spiking ? name : "Level"} of ${choice.unit.name}`);
  note("trace", last < 0 ? "shows once the clock moves" : `${format.number(values[last])} ${unit}`);
}

/** @param {Series} losses */
function drawLoss({ positions, values }) {
  const last = values.length - 1;
  const plot = new Plot(canvasOf("loss"), [0, Math.max(LEAST_TICKS, positions[last])], "epoch");
  const isLogarithmic = values.every((loss) => loss > 0);
  const scaled = isLogarithmic ? values.map(Math.log10) : values;
  const y = plot.scale(spanOf(scaled), (tick) => format.number(isLogarithmic ? 10 ** tick : tick));
  plot.line(positions, scaled.map(y), colours.accent);
  plot.dot(positions[last], y(scaled[last]));
  note("loss", `${format.number(values[last])} after ${format.count(positions[last], "epoch")}`);
}

export class Charts {
  #needsDrawing = changeDetector();
  #resizes = 0;

  /** @param {() => void} changed */
  constructor(changed) {
    new ResizeObserver(() => {
      this.#resizes++;
      changed();
    }).observe(byId("charts"));
  }

  /** @param {NetworkModel} model */
  update(model) {
    const { activity, anatomy, losses } = model;
    const causes = [model, activity.version, activity.windowMs, this.#resizes, darkScheme.matches];
    if (!this.#needsDrawing(...causes)) return;
    const spiking = anatomy.populations.filter((it) => it.model.spiking && it.sample);
    /** @type {[string, boolean, () => void][]} */
    const charts = [
      ["raster", spiking.length > 0, () => drawRaster(model, spiking)],
      ["rates", spiking.length > 0, () => drawRates(model, spiking)],
      ["trace", model.choice?.unit.index !== undefined, () => drawTrace(model)],
      ["loss", losses.values.length > 0, () => drawLoss(losses)],
    ];
    const shown = charts.filter(([, isShown]) => isShown);
    for (const [id, isShown] of charts) show(byId(id), isShown);
    show(byId("no-charts"), shown.length === 0);
    for (const [, , draw] of shown) draw();
  }
}
