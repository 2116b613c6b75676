// A moderator's work, once on a desktop and once on a phone.

import test from "node:test";

import { countPlayers } from "./steps/counting.js";
import { eraseName } from "./steps/erasing.js";
import { pursueEvader } from "./steps/pursuing.js";
import { DESKTOP, PHONE } from "./support/browser.js";
import { addStaff, PASSWORD } from "./support/seed.js";
import { openStage } from "./support/stage.js";

for (const [device, viewport] of Object.entries({ desktop: DESKTOP, phone: PHONE })) {
  test(`the support desk on a ${device}`, async (t) => {
    const stage = await openStage(t, viewport);
    stage.fits = (name) => stage.ui.fits(`desk-${device}-${name}`);
    await addStaff(stage.server, "warden", "admin");
    await stage.ui.signIn("warden", PASSWORD);
    for (const steps of [countPlayers, pursueEvader, eraseName]) await steps(stage);
  });
}
