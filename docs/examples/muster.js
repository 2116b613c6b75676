// Calls Muster's admin API at MUSTER_URL with the token in MUSTER_TOKEN.

import http from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";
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
      const response = await post(name, parameters);
      const [status, answer] = [response.statusCode ?? 500, await text(response)];
      if (status === 200) return JSON.parse(answer);
      if (status < 500 && status !== 429) throw new Refusal(answer);
    } catch (error) {
      if (error instanceof Refusal) throw error;
    }
    await pause(250);
  }
}

/**
 * Not `fetch`, which in Node.js 20 may never settle if its first connection closes at once.
 * @param {string} name
 * @param {object} parameters
 * @returns {Promise<http.IncomingMessage>}
 */
function post(name, parameters) {
  const options = {
    method: "POST",
    headers: { authorization: `Bearer ${MUSTER_TOKEN}` },
    signal: AbortSignal.timeout(45_000),
  };
  return new Promise((resolve, reject) =>
    (MUSTER_URL.startsWith("https:") ? https : http)
      .request(`${MUSTER_URL}/api/${name}`, options, resolve)
      .on("error", reject)
      .end(JSON.stringify(parameters)),
  );
}
