// The axes and marks that the charts are made of.

import { colours, freshPen } from "./canvas.js";
import * as format from "./format.js";

/** @typedef {[number, number]} Span */

const MARGIN = { left: 52, right: 18, top: 6, bottom: 20 };
const LEAST_LABELLED_HEIGHT = 11;

/** Round values within a span. @param {Span} span @param {number} most */
function ticksOf([low, high], most) {
  const rough = (high - low) / Math.max(1, most);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  const first = Math.ceil(low / step);
  return Array.from(
    { length: Math.floor(high / step) - first + 1 },
    (_, at) => (first + at) * step,
  );
}

/** A span that holds the values, with some air. @param {number[]} values @returns {Span} */
export function spanOf(values) {
  const low = values.reduce((least, value) => Math.min(least, value), values[0] ?? 0);
  const high = values.reduce((most, value) => Math.max(most, value), low);
  const air = (high - low) * 0.08 || Math.max(0.5, Math.abs(low) * 0.01);
  return [low - air, high + air];
}

export class Plot {
  /** Clears the canvas and draws the horizontal axis.
   * @param {HTMLCanvasElement} canvas @param {Span} span @param {string} unit
   * @param {number} [right] The room to leave on the right. */
  constructor(canvas, span, unit, right = MARGIN.right) {
    const { pen, width, height } = freshPen(canvas);
    this.pen = pen;
    this.span = span;
    this.width = width - MARGIN.left - right;
    this.height = height - MARGIN.top - MARGIN.bottom;
    const baseline = height - MARGIN.bottom / 2 + 2;
    for (const tick of ticksOf(span, this.width / 64)) {
      this.#rule(this.x(tick), MARGIN.top + this.height, 1, 4);
      this.write(format.exact(tick), this.x(tick), baseline, "center");
    }
    this.#rule(MARGIN.left, MARGIN.top + this.height, this.width, 1);
    this.write(unit, 0, baseline, "left");
  }

  /** @param {number} position */
  x(position) {
    return MARGIN.left + (this.width * (position - this.span[0])) / (this.span[1] - this.span[0]);
  }

  /** @param {number} x @param {number} y @param {number} width @param {number} height */
  #rule(x, y, width, height) {
    this.pen.fillStyle = colours.line;
    this.pen.fillRect(Math.round(x), Math.round(y), width, height);
  }

  /** @param {string} text @param {number} x @param {number} y @param {CanvasTextAlign} align */
  write(text, x, y, align) {
    this.pen.fillStyle = colours.muted;
    this.pen.textAlign = align;
    this.pen.fillText(text, x, y);
  }

  /** @param {number} from @param {number} to */
  shade(from, to) {
    const left = Math.max(MARGIN.left, this.x(from));
    this.#rule(left, MARGIN.top, this.x(to) - left, this.height);
  }

  /** Names one of several strips, one above the other, and gives its place.
   * @param {string} name @param {number} at @param {number} count */
  strip(name, at, count) {
    const height = this.height / count;
    const top = MARGIN.top + at * height;
    const isLabelled = height >= LEAST_LABELLED_HEIGHT;
    if (isLabelled) {
      const short = name.length > 8 ? `${name.slice(0, 7)}…` : name;
      this.write(short, MARGIN.left - 6, top + height / 2, "right");
      this.#rule(MARGIN.left, top + height, this.width, 1);
    }
    return { top: top + 1, height: Math.max(1, height - 2), isLabelled };
  }

  /** Draws the vertical axis, and gives the height of any value.
   * @param {Span} span @param {(tick: number) => string} [label] */
  scale([low, high], label = format.tick) {
    const y = (/** @type {number} */ value) =>
      MARGIN.top + (this.height * (high - value)) / (high - low);
    for (const tick of ticksOf([low, high], this.height / 30)) {
      this.#rule(MARGIN.left, y(tick), this.width, 1);
      this.write(label(tick), MARGIN.left - 6, y(tick), "right");
    }
    return y;
  }

  /** A height of NaN breaks the line.
   * @param {number[]} positions @param {number[]} heights @param {string} colour
   * @param {boolean} [isStepped] Whether each value stands until the next. */
  line(positions, heights, colour, isStepped = false) {
    const { pen } = this;
    pen.strokeStyle = pen.fillStyle = colour;
    // Lines wider than a pixel cost many times more to draw.
    pen.lineWidth = positions.length < 30 ? 2 : 1 / devicePixelRatio;
    pen.beginPath();
    for (const [at, position] of positions.entries()) {
      if (Number.isNaN(heights[at - 1])) pen.moveTo(this.x(position), heights[at]);
      else if (isStepped && at > 0) pen.lineTo(this.x(position), heights[at - 1]);
      pen.lineTo(this.x(position), heights[at]);
    }
    pen.stroke();
  }

  /** @param {number} position @param {number} height */
  dot(position, height) {
    this.pen.beginPath();
    this.pen.arc(this.x(position), height, 3, 0, 2 * Math.PI);
    this.pen.fill();
  }
}
