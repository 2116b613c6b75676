// The pages, and the address of each. All that a page shows follows from its address.

import { auditPage } from "./pages/audit.js";
import { bansPage } from "./pages/bans.js";
import { channelsPage } from "./pages/channels.js";
import { laddersPage } from "./pages/ladders.js";
import { lobbiesPage } from "./pages/lobbies.js";
import { matchesPage } from "./pages/matches.js";
import { nodesPage } from "./pages/nodes.js";
import { overviewPage } from "./pages/overview.js";
import { playerPage } from "./pages/player.js";
import { playersPage } from "./pages/players.js";
import { queuesPage } from "./pages/queues.js";
import { recordingsPage } from "./pages/recordings.js";
import { reportPage, reportsPage } from "./pages/reports.js";
import { viewerPage } from "./pages/viewer.js";

/**
 * @typedef {object} Route
 * @property {string} title
 * @property {(visit: Visit) => Child} page
 * @property {string} [icon] An SVG path, 16 units square. A page with an icon is in the menu.
 * @property {string} [under] The menu's entry for a page that has none.
 */

/** @type {Map<string, Route>} */
export const ROUTES = new Map(
  Object.entries({
    overview: { title: "Overview", page: overviewPage, icon: "M1 8h3l2-5 4 10 2-5h3" },
    queues: {
      title: "Queues",
      page: queuesPage,
      icon: "M8 1.5a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13M8 4.5V8l2.5 1.5",
    },
    lobbies: {
      title: "Lobbies",
      page: lobbiesPage,
      icon: "M2 2h4.5v4.5H2zM9.5 2H14v4.5H9.5zM2 9.5h4.5V14H2zM9.5 9.5H14V14H9.5z",
    },
    players: {
      title: "Players",
      page: playersPage,
      icon: "M8 2a3 3 0 1 0 0 6 3 3 0 0 0 0-6M2.5 14.5c.5-5 10.5-5 11 0",
    },
    player: { title: "Player", page: playerPage, under: "players" },
    reports: { title: "Reports", page: reportsPage, icon: "M3 15V2h10l-2 3.5L13 9H3" },
    report: { title: "Report", page: reportPage, under: "reports" },
    bans: {
      title: "Bans",
      page: bansPage,
      icon: "M8 1.5a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13M3.5 3.5l9 9",
    },
    channels: {
      title: "Channels",
      page: channelsPage,
      icon: "M6.5 2 5 14M11 2 9.5 14M2.5 6H14M2 10h11.5",
    },
    ladders: {
      title: "Ladders",
      page: laddersPage,
      icon: "M1.5 14V7H6M6 14V2.5h4V14M10 9h4.5v5h-13",
    },
    matches: {
      title: "Matches",
      page: matchesPage,
      icon: "M2 3h5v10H2M7 8h7M11.5 5.5 14 8l-2.5 2.5",
    },
    recordings: { title: "Recordings", page: recordingsPage, icon: "M4 2.5v11L13 8z" },
    map: { title: "Map", page: viewerPage, under: "recordings" },
    nodes: {
      title: "Nodes",
      page: nodesPage,
      icon: "M2 2.5h12v4H2zM2 9.5h12v4H2zM4.5 4.5h1M4.5 11.5h1",
    },
    audit: {
      title: "Audit log",
      page: auditPage,
      icon: "M3 1.5h10v13H3zM5.5 5h5M5.5 8h5M5.5 11h3",
    },
  }),
);

export function currentAddress() {
  const [, name, query] = /^#?\/?([^?]*)(.*)$/s.exec(location.hash) ?? [];
  return { name: name || "overview", query: new URLSearchParams(query) };
}
