// From a player's report to a ban, and on to the account with which the player comes back.

import assert from "node:assert/strict";

import { SpringPlayer } from "../support/clients.js";
import { HOSTILE } from "../support/seed.js";
import { until } from "../support/server.js";

const DEN = { localAddress: "127.0.0.7", machine: 424242 };

export async function pursueEvader({ step, server, ui, page, fits }) {
  const card = (name) => page.locator(".card", { has: page.getByRole("heading", { name }) });
  const victim = await SpringPlayer.register(server, "Linnet");

  await step("a report shows its chat, and leads to a ban", async () => {
    const bully = await SpringPlayer.register(server, "Gorse", DEN);
    victim.send("JOIN main\nSAY main good game");
    await victim.take("SAID");
    bully.send(`JOIN main\nSAY main uninstall ${HOSTILE}`);
    await victim.take("SAID");
    victim.send("SAYPRIVATE Coordinator report Gorse insults everyone");
    await ui.visit("Reports");
    await ui.row("insults everyone").getByRole("link", { name: "2 lines" }).click();
    await ui.sees(`uninstall ${HOSTILE}`);
    await ui.sees("good game");
    await fits("report");
    await ui.order("Ban", { "For how long": "Until it is lifted", Reason: "Abuse in main" });
    await until("Gorse is disconnected", () => bully.isClosed);
    await ui.order("Close");
    await ui.sees("closed", card("Report 1"));
  });

  await step("the evader is found from the banned account, and kept out", async () => {
    const evader = await SpringPlayer.register(server, "Thistle", DEN);
    await card("Report 1").getByRole("link", { name: "Gorse" }).click();
    await ui.sees("Abuse in main", card("Sanctions"));
    await ui.sees("insults everyone", card("Reports, about"));
    await ui.row(`machine:${DEN.machine}`).getByRole("link", { name: "Thistle" }).waitFor();
    await fits("banned-player");
    await ui.row(`machine:${DEN.machine}`).getByRole("link", { name: "Thistle" }).click();
    await page.getByRole("heading", { name: "Thistle" }).waitFor();
    const logins = card("Addresses and machines").getByRole("row");
    await ui.sees("Gorsebanned", logins.filter({ hasText: DEN.localAddress }));
    await ui.order("Ban", { Reason: "Evasion" }, logins.filter({ hasText: "machine:" }));
    await ui.sees("disconnected 1 player");
    await until("Thistle is disconnected", () => evader.isClosed);
    await logins.first().scrollIntoViewIfNeeded();
    await fits("evader");
    const third = SpringPlayer.knock(server, "Nettle", { ...DEN, localAddress: "127.0.0.8" });
    assert.equal(await third.take("DENIED"), "DENIED This address or machine is banned");
    assert.ok(!victim.isClosed);
  });

  await step("the ban is listed, leads to both accounts, and is lifted", async () => {
    await ui.visit("Bans");
    await ui.sees("warden", ui.row("Evasion"));
    await fits("bans");
    await page.getByRole("link", { name: `machine:${DEN.machine}` }).click();
    await Promise.all(["Gorse", "Thistle"].map((name) => ui.row(name).waitFor()));
    await ui.visit("Bans");
    await ui.order("Lift");
    await ui.sees("No address or machine is banned");
    await SpringPlayer.register(server, "Thistle", DEN);
  });

  await step("a code from the console resets a password", async () => {
    await page.goto(`${ui.origin}/#/player?name=Linnet`);
    await ui.press("Reset code");
    await ui.submit();
    const code = await page.getByRole("dialog").locator(".code").innerText();
    await fits("reset-code");
    await ui.press("Done");
    victim.send(`RESETPASSWORD Linnet ${code} secret`);
    await victim.take("RESETPASSWORDACCEPTED");
  });
}
