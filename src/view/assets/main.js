// Follows the cluster, keeps a model of the chosen network, and paces the drawing.

import { darkScheme } from "./canvas.js";
import { Charts } from "./charts.js";
import { Client, CODE, hasCode } from "./client.js";
import { Controls } from "./controls.js";
import { byId, changeDetector, setText, show, typed } from "./dom.js";
import { offerExamples } from "./examples.js";
import * as format from "./format.js";
import { Graph } from "./graph.js";
import { Inspector } from "./inspector.js";
import { NetworkModel } from "./model.js";
import { NodesPanel } from "./nodes.js";
import { askForToken, setUpNotices } from "./notice.js";
import { poll, suitTempoTo, tempo } from "./polling.js";

/** @import { Model, Network } from "./types.js" */

/** @type {NetworkModel | undefined} */
let model;
/** @type {Map<string, Model> | undefined} */
let neuronModels;
/** @type {unknown} */
let clusterError;
let wantsExamples = false;
let isFrameDue = false;
let lastFrameAt = 0;
let followed = Promise.resolve();

const client = new Client(() =>
  askForToken(client.token ? "The server refused that token." : "This server needs a token."),
);
const chooser = typed("network", HTMLSelectElement);
const hasNewNetworks = changeDetector();
const nodesPanel = new NodesPanel();
const graph = new Graph(drawSoon);
const charts = new Charts(changed);
const controls = new Controls(() => model);
const inspector = new Inspector(() => model);

function changed() {
  if (model?.network) suitTempoTo(model.network, model.activity.clockMs);
  if (isFrameDue) return;
  isFrameDue = true;
  setTimeout(
    () => {
      isFrameDue = false;
      draw();
    },
    lastFrameAt + tempo.frameMs - performance.now(),
  );
}

/** What the user has just done shows at once, however seldom the page draws. */
function drawSoon() {
  setTimeout(draw);
}

function problem() {
  // A network or neuron that has just gone is no fault: the next refresh drops it.
  const errors = [clusterError, model?.error, model?.watcher.error, model?.tracer.error];
  const error = errors.find((it) => it && !hasCode(it, CODE.notFound, CODE.unauthenticated));
  return error ? `${format.reason(error)}. Trying again…` : (model?.network?.error ?? "");
}

function draw() {
  lastFrameAt = performance.now();
  setText(byId("problem"), problem());
  if (!model) return;
  const offersExamples = wantsExamples || model.network?.neurons === 0;
  show(byId("examples"), offersExamples);
  show(byId("stage"), !offersExamples);
  controls.update(model);
  model.activity.forget();
  if (!offersExamples) {
    charts.update(model);
    graph.update(model, nodesPanel.hosts);
  }
  inspector.update(model);
  model.catchUp();
}

/** The network in the address, else the one on show, else any that has neurons.
 * @param {Network[]} networks */
function networkToShow(networks) {
  const wanted = new URLSearchParams(location.hash.slice(1)).get("network");
  const inhabited = networks.filter((it) => it.neurons > 0);
  const found =
    networks.find((it) => it.network === wanted) ??
    inhabited.find((it) => it.network === model?.name) ??
    inhabited[0];
  return found?.network ?? "default";
}

async function readCluster() {
  if (!neuronModels) {
    /** @type {{models: Model[]}} */
    const { models } = await client.call("ListModels");
    neuronModels = new Map(models.map((it) => [it.name, it]));
  }
  nodesPanel.update((await client.call("ListNodes")).nodes);
  /** @type {{networks: Network[]}} */
  const { networks } = await client.call("ListNetworks", { pageSize: 1000 });
  const name = networkToShow(networks);
  const names = [...new Set([...networks.map((it) => it.network), name])];
  if (hasNewNetworks(names.join("\n"), name)) {
    chooser.replaceChildren(...names.map((it) => new Option(it, it, false, it === name)));
  }
  if (name === model?.name) return;
  model?.close();
  model = new NetworkModel(client, name, neuronModels, changed);
  document.title = `${name} · neurond`;
}

function followCluster() {
  followed = followed.then(async () => {
    clusterError = await readCluster().catch((error) => error);
    changed();
  });
  return followed;
}

/** @param {string} network */
async function visit(network) {
  location.hash = String(new URLSearchParams({ network }));
  wantsExamples = false;
  await followCluster();
  if (model?.name === network) return model;
  throw clusterError ?? new Error(`the network ${network} is gone`);
}

chooser.addEventListener("change", () => visit(chooser.value).catch(changed));
byId("show-examples").addEventListener("click", () => {
  wantsExamples = !wantsExamples;
});
for (const type of ["click", "change", "submit", "keyup"]) addEventListener(type, drawSoon);
document.addEventListener("visibilitychange", () => model?.rewatch());
darkScheme.addEventListener("change", changed);
addEventListener("hashchange", followCluster);
setUpNotices(client, followCluster);
offerExamples(client, visit);
poll(followCluster);
