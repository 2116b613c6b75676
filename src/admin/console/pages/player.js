// One account: what it is doing, its history, its ratings and its matches.

import { read } from "../api.js";
import { h } from "../ui/dom.js";
import { feed } from "../ui/feed.js";
import { duration, NONE } from "../ui/format.js";
import {
  badge,
  card,
  empty,
  facts,
  href,
  moment,
  muted,
  playerLink,
  table,
  theirs,
} from "../ui/widgets.js";
import { caseTable } from "./cases.js";
import { RANK, STANDING } from "./ladders.js";
import { lobbyLabel } from "./lobbies.js";
import { historyCards } from "./player-history.js";
import { orderButtons } from "./player-orders.js";
import { standingBadges } from "./players.js";
import { waitsOf } from "./queues.js";

const MATCHES_SHOWN = 10;

/** @param {Visit} visit */
export function playerPage({ query, signal, isAdmin }) {
  const name = query.get("name") ?? "";
  async function load() {
    const sheet = await read("player", { name });
    const [waits, history, matches] = await Promise.all([
      sheet.queued ? waitsOf(name) : [],
      read("player-history", { name }),
      read("matches", { player: name }),
    ]);
    return { sheet, waits, history, matches };
  }
  return feed(signal, load, ({ sheet, waits, history, matches }) =>
    h(
      "div.stack",
      h(
        "section.card.profile",
        h(
          "div.row",
          h("h2", h("bdi", sheet.name)),
          sheet.alias && muted(theirs(sheet.alias)),
          standingBadges(sheet),
        ),
        orderButtons(sheet, isAdmin),
      ),
      h(
        "div.halves",
        card("Account", account(sheet, history)),
        card("Right now", activity(sheet, waits)),
      ),
      historyCards(history),
      card("Conduct", conduct(sheet.conduct)),
      card("Ratings", ratingTable(sheet.ratings)),
      card(
        "Latest matches",
        caseTable(matches.slice(0, MATCHES_SHOWN), empty("No matches")),
        h("a", { href: href("matches", { player: name }) }, "All matches"),
      ),
    ),
  );
}

/**
 * @param {Sheet} sheet
 * @param {PlayerHistory} history
 */
function account(sheet, { former_names }) {
  const names = former_names.map(({ name, until }) =>
    h("div", h("bdi", name), muted(" until "), moment(until)),
  );
  return facts([
    ["Id", [sheet.id, muted(` · ${sheet.uuid}`)]],
    ["Earlier names", names.length ? names : muted(NONE)],
    ["Email", theirs(sheet.email)],
    ["Clan", theirs(sheet.clan)],
    ["Created", moment(sheet.created_at)],
    ["Time played", duration(sheet.played_seconds)],
  ]);
}

/**
 * @param {Sheet} sheet
 * @param {Wait[]} waits
 */
function activity({ online, connections, party, lobby, lobby_game }, waits) {
  if (!online) return empty("Offline");
  const links = connections.map(({ game, client, address }) =>
    h("div", `${game} from ${address} `, muted(theirs(client))),
  );
  const queues = waits.map((wait) =>
    h("div", `${wait.queue}, for ${duration(wait.waited_seconds)}. `, muted(wait.reason)),
  );
  return facts([
    ["Connections", links.length ? links : muted(NONE)],
    ["Party", party.length ? h("div.people", party.map(playerLink)) : muted(NONE)],
    ["Lobby", lobby === null ? muted(NONE) : lobbyLabel(lobby_game, lobby)],
    ["Queues", queues.length ? queues : muted(NONE)],
  ]);
}

/** @param {Sheet["conduct"]} own */
function conduct(own) {
  return facts([
    ["Reports of results", own.distrusted ? badge("not believed", "bad") : "Believed"],
    ["Disputes", `${own.open_disputes} open, ${own.disputes_won} won, ${own.disputes_lost} lost`],
    ["Appeals waiting", String(own.appeals)],
    ["Reports ruled false", String(own.false_reports)],
    ["Matches abandoned", String(own.leaves)],
    ["No-shows", String(own.no_shows)],
  ]);
}

/** @param {Sheet["ratings"]} ratings */
function ratingTable(ratings) {
  return table(
    ratings,
    [
      ["Ladder", ({ ladder }) => h("a", { href: href("ladders", { ladder }) }, ladder), "wide"],
      RANK,
      ...STANDING,
    ],
    empty("No ratings"),
  );
}
