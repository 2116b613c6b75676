// Every order, checked by its effect on the server or on a player.

import assert from "node:assert/strict";
import fs from "node:fs";

import { HOSTILE, PASSWORD } from "../support/seed.js";
import { until } from "../support/server.js";

// Not `HOSTILE`: that is the alias of an account, and erasing it takes it out of every reason.
const KICK_REASON = "Said <img src=y onerror=alert(2)>";

export async function moderate({ step, server, ui, page, players, troll, dispute }) {
  const sheet = (name) => server.admin("player", name);
  async function open(name) {
    await page.keyboard.press("/");
    await page.getByLabel("Name, alias").fill(name);
    await ui.sees("Found");
    await ui.row(name).getByRole("link").click();
    await page.getByRole("heading", { name: "Right now" }).waitFor();
  }

  await step("a player is found and kicked", async () => {
    await ui.visit("Players");
    await ui.sees(HOSTILE, ui.row(troll.name));
    await ui.shoot("players");
    await open("Onyx");
    await ui.order("Kick", { Reason: KICK_REASON });
    await until("Onyx is disconnected", () => players.Onyx.isClosed);
    await ui.sees("Offline");
  });

  await step("a ban and a mute last as long as was chosen, and are lifted", async () => {
    await open("Cinder");
    await ui.press("Ban", ui.profile);
    await ui.shoot("dialog");
    await page.keyboard.press("Escape");
    assert.equal((await sheet("Cinder")).banned_until, null);
    await ui.order("Ban", { "For how long": "1 day" }, ui.profile);
    await ui.order("Mute", { "For how long": "Until it is lifted" }, ui.profile);
    await until("Cinder is disconnected", () => players.Cinder.isClosed);
    const { banned_until, muted_until } = await sheet("Cinder");
    assert.equal(Math.round((Date.parse(banned_until) - Date.now()) / 3_600_000), 24);
    assert.equal(muted_until, "forever");
    await ui.sees("banned until");
    await ui.order("Unban");
    await ui.order("Unmute");
    const after = await sheet("Cinder");
    assert.deepEqual([after.banned_until, after.muted_until], [null, null]);
  });

  await step("an account is made, and gets a role, a clan and a password", async () => {
    await ui.visit("Players");
    await ui.order("Add account", { Name: "deputy", Password: "a first password", Role: "bot" });
    await ui.order("Grant role", { Role: "moderator" });
    await ui.order("Revoke role", { Role: "bot" });
    await ui.order("Set clan", { Tag: "OPS" });
    // The sign-in with it comes later.
    await ui.order("Set password", { Password: PASSWORD });
    const { roles, clan } = await sheet("deputy");
    assert.deepEqual([roles, clan], [["moderator"], "OPS"]);
  });

  await step(
    "a table is checked, imported and exported",
    async () => {
      const csv = (text) => ({ name: "a.csv", mimeType: "text/csv", buffer: Buffer.from(text) });
      await ui.visit("Players");
      await ui.press("Import");
      await ui.submit({ "CSV file": csv("id,name\n1,Settler") });
      await ui.sees('Row 2: id: the account "warden" has it');
      await ui.shoot("import");
      const file = csv("id,name,banned_until\n7001,Settler,forever");
      await ui.submit({ "CSV file": file });
      await ui.sees(/1 row would be imported \(.*banned: 1/);
      await assert.rejects(sheet("Settler"), /no account/);
      await ui.order("Import", { "CSV file": file, "What to do": "Import it" });
      assert.equal((await sheet("Settler")).id, 7001);
      const [download] = await Promise.all([page.waitForEvent("download"), ui.order("Export")]);
      assert.match(fs.readFileSync(await download.path(), "utf8"), /^7001,"Settler"/m);
    },
    /status of 400/,
  );

  await step("a dispute is ruled on, and a report closed", async () => {
    await ui.visit("Reports");
    await ui.sees(`Keeps writing ${HOSTILE}`);
    await ui.sees("says Team 1 won");
    await ui.shoot("reports");
    await ui.order("Rule", { Outcome: "1" });
    await ui.sees("No disputes");
    const ruled = (await server.admin("matches")).find((one) => one.number === dispute);
    assert.deepEqual([ruled.state, ruled.outcome], ["ruled", "1"]);
    await ui.order("Close", {}, ui.row("Walled in"));
    await ui.row("Walled in").waitFor({ state: "detached" });
    await page.getByRole("link", { name: "All", exact: true }).click();
    await ui.sees("closed", ui.row("Walled in"));
  });

  await step(
    "an account is exported, and erased once its name is typed",
    async () => {
      await open(troll.name);
      await ui.order("Reset device");
      const [download] = await Promise.all([page.waitForEvent("download"), ui.order("Export")]);
      assert.ok(fs.readFileSync(await download.path(), "utf8").includes(HOSTILE));
      await ui.press("Erase");
      await ui.submit({ "Type the account's name": "another" });
      await ui.sees("That is not the account's name");
      await ui.submit({ "Type the account's name": troll.name });
      await ui.sees("Erased the account");
      await assert.rejects(sheet(troll.name), /no account/);
      // The account's page may have been asking for it at that moment.
    },
    /status of 404/,
  );

  await step("a cheater's matches are voided, and a season begins", async () => {
    await open("Juniper");
    await ui.order("Void matches");
    const matches = await server.admin("matches", "--player", "Juniper");
    assert.deepEqual([...new Set(matches.map((one) => one.outcome))], ["none"]);
    await page.goto(`${ui.origin}/#/ladders?ladder=duel`);
    await ui.order("New season");
    await ui.sees("elo, season 2");
    await page.getByRole("link", { name: "Season 1" }).click();
    await ui.row("Kestrel").waitFor();
  });

  await step(
    "an announcement reaches players, and a reload says what it did",
    async () => {
      await ui.order("Announce", { Message: "Back in five" });
      await until("Kestrel is told", () =>
        players.Kestrel.lines.some((line) => line.includes("Back in five")),
      );
      const config = fs.readFileSync(server.file("muster.toml"), "utf8");
      fs.writeFileSync(server.file("muster.toml"), `${config}\n[admin]\nhistory_minute = 5`);
      await ui.press("Reload config");
      await ui.submit();
      await ui.sees("Nothing was reloaded");
      fs.writeFileSync(server.file("muster.toml"), `${config}\n[admin]\nhistory_minutes = 5`);
      await ui.submit();
      await ui.sees("these need a restart: admin.history_minutes");
    },
    /status of 409/,
  );

  await step("the audit log has all of it", async () => {
    await ui.visit("Audit log");
    assert.match(await ui.row(KICK_REASON).innerText(), /warden\s+kick\s+Onyx/);
    const actions = await page.locator("tbody .badge").allInnerTexts();
    for (const action of ["ban", "grant", "rule", "reset-device", "erase", "announce", "reload"]) {
      assert.ok(actions.includes(action), `${action} is not among ${actions}`);
    }
    await ui.sees(`match ${dispute}: Team 1 won`);
    await ui.shoot("audit");
    await page.getByLabel("Subject's name").fill("Cinder");
    await page.keyboard.press("Enter");
    const badges = page.locator("tbody .badge");
    await until("only Cinder's are left", async () => (await badges.count()) === 4);
    assert.deepEqual(await badges.allInnerTexts(), ["unmute", "unban", "mute", "ban"]);
  });
}
