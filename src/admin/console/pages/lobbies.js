import { read } from "../api.js";
import { teamColour } from "../ui/colours.js";
import { h } from "../ui/dom.js";
import { feed } from "../ui/feed.js";
import { count } from "../ui/format.js";
import {
  badge,
  card,
  empty,
  moment,
  muted,
  offsetPager,
  playerLink,
  table,
  theirs,
} from "../ui/widgets.js";

const PER_PAGE = 100;

/** @param {Visit} visit */
export function lobbiesPage({ query, signal }) {
  const skip = Number(query.get("skip")) || 0;
  const show = (/** @type {Answers["lobbies"]} */ { total, lobbies }) => {
    const pages = offsetPager("lobbies", {}, skip, PER_PAGE, skip + PER_PAGE < total);
    return card("Lobbies and rooms", [lobbyTable(lobbies), pages], muted(`${count(total)} open`));
  };
  return feed(signal, () => read("lobbies", { skip }), show);
}

/**
 * Each game numbers its own lobbies.
 * @param {string | null} game
 * @param {number} number
 */
export const lobbyLabel = (game, number) => `${game} ${number}`;

/** @param {Lobby[]} lobbies */
function lobbyTable(lobbies) {
  return table(
    lobbies,
    [
      ["Lobby", (one) => lobbyLabel(one.game, one.number)],
      ["Kind", (one) => badge(one.kind, one.kind === "room" ? "violet" : "info")],
      ["Name", (one) => theirs(one.name)],
      ["Map", (one) => theirs(one.map)],
      [
        "Members",
        (one) =>
          h(
            "div.people",
            one.members.map((each) => member(each, one)),
          ),
        "wide",
      ],
      ["Playing since", (one) => (one.started_at ? moment(one.started_at) : muted("not started"))],
    ],
    empty("No lobbies or rooms", "They appear as players open them, or as queues make matches."),
  );
}

/**
 * @param {Lobby["members"][0]} one
 * @param {Lobby} lobby
 */
function member(one, lobby) {
  const notes = [
    one.hosts && "host",
    !one.plays && "watching",
    lobby.kind === "room" && !one.connected && "away",
  ];
  const team = one.team === null ? "No team" : `Team ${one.team}`;
  return h(
    "span.member",
    h("i.swatch", { title: team, style: { background: teamColour(one.team) } }),
    playerLink(one),
    notes.map((note) => note && h("small", note)),
  );
}
