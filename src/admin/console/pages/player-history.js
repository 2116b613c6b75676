// Where an account has logged in from, and what it has done and had done to it.

import { h } from "../ui/dom.js";
import { NONE, until } from "../ui/format.js";
import { badge, button, card, empty, moment, muted, playerLink, table } from "../ui/widgets.js";
import { auditTable } from "./audit.js";
import { banOrigin, originLink } from "./bans.js";
import { reportTable } from "./reports.js";

/** @param {PlayerHistory} history */
export function historyCards({ logins, sanctions, reports, incidents }) {
  return [
    card("Addresses and machines", loginTable(logins)),
    sanctions.length > 0 && card("Sanctions", auditTable(sanctions, null)),
    reports.length > 0 && card("Reports, about them and by them", reportTable(reports, null)),
    incidents.length > 0 && card("Disputes and leaves", incidentTable(incidents)),
  ];
}

/** @param {Login[]} logins */
function loginTable(logins) {
  const other = (/** @type {Login["shared_with"][0]} */ one) =>
    h("span.member", playerLink(one), one.banned_until && badge("banned", "bad"));
  const state = (/** @type {Login} */ { origin, banned_until }) =>
    banned_until
      ? badge(`banned ${until(banned_until)}`, "bad")
      : button("Ban", () => banOrigin(origin), "quiet");
  return table(
    logins,
    [
      ["From", (one) => originLink(one.origin)],
      ["First", (one) => moment(one.first_at)],
      ["Last", (one) => moment(one.last_at)],
      [
        "Also used by",
        ({ shared_with: all }) => (all.length ? h("div.people", all.map(other)) : muted(NONE)),
        "wide",
      ],
      ["Actions", state, "end"],
    ],
    empty("No recent logins"),
  );
}

/** @param {PlayerHistory["incidents"]} incidents */
const incidentTable = (incidents) =>
  table(incidents, [
    ["Match", (one) => muted(one.match), "number"],
    ["When", (one) => moment(one.at)],
    ["What", (one) => one.kind.replaceAll("_", " "), "wide"],
  ]);
