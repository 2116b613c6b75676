// Matches as a table, and the ruling on one.

import { order } from "../api.js";
import { teamColour } from "../ui/colours.js";
import { ask } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { NONE } from "../ui/format.js";
import { badge, button, href, moment, muted, playerLink, table, theirs } from "../ui/widgets.js";

/** @type {Record<string, string>} */
const TONES = { settled: "good", claimed: "warn", disputed: "bad", ruled: "violet" };

/** @param {Case} match */
const teamsOf = (match) =>
  [...Map.groupBy(match.players, (one) => one.team)].sort(
    ([a], [b]) => (a ?? Infinity) - (b ?? Infinity),
  );

/** @param {string | null} outcome */
export function describeOutcome(outcome) {
  if (outcome === null) return NONE;
  if (outcome.includes(",")) return `Teams in the order ${outcome}`;
  return { draw: "Draw", none: "Void" }[outcome] ?? `Team ${outcome} won`;
}

/** @param {Case["players"][0]} player */
function withChange(player) {
  const { rating_before: before, rating_after: after } = player;
  if (before === null || after === null) return playerLink(player);
  const change = Math.abs(after - before).toFixed(before < 200 ? 1 : 0);
  return h(
    "span.member",
    playerLink(player),
    after < before ? h("small.down", `−${change}`) : h("small.up", `+${change}`),
  );
}

/** @param {Case} match */
function lineUp(match) {
  const teams = teamsOf(match).map(([team, players]) =>
    h(
      "span.team",
      h("span.team-mark", { title: "Team", style: { color: teamColour(team) } }, team ?? NONE),
      players.map(withChange),
    ),
  );
  return h("div.people", teams);
}

/** @param {Case} match */
function result({ state, outcome, players, reports }) {
  const note = (/** @type {Case["reports"][0]} */ one) => {
    if (one.trusted) return " (trusted)";
    if (players.some(({ id, believed }) => id === one.by.id && !believed)) return " (not believed)";
    return one.late ? " (late)" : "";
  };
  const lines = reports
    .filter((one) => state === "disputed" || state === "unreported" || one.appeal)
    .map((one) =>
      h(
        "div",
        playerLink(one.by),
        muted(one.appeal ? " appeals: " : `${note(one)} says `),
        describeOutcome(one.outcome),
      ),
    );
  return outcome === null && lines.length ? lines : [describeOutcome(outcome), ...lines];
}

/** @param {Case} match */
function rule(match) {
  /** @type {[string, string][]} */
  const wins = teamsOf(match)
    .filter(([team]) => team !== null)
    .map(([team, players]) => [
      String(team),
      `Team ${team} won: ${players.map((one) => one.alias || one.name).join(", ")}`,
    ]);
  const places = { name: "places", label: "Or the teams from best to worst, such as 2,0,1" };
  ask({
    title: `Rule on match ${match.number}`,
    text: "Players can no longer change the result, and its ladder is rated again.",
    fields: [
      {
        name: "outcome",
        label: "Outcome",
        choices: [...wins, ["draw", "Draw"], ["none", "Void the match"]],
      },
      ...(wins.length > 2 ? [places] : []),
    ],
    verb: "Rule",
    act: async ({ outcome, places, reason }) => {
      const ruled = await order("rule", {
        number: match.number,
        outcome: places || outcome,
        replaces: match.state === "ruled" ? match.outcome : "unruled",
        reason,
      });
      return `Match ${match.number}: ${describeOutcome(ruled.outcome)}`;
    },
  });
}

/**
 * @param {Case[]} matches
 * @param {Child} otherwise
 */
export function caseTable(matches, otherwise) {
  const orders = (/** @type {Case} */ match) => [
    match.recordings.map((id) =>
      h("a.button.quiet", { href: href("map", { recording: id }) }, "Replay"),
    ),
    button("Rule", () => rule(match), "quiet"),
  ];
  return table(
    matches,
    [
      ["No.", (one) => muted(one.number), "number"],
      ["Started", (one) => moment(one.started_at)],
      ["Ladder", (one) => one.ladder ?? muted("unrated")],
      ["Map", (one) => theirs(one.map)],
      ["Teams", lineUp, "wide"],
      ["State", (one) => badge(one.state, TONES[one.state])],
      ["Result", result],
      ["Actions", orders, "end"],
    ],
    otherwise,
  );
}
