// Each queue's wait and fairness by rating band, and what keeps its oldest tickets waiting.

import { read } from "../api.js";
import { HUES } from "../ui/colours.js";
import { h } from "../ui/dom.js";
import { feed } from "../ui/feed.js";
import { count, duration, NONE, shape } from "../ui/format.js";
import {
  card,
  empty,
  href,
  meter,
  muted,
  offsetPager,
  playerLink,
  table,
  tile,
} from "../ui/widgets.js";

/** Each ticket's reason takes an API call. */
const TICKETS_SHOWN = 10;

/** @param {Queue[]} queues */
export const byActivity = (queues) =>
  queues.toSorted((a, b) => b.players - a.players || b.matches_made - a.matches_made);

/**
 * Why a player is waiting. It is empty if they have been matched or have left meanwhile.
 * @param {string} name
 */
export const waitsOf = (name) => read("why", { name }).catch(() => []);

/** @param {Visit} visit */
export function queuesPage({ query, signal }) {
  let name = query.get("queue");
  /** @type {string[] | undefined} The order is kept, so that nothing moves under the pointer. */
  let order;
  const skip = Number(query.get("skip")) || 0;
  async function load() {
    const queues = await read("queues", { skip });
    const names = (order ??= byActivity(queues).map((one) => one.name));
    queues.sort((a, b) => names.indexOf(a.name) - names.indexOf(b.name));
    const chosen = queues.find((one) => one.name === (name ?? one.name));
    name ??= chosen?.name ?? null;
    const tickets = (chosen?.longest_waiting ?? []).slice(0, TICKETS_SHOWN).map(async (ticket) => {
      const waits = await waitsOf(ticket.members[0].name);
      return { ...ticket, wait: waits.find((wait) => wait.queue === name) };
    });
    return { queues, chosen, tickets: await Promise.all(tickets) };
  }
  return feed(signal, load, ({ queues, chosen, tickets }) => {
    if (!queues.length)
      return empty("No queues", "Add [[queues]] to the configuration, and reload it.");
    if (!chosen)
      return empty(`No queue is named "${name}"`, h("a", { href: href("queues") }, "All queues"));
    const shown = tickets.flatMap((ticket) => ticket.members).length;
    const share =
      shown < chosen.players && muted(`${count(shown)} of ${count(chosen.players)} players`);
    const hasMore = chosen.longest_waiting.length > TICKETS_SHOWN;
    const pages = offsetPager("queues", { queue: name }, skip, TICKETS_SHOWN, hasMore);
    const entries = queues.map((one) =>
      h(
        "a",
        { href: href("queues", { queue: one.name }), "aria-current": one === chosen && "true" },
        h("span", one.name),
        h("small", shape(one)),
        h(one.players ? "b" : "b.muted", count(one.players)),
      ),
    );
    return h(
      "div.master",
      card("Queues", h("div.list", entries), muted("waiting")),
      h(
        "div.stack",
        tiles(chosen),
        card("By rating band", bandTable(chosen.bands), muted("The last 1,000 matched tickets")),
        card("Waiting longest", [ticketTable(tickets), pages], share),
      ),
    );
  });
}

/** @param {Queue} queue */
function tiles(queue) {
  const ladder =
    queue.ladder &&
    h("a", { href: href("ladders", { ladder: queue.ladder }) }, `ladder ${queue.ladder}`);
  return h(
    "div.tiles",
    tile(queue.name, shape(queue), ladder ?? "unrated"),
    tile("Waiting", count(queue.players), "players"),
    tile("Mean wait", duration(queue.mean_wait_seconds), "of matched tickets"),
    tile("Matches made", count(queue.matches_made), "since the start"),
  );
}

/** @param {Band[]} bands */
function bandTable(bands) {
  /**
   * @param {keyof Band} key
   * @param {(value: number | null) => string} format
   * @param {string} colour
   */
  const bar = (key, format, colour) => {
    const most = Math.max(...bands.map((band) => band[key] ?? 0));
    return (/** @type {Band} */ band) => meter(format(band[key]), (band[key] ?? 0) / most, colour);
  };
  return table(
    bands.toReversed(),
    [
      ["Points", (band) => `${band.from_points} to ${band.to_points}`],
      ["Waiting", (band) => count(band.waiting), "number"],
      ["Matched", bar("matched", count, HUES.blue), "bar"],
      ["Mean wait", bar("mean_wait_seconds", duration, HUES.amber), "bar"],
      ["Longest wait", (band) => duration(band.longest_wait_seconds), "number"],
      ["Mean gap between teams, in points", bar("mean_gap_points", count, HUES.violet), "bar"],
    ],
    empty("Nobody has queued yet", "Bands appear with the first ticket."),
  );
}

/** @param {(Queue["longest_waiting"][0] & {wait?: Wait})[]} tickets */
function ticketTable(tickets) {
  return table(
    tickets,
    [
      ["Ticket", (one) => h("div.people", one.members.map(playerLink))],
      ["Points", (one) => count(one.points), "number"],
      ["Waited", (one) => duration(one.waited_seconds), "number"],
      ["Expected in", (one) => duration(one.wait?.estimate_seconds), "number"],
      ["Why it waits", (one) => one.wait?.reason ?? NONE, "wide"],
    ],
    empty("Nobody is waiting"),
  );
}
