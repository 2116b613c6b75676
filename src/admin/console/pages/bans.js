// Bans of addresses, ranges and machines.

import { order, read } from "../api.js";
import { ask } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { feed } from "../ui/feed.js";
import { counted, until } from "../ui/format.js";
import { button, card, empty, href, moment, offsetPager, table } from "../ui/widgets.js";
import { staffLink } from "./audit.js";
import { LENGTH } from "./player-orders.js";

const PER_PAGE = 100;
const MACHINE = "machine:";

/** @param {Visit} visit */
export function bansPage({ query, signal }) {
  const skip = Number(query.get("skip")) || 0;
  const show = (/** @type {Answers["bans"]} */ { total, bans }) => [
    table(
      bans,
      [
        ["Banned", (one) => originLink(one.origin)],
        ["For how long", (one) => until(one.banned_until)],
        ["Since", (one) => moment(one.at)],
        ["By", (one) => staffLink(one.by)],
        ["Reason", (one) => h("bdi", one.reason), "wide"],
        ["Actions", (one) => button("Lift", () => lift(one.origin), "quiet"), "end"],
      ],
      empty("No address or machine is banned", "An account's ban is on its own page."),
    ),
    offsetPager("bans", {}, skip, PER_PAGE, skip + PER_PAGE < total),
  ];
  return card(
    "Addresses and machines",
    feed(signal, () => read("bans", { skip }), show, 10_000),
    button("Add ban", () => banOrigin("")),
  );
}

/**
 * Leads to the accounts that have logged in from there.
 * @param {string} origin
 */
export const originLink = (origin) =>
  h("a.origin", { href: href("players", { search: origin }) }, origin);

/**
 * @param {"ban" | "unban"} verb
 * @param {string} origin
 * @param {Arguments} more
 */
const send = (verb, origin, more) =>
  origin.startsWith(MACHINE)
    ? order(`${verb}-machine`, { machine: origin.slice(MACHINE.length), ...more })
    : order(`${verb}-address`, { address: origin, ...more });

/** @param {string} value What the field starts with. */
export function banOrigin(value) {
  ask({
    title: "Ban an address or a machine",
    text: "Everyone who uses it is disconnected and kept out, except staff. Many may share an address.",
    fields: [
      { name: "origin", label: `Address, range or ${MACHINE}ID`, required: true, value },
      LENGTH,
    ],
    verb: "Ban",
    isHarsh: true,
    act: async ({ origin, ...more }) => {
      const { disconnected } = await send("ban", origin.trim(), more);
      return `Banned ${origin}, and disconnected ${counted(disconnected, "player")}`;
    },
  });
}

/** @param {string} origin */
function lift(origin) {
  ask({
    title: `Lift the ban: ${origin}`,
    verb: "Lift",
    act: async (values) =>
      (await send("unban", origin, values)).was_banned
        ? `Lifted the ban of ${origin}`
        : `${origin} had no ban of its own`,
  });
}
