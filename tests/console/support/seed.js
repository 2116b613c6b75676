// Fills a server with something for every page. All names are made up.

import fs from "node:fs";

import { RlinkPlayer, SpringPlayer } from "./clients.js";

export const HOSTILE = "<img src=x onerror=alert(1)>";
export const PASSWORD = "correct horse battery";

const NAMES =
  "Kestrel Marrow Quill Tundra Vesper Bramble Cinder Halcyon Juniper Onyx Rook Sable".split(" ");
const ROUNDS = 8;

const strengthOf = (name) => 1900 - 70 * NAMES.indexOf(name);

export const addStaff = (server, name, role) =>
  server.run(["add-account", name, "--role", role], PASSWORD);

/** Gives the Spring players by name, the RLink player with a hostile alias, and a disputed match. */
export async function seed(server) {
  const all = await Promise.all(NAMES.map((name) => SpringPlayer.register(server, name)));
  const players = Object.fromEntries(all.map((one) => [one.name, one]));
  const rows = NAMES.map((name) => `${name},duel,${strengthOf(name)},10,10`);
  fs.writeFileSync(
    server.file("ratings.csv"),
    ["name,ladder,rating,wins,losses", ...rows].join("\n"),
  );
  await server.admin("import-ratings", "ratings.csv");
  for (let round = 0; round < ROUNDS; round++) {
    await Promise.all(all.slice(round % 2, all.length - (round % 2)).map(duel(round)));
  }

  const rivals = [players.Rook, players.Sable];
  const seats = await Promise.all(rivals.map((one) => one.play("duel")));
  await Promise.all(rivals.map((one, index) => one.report(seats[index].number, seats[index].team)));

  players.Kestrel.send(
    `OPENBATTLE 0 0 * 8452 16 -123 0 -456 Spring\t105\tDelta Siege\t${HOSTILE}\tBAR`,
  );
  const battle = (await players.Kestrel.take("OPENBATTLE")).split(" ")[1];
  players.Marrow.send(`JOINBATTLE ${battle}`);
  await players.Marrow.take("JOINBATTLE");
  for (const name of ["Quill", "Tundra", "Vesper"]) {
    players[name].send("c.matchmaking.join_queue squads");
    await players[name].take("OK cmd=c.matchmaking.join_queue squads");
  }

  const troll = await RlinkPlayer.logIn(server, "76561190000000001", HOSTILE);
  const witness = await RlinkPlayer.logIn(server, "76561190000000002", "Wololo");
  await witness.report(troll, `Keeps writing ${HOSTILE} in the chat`);
  await troll.report(witness, "Walled in my town centre");
  return { players, troll, dispute: seats[0].number };
}

/** One round. Both sides draw the same lot, which the stronger wins about as often as Elo says. */
function duel(round) {
  const tables = new Map();
  return async (player) => {
    const { number, team } = await player.play("duel");
    const table = tables.get(number);
    if (!table) return tables.set(number, { player, team });
    const chance =
      1 / (1 + 10 ** ((strengthOf(table.player.name) - strengthOf(player.name)) / 400));
    const winner = ((number + round) * 0.618) % 1 < chance ? team : table.team;
    await Promise.all([player, table.player].map((one) => one.report(number, winner)));
  };
}
