// Gives each match of a queue with host = "service" a game server, and reports its result.
// Usage: MUSTER_TOKEN=... node allocator.js

import { once } from "node:events";
import net from "node:net";
import readline from "node:readline";

import { Refusal, call } from "./muster.js";

/** @typedef {{ match_id: string, match_number: number, players: Player[] }} Match */
/** @typedef {{ name: string, team: number, ticket: string }} Player */

const ARRIVAL_MILLIS = 60_000;

/**
 * Stands in for your fleet. In this game each player sends their ticket, and the first to come wins.
 * @param {Match} match
 * @returns {Promise<{ address: string, outcome: Promise<string>, stop: () => void }>}
 */
async function startGameServer({ players }) {
  const server = net.createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  /** @type {Set<Player>} */
  const arrived = new Set();
  /** @type {Promise<string>} */
  const outcome = new Promise((resolve) => {
    setTimeout(resolve, ARRIVAL_MILLIS, "none");
    server.on("connection", (socket) => {
      const lines = readline.createInterface(socket).on("error", () => socket.destroy());
      lines.once("line", (ticket) => {
        const player = players.find((player) => player.ticket === ticket);
        socket.end(player ? `Hello, ${player.name}\n` : "No such ticket\n");
        if (player) arrived.add(player);
        if (arrived.size === players.length) resolve(`${[...arrived][0].team}`);
      });
    });
  });
  const { port } = /** @type {net.AddressInfo} */ (server.address());
  return { address: `127.0.0.1:${port}`, outcome, stop: () => server.close() };
}

/** @param {Match} match */
async function host(match) {
  const { match_id } = match;
  const server = await startGameServer(match);
  try {
    await call("assign-server", { match_id, address: server.address });
    const outcome = await server.outcome;
    await call("report-result", { match_id, outcome });
    console.log(`${match_id} ended ${outcome}`);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    // Its players are back in their queue, and will come in another match.
    console.log(`${match_id} was called off`);
  } finally {
    server.stop();
  }
}

for (let after = 0; ;) {
  for (const match of /** @type {Match[]} */ (await call("allocations", { after, wait: 30 }))) {
    after = match.match_number;
    void host(match);
  }
}
