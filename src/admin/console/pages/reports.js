// What waits for a moderator: conflicting results, and players' reports about each other.

import { order, read } from "../api.js";
import { ask } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { feed } from "../ui/feed.js";
import {
  badge,
  button,
  card,
  empty,
  href,
  moment,
  muted,
  pager,
  playerLink,
  table,
  tabs,
} from "../ui/widgets.js";
import { caseTable } from "./cases.js";
import { ban, mute } from "./player-orders.js";

const DISPUTES_PER_PAGE = 50;
const REPORTS_PER_PAGE = 100;

/** @param {Visit} visit */
export function reportsPage({ query, signal }) {
  const { all, before, after } = Object.fromEntries(query);
  const showDisputes = (/** @type {Case[]} */ matches) => [
    caseTable(
      matches,
      empty("No disputes", "A match comes here when its players disagree, or one appeals."),
    ),
    pager({
      Oldest: after && href("reports", { all, before }),
      Newer:
        matches.length === DISPUTES_PER_PAGE &&
        href("reports", { all, before, after: matches.at(-1)?.number }),
    }),
  ];
  const showReports = (/** @type {Complaint[]} */ reports) => [
    reportTable(reports, empty(all ? "No reports" : "No open reports")),
    pager({
      Newest: before && href("reports", { all, after }),
      Older:
        reports.length === REPORTS_PER_PAGE &&
        href("reports", { all, after, before: reports.at(-1)?.number }),
    }),
  ];
  return [
    card(
      "Disputed matches",
      feed(signal, () => read("disputes", { after }), showDisputes, 10_000),
    ),
    card(
      "Reports about players",
      feed(signal, () => read("reports", { all, before }), showReports, 10_000),
      tabs("Which reports", [
        ["Open", href("reports"), !all],
        ["All", href("reports", { all: true }), Boolean(all)],
      ]),
    ),
  ];
}

/**
 * @param {Complaint[]} reports
 * @param {Child} otherwise
 */
function reportTable(reports, otherwise) {
  const orders = (/** @type {Complaint} */ { number, about, closed }) =>
    closed
      ? badge("closed")
      : [
          button("Mute", () => mute(about.name), "quiet"),
          button("Ban", () => ban(about.name), "quiet"),
          button("Close", () => close(number), "quiet"),
        ];
  return table(
    reports,
    [
      ["No.", (one) => muted(one.number), "number"],
      ["When", (one) => moment(one.at)],
      ["About", (one) => playerLink(one.about)],
      ["By", (one) => playerLink(one.by)],
      ["Code", (one) => one.reason, "number"],
      ["Comment", (one) => h("bdi", one.comment), "wide"],
      ["Actions", orders, "end"],
    ],
    otherwise,
  );
}

/** @param {number} number */
function close(number) {
  ask({
    title: `Close report ${number}`,
    verb: "Close report",
    act: (values) =>
      order("close-report", { number, ...values }).then(() => `Closed report ${number}`),
  });
}
