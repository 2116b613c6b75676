// The overview's counts, against what the test's own clients hold.

import assert from "node:assert/strict";

import { RlinkPlayer, SpringPlayer } from "../support/clients.js";

export async function countPlayers({ step, server, ui, page, fits }) {
  const logIn = (names) => Promise.all(names.map((name) => SpringPlayer.register(server, name)));
  async function expect(tiles) {
    for (const [label, [value, note]] of Object.entries(tiles)) {
      const tile = page.locator(".feed:not(.stale) .tile").filter({ hasText: label });
      await tile.filter({ hasText: new RegExp(`^${label}${value}${note}`) }).waitFor();
    }
  }
  async function ask(player, line, answer) {
    player.send(line);
    await player.take(answer);
  }

  await step("the overview counts what the clients hold", async () => {
    const [host, seeker, leader, ...rivals] = await logIn(["Ash", "Birch", "Cedar", "Elm", "Fir"]);
    await ask(host, "OPENBATTLE 0 0 * 8452 16 -1 0 -4 Spring\t105\tDelta\tOpen\tBAR", "OPENBATTLE");
    await ask(leader, "c.party.create_new_party", "OK");
    await Promise.all(rivals.map((one) => one.play("duel")));
    for (const queue of ["duel", "doubles", "squads"]) {
      await ask(seeker, `c.matchmaking.join_queue ${queue}`, "OK cmd=c.matchmaking.join_queue");
    }
    const villager = await RlinkPlayer.logIn(server, "76561190000000001", "Villager");
    await villager.hostParty();
    await expect({
      "Players online": [6, "0 away"],
      "Players in queues": [1, "2 parties"],
      Rooms: [1, "and 1 lobby"],
      "Matches made": [1, "since"],
    });
    await fits("overview");
  });

  await step("it offers only what it has, and shows the alias of an RLink player", async () => {
    await page.getByRole("link", { name: "15 min" }).waitFor();
    assert.equal(await page.getByRole("link", { name: "60 min" }).count(), 0);
    await ui.visit("Players");
    await ui.sees("Villager", ui.row("/steam/"));
    await ui.visit("Overview");
  });

  await step("a frozen server is not called healthy", async () => {
    server.signal("SIGSTOP");
    try {
      await ui.sees("No answer yet");
    } finally {
      server.signal("SIGCONT");
    }
    await ui.sees("Healthy");
  });

  await step(
    "after a restart it counts only those who are back",
    async () => {
      await server.stop();
      await server.start();
      await expect({
        // The RLink session needs no connection, and has outlasted the restart.
        "Players online": [1, "5 away"],
        Rooms: [0, "and"],
        "Matches made": [0, "since"],
        Connections: [0, "this node"],
      });
      const back = await logIn(["Birch", "Cedar"]);
      await expect({
        "Players online": [3, "3 away"],
        "Players in queues": [1, "2 parties"],
        Connections: [2, "this node"],
      });
      await fits("restarted");
      back.forEach((one) => one.send("EXIT"));
      await expect({ "Players online": [1, "3 away"], "Players in queues": [0, "1 party"] });
    },
    /net::ERR_|status of 503/,
  );
}
