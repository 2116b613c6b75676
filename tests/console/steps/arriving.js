// The first visit to a new server.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";

import { addStaff, PASSWORD } from "../support/seed.js";
import { ROOT } from "../support/server.js";

export async function arrive({ step, server, ui, page }) {
  if (!process.env.CONSOLE_FROM_DISK)
    await step("every file is in the binary as it is on disk", async () => {
      const directory = path.join(ROOT, "src/admin/console");
      const names = fs.readdirSync(directory, { recursive: true });
      for (const name of names.filter((one) => /\.(js|css|html|svg)$/.test(one))) {
        const served = await (await fetch(`${server.origin}/${name}`)).text();
        assert.ok(served === fs.readFileSync(path.join(directory, name), "utf8"), name);
      }
    });

  await step(
    "the sign-in page says how to make a login, and refuses a wrong one",
    async () => {
      await ui.sees("muster admin add-account NAME --role admin");
      await addStaff(server, "warden", "admin");
      await ui.signIn("warden", "a wrong password");
      await ui.sees("Wrong name or password");
      await ui.shoot("sign-in");
      await ui.signIn("warden", PASSWORD);
      await ui.sees("Healthy");
    },
    /status of 401/,
  );

  await step("every page says so when it has nothing to show", async () => {
    const texts = {
      Queues: "Nobody has queued yet",
      Lobbies: "No lobbies or rooms",
      Players: "Nobody is online",
      Reports: "No open reports",
      Bans: "No address or machine is banned",
      Channels: "No registered channels",
      Ladders: "Nothing to compare yet",
      Matches: "No matches",
      Recordings: "No live streams",
    };
    for (const [title, text] of Object.entries(texts)) {
      await ui.visit(title);
      await ui.sees(text);
    }
    await ui.shoot("empty");
  });

  await step(
    "an address that leads nowhere says why",
    async () => {
      const texts = {
        constructor: "No such page",
        "player?name=nobody": 'No account is named "nobody"',
        "queues?queue=nothing": 'No queue is named "nothing"',
        "map?stream=none": "No such stream",
        "map?recording=00000000-0000-0000-0000-000000000000": "No such recording",
      };
      for (const [address, text] of Object.entries(texts)) {
        await page.goto(`${ui.origin}/#/${address}`);
        await ui.sees(text);
      }
    },
    /status of 404/,
  );
}
