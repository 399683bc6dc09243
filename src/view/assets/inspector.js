// The chosen neuron or group: what it is, its strongest synapses, and what can be done to it.

import { living } from "./anatomy.js";
import { button, byId, changeDetector, element, setText, show, typed } from "./dom.js";
import { strongestFirst } from "./edges.js";
import * as format from "./format.js";
import { attempt } from "./notice.js";

/**
 * @import { NetworkModel } from "./model.js"
 * @typedef {NonNullable<NetworkModel["choice"]>} Choice
 */

const LISTED_PARTNERS = 6;

function typedValues() {
  const text = typed("value", HTMLInputElement).value.trim();
  const values = text.split(/,\s+|\s+/).map((word) => Number(word.replace("−", "-")));
  if (text && values.every(Number.isFinite)) return values;
  throw new Error(`"${text}" is not a value; give a number, or several with spaces between them`);
}

/** Without `read`, the reply would hold every output of a large network. @param {Choice} choice */
const feed = ({ unit, population }) => ({
  neurons: [unit.selector],
  values: typedValues(),
  read: [population.neurons[0]?.selector ?? unit.selector],
});

/** What each button does, and says afterwards.
 * @type {Record<string, (model: NetworkModel, choice: Choice) => Promise<string>>} */
const ACTIONS = {
  async pass(model, choice) {
    return `Passed at ${format.time((await model.call("Pass", feed(choice))).timeMs)}.`;
  },
  async stimulate(model, choice) {
    const { timeMs } = await model.call("Stimulate", feed(choice));
    return `Stimulated from ${format.time(timeMs)} on. A stimulus of 0 ends it.`;
  },
  async silence(model, { unit }) {
    const silenced = !unit.silenced;
    const { timeMs } = await model.call("Update", { neurons: [unit.selector], silenced });
    return `${silenced ? "Silenced" : "Revived"} at ${format.time(timeMs)}.`;
  },
  async terminate(model, { unit }) {
    if (confirm(`Terminate ${unit.name}, and remove its synapses?`)) {
      await model.call("Terminate", { neurons: [unit.selector] });
    }
    return "";
  },
};

/** @param {NetworkModel} model @param {Choice} choice @param {"source" | "target"} end */
function partners(model, { unit }, end) {
  const { populations, synapses, links, isGrouped } = model.anatomy;
  const isGroup = unit.index === undefined;
  const ownEnd = end === "source" ? "target" : "source";
  const edges = (isGroup ? links : synapses).filter((edge) => edge[ownEnd] === unit.selector);
  const units = populations.flatMap((it) => [it.whole, ...it.neurons]);
  const rows = strongestFirst(edges)
    .slice(0, LISTED_PARTNERS)
    .map((edge) => {
      const name = units.find((it) => it.selector === edge[end])?.name ?? edge[end];
      const weight = element(
        "span",
        `sign${edge.sign}`,
        edge.isUnweighed ? "–" : format.number(edge.weight),
      );
      return button(
        "partner",
        () => model.choose(edge[end]),
        element("span", "name", name),
        weight,
      );
    });
  const heading = format.count(edges.length, end === "source" ? "input" : "output");
  const scope = isGrouped && !isGroup ? " shown" : "";
  return element("div", "", element("h3", "", heading + scope), ...rows);
}

export class Inspector {
  #needsFilling = changeDetector();
  #hasNewChoice = changeDetector();

  /** @param {() => NetworkModel | undefined} current */
  constructor(current) {
    for (const [id, action] of Object.entries(ACTIONS)) {
      byId(id).addEventListener("click", () =>
        attempt(async () => {
          const model = current();
          if (!model?.choice) return;
          await model.watching;
          setText(byId("outcome"), await action(model, model.choice));
          await model.refresh(true);
        }),
      );
    }
    byId("actions").addEventListener("submit", (event) => event.preventDefault());
  }

  /** @param {NetworkModel} model */
  update(model) {
    const { choice } = model;
    const isNew = this.#hasNewChoice(model, choice?.unit.selector);
    if (isNew) setText(byId("outcome"), "");
    if (!this.#needsFilling(model.anatomy, choice?.unit)) return;
    show(byId("chosen"), Boolean(choice));
    show(byId("nothing-chosen"), !choice);
    if (!choice) return;
    const { unit, population } = choice;
    const { group } = population;
    const facts = [
      unit.index === undefined ? format.count(living(group), "neuron") : unit.selector,
      group.model,
      `on ${unit.nodes.join(", ")}`,
    ];
    if (group.inputs > 1) facts.push(`a stimulus has ${group.inputs} values`);
    const isPartlyKnown = unit.index === undefined && population.neurons.length < living(group);
    if (unit.silenced) facts.push(isPartlyKnown ? "its sample is silenced" : "silenced");
    setText(byId("chosen-name"), unit.name);
    setText(byId("chosen-facts"), facts.filter((fact) => fact !== unit.name).join(" · "));
    setText(byId("silence"), unit.silenced ? "Revive" : "Silence");
    // By keyboard, the actions would otherwise lie behind every other neuron.
    if (isNew && document.querySelector("main :focus-visible:not(#value)"))
      byId("chosen-name").focus();
    const lists = [partners(model, choice, "source"), partners(model, choice, "target")];
    byId("partners").replaceChildren(...lists);
  }
}
