// The overview: how many are playing, and how each core is doing.

import { read } from "../api.js";
import { TimeChart } from "../charts/time.js";
import { HUES, seriesColour } from "../ui/colours.js";
import { h, patch } from "../ui/dom.js";
import { feed } from "../ui/feed.js";
import { byteRate, count, counted, duration, millis, percent, shape } from "../ui/format.js";
import {
  badge,
  card,
  empty,
  href,
  meter,
  muted,
  select,
  table,
  tabs,
  tile,
} from "../ui/widgets.js";
import { byActivity } from "./queues.js";

const SPAN_MINUTES = [1, 5, 15, 60];
const SAMPLES_MAX = 3600;
const QUEUES_SHOWN = 4;

/** @type {Sample[]} Kept outside the page, so they survive a restart of the server. */
let samples = [];

async function loadSamples() {
  const fresh = await read("history", { after: samples.at(-1)?.unix_millis });
  const last = samples.at(-1)?.unix_millis ?? 0;
  samples = [...samples, ...fresh.filter((one) => one.unix_millis > last)].slice(-SAMPLES_MAX);
}

/**
 * @param {Sample | undefined} sample
 * @param {keyof CoreSample} key
 * @param {number[]} cores
 */
const total = (sample, key, cores) =>
  sample && cores.reduce((sum, core) => sum + (sample.cores[core]?.[key] ?? 0), 0);

const allCores = () => [...(samples.at(-1)?.cores.keys() ?? [])];

/** @param {Visit} visit */
export function overviewPage({ query, signal }) {
  const minutes = SPAN_MINUTES.find((one) => String(one) === query.get("minutes")) ?? 5;
  let chosenCore = "";
  const charts = {
    players: new TimeChart("Players", count, 1, signal),
    traffic: new TimeChart("Traffic", byteRate, 100, signal),
    lobbies: new TimeChart("Lobbies and rooms", count, 1, signal),
    latency: new TimeChart("Command latency, 99th percentile", millis, 0.1, signal),
    lag: new TimeChart("Lag", millis, 0.1, signal),
    cpu: new TimeChart("CPU", percent, 0.01, signal),
  };
  const redraw = () =>
    drawCharts(charts, minutes * 60_000, chosenCore ? [Number(chosenCore)] : allCores());
  const [spans, chooser, coreRows] = [h("div"), h("div"), h("div")];
  const loading = () => Promise.all([read("status"), loadSamples()]);
  const show = (/** @type {[Status, void]} */ [status]) => {
    if (chooser.querySelectorAll("option").length !== allCores().length + 1) {
      /** @type {[string, string][]} */
      const cores = allCores().map((core) => [String(core), `Core ${core}`]);
      chosenCore = "";
      chooser.replaceChildren(
        select("Core", [["", "All cores"], ...cores], "", (core) => {
          chosenCore = core;
          redraw();
        }),
      );
    }
    redraw();
    patch(coreRows, coreTable());
    patch(spans, spanTabs(minutes, status.history_minutes));
    return tiles(status);
  };
  return [
    feed(signal, loading, show, 1000),
    h("div.row", spans, chooser),
    h(
      "div.charts",
      Object.values(charts).map((chart) => chart.element),
    ),
    h(
      "div.halves",
      card("Cores", coreRows),
      card(
        "Busiest queues",
        feed(signal, () => read("queues"), queueTable),
        h("a", { href: href("queues") }, "All queues"),
      ),
    ),
  ];
}

/**
 * Offers only the spans that the server keeps samples for.
 * @param {number} chosen
 * @param {number} kept
 */
function spanTabs(chosen, kept) {
  const offered = SPAN_MINUTES.filter((one, index) => one <= kept || index === 0);
  return tabs(
    "Time span",
    offered.map((one) => [`${one} min`, href("overview", { minutes: one }), one === chosen]),
  );
}

