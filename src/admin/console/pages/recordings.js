// The streams that can be followed, and the recordings that can be played.

import { read } from "../api.js";
import { h } from "../ui/dom.js";
import { feed } from "../ui/feed.js";
import { count, stopwatch } from "../ui/format.js";
import {
  badge,
  card,
  empty,
  filters,
  href,
  moment,
  muted,
  pager,
  table,
  theirs,
} from "../ui/widgets.js";

const PER_PAGE = 100;
const NAMES_SHOWN = 6;

/** @param {Visit} visit */
export function recordingsPage({ query, signal }) {
  const { lobby, player, before } = Object.fromEntries(query);
  const skip = Number(query.get("skip")) || 0;
  const showStreams = (/** @type {Answers["streams"]} */ { total, streams }) => [
    h("div.capped", streamTable(streams)),
    pager({
      Previous: skip > 0 && href("recordings", { skip: Math.max(0, skip - PER_PAGE) }),
      Next: skip + PER_PAGE < total && href("recordings", { skip: skip + PER_PAGE }),
    }),
  ];
  const showRecordings = (/** @type {Recording[]} */ all) => [
    recordingTable(
      all,
      empty(
        "No recordings",
        lobby || player ? "None fits the filter." : "One appears when its game ends.",
      ),
    ),
    pager({
      Newest: before && href("recordings", { lobby, player }),
      Older:
        all.length === PER_PAGE && href("recordings", { lobby, player, before: all.at(-1)?.id }),
    }),
  ];
  return [
    card(
      "Live streams",
      feed(signal, () => read("streams", { skip }), showStreams),
    ),
    card(
      "Recordings",
      feed(signal, () => read("recordings", { lobby, player, before }), showRecordings, 5000),
      filters("recordings", query, { lobby: "Lobby", player: "Player" }),
    ),
  ];
}

/** @param {{name: string}[]} players */
function names(players) {
  const more = players.length - NAMES_SHOWN;
  return h(
    "div.people",
    players.slice(0, NAMES_SHOWN).map((one) => theirs(one.name)),
    more > 0 && muted(`and ${count(more)} more`),
  );
}

/** @param {Answers["streams"]["streams"]} streams */
function streamTable(streams) {
  return table(
    streams,
    [
      [
        "State",
        (one) => [
          one.connected ? badge("live", "good dot") : badge("listed"),
          " ",
          one.private && badge("private", "warn"),
        ],
      ],
      ["Lobby", (one) => theirs(one.name || one.id)],
      ["Mission", (one) => theirs(one.mission)],
      ["Players", (one) => names(one.players), "wide"],
      [
        "Actions",
        (one) => h("a.button.quiet", { href: href("map", { stream: one.id }) }, "Follow"),
        "end",
      ],
    ],
    empty("No live streams", "They come from producers, and from queues with spectate = true."),
  );
}

/**
 * @param {Recording[]} recordings
 * @param {Child} otherwise
 */
function recordingTable(recordings, otherwise) {
  return table(
    recordings,
    [
      ["Started", (one) => moment(one.started_at)],
      [
        "Lobby",
        ({ info }) => [
          theirs(info.lobbyName),
          " ",
          info.metadata?.errored && badge("has gaps", "warn"),
        ],
      ],
      ["Mission", ({ info }) => theirs(info.missionName)],
      ["Length", ({ info }) => stopwatch(info.duration ?? 0), "number"],
      ["Players", ({ info }) => names(info.metadata?.players ?? []), "wide"],
      [
        "Actions",
        (one) => h("a.button.quiet", { href: href("map", { recording: one.id }) }, "Play"),
        "end",
      ],
    ],
    otherwise,
  );
}
