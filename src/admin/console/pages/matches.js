import { read } from "../api.js";
import { feed } from "../ui/feed.js";
import { card, empty, filters, href, pager } from "../ui/widgets.js";
import { caseTable } from "./cases.js";

const PER_PAGE = 50;

/** @param {Visit} visit */
export function matchesPage({ query, signal }) {
  const { player, ladder, before } = Object.fromEntries(query);
  const show = (/** @type {Case[]} */ matches) => [
    caseTable(
      matches,
      empty(
        "No matches",
        player || ladder ? "None fits the filter." : "They appear as they start.",
      ),
    ),
    pager({
      Newest: before && href("matches", { player, ladder }),
      Older:
        matches.length === PER_PAGE &&
        href("matches", { player, ladder, before: matches.at(-1)?.number }),
    }),
  ];
  return card(
    "Match history",
    feed(signal, () => read("matches", { player, ladder, before }), show, 10_000),
    filters("matches", query, { player: "Player's name", ladder: "Ladder" }),
  );
}
