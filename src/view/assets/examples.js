// Offers the example networks, and builds one by sending its file's steps.

import { button, byId, element } from "./dom.js";
import { attempt, tell } from "./notice.js";

/**
 * @import { Client } from "./client.js"
 * @import { NetworkModel } from "./model.js"
 * @import { ClusterNode, Network } from "./types.js"
 * @typedef {(name: string) => Promise<NetworkModel>} Visit
 */

const EXAMPLES = {
  xor: "Five neurons that tell whether two bits differ.",
  coincidence: "A neuron that fires only when both ears do.",
  edges: "Two kernels that find the edges in an image.",
  lstm: "An LSTM cell, built from plain neurons.",
  learn_xor: "Three neurons learn XOR while the loss falls.",
  cuba: "4,000 neurons that keep one another firing.",
  brunel: "12,500 neurons in balance, firing irregularly.",
  microcircuit: "A square millimetre of cortex. Needs 3 GB of memory.",
};

/** @param {Record<string, any>} command @returns {{method: string, fields: any}} */
function stepOf(command) {
  const [[kind, fields]] = Object.entries(command).filter(([, value]) => value !== undefined);
  return { method: kind === "passValues" ? "Pass" : kind[0].toUpperCase() + kind.slice(1), fields };
}

/** @param {Client} client @param {string} wanted */
async function freeName(client, wanted) {
  /** @type {{networks: Network[]}} */
  const { networks } = await client.call("ListNetworks");
  const taken = new Set(networks.map(({ network }) => network));
  let name = wanted;
  for (let copy = 2; taken.has(name); copy++) name = `${wanted}-${copy}`;
  return name;
}

/** Shows the loss of every epoch, where polling would see only a few.
 * @param {NetworkModel} model @param {object} fields */
async function train(model, fields) {
  const { trainedEpochs } = await model.call("GetNetwork");
  for await (const { epoch, loss } of model.client.stream("Train", fields)) {
    model.addLoss(trainedEpochs + epoch, loss);
  }
}

/** @param {Client} client @param {string} example @param {Visit} visit */
async function load(client, example, visit) {
  const { commands, ...settings } = await client.example(example);
  /** @type {{nodes: ClusterNode[]}} */
  const { nodes } = await client.call("ListNodes");
  const network = await freeName(client, settings.network || example);
  const steps = commands.map(stepOf);
  for (const { fields } of steps) {
    fields.network = network;
    if (!nodes.some((node) => node.name === fields.node && !node.draining)) fields.node = undefined;
  }
  const firstUse = steps.findIndex(({ method }) => method !== "Spawn" && method !== "Connect");
  const building = steps.splice(0, firstUse < 0 ? steps.length : firstUse);
  await client.call("CreateNetwork", { ...settings, network });
  try {
    for (const [at, { method, fields }] of building.entries()) {
      tell(`Building ${network}: step ${at + 1} of ${building.length}`);
      await client.call(method, fields);
    }
  } catch (error) {
    // Half a network would hold its memory to no purpose.
    await client.call("DeleteNetwork", { network });
    throw error;
  }
  tell("");
  const model = await visit(network);
  await model.refresh();
  await model.watching;
  for (const { method, fields } of steps) {
    await (method === "Train" ? train(model, fields) : client.call(method, fields));
  }
  await model.refresh(true);
}

/** @param {Client} client @param {Visit} visit */
export function offerExamples(client, visit) {
  const list = byId("example-list");
  const choices = Object.entries(EXAMPLES).map(([example, summary]) => {
    const onClick = async () => {
      list.inert = true;
      await attempt(() => load(client, example, visit));
      list.inert = false;
    };
    return button("example", onClick, element("strong", "", example), element("span", "", summary));
  });
  list.replaceChildren(...choices);
}
