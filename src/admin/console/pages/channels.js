// Registered chat channels, with their topics and operators.

import { order, read } from "../api.js";
import { ask } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { feed } from "../ui/feed.js";
import { button, card, empty, playerLink, table, theirs } from "../ui/widgets.js";

/** @import { Field } from "../ui/dialog.js" */

/** @param {Visit} visit */
export function channelsPage({ signal }) {
  const show = (/** @type {Channel[]} */ channels) =>
    table(
      channels,
      [
        ["Channel", (one) => theirs(`#${one.channel}`)],
        ["Topic", (one) => h("bdi", one.topic), "wide"],
        ["Operators", (one) => h("div.people", one.operators.map(playerLink))],
        ["Actions", orders, "end"],
      ],
      empty("No registered channels", "A registered channel keeps its topic while it is empty."),
    );
  const name = { name: "channel", label: "Name", required: true };
  return card(
    "Registered channels",
    feed(signal, () => read("channels"), show, 10_000),
    orderButton("Register", "register-channel", "Registered the channel", [name]),
  );
}

/** @param {Channel} own */
function orders({ channel, topic, operators }) {
  const topicField = { name: "topic", label: "Topic", value: topic, maxlength: 500 };
  const account = { name: "name", label: "Account" };
  /** @type {[string, string][]} */
  const choices = operators.map(({ name }) => [name, name]);
  return [
    orderButton("Set topic", "register-channel", "Set the topic", [topicField], channel),
    orderButton(
      "Add operator",
      "op",
      "Added the operator",
      [{ ...account, required: true }],
      channel,
    ),
    choices.length > 0 &&
      orderButton(
        "Remove operator",
        "deop",
        "Removed the operator",
        [{ ...account, choices }],
        channel,
      ),
    orderButton("Unregister", "unregister-channel", "Unregistered the channel", [], channel),
  ];
}

/**
 * @param {string} verb
 * @param {string} call
 * @param {string} done
 * @param {Field[]} fields
 * @param {string} [channel]
 */
function orderButton(verb, call, done, fields, channel) {
  const act = async (/** @type {Record<string, string>} */ values) => {
    // An empty parameter is left out, which would keep the topic.
    await order(call, { channel, ...values, topic: values.topic === "" ? " " : values.topic });
    return done;
  };
  const title = channel ? `${verb}: #${channel}` : `${verb} a channel`;
  return button(verb, () => ask({ title, fields, verb, act }), channel && "quiet");
}
