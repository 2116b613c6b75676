// The pages that only show.

import assert from "node:assert/strict";

import { PHONE } from "../support/browser.js";
import { HOSTILE } from "../support/seed.js";
import { until } from "../support/server.js";

export async function look({ step, server, ui, page }) {
  await step("the overview charts the players and each core", async () => {
    await ui.visit("Overview");
    const { players } = await server.admin("status");
    await ui.sees(`online${players}`, page.locator(".legend").first());
    const lag = page.locator(".card", { has: page.getByRole("heading", { name: "Lag" }) });
    await ui.sees(/core 0[\d.,]+ mscore 1[\d.,]+ ms/, lag);
    await ui.shoot("overview");
    await page.getByLabel("Core", { exact: true }).selectOption("1");
    assert.doesNotMatch(await lag.innerText(), /core 0/);
    await lag.getByRole("img").press("ArrowLeft");
    await ui.sees(/\d\d:\d\d:\d\d/, lag);
  });

  await step("a server on its own is the one node, and the home", async () => {
    await ui.visit("Nodes");
    await ui.sees("This server is in no cluster");
    await ui.sees("home", ui.row("muster"));
    await ui.shoot("nodes");
  });

  await step("a queue shows its bands, and why a ticket waits", async () => {
    await ui.visit("Queues");
    await ui.sees("Too few are waiting: 5 more needed", ui.row("Quill"));
    await ui.shoot("queue-waiting");
    await page.getByRole("link", { name: /^duel/ }).click();
    const { bands } = (await server.admin("queues")).find((one) => one.name === "duel");
    assert.ok(bands.length > 2);
    for (const band of bands) {
      await ui.sees(
        new RegExp(`^${band.matched}$`),
        ui.row(`${band.from_points} to ${band.to_points}`),
      );
    }
    await ui.shoot("queue-bands");
  });

  await step("a lobby's hostile name stays text, and a refresh keeps the focus", async () => {
    await ui.visit("Lobbies");
    const member = ui.row(HOSTILE).getByRole("link", { name: "Marrow" });
    await member.focus();
    for (let count = 0; count < 2; count++) await page.waitForResponse(/api\/lobbies/);
    await ui.shoot("lobbies");
    await page.keyboard.press("Enter");
    await page.getByRole("heading", { name: "Marrow" }).waitFor();
    await ui.sees("spring from 127.0.0.1");
    await ui.shoot("player");
  });

  await step("a ladder shows its ranks, and predicted against actual wins", async () => {
    await ui.visit("Ladders");
    const [best] = (await server.admin("ladder", "duel")).rows;
    await ui.sees(best.rating.toFixed(0), ui.row(best.name));
    const { bins, matches } = await server.admin("calibration", "duel");
    await ui.sees(`the last ${matches} matches`);
    assert.equal(await page.locator(".calibration circle").count(), bins.length);
    await ui.shoot("ladders");
  });

  await step("the match history is filtered by player, and paged", async () => {
    await ui.visit("Matches");
    await ui.sees("settled");
    await ui.shoot("matches");
    await page.getByLabel("Player's name").fill("Kestrel");
    await page.keyboard.press("Enter");
    const own = await server.admin("matches", "--player", "Kestrel");
    const rows = page.locator("tbody tr");
    await until("only Kestrel's are left", async () => (await rows.count()) === own.length);
    const third = (await server.admin("matches")).at(-3).number;
    await page.goto(`${ui.origin}/#/matches?before=${third}`);
    await until("two are left", async () => (await rows.count()) === 2);
    await page.getByRole("link", { name: "Newest" }).click();
    await ui.sees("disputed");
  });

  await step("on a phone, nothing of any page is off the screen's side", async () => {
    const size = page.viewportSize();
    await page.setViewportSize(PHONE);
    const titles = await page.getByRole("navigation").getByRole("link").allInnerTexts();
    assert.equal(titles.length, await page.locator("nav a").count());
    for (const title of titles) {
      await ui.visit(title);
      await ui.fits(`phone-${title}`);
    }
    await page.goto(`${ui.origin}/#/player?name=Kestrel`);
    await ui.sees("Latest matches");
    await ui.fits("phone-player");
    await ui.press("Ban", ui.profile);
    await ui.fits("phone-dialog");
    await ui.press("Cancel");
    await page.setViewportSize(size);
  });
}
