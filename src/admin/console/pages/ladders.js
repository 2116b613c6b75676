// A ladder's ranks, and how well its ratings predict results.

import { order, read } from "../api.js";
import { calibrationChart } from "../charts/calibration.js";
import { ask } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { feed } from "../ui/feed.js";
import { count, counted, NONE, percent, rating } from "../ui/format.js";
import {
  button,
  card,
  empty,
  facts,
  href,
  muted,
  pager,
  playerLink,
  table,
} from "../ui/widgets.js";

/** @import { Column } from "../ui/widgets.js" */

const PER_PAGE = 50;
/** The chart is refreshed rarely, since the server re-rates 2,000 matches for it. */
const CALIBRATION_MILLIS = 60_000;

/** @type {Column<Standing>} */
export const RANK = ["Rank", (one) => (one.rank ? count(one.rank) : muted("placing")), "number"];

/** @type {Column<Standing>[]} */
export const STANDING = [
  [
    "Rating",
    (one) => [
      h("b", rating(one.rating)),
      one.uncertainty > 0 && muted(` ±${one.uncertainty.toFixed(1)}`),
    ],
    "number",
  ],
  ["Peak", (one) => rating(one.peak || null), "number"],
  ["W–L–D", (one) => `${one.wins}–${one.losses}–${one.draws}`, "number"],
  [
    "Won",
    ({ wins, losses, draws }) =>
      wins + losses + draws ? percent(wins / (wins + losses + draws)) : NONE,
    "number",
  ],
  [
    "Streak",
    ({ streak }) =>
      streak > 0 ? h("span.up", `W${streak}`) : streak < 0 ? h("span.down", `L${-streak}`) : NONE,
    "number",
  ],
];

/** @param {Visit} visit */
export function laddersPage({ query, signal, isAdmin }) {
  const [start, season] = [
    Number(query.get("start")) || 1,
    Number(query.get("season")) || undefined,
  ];
  let name = query.get("ladder");
  async function loadLadders() {
    const all = (await read("ladders")).toSorted((a, b) => b.ranked - a.ranked);
    name ??= all.at(0)?.name ?? null;
    return all;
  }
  async function loadRanks() {
    const all = await loadLadders();
    const page =
      name === null ? null : await read("ladder", { ladder: name, start, season, count: PER_PAGE });
    return { ladder: all.find((one) => one.name.toLowerCase() === name?.toLowerCase()), page };
  }
  async function loadCalibration() {
    if (name === null) await loadLadders();
    return name === null ? null : read("calibration", { ladder: name });
  }
  const entry = (/** @type {Ladder} */ one) =>
    h(
      "a",
      { href: href("ladders", { ladder: one.name }), "aria-current": one.name === name && "true" },
      h("span", one.name),
      h(one.ranked ? "b" : "b.muted", count(one.ranked)),
    );
  return h(
    "div.master",
    card(
      "Ladders",
      feed(signal, loadLadders, (all) => h("div.list", all.map(entry)), 10_000),
      muted("ranked"),
    ),
    h(
      "div.ladder",
      feed(
        signal,
        loadRanks,
        ({ ladder, page }) =>
          ladder && page ? ranks(ladder, page, start, isAdmin) : empty("No ladders"),
        10_000,
      ),
      card(
        "Predicted against actual wins",
        feed(signal, loadCalibration, calibration, CALIBRATION_MILLIS),
      ),
    ),
  );
}

/**
 * @param {Ladder} ladder
 * @param {Answers["ladder"]} page
 * @param {number} start
 * @param {boolean} isAdmin
 */
function ranks({ name, system, season: latest }, { season, rows }, start, isAdmin) {
  const at = (/** @type {Arguments} */ more) =>
    href("ladders", { ladder: name, season: season < latest ? season : null, ...more });
  return card(
    [name, " ", muted(`${system}, season ${season}`)],
    [
      table(
        rows,
        [RANK, ["Player", playerLink, "wide"], ...STANDING],
        empty("Nobody is ranked", "A player gets a rank after their placement games."),
      ),
      pager({
        Higher: start > 1 && at({ start: Math.max(1, start - PER_PAGE) }),
        Lower: rows.length === PER_PAGE && at({ start: start + PER_PAGE }),
      }),
    ],
    [
      season > 1 && h("a", { href: at({ season: season - 1 }) }, `Season ${season - 1}`),
      season < latest && h("a", { href: at({ season: season + 1 }) }, `Season ${season + 1}`),
      h("a", { href: href("matches", { ladder: name }) }, "Matches"),
      isAdmin && button("New season", () => newSeason(name, latest)),
    ],
  );
}

/** @param {Calibration | null} figures */
function calibration(figures) {
  if (!figures?.matches)
    return empty("Nothing to compare yet", "It needs rated matches of two teams.");
  return [
    calibrationChart(figures.bins),
    facts([
      ["Based on", `the last ${counted(figures.matches, "match", "matches")}`],
      ["Brier score", [figures.brier_score?.toFixed(3), muted(" (a coin gets 0.250)")]],
    ]),
    h(
      "p.note",
      "Dots on the dashed line mean that favourites win as often as predicted. Bars are 95% intervals.",
    ),
  ];
}

/**
 * @param {string} ladder
 * @param {number} ending
 */
function newSeason(ladder, ending) {
  ask({
    title: `New season: ${ladder}`,
    text: "Ratings move back towards a newcomer's, and placement starts again. This cannot be undone.",
    verb: "Begin season",
    isHarsh: true,
    act: (values) =>
      order("new-season", { ladder, ending, ...values }).then(
        () => `${ladder} is in season ${ending + 1}`,
      ),
  });
}