/**
 * @param {Record<string, TimeChart>} charts
 * @param {number} span In milliseconds.
 * @param {number[]} cores
 */
function drawCharts(charts, span, cores) {
  const end = samples.at(-1)?.unix_millis ?? 0;
  const shown = samples.filter((one) => one.unix_millis >= end - span);
  // Soon after a start, the few samples are stretched over the chart's width.
  const filled = Math.max(SPAN_MINUTES[0] * 60_000, end - (shown.at(0)?.unix_millis ?? end));
  /** @param {keyof CoreSample} key */
  const perCore = (key) =>
    cores.map((core) => ({
      name: `core ${core}`,
      colour: seriesColour(core),
      value: (/** @type {Sample} */ one) => one.cores[core]?.[key],
    }));
  /** @type {Record<string, import("../charts/time.js").Series[]>} */
  const series = {
    players: [
      { name: "online", colour: HUES.green, value: (one) => one.players },
      { name: "queued", colour: HUES.amber, value: (one) => one.queued },
    ],
    traffic: [
      { name: "out", colour: HUES.blue, value: (one) => total(one, "bytes_out", cores) },
      { name: "in", colour: HUES.green, value: (one) => total(one, "bytes_in", cores) },
    ],
    lobbies: [
      { name: "rooms", colour: HUES.violet, value: (one) => one.rooms },
      { name: "lobbies", colour: HUES.amber, value: (one) => one.lobbies },
    ],
    latency: perCore("p99_ms"),
    lag: perCore("lag_ms"),
    cpu: perCore("cpu"),
  };
  Object.entries(charts).forEach(([key, chart]) => chart.show(shown, series[key], filled));
}

/** @param {Status} status */
function tiles(status) {
  const now = (/** @type {keyof CoreSample} */ key) => total(samples.at(-1), key, allCores());
  return h(
    "div.tiles",
    tile(
      "Players online",
      count(status.players),
      `${count(status.players_away)} away, ${count(status.logins_waiting)} logging in`,
    ),
    tile(
      "Players in queues",
      count(status.queued),
      `${counted(status.parties ?? 0, "party", "parties")} in all`,
    ),
    tile("Rooms", count(status.rooms), `and ${counted(status.lobbies ?? 0, "lobby", "lobbies")}`),
    tile("Matches made", count(status.matches_made), "since the start"),
    tile(
      "Connections",
      count(now("connections")),
      `this node, ${count(now("commands"))} commands/s`,
    ),
    tile(
      "Traffic out",
      byteRate(now("bytes_out")),
      `this node, ${count(now("datagrams_out"))} datagrams/s`,
    ),
  );
}

function coreTable() {
  return table(
    samples.at(-1)?.cores ?? [],
    [
      ["Core", (core, index) => [index, " ", !core && badge("stalled", "bad")]],
      [
        "CPU",
        (core, index) => meter(percent(core?.cpu), core?.cpu ?? 0, seriesColour(index)),
        "bar",
      ],
      ["Connections", (core) => count(core?.connections), "number"],
      ["Out", (core) => byteRate(core?.bytes_out), "number"],
      ["Median", (core) => millis(core?.p50_ms), "number"],
      ["Lag", (core) => millis(core?.lag_ms), "number"],
    ],
    empty("No samples yet", "One is taken each second, unless admin.history_minutes is 0."),
  );
}

/** @param {Queue[]} queues */
function queueTable(queues) {
  return table(
    byActivity(queues).slice(0, QUEUES_SHOWN),
    [
      [
        "Queue",
        (one) => [
          h("a", { href: href("queues", { queue: one.name }) }, one.name),
          " ",
          muted(shape(one)),
        ],
        "wide",
      ],
      ["Waiting", (one) => count(one.players), "number"],
      ["Mean wait", (one) => duration(one.mean_wait_seconds), "number"],
      ["Matches", (one) => count(one.matches_made), "number"],
    ],
    empty("No queues"),
  );
}
