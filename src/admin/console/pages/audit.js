import { read } from "../api.js";
import { h } from "../ui/dom.js";
import { feed } from "../ui/feed.js";
import { NONE } from "../ui/format.js";
import {
  badge,
  card,
  empty,
  href,
  moment,
  muted,
  pager,
  playerLink,
  table,
} from "../ui/widgets.js";

const PER_PAGE = 100;

/** @type {Record<string, string>} */
const TONES = {
  ban: "bad",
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
  const before = query.get("before");
  const show = (/** @type {AuditEntry[]} */ entries) => [
    table(
      entries,
      [
        ["No.", (one) => muted(one.number), "number"],
        ["When", (one) => moment(one.at)],
        ["By", (one) => (one.by ? playerLink(one.by) : muted("the operator"))],
        ["Action", (one) => badge(one.action, TONES[one.action])],
        ["Subject", (one) => (one.subject ? playerLink(one.subject) : muted(NONE))],
        ["Details", (one) => h("bdi", one.details), "wide"],
        ["Reason", (one) => h("bdi", one.reason), "wide"],
      ],
      empty("Nothing has been done yet"),
    ),
    pager({
      Newest: before !== null && href("audit"),
      Older: entries.length === PER_PAGE && href("audit", { before: entries.at(-1)?.number }),
    }),
  ];
  return card(
    "What the operator and staff have done",
    feed(signal, () => read("audit", { before }), show, 5000),
  );
}
