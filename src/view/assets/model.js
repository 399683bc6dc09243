// One network as the page knows it, kept up to date by calls that change nothing.

import { Activity, Series } from "./activity.js";
import { OPEN_NEURONS, Surveyor } from "./anatomy.js";
import { changeDetector } from "./dom.js";
import { POLL_MS, poll, tempo } from "./polling.js";
import { Watcher } from "./watcher.js";

/**
 * @import { Anatomy } from "./anatomy.js"
 * @import { Model, Network } from "./types.js"
 */

/** No summary tells of new weights or of silencing, so those are looked for now and then. */
const RESURVEY = { smallSynapses: 500, largeMs: 10_000 };
const SAMPLES_A_SECOND = 2000;
const LEAST_WINDOW_TICKS = 50;

/** What to plot of a neuron: its potential if it has one, or else its output. @param {Model} model */
export function tracedVariable({ spiking, parameters }) {
  const states = spiking ? parameters.filter((parameter) => parameter.state) : [];
  return states.find(({ name }) => name === "V_m") ?? states[0] ?? { name: "output", unit: "" };
}

export class NetworkModel {
  /** @type {Network | undefined} */
  network;
  /** @type {Anatomy} */
  anatomy = { isGrouped: false, populations: [], synapses: [], links: [] };
  activity = new Activity();
  /** The loss by epoch. */
  losses = new Series();
  /** Simulated seconds in a second, as measured. */
  speed = 0;
  /** Why the latest refresh failed. @type {unknown} */
  error;
  #chosen = "";
  #isClosed = false;
  #isReading = false;
  #levelsAtMs = -1;
  #probeTicks = 1;
  #describedAt = 0;
  #surveyedAt = 0;
  #refreshed = Promise.resolve();
  #hasNewWiring = changeDetector();
  #hasNewAnatomy = changeDetector();
  #hasNewSamples = changeDetector();

  /** @param {import("./client.js").Client} client @param {string} name
   * @param {Map<string, Model>} models @param {() => void} changed */
  constructor(client, name, models, changed) {
    this.client = client;
    this.name = name;
    this.changed = changed;
    this.surveyor = new Surveyor(client, name, models);
    this.watcher = new Watcher(
      client,
      (records, isFirst) => {
        this.activity.addSpikes(records, isFirst);
        changed();
      },
      () => (this.#mayPause ? this.activity.windowMs : Infinity),
    );
    // A stream of its own, so that choosing a neuron leaves no gap in the raster.
    this.tracer = new Watcher(client, (records, isFirst) => {
      this.activity.addTrace(records, isFirst);
      // The stream reports its own failures, which have the same causes.
      if (isFirst) this.#seedTrace().catch(() => {});
      changed();
    });
    poll(
      () => this.refresh(),
      () => !this.#isClosed,
    );
  }

  close() {
    this.#isClosed = true;
    this.rewatch();
  }

  /** Whether watching may pause. Not with a trace, whose stream would fall out of step. */
  get #mayPause() {
    return tempo.isFrugal && this.network?.running && this.choice?.unit.index === undefined;
  }

  /** Settles once the charts will catch the next tick. */
  get watching() {
    return Promise.all([this.watcher.ready, this.tracer.ready]);
  }

  /** The chosen neuron or group, if it is still there. */
  get choice() {
    const population = this.anatomy.populations.find(
      (it) => it.title === this.#chosen.split("[")[0],
    );
    if (!population) return undefined;
    const unit = [population.whole, ...population.neurons].find(
      (it) => it.selector === this.#chosen,
    );
    return unit && { unit, population };
  }

