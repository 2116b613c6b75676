import assert from "node:assert/strict";

import { Browser } from "./browser.js";
import { openDoorway } from "./doorway.js";
import { Server } from "./server.js";

/** Gives a test a new server, a browser on its console, and a way to run one step after another. */
export async function openStage(t, viewport) {
  const server = new Server();
  t.after(() => server.discard());
  await server.start();
  const ui = await Browser.open(await openDoorway(server), viewport);
  t.after(() => ui.browser.close());

  /** `expected` matches the errors that the step provokes. */
  async function step(name, work, expected = null) {
    let isPassed = false;
    await t.test(name, async () => {
      ui.expected = expected;
      await work().catch(async (error) => {
        await ui.shoot("failure");
        await ui.check();
        throw error;
      });
      await ui.check();
      isPassed = true;
    });
    assert.ok(isPassed, "the later steps depend on this one");
  }

  return { step, server, ui, page: ui.page };
}
