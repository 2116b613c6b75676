// A player who has left a trace on every page, and is then erased.

import assert from "node:assert/strict";

import { SpringPlayer } from "../support/clients.js";

const [FIRST_NAME, NAME] = ["Zephyrine", "Quillon"];
const HOME = { localAddress: "127.0.0.9", machine: 515151 };

export async function eraseName({ step, server, ui, page, fits }) {
  /** The pages whose text or attributes have either name. */
  async function pagesThatTell(missing = []) {
    const menu = await page.getByRole("navigation").getByRole("link").all();
    const addresses = await Promise.all(menu.map((link) => link.getAttribute("href")));
    const deeper = ["reports?all=true", "report?number=2", "report?number=3", "player?name=Sorrel"];
    const searches = [NAME, FIRST_NAME, HOME.localAddress].map(
      (text) => `players?search=${text.slice(0, -1)}`,
    );
    const telling = [];
    for (const address of [...addresses, ...[...deeper, ...searches].map((one) => `#/${one}`)]) {
      // A new document has none of the messages about earlier orders.
      await page.goto("about:blank");
      await page.goto(`${ui.origin}/${address}`);
      await page.locator(".page").waitFor();
      await page.locator(".loading").first().waitFor({ state: "detached" });
      assert.equal(
        await page.locator(".failure").count(),
        Number(missing.includes(address)),
        address,
      );
      if (new RegExp(`${FIRST_NAME}|${NAME}`, "i").test(await page.content()))
        telling.push(address);
    }
    return telling;
  }

  await step(
    "a player plays, reports, is reported, renamed and given a channel",
    async () => {
      const names = [FIRST_NAME, "Sorrel"];
      const pair = await Promise.all(
        names.map((name) => SpringPlayer.register(server, name, HOME)),
      );
      for (const isDisputed of [false, true]) {
        const seats = await Promise.all(pair.map((one) => one.play("duel")));
        const winner = (index) => (isDisputed ? seats[index].team : 0);
        await Promise.all(pair.map((one, index) => one.report(seats[index].number, winner(index))));
      }
      for (const [index, one] of pair.entries()) {
        const other = pair[1 - index];
        other.send(`SAYPRIVATE ${one.name} ${other.name} beats ${one.name}`);
        await one.take(`SAIDPRIVATE ${other.name}`);
        one.send(`SAYPRIVATE Coordinator report ${other.name} ${other.name} boasts`);
        await one.take("SAIDPRIVATE Coordinator The moderators");
      }
      await page.goto(`${ui.origin}/#/player?name=${FIRST_NAME}`);
      await ui.order("Mute", { Reason: `${FIRST_NAME} boasts` }, ui.profile);
      await ui.order("Rename", { "New name": NAME });
      await ui.sees(`${FIRST_NAME} until`);
      await ui.visit("Channels");
      await ui.order("Register", { Name: "help" });
      await ui.order("Set topic", { Topic: "Ask here" });
      await ui.order("Add operator", { Account: NAME });
      await ui.sees(NAME, ui.row("Ask here"));
      await fits("channels");
      await ui.order("Set topic", { Topic: "" });
      assert.equal((await server.admin("channels"))[0].topic, null);
      await ui.order("Set topic", { Topic: `Ask ${NAME}` });
      await SpringPlayer.register(server, NAME, HOME);
    },
    /status of 404/,
  );

  await step(
    "once they are erased, neither name is on any page",
    async () => {
      const before = await pagesThatTell();
      for (const name of [
        "players",
        "reports",
        "channels",
        "ladders",
        "matches",
        "audit",
        "report?number=3",
        "player?name=Sorrel",
      ]) {
        assert.ok(before.includes(`#/${name}`), `${name} is not among ${before}`);
      }
      await page.goto(`${ui.origin}/#/player?name=${NAME}`);
      await ui.order("Erase", { "Type the account's name": NAME });
      // Reports by them and about them go with the account.
      const missing = ["#/report?number=2", "#/report?number=3"];
      assert.deepEqual(await pagesThatTell(missing), []);
      await ui.visit("Audit log");
      await fits("erased");
    },
    /status of 404/,
  );
}