  /** @param {string} selector */
  choose(selector) {
    if (selector === this.#chosen) return;
    this.#chosen = selector;
    this.activity.trace = new Series();
    this.activity.version++;
    this.rewatch();
    this.changed();
  }

  /** Chooses the first neuron of any selector, opening its group if need be. @param {string} selector */
  async reveal(selector) {
    const { group, index } = await this.surveyor.find(selector);
    if (this.anatomy.isGrouped) await this.open(group, index - (index % OPEN_NEURONS));
    this.choose(`${group}[${index}]`);
  }

  /** @param {string} title @param {number} [first] Without it, the group closes. */
  async open(title, first) {
    const { opened } = this.surveyor;
    if (first === undefined) opened.delete(title);
    else opened.set(title, first);
    await this.refresh(true);
  }

  /** @param {number} windowMs */
  setWindow(windowMs) {
    this.activity.windowMs = Math.max(windowMs, LEAST_WINDOW_TICKS * (this.network?.dtMs ?? 0));
  }

  /** @param {number} epoch @param {number} loss */
  addLoss(epoch, loss) {
    if (epoch <= (this.losses.positions.at(-1) ?? 0)) return;
    this.losses.add(epoch, loss);
    this.activity.version++;
    this.changed();
  }

  /** Calls a method on this network. @param {string} method @param {object} [fields] */
  call(method, fields) {
    return this.client.call(method, { ...fields, network: this.name });
  }

  /** @param {boolean} [isAfterEdit] */
  refresh(isAfterEdit = false) {
    // One at a time, so that an old answer cannot replace a newer one.
    this.#refreshed = this.#refreshed.then(async () => {
      try {
        await this.#describe();
        await this.#survey(isAfterEdit);
        await this.#readLevels();
        this.error = undefined;
      } catch (error) {
        this.error = error;
        this.#hasNewWiring("");
      }
      this.rewatch();
      this.changed();
    });
    return this.#refreshed;
  }

  async #describe() {
    /** @type {Network} */
    const network = await this.call("GetNetwork", { details: true });
    const [before, elapsedMs] = [this.network, performance.now() - this.#describedAt];
    this.network = network;
    this.#describedAt += elapsedMs;
    if (!before?.running || !network.running) this.speed = 0;
    else if (elapsedMs > POLL_MS / 2) {
      this.speed = Math.max(0, network.timeMs - before.timeMs) / elapsedMs;
    }
    if (before && network.trainedEpochs < before.trainedEpochs) this.losses = new Series();
    if (network.trainingLoss !== undefined)
      this.addLoss(network.trainedEpochs, network.trainingLoss);
  }

  /** @param {boolean} isAfterEdit */
  async #survey(isAfterEdit) {
    const network = /** @type {Network} */ (this.network);
    const { groups, links, synapses } = network;
    const isRewired = this.#hasNewWiring(JSON.stringify([groups, links, synapses]));
    const isSmall = !this.anatomy.isGrouped && synapses <= RESURVEY.smallSynapses;
    const isStale = isSmall || performance.now() - this.#surveyedAt > RESURVEY.largeMs;
    if (!(isRewired || isStale || isAfterEdit)) return;
    const knownLinks = isRewired || (isStale && !network.running) ? undefined : this.anatomy.links;
    const anatomy = await this.surveyor.survey(network, knownLinks);
    this.#surveyedAt = performance.now();
    if (!this.#hasNewAnatomy(JSON.stringify(anatomy))) return;
    this.anatomy = anatomy;
    // Rates divide the spikes on show by the neurons that are followed now.
    if (this.#hasNewSamples(JSON.stringify(this.#followed(true).map((it) => it.sample))))
      this.activity.restart(this.activity.timeMs);
    this.activity.version++;
  }

  /** @param {boolean} spiking */
  #followed(spiking) {
    return this.anatomy.populations.filter((it) => it.sample && it.model.spiking === spiking);
  }

  async #readLevels() {
    const populations = this.#followed(false);
    if (populations.length === 0) return;
    const { outputs, timeMs } = await this.call("Read", {
      neurons: populations.map((it) => it.sample),
    });
    this.#levelsAtMs = timeMs;
    this.activity.levels = new Map(
      populations.flatMap(({ neurons }, slot) =>
        neurons.map((neuron, at) => [neuron.selector, outputs[slot].values[at]]),
      ),
    );
    this.changed();
  }

  /** Gives an empty trace the present value, since a stopped network sends no sample. */
  async #seedTrace() {
    const {
      choice,
      activity: { trace },
    } = this;
    if (!choice) return;
    const variable = tracedVariable(choice.population.model).name;
    const { timeMs, outputs } = await this.call("Read", {
      neurons: [choice.unit.selector],
      variable,
    });
    if (trace.values.length === 0) trace.add(timeMs, outputs[0].values[0]);
    this.activity.version++;
    this.changed();
  }

  /** Reads the levels if the clock has moved. Called for each frame, so none is read unseen. */
  async catchUp() {
    if (this.#isReading || this.#levelsAtMs === this.activity.clockMs) return;
    this.#isReading = true;
    this.#levelsAtMs = this.activity.clockMs;
    await this.#readLevels().catch(() => this.#hasNewWiring(""));
    this.#isReading = false;
  }

  /** Asks for the records that the page shows now, or for none while it is hidden. */
  rewatch() {
    const network = this.#isClosed || document.hidden ? undefined : this.network;
    const record = this.#followed(true).map((population) => population.sample);
    this.watcher.watch(network && { network: this.name, record });
    const probe = network && this.#probe(network);
    this.tracer.watch(probe && { network: this.name, probes: [probe] });
  }

  /** @param {Network} network */
  #probe({ running, speed, dtMs }) {
    const choice = this.choice;
    if (choice?.unit.index === undefined) return undefined;
    const ticksASecond = running ? (1000 * (this.speed || speed)) / dtMs : 0;
    const ticks = Math.max(1, Math.round(ticksASecond / SAMPLES_A_SECOND));
    // Each change opens a new stream, so the interval follows the speed only loosely.
    const ratio = ticks / this.#probeTicks;
    if (!running || ratio > 3 || ratio < 1 / 3) this.#probeTicks = ticks;
    const variable = tracedVariable(choice.population.model).name;
    return { neurons: choice.unit.selector, variable, intervalMs: this.#probeTicks * dtMs };
  }
}
