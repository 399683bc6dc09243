// What all drawing shares: the style sheet's colours, and a canvas as sharp as the screen.

export const darkScheme = matchMedia("(prefers-color-scheme: dark)");

function readColours() {
  const style = getComputedStyle(document.documentElement);
  const [ink, muted, line, panel, excites, inhibits, accent] =
    "ink muted line panel excites inhibits accent"
      .split(" ")
      .map((name) => style.getPropertyValue(`--${name}`));
  return { ink, muted, line, panel, excites, inhibits, accent, font: `11px ${style.fontFamily}` };
}

export const colours = readColours();
darkScheme.addEventListener("change", () => Object.assign(colours, readColours()));

/** @param {number} sign Above 0 excites, below 0 inhibits, and 0 is mixed or unknown. */
export function signColour(sign) {
  if (sign === 0) return colours.muted;
  return sign > 0 ? colours.excites : colours.inhibits;
}

/** Clears a canvas, and gives a pen that works in CSS pixels. @param {HTMLCanvasElement} canvas */
export function freshPen(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  const [across, down] = [width, height].map((size) => Math.round(size * devicePixelRatio));
  if (canvas.width !== across || canvas.height !== down) {
    Object.assign(canvas, { width: across, height: down });
  }
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.reset();
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = colours.font;
  pen.textBaseline = "middle";
  return { pen, width, height };
}
