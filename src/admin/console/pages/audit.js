import { read } from "../api.js";
import { h } from "../ui/dom.js";
import { feed } from "../ui/feed.js";
import { dateAndTime, NONE } from "../ui/format.js";
import {
  badge,
  card,
  empty,
  filters,
  href,
  moment,
  muted,
  pager,
  playerLink,
  table,
} from "../ui/widgets.js";
import { describeOutcome } from "./cases.js";

const PER_PAGE = 100;

/** @type {Record<string, string>} */
const TONES = {
  ban: "bad",
  "ban-address": "bad",
  "ban-machine": "bad",
  erase: "bad",
  "void-player": "bad",
  kick: "warn",
  mute: "warn",
  grant: "info",
  revoke: "info",
  rule: "violet",
};

/** @param {Visit} visit */
export function auditPage({ query, signal }) {
  const { before, by, subject, action } = Object.fromEntries(query);
  const chosen = { by, subject, action };
  const show = (/** @type {AuditEntry[]} */ entries) => [
    auditTable(
      entries,
      empty(by || subject || action ? "No entry matches" : "Nothing has been done yet"),
    ),
    pager({
      Newest: before && href("audit", chosen),
      Older:
        entries.length === PER_PAGE && href("audit", { ...chosen, before: entries.at(-1)?.number }),
    }),
  ];
  return [
    filters("audit", query, {
      by: "Staff member",
      subject: "Subject's name",
      action: "Action, such as ban",
    }),
    card(
      "What the operator and staff have done",
      feed(signal, () => read("audit", { ...chosen, before }), show, 5000),
    ),
  ];
}

/** @param {Person | null} by */
export const staffLink = (by) => (by ? playerLink(by) : muted("the operator"));

/**
 * @param {AuditEntry[]} entries
 * @param {Child} otherwise
 */
export const auditTable = (entries, otherwise) =>
  table(
    entries,
    [
      ["No.", (one) => muted(one.number), "number"],
      ["When", (one) => moment(one.at)],
      ["By", (one) => staffLink(one.by)],
      ["Action", (one) => badge(one.action, TONES[one.action])],
      ["Subject", (one) => (one.subject ? playerLink(one.subject) : muted(NONE))],
      ["Details", (one) => h("bdi", details(one)), "wide"],
      ["Reason", (one) => h("bdi", one.reason), "wide"],
    ],
    otherwise,
  );

/**
 * Gives times in the browser's zone, like the rest of the row, and outcomes in words.
 * @param {AuditEntry} entry
 */
function details({ action, details: text }) {
  if (action === "rule") return text.replace(/(?<=: ).*/, describeOutcome);
  return /^(ban|mute)/.test(action) ? text.replace(/\d{4}-\S+Z/, dateAndTime) : text;
}
