// Retakes docs/console.png: the overview of a throwaway server after a minute of load.

import path from "node:path";
import { setTimeout as pause } from "node:timers/promises";

import { Browser } from "./support/browser.js";
import { addStaff, PASSWORD, seed } from "./support/seed.js";
import { ROOT, Server, until } from "./support/server.js";

const RELAYED_PLAYERS = 96;
/** Each is how many RLink players come, and for how many seconds they play. */
const WAVES = [
  [24, 90],
  [40, 18],
  [32, 90],
  [48, 15],
  [40, 90],
  [32, 90],
  [24, 90],
];
const WAVE_MILLIS = 9000;

const server = new Server();
await server.start();
await addStaff(server, "warden", "admin");
const { players } = await seed(server);
const ui = await Browser.open(server.origin);
await ui.signIn("warden", PASSWORD);
await ui.visit("Audit log");

// Those with a password come first, or the wait for their hashes would be all that the latency shows.
server.load(
  "journey",
  "--queue=2",
  "--match-size=4",
  `--players=${RELAYED_PLAYERS}`,
  "--seconds=120",
);
await until("they play", async () => (await server.admin("streams")).total === RELAYED_PLAYERS / 4);
const ask = (player) => player.send("c.rating.get_ladder duel 1 5");
const chatter = setInterval(() => Object.values(players).forEach(ask), 250);
for (const [count, seconds] of WAVES) {
  server.load("rlink", `--players=${count}`, `--seconds=${seconds}`);
  await pause(WAVE_MILLIS);
}

await ui.page.goto(`${server.origin}/#/overview?minutes=1`);
await ui.sees("squads");
await ui.sees("Players online");
await ui.page.mouse.move(0, 0);
await ui.page.screenshot({ path: path.join(ROOT, "docs/console.png") });
await ui.check();
await ui.browser.close();
clearInterval(chatter);
server.discard();
