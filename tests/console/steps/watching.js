// The map: a live stream, its recording, and a room's.

import assert from "node:assert/strict";

import { PHONE } from "../support/browser.js";
import { Producer } from "../support/clients.js";
import { HOSTILE } from "../support/seed.js";
import { until } from "../support/server.js";
import { Sortie } from "../support/sortie.js";

const PILOTS = ["Maple", "Gannet", "Ibex", "Pike", HOSTILE, "Wren"];

export async function watch({ step, server, ui, page }) {
  const producer = await Producer.connect(server);
  const sortie = new Sortie(producer, "17", `Night ops ${HOSTILE}`, PILOTS);
  const [slider, log] = [page.getByLabel("Position"), page.locator(".chronicle")];
  const position = async () => Number(await slider.inputValue());
  const picture = () => page.locator(".map canvas").evaluate((canvas) => canvas.toDataURL());

  await step("a live stream is joined and followed", async () => {
    await ui.visit("Recordings");
    await ui.row("Night ops").getByRole("link", { name: "Follow" }).click();
    await ui.press("Ask one to join");
    await until("the producer is asked", () =>
      producer.commands.some((one) => one.type === "JoinLobby"),
    );
    sortie.enter();
    await ui.sees("11 entities");
    const [before, began] = [await picture(), await position()];
    await until("the stream goes on", async () => (await position()) > began + 4000);
    assert.notEqual(await picture(), before);
    sortie.log(`Fox two ${HOSTILE}`);
    sortie.shootDown("Gannet");
    await ui.sees(`Fox two ${HOSTILE}`, log);
    await ui.sees("Gannet was destroyed", log);
    await ui.sees("10 entities");
    await ui.shoot("live");
  });

  await step("a map opened in mid-game has the log with its times", async () => {
    await page.reload();
    await ui.sees("10 entities");
    await ui.sees(/^00:(0[4-9]|[1-5]\d)Gannet was destroyed$/, log);
    sortie.log("Splash one");
    await ui.sees("Splash one", log);
  });

  await step("a live stream is wound back, and caught up with", async () => {
    await slider.press("Home");
    await log.getByText("Splash one").waitFor({ state: "detached" });
    await ui.press("Live");
    await ui.sees("Splash one", log);
    assert.match(await server.run(["streams"]), /17 +true +false +Night ops/);
    sortie.close();
    await ui.sees("The stream has ended.");
  });

  await step("its recording plays, pauses and seeks", async () => {
    await until("it is catalogued", async () => (await server.admin("recordings")).length);
    await ui.visit("Recordings");
    await ui.row("Night ops").getByRole("link", { name: "Play" }).click();
    await ui.sees("11 entities");
    await until("it plays", async () => (await position()) > 500);
    await ui.press("Pause");
    await slider.press("End");
    await ui.sees("Gannet was destroyed", log);
    await ui.sees("10 entities");
    await page.getByRole("button", { name: /^Ibex/ }).click();
    await page.getByRole("button", { name: /^Ibex/, pressed: true }).waitFor();
    await ui.press("Fit");
    await slider.fill("1000");
    await ui.sees("11 entities");
    await ui.sees("Nothing yet", log);
    assert.equal(await position(), 1000);
    await page.getByLabel("Speed").selectOption("4");
    await ui.press("Play");
    await ui.sees("Gannet was destroyed", log);
    await page.getByRole("button", { name: "Play", exact: true }).waitFor();
    await ui.shoot("replay");
    const size = page.viewportSize();
    await page.setViewportSize(PHONE);
    await ui.fits("phone-replay");
    await page.setViewportSize(size);
  });

  await step("`muster admin` prints the same scene", async () => {
    const [{ id }] = await server.admin("recordings");
    const lines = (await server.run(["scene", id]))
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    const events = new Set(lines.map((line) => line.event));
    assert.deepEqual([...events], ["start", "lobby", "spawn", "move", "log", "die", "end"]);
  });

  await step("a room under load is followed, and replayed from its match", async () => {
    const load = server.load(
      "journey",
      "--players=4",
      "--queue=2",
      "--match-size=4",
      "--seconds=8",
    );
    await until("the room is listed", async () => (await server.admin("streams")).total);
    await ui.visit("Recordings");
    await ui.shoot("recordings");
    await ui.row("doubles").getByRole("link", { name: "Follow" }).click();
    await ui.sees(/^\d\d messages$/, page.locator(".roster"));
    await ui.shoot("room");
    await load;
    await until(
      "it is catalogued",
      async () => (await server.admin("matches"))[0].recordings.length,
    );
    await ui.visit("Matches");
    await page.getByRole("link", { name: "Replay" }).click();
    await ui.sees(/ joined$/, log);
    await slider.press("End");
    await ui.sees(/ left$/, log);
  });
}
