// An operator's day in the console, in a real browser. Each step goes on from the one before.

import test from "node:test";

import { arrive } from "./steps/arriving.js";
import { leave } from "./steps/leaving.js";
import { look } from "./steps/looking.js";
import { moderate } from "./steps/moderating.js";
import { watch } from "./steps/watching.js";
import { seed } from "./support/seed.js";
import { openStage } from "./support/stage.js";

test("the console", async (t) => {
  const stage = await openStage(t);
  await arrive(stage);
  Object.assign(stage, await seed(stage.server));
  for (const steps of [look, watch, moderate, leave]) await steps(stage);
});
