// Tells how the latest action went, and asks for the token.

import { CODE, hasCode } from "./client.js";
import { byId, setText, show, typed } from "./dom.js";
import * as format from "./format.js";

/** @param {string} text @param {boolean} [isError] */
export function tell(text, isError = false) {
  setText(byId("notice-text"), text);
  byId("notice").classList.toggle("error", isError);
  show(byId("notice"), text !== "");
}

/** Does what the user asked for, and shows a refusal in the server's words.
 * @param {() => Promise<unknown>} action */
export async function attempt(action) {
  tell("");
  try {
    await action();
  } catch (error) {
    const cure = hasCode(error, CODE.denied) ? " (Press Token to give the full one.)" : "";
    tell(format.reason(error) + cure, true);
  }
}

/** @param {string} why */
export function askForToken(why) {
  const dialog = typed("token-dialog", HTMLDialogElement);
  if (dialog.open) return;
  setText(byId("token-why"), why);
  show(byId("change-token"), true);
  dialog.showModal();
}

/** @param {import("./client.js").Client} client @param {() => void} retry */
export function setUpNotices(client, retry) {
  byId("dismiss").addEventListener("click", () => tell(""));
  show(byId("change-token"), client.token !== "");
  byId("change-token").addEventListener("click", () => askForToken("Give another token."));
  byId("token-form").addEventListener("submit", (event) => {
    event.preventDefault();
    const field = typed("token", HTMLInputElement);
    client.token = field.value.trim();
    field.value = "";
    typed("token-dialog", HTMLDialogElement).close();
    tell("");
    retry();
  });
}
