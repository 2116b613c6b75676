// A line chart of the last minutes. Its legend shows the values under the pointer, or the latest.

import { prepare, roundStep, trace } from "../ui/canvas.js";
import { FONT, INK } from "../ui/colours.js";
import { h, patch } from "../ui/dom.js";
import { timeOfDay } from "../ui/format.js";
import { card } from "../ui/widgets.js";

const MARGIN = { left: 66, right: 14, top: 10, bottom: 24 };
/** Samples further apart are not joined: the server was down. */
const GAP_MILLIS = 3500;
const LEGEND_MAX = 4;
const TICK_SECONDS = [15, 30, 60, 120, 300, 600, 900, 1800];

/** @typedef {{name: string, colour: string, value: (sample: Sample) => number | null | undefined}} Series */

export class TimeChart {
  /** @type {Sample[]} */
  #samples = [];
  /** @type {Series[]} */
  #series = [];
  #spanMillis = 1;
  /** @type {number | undefined} The time under the pointer. */
  #cursor;
  #legend = h("div.legend");
  #canvas;
  #format;
  #leastStep;

  /**
   * @param {string} title
   * @param {(value: number | null | undefined) => string} format
   * @param {number} leastStep The smallest step of the grid, so that noise does not fill the chart.
   * @param {AbortSignal} signal
   */
  constructor(title, format, leastStep, signal) {
    this.#format = format;
    this.#leastStep = leastStep;
    this.#canvas = h("canvas", {
      role: "img",
      tabindex: 0,
      "aria-label": `${title}. The arrow keys step through its values.`,
      onpointermove: (/** @type {PointerEvent} */ event) =>
        this.#point(this.#timeAt(event.offsetX)),
      onpointerleave: () => this.#point(undefined),
      onblur: () => this.#point(undefined),
      onkeydown: (/** @type {KeyboardEvent} */ { key }) => {
        const step = { ArrowLeft: -1000, ArrowRight: 1000 }[key];
        if (step) this.#point(Math.min(this.#end, (this.#cursor ?? this.#end) + step));
      },
    });
    this.element = card(title, h("div.chart", this.#legend, this.#canvas));
    const observer = new ResizeObserver(() => this.#draw());
    observer.observe(this.#canvas);
    signal.addEventListener("abort", () => observer.disconnect());
  }

  /**
   * @param {Sample[]} samples
   * @param {Series[]} series
   * @param {number} spanMillis
   */
  show(samples, series, spanMillis) {
    [this.#samples, this.#series, this.#spanMillis] = [samples, series, spanMillis];
    this.#draw();
  }

  get #end() {
    return this.#samples.at(-1)?.unix_millis ?? Date.now();
  }

  /** @param {number} x */
  #timeAt(x) {
    const right = this.#canvas.clientWidth - MARGIN.right;
    return this.#end - ((right - x) / (right - MARGIN.left)) * this.#spanMillis;
  }

  /** @param {number | undefined} time */
  #point(time) {
    this.#cursor = time;
    this.#draw();
  }

  #draw() {
    const { pen, width, height } = prepare(this.#canvas);
    const [right, bottom] = [width - MARGIN.right, height - MARGIN.bottom];
    const peakOf = (/** @type {Series} */ { value }) =>
      Math.max(0, ...this.#samples.map((one) => value(one) ?? 0));
    const step = roundStep(
      Math.max(this.#leastStep, ...this.#series.map((one) => peakOf(one) / 4)),
    );
    const rows = Math.max(2, ...this.#series.map((one) => Math.ceil(peakOf(one) / step)));
    const x = (/** @type {number} */ time) =>
      right - ((this.#end - time) / this.#spanMillis) * (right - MARGIN.left);
    const y = (/** @type {number} */ value) =>
      bottom - (value / (step * rows)) * (bottom - MARGIN.top);

    Object.assign(pen, {
      font: FONT,
      fillStyle: INK.muted,
      strokeStyle: INK.grid,
      textAlign: "right",
    });
    for (let row = 0; row <= rows; row++) {
      const level = Math.round(y(row * step)) + 0.5;
      trace(pen, [
        [MARGIN.left, level],
        [right, level],
      ]);
      pen.stroke();
      pen.fillText(this.#format(row * step), MARGIN.left - 8, level + 4);
    }
    const tick =
      1000 * (TICK_SECONDS.find((seconds) => right - x(this.#end - seconds * 1000) > 70) ?? 3600);
    pen.textAlign = "center";
    for (
      let time = this.#end - (this.#end % tick);
      width > 100 && x(time) > MARGIN.left + 20;
      time -= tick
    ) {
      if (x(time) < width - 26)
        pen.fillText(timeOfDay(time).slice(0, tick < 60_000 ? 8 : 5), x(time), height - 7);
    }

    for (const series of this.#series) {
      for (const run of this.#runs(series)) {
        const points = run.map(([time, value]) => [x(time), y(value)]);
        drawLine(pen, points, series.colour, this.#series.length <= 2 ? bottom : undefined);
      }
    }
    const cursor = this.#cursor;
    const chosen = this.#samples.find((one) => cursor && one.unix_millis > cursor - 500);
    if (chosen) {
      trace(pen, [
        [x(chosen.unix_millis), MARGIN.top],
        [x(chosen.unix_millis), bottom],
      ]);
      Object.assign(pen, { strokeStyle: INK.muted, lineWidth: 1 }).stroke();
    }
    this.#showLegend(chosen);
  }

  /**
   * Splits a series at its gaps, into runs of times and values.
   * @param {Series} series
   */
  #runs(series) {
    /** @type {number[][][]} */
    const runs = [];
    let last = -Infinity;
    for (const sample of this.#samples) {
      const value = series.value(sample);
      if (value === null || value === undefined) continue;
      if (sample.unix_millis - last > GAP_MILLIS) runs.push([]);
      last = sample.unix_millis;
      runs[runs.length - 1].push([last, value]);
    }
    return runs;
  }

  /** @param {Sample | undefined} chosen */
  #showLegend(chosen) {
    const sample = chosen ?? this.#samples.at(-1);
    const entries = this.#series.map((series) => ({
      ...series,
      now: sample && series.value(sample),
    }));
    // With many cores, the worst are the ones that matter.
    if (entries.length > LEGEND_MAX) entries.sort((a, b) => (b.now ?? 0) - (a.now ?? 0));
    patch(this.#legend, [
      entries
        .slice(0, LEGEND_MAX)
        .map(({ name, colour, now }) =>
          h("span", h("i", { style: { background: colour } }), name, h("b", this.#format(now))),
        ),
      chosen && h("time", timeOfDay(chosen.unix_millis)),
    ]);
  }
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {number[][]} points
 * @param {string} colour
 * @param {number} [floor] If given, the area between the line and this is shaded.
 */
function drawLine(pen, points, colour, floor) {
  const [first, last] = [points[0], points[points.length - 1]];
  if (floor) {
    const shade = pen.createLinearGradient(0, 0, 0, floor);
    shade.addColorStop(0, `${colour}38`);
    shade.addColorStop(1, `${colour}05`);
    trace(pen, [[first[0], floor], ...points, [last[0], floor]]);
    Object.assign(pen, { fillStyle: shade }).fill();
  }
  // The last point is repeated with a small offset, so that a lone sample shows as a dot.
  trace(pen, [...points, [last[0] + 0.1, last[1]]]);
  Object.assign(pen, {
    strokeStyle: colour,
    lineWidth: points.length > 1 ? 1.5 : 3,
    lineCap: "round",
  }).stroke();
}
