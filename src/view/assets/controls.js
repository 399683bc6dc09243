// The bar above the graph: the network's size and clock, what moves the clock, and the search.

import { byId, changeDetector, setText, typed } from "./dom.js";
import * as format from "./format.js";
import { attempt } from "./notice.js";

/** @import { NetworkModel } from "./model.js" */

/** @param {string} id */
const chosenNumber = (id) => Number(typed(id, HTMLSelectElement).value);

/** @param {NetworkModel} model */
const start = (model) => model.call("Start", { speed: chosenNumber("pace") });

/** @param {NetworkModel} model */
const shownUnits = ({ anatomy }) =>
  anatomy.populations.flatMap((it) => (anatomy.isGrouped ? [it.whole] : it.neurons));

/** @param {NetworkModel} model */
async function search(model) {
  const field = typed("search", HTMLInputElement);
  const text = field.value.trim();
  const units = shownUnits(model);
  const found =
    units.find((unit) => unit.name === text) ??
    units.find((unit) => unit.name.toLowerCase().startsWith(text.toLowerCase()));
  if (!text) model.choose("");
  else if (found) model.choose(found.selector);
  else await model.reveal(text);
  field.value = "";
}

/** @param {NetworkModel} model */
function paceOf({ network, speed }) {
  if (network?.recovering) return "recovering";
  if (!network?.running) return "stopped";
  const lag = network.lagMs >= 100 ? `, ${format.number(network.lagMs / 1000)} s behind` : "";
  return speed ? `${format.number(speed)}× real time${lag}` : "running";
}

export class Controls {
  #hasNewNames = changeDetector();

  /** @param {() => NetworkModel | undefined} current */
  constructor(current) {
    /** @param {string} id @param {string} type @param {(model: NetworkModel) => unknown} action */
    const on = (id, type, action) =>
      byId(id).addEventListener(type, (event) => {
        event.preventDefault();
        const model = current();
        if (!model) return;
        attempt(async () => {
          await action(model);
          await model.refresh();
        });
      });
    on("step", "click", async (model) => {
      await model.watching;
      await model.call("Run", { ticks: chosenNumber("ticks") });
    });
    on("start", "click", start);
    on("pace", "change", (model) => model.network?.running && start(model));
    on("stop", "click", (model) => model.call("Stop"));
    on("reset", "click", (model) => model.call("Reset"));
    on("delete", "click", (model) => {
      return confirm(`Delete the network ${model.name}?`) && model.call("DeleteNetwork");
    });
    on("search-form", "submit", search);

    document.addEventListener("keydown", ({ key }) => {
      if (key === "Escape") current()?.choose("");
    });
  }

  /** @param {NetworkModel} model */
  update(model) {
    const { network, activity, anatomy } = model;
    model.setWindow(chosenNumber("window"));
    if (!network) return;
    const { neurons, synapses } = network;
    setText(
      byId("size"),
      `${format.count(neurons, "neuron")} · ${format.count(synapses, "synapse")}`,
    );
    setText(byId("clock"), format.time(model.watcher.error ? network.timeMs : activity.clockMs));
    setText(byId("speed"), paceOf(model));
    byId("speed").classList.toggle("running", network.running);
    if (this.#hasNewNames(anatomy)) {
      byId("names").replaceChildren(...shownUnits(model).map((unit) => new Option(unit.name)));
    }
  }
}
