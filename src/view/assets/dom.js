// Builds the page's elements. Strings become text nodes, so no name is ever read as markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {string} className @param {...(Node | string)} children
 */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/** @param {string} className @param {() => void} onClick @param {...(Node | string)} children */
export function button(className, onClick, ...children) {
  const made = element("button", className, ...children);
  made.type = "button";
  made.addEventListener("click", onClick);
  return made;
}

/** @template {HTMLElement} T @param {string} id @param {new () => T} kind */
export function typed(id, kind) {
  const found = document.getElementById(id);
  if (found instanceof kind) return found;
  throw new Error(`the page has no ${kind.name} #${id}`);
}

/** @param {string} id */
export const byId = (id) => typed(id, HTMLElement);

/** Leaves equal text alone, which spares a repaint. @param {Element} target @param {string} text */
export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

/** @param {HTMLElement} target @param {boolean} isShown */
export function show(target, isShown) {
  target.toggleAttribute("hidden", !isShown);
}

/** A test of whether its arguments differ from those of the call before. */
export function changeDetector() {
  /** @type {unknown[] | undefined} */
  let previous;
  return (/** @type {unknown[]} */ ...values) => {
    const hasChanged = values.some((value, at) => !previous || value !== previous[at]);
    previous = values;
    return hasChanged;
  };
}
