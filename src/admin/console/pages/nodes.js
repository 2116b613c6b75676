import { order, read } from "../api.js";
import { ask } from "../ui/dialog.js";
import { feed } from "../ui/feed.js";
import { count } from "../ui/format.js";
import { badge, button, card, empty, muted, table, theirs } from "../ui/widgets.js";

/** @param {Visit} visit */
export function nodesPage({ signal, isAdmin }) {
  const show = (/** @type {ClusterNode[]} */ nodes) =>
    card(
      nodes[0]?.id === 0
        ? "This server is in no cluster"
        : "The nodes that the home is in touch with",
      table(
        nodes,
        [
          ["No.", (one) => muted(one.id), "number"],
          ["Name", (one) => theirs(one.name)],
          [
            "Role",
            (one) => [one.home && badge("home", "info"), one.stopping && badge("stopping", "warn")],
          ],
          ["Region", (one) => theirs(one.region ?? "")],
          ["Rooms at", (one) => theirs(one.address ?? ""), "wide"],
          ["Cores", (one) => count(one.cores), "number"],
          ["Logins", (one) => count(one.logins), "number"],
          ["Seats", (one) => count(one.seats), "number"],
        ],
        empty("No nodes"),
      ),
      isAdmin && nodes.length > 1 && button("Hand over", handOver),
    );
  return feed(signal, () => read("nodes"), show, 2000);
}

function handOver() {
  ask({
    title: "Hand over the home",
    text: "Another node becomes the home, and nobody is disconnected. Use the home's own console.",
    verb: "Hand over",
    act: (values) => order("hand-over", values).then(() => "Another node is the home"),
  });
}
