// An operator's day in the console, in a real browser. Each step goes on from the one before.

import assert from "node:assert/strict";
import test from "node:test";

import { arrive } from "./steps/arriving.js";
import { leave } from "./steps/leaving.js";
import { look } from "./steps/looking.js";
import { moderate } from "./steps/moderating.js";
import { watch } from "./steps/watching.js";
import { Browser } from "./support/browser.js";
import { openDoorway } from "./support/doorway.js";
import { seed } from "./support/seed.js";
import { Server } from "./support/server.js";

test("the console", async (t) => {
  const server = new Server();
  t.after(() => server.discard());
  await server.start();
  const ui = await Browser.open(await openDoorway(server));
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

  const stage = { step, server, ui, page: ui.page };
  await arrive(stage);
  Object.assign(stage, await seed(server));
  for (const steps of [look, watch, moderate, leave]) await steps(stage);
});
