// What staff can do to an account. Each action asks for confirmation.

import { download, order } from "../api.js";
import { ask, tell } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { counted } from "../ui/format.js";
import { button, href } from "../ui/widgets.js";

/** @import { Field, Question } from "../ui/dialog.js" */

/** @type {[string, string][]} */
export const ROLES = ["moderator", "admin", "bot", "service"].map((role) => [role, role]);

/** @type {Field} */
export const PASSWORD = {
  name: "password",
  label: "Password",
  type: "password",
  required: true,
  autocomplete: "new-password",
};

/** @type {Field} */
export const LENGTH = {
  name: "minutes",
  label: "For how long",
  choices: [
    ["10", "10 minutes"],
    ["60", "1 hour"],
    ["360", "6 hours"],
    ["1440", "1 day"],
    ["4320", "3 days"],
    ["10080", "1 week"],
    ["43200", "30 days"],
    ["", "Until it is lifted"],
  ],
};

/**
 * @param {string} call
 * @param {string} verb
 * @param {string} done
 * @param {Partial<Question>} [more]
 * @returns {(name: string) => void}
 */
const simple = (call, verb, done, more) => (name) =>
  ask({
    title: `${verb}: ${name}`,
    verb,
    act: async (values) =>
      (await order(call, { name, ...values })).was_in_force === false
        ? `${name} had none to lift`
        : `${done} ${name}`,
    ...more,
  });

/** @param {string} name */
export function kick(name) {
  ask({
    title: `Kick: ${name}`,
    text: "They are disconnected from every protocol, and cannot log in for a minute.",
    verb: "Kick",
    isHarsh: true,
    act: async (values) =>
      (await order("kick", { name, ...values })).was_online
        ? `Kicked ${name}`
        : `${name} was not online`,
  });
}

export const mute = simple("mute", "Mute", "Muted", {
  text: "Their messages are refused, and so are new names, titles and channels.",
  fields: [LENGTH],
  isHarsh: true,
});
export const ban = simple("ban", "Ban", "Banned", {
  text: "They are disconnected, and their logins are refused.",
  fields: [LENGTH],
  isHarsh: true,
});
const unmute = simple("unmute", "Unmute", "Unmuted");
const unban = simple("unban", "Unban", "Unbanned");
const setPassword = simple("set-password", "Set password", "Set the password of", {
  text: "This also ends their sessions.",
  fields: [PASSWORD],
});
const resetDevice = simple("reset-device", "Reset device", "Reset the device of", {
  text: "The account binds to the next device that uses it.",
});

/** @param {string} name */
function rename(name) {
  ask({
    title: `Rename: ${name}`,
    text: "They are disconnected. Nobody else can take the old name for 30 days.",
    fields: [{ name: "new_name", label: "New name", required: true }],
    verb: "Rename",
    act: async (values) => {
      await order("rename", { name, ...values });
      location.hash = href("player", { name: values.new_name });
      return `Renamed ${name} to ${values.new_name}`;
    },
  });
}

/** @param {string} name */
function issueResetCode(name) {
  ask({
    title: `Reset code: ${name}`,
    text: "Whoever has the code can set a new password. Make sure first that they own the account.",
    verb: "Issue code",
    act: async (values) => {
      const { code } = await order("reset-code", { name, ...values });
      tell(`Reset code: ${name}`, [
        h("p.muted", "It works once, within a day, and is not shown again."),
        h("pre.code", code),
      ]);
      return `Issued a code for ${name}`;
    },
  });
}

/** @param {Account} account */
function setClan({ name, clan }) {
  const fields = [{ name: "tag", label: "Tag, or nothing for no clan", value: clan }];
  simple("clan", "Set clan", "Set the clan of", { fields })(name);
}

/**
 * A button to grant or revoke, if there is a role to choose.
 * @param {Account} account
 * @param {boolean} isHeld
 */
function roleButton({ name, roles }, isHeld) {
  const choices = ROLES.filter(([role]) => roles.includes(role) === isHeld);
  const [call, verb] = isHeld ? ["revoke", "Revoke role"] : ["grant", "Grant role"];
  const change = simple(call, verb, "Changed the roles of", {
    fields: [{ name: "role", label: "Role", choices }],
  });
  return choices.length > 0 && button(verb, () => change(name));
}

/** @param {Account} account */
function exportAccount({ id, name }) {
  ask({
    title: `Export: ${name}`,
    text: "Saves all that is stored about the account, as JSON.",
    verb: "Export",
    act: async (values) => {
      await download("export-account", { name, ...values }, `account-${id}.json`);
      return `Exported ${name}`;
    },
  });
}

/** @param {string} name */
function voidMatches(name) {
  ask({
    title: `Void matches: ${name}`,
    text: "Every match that they have played stops counting, and the ladders are rated again.",
    verb: "Void matches",
    isHarsh: true,
    act: async (values) => {
      const { count, skipped } = await order("void-player", { name, ...values });
      const voided = `Voided ${counted(count, "match", "matches")}`;
      return skipped
        ? `${voided}. A colleague must void the ${skipped} that you took part in.`
        : voided;
    },
  });
}

/** @param {string} name */
function erase(name) {
  ask({
    title: `Erase: ${name}`,
    text:
      "Deletes the account's personal data. This cannot be undone. " +
      "Kept: its matches, under a number; its name and messages inside the files of recordings, " +
      "and in what a delayed stream has yet to send; its name in titles and topics, " +
      "and in the server's log, backups and PostgreSQL's unused space; " +
      "bans of its addresses and machines; " +
      "and a hash of a Steam, Xbox or external id, for its ban.",
    fields: [{ name: "typed", label: "Type the account's name", required: true }],
    verb: "Erase",
    isHarsh: true,
    act: async ({ typed, reason }) => {
      if (typed !== name) throw new Error("That is not the account's name");
      location.hash = href("players");
      await order("erase", { name, reason, confirm: true });
      return "Erased the account";
    },
  });
}

/**
 * @param {Account} account
 * @param {boolean} isAdmin
 */
export function orderButtons(account, isAdmin) {
  const { name } = account;
  // A platform's account has no password and can get no role.
  const isOfPlatform = name.startsWith("/");
  const moderation = [
    button("Kick", () => kick(name)),
    account.muted_until ? button("Unmute", () => unmute(name)) : button("Mute", () => mute(name)),
    account.banned_until ? button("Unban", () => unban(name)) : button("Ban", () => ban(name)),
  ];
  const settings = [
    button("Set clan", () => setClan(account)),
    isOfPlatform
      ? button("Reset device", () => resetDevice(name))
      : [button("Rename", () => rename(name)), button("Reset code", () => issueResetCode(name))],
    isAdmin &&
      !isOfPlatform && [
        roleButton(account, false),
        roleButton(account, true),
        button("Set password", () => setPassword(name)),
      ],
    isAdmin && button("Export", () => exportAccount(account)),
  ];
  const lasting = [
    button("Void matches", () => voidMatches(name), "risky"),
    isAdmin && button("Erase", () => erase(name), "risky"),
  ];
  return h(
    "div.orders",
    [moderation, settings, lasting].map((group) => h("div.row", group)),
  );
}
