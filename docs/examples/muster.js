// Calls Muster's admin API at MUSTER_URL with the token in MUSTER_TOKEN.

import { setTimeout as pause } from "node:timers/promises";

const { MUSTER_URL = "http://127.0.0.1:8080", MUSTER_TOKEN } = process.env;

/** The server has understood a call, and will not do it. */
export class Refusal extends Error {}

/**
 * Repeats a call until the server answers it, so use it only for calls that are safe to repeat.
 * @param {string} name
 * @param {object} parameters
 * @returns {Promise<any>}
 */
export async function call(name, parameters) {
  for (;;) {
    try {
      const response = await fetch(`${MUSTER_URL}/api/${name}`, {
        method: "POST",
        headers: { authorization: `Bearer ${MUSTER_TOKEN}` },
        body: JSON.stringify(parameters),
        signal: AbortSignal.timeout(45_000),
      });
      const answer = await response.text();
      if (response.ok) return JSON.parse(answer);
      if (response.status < 500 && response.status !== 429) throw new Refusal(answer);
    } catch (error) {
      if (error instanceof Refusal) throw error;
    }
    await pause(250);
  }
}
