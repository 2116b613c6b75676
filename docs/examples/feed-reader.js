// Copies Muster's feed to a file, with one event on each line. The file is also its place in the
// feed, so no event is missed or repeated, whichever program is killed.
// Usage: MUSTER_TOKEN=... node feed-reader.js FILE

import fs from "node:fs";

import { call } from "./muster.js";

const file = process.argv[2];
const text = fs.readFileSync(file, { encoding: "utf8", flag: "a+" });
// The last line may have been cut short.
const whole = text.slice(0, text.lastIndexOf("\n") + 1);
fs.truncateSync(file, Buffer.byteLength(whole));

/** @type {number | undefined} */
let after = JSON.parse(whole.split("\n").at(-2) ?? "{}").number;
for (;;) {
  for (const event of await call("events", { after, wait: 30 })) {
    fs.appendFileSync(file, `${JSON.stringify(event)}\n`);
    after = event.number;
  }
}
