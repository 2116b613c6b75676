// What waits for a moderator: conflicting results, and players' reports about each other.

import { order, read } from "../api.js";
import { ask } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { feed } from "../ui/feed.js";
import { counted, timeOfDay } from "../ui/format.js";
import {
  badge,
  button,
  card,
  empty,
  facts,
  href,
  moment,
  muted,
  pager,
  playerLink,
  table,
  tabs,
  theirs,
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

/** @param {Visit} visit */
export function reportPage({ query, signal }) {
  const load = () => read("report", { number: query.get("number") });
  return feed(signal, load, (report) => {
    const chat = table(
      report.chat,
      [
        ["When", (one) => muted(timeOfDay(one.at))],
        ["Where", (one) => theirs(one.place)],
        ["Who", (one) => playerLink(one.sender)],
        [
          "Said",
          (one) => h(one.sender.id === report.about.id ? "bdi.down" : "bdi", one.text),
          "wide",
        ],
      ],
      empty("No chat", "The reporter saw none from this player, or it is no longer kept."),
    );
    const summary = facts([
      ["About", playerLink(report.about)],
      ["By", playerLink(report.by)],
      ["When", moment(report.at)],
      ["Complaint", grounds(report)],
    ]);
    return h(
      "div.stack",
      card(`Report ${report.number}`, summary, h("div.row", orders(report))),
      card("Chat that the reporter could see", chat),
    );
  });
}

/** @param {Complaint} report */
const orders = ({ number, about, closed }) =>
  closed
    ? badge("closed")
    : [
        button("Mute", () => mute(about.name), "quiet"),
        button("Ban", () => ban(about.name), "quiet"),
        button("Close", () => close(number), "quiet"),
      ];

/**
 * Age of Empires II sends only the number of the option that was chosen.
 * @param {Complaint} report
 */
const grounds = ({ comment, reason }) => [
  h("bdi", comment),
  reason !== 0 && muted(` (option ${reason} in the game's form)`),
];

/**
 * @param {Complaint[]} reports
 * @param {Child} otherwise
 */
export function reportTable(reports, otherwise) {
  const link = (/** @type {Complaint} */ { number, chat_lines }) =>
    h("a", { href: href("report", { number }) }, chat_lines ? counted(chat_lines, "line") : "None");
  return table(
    reports,
    [
      ["No.", (one) => muted(one.number), "number"],
      ["When", (one) => moment(one.at)],
      ["About", (one) => playerLink(one.about)],
      ["By", (one) => playerLink(one.by)],
      ["Complaint", grounds, "wide"],
      ["Chat", link],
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
