// What ends a session, and what does not.

import assert from "node:assert/strict";

import { Producer } from "../support/clients.js";
import { PASSWORD } from "../support/seed.js";
import { Sortie } from "../support/sortie.js";

export async function leave({ step, server, ui, page }) {
  const token = () => page.evaluate(() => sessionStorage.getItem("muster-token"));
  const call = (path, bearer) =>
    fetch(`${server.origin}/api/${path}`, { headers: { Authorization: `Bearer ${bearer}` } });

  await step(
    "the console sits out a restart, and needs no new sign-in",
    async () => {
      await ui.visit("Overview");
      await ui.sees(/^rooms[1-9]/);
      await server.stop();
      await ui.sees("The server does not answer. What is shown may be out of date.");
      await ui.sees("Players online", page.locator(".stale"));
      await ui.shoot("outage");
      await server.start();
      await ui.sees("Healthy");
      await ui.sees(/^rooms0$/);
      await page.locator(".stale").first().waitFor({ state: "detached" });
      await page.reload();
      await ui.sees("Players online");
    },
    /net::ERR_|status of 503/,
  );

  await step(
    "a stream is taken up again after a restart",
    async () => {
      const stream = async (pilots) =>
        new Sortie(await Producer.connect(server), "19", "Relief", pilots).enter();
      await stream(["Maple"]);
      await ui.visit("Recordings");
      await page.getByRole("link", { name: "Follow" }).click();
      await ui.sees("6 entities");
      await server.stop();
      await server.start();
      await ui.sees("No such stream. Trying again");
      await stream(["Maple", "Wren"]);
      await ui.sees("7 entities");
      await page.getByRole("button", { name: "Live", pressed: true }).waitFor();
      await ui.sees("Healthy");
    },
    /net::ERR_|status of (404|503)/,
  );

  await step(
    "signing out ends the token",
    async () => {
      const old = await token();
      await ui.press("Sign out");
      await ui.sees("No login yet?");
      assert.equal((await call("status", old)).status, 401);
    },
    /status of 401/,
  );

  await step(
    "a moderator is offered no admin's orders, and is shown out with the role",
    async () => {
      await ui.signIn("deputy", PASSWORD);
      await ui.sees("Healthy");
      await page.goto(`${ui.origin}/#/player?name=Kestrel`);
      await page.getByRole("button", { name: "Kick" }).waitFor();
      assert.equal(
        await page.getByRole("button", { name: /Reload|Erase|role|password|Export/ }).count(),
        0,
      );

      new Sortie(await Producer.connect(server), "18", "Dawn patrol", ["Maple"]);
      await ui.visit("Recordings");
      await ui.sees("Dawn patrol");
      assert.equal((await call("watch?id=18&join=true", await token())).status, 405);
      const stream = await call("watch?id=18", await token());
      await server.admin("revoke", "deputy", "moderator");
      await ui.sees("Your session has ended");
      assert.match(await stream.text(), /"event":"beat".*"why":"forbidden"}\n$/s);
    },
    /status of 401/,
  );
}
