// Keeps a part of a page up to date.

import { ApiError, events, explain } from "../api.js";
import { h, patch } from "./dom.js";
import { button } from "./widgets.js";

/**
 * Runs `work` now, after each pause, and after each command; never twice at once, and not while the
 * tab is hidden. Returns a way to run it early.
 * @param {AbortSignal} signal
 * @param {number} pauseMillis
 * @param {() => Promise<void>} work
 */
export function poll(signal, pauseMillis, work) {
  let [timer, isRunning, isWanted] = [0, false, false];
  async function run() {
    clearTimeout(timer);
    isWanted = isRunning;
    if (isRunning || signal.aborted) return;
    isRunning = true;
    try {
      await work();
    } finally {
      isRunning = false;
      timer = setTimeout(runIfSeen, isWanted ? 0 : pauseMillis);
    }
  }
  const runIfSeen = () => document.hidden || run();
  events.addEventListener("changed", run, { signal });
  document.addEventListener("visibilitychange", runIfSeen, { signal });
  run();
  return run;
}

/**
 * An element that shows what `load` gives. During an outage it keeps its content, dimmed.
 * @template Data
 * @param {AbortSignal} signal
 * @param {() => Promise<Data>} load
 * @param {(data: Data) => Child} show
 */
export function feed(signal, load, show, pauseMillis = 3000) {
  const loading = h(
    "div.loading",
    { role: "status", "aria-label": "Loading" },
    h("i"),
    h("i"),
    h("i"),
  );
  const element = h("div.feed", loading);
  let hasData = false;
  const refresh = poll(signal, pauseMillis, async () => {
    try {
      patch(element, show(await load()));
      hasData = true;
      element.classList.remove("stale");
    } catch (error) {
      if (!(error instanceof ApiError)) console.error(error);
      hasData &&= error instanceof ApiError && (error.status === 0 || error.status >= 500);
      element.classList.toggle("stale", hasData);
      if (!hasData) {
        const retry = button("Try again", () => refresh());
        patch(
          element,
          h("div.empty.failure", { role: "alert" }, h("strong", explain(error)), retry),
        );
      }
    }
  });
  return Object.assign(element, { refresh });
}
