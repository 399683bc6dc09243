// What the followed neurons have done lately.

/**
 * @import { Population } from "./anatomy.js"
 * @import { Records } from "./types.js"
 */

const MOST_POINTS = 50_000;

/** Pairs of a position, usually a time, and a value, in order of position. */
export class Series {
  /** @type {number[]} */
  positions = [];
  /** @type {number[]} */
  values = [];

  /** @param {number} position @param {number} value */
  add(position, value) {
    this.positions.push(position);
    this.values.push(value);
  }

  /** @param {number} position */
  dropUpTo(position) {
    const firstKept = this.positions.findIndex((each) => each > position);
    const stale = firstKept < 0 ? this.positions.length : firstKept;
    this.positions.splice(0, stale);
    this.values.splice(0, stale);
  }
}

export class Activity {
  /** Goes up with every change, so that views can tell when to draw. */
  version = 0;
  /** The network's time. */
  clockMs = 0;
  /** The time at which the records end. */
  timeMs = 0;
  windowMs = 500;
  /** The time from which records are kept. */
  sinceMs = 0;
  /** Times and indices, by group. @type {Map<string, Series>} */
  spikes = new Map();
  /** The outputs of level neurons, by selector. @type {Map<string, number>} */
  levels = new Map();
  /** The chosen neuron's variable. */
  trace = new Series();
  /** Stretches that were not watched. @type {{fromMs: number, toMs: number}[]} */
  gaps = [];

  /** @param {number} timeMs */
  restart(timeMs) {
    this.timeMs = this.sinceMs = timeMs;
    this.spikes.clear();
    this.gaps = [];
    this.version++;
  }

  /** Accounts for the time between two streams. */
  #bridge() {
    if (this.clockMs - this.timeMs > this.windowMs) this.restart(this.clockMs);
    else if (this.clockMs > this.timeMs)
      this.gaps.push({ fromMs: this.timeMs, toMs: this.clockMs });
  }

  /** @param {Records} records @param {boolean} isFirst Whether they begin a stream. */
  addSpikes({ timeMs, wasReset, missed, spikes }, isFirst) {
    if (isFirst) {
      // Otherwise the old records stay on show until there are new ones.
      if (timeMs < this.timeMs || this.timeMs === 0) this.restart(timeMs);
      this.clockMs = timeMs;
      return;
    }
    this.#bridge();
    if (wasReset) this.restart(Math.min(timeMs, ...spikes.map((series) => series.timesMs[0])));
    if (missed) this.gaps.push(missed);
    for (const { group, indices, timesMs } of spikes) {
      const series = this.spikes.get(group) ?? new Series();
      this.spikes.set(group, series);
      for (let at = 0; at < indices.length; at++) series.add(timesMs[at], indices[at]);
    }
    this.clockMs = this.timeMs = timeMs;
    this.version++;
  }

  /** @param {Records} records @param {boolean} isFirst Whether they begin a stream. */
  addTrace({ timeMs, wasReset, missed, samples }, isFirst) {
    const lastMs = this.trace.positions.at(-1) ?? timeMs;
    if (wasReset || (isFirst && timeMs < lastMs)) this.trace = new Series();
    // NaN breaks the line where samples are missing.
    else if (missed || (isFirst && timeMs > lastMs)) this.trace.add(lastMs, Number.NaN);
    for (const { timesMs, values } of samples) {
      for (let at = 0; at < values.length; at++) {
        // The value that a trace begins with may be newer than the first samples.
        if (timesMs[at] > (this.trace.positions.at(-1) ?? -1))
          this.trace.add(timesMs[at], values[at]);
      }
    }
    this.version++;
  }

  /** Drops what has scrolled out of the window, or is more than can be drawn. */
  forget() {
    const all = [...this.spikes.values(), this.trace];
    const overflows = all.map((series) => series.positions.at(-MOST_POINTS) ?? 0);
    this.sinceMs = Math.max(this.sinceMs, this.timeMs - this.windowMs, ...overflows);
    // Records at `sinceMs` itself stay.
    for (const series of all) series.dropUpTo(this.sinceMs - 1e-9);
    this.gaps = this.gaps.filter((gap) => gap.toMs > this.sinceMs);
  }

  /** The mean rate of a population's sample, in Hz. @param {Population} population */
  rate({ title, neurons }) {
    let watchedMs = this.timeMs - this.sinceMs;
    for (const gap of this.gaps) watchedMs -= gap.toMs - Math.max(gap.fromMs, this.sinceMs);
    const spikes = this.spikes.get(title)?.values.length ?? 0;
    return spikes && watchedMs > 0 ? (1000 * spikes) / neurons.length / watchedMs : 0;
  }

  /** How brightly each of a population's neurons shines, from -1 to 1.
   * @param {Population} population */
  glows(population) {
    const { title, neurons, model } = population;
    if (!model.spiking) {
      const levels = neurons.map((neuron) => this.levels.get(neuron.selector) ?? 0);
      const scale = Math.max(1, ...levels.map(Math.abs));
      return levels.map((level) => level / scale);
    }
    // A glow that outlasted the usual interval between spikes would keep every neuron lit.
    const fadeMs = Math.max(2, Math.min(60, 250 / this.rate(population)));
    const { positions, values } = this.spikes.get(title) ?? new Series();
    const glows = new Map();
    for (let at = values.length - 1; at >= 0 && this.timeMs - positions[at] < 3 * fadeMs; at--) {
      if (glows.has(values[at])) continue;
      glows.set(values[at], Math.exp((positions[at] - this.timeMs) / fadeMs));
    }
    return neurons.map((neuron) => glows.get(neuron.index) ?? 0);
  }
}
