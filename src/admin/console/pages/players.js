import { order, read } from "../api.js";
import { ask } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { feed } from "../ui/feed.js";
import { until } from "../ui/format.js";
import {
  badge,
  button,
  card,
  empty,
  href,
  moment,
  muted,
  playerLink,
  table,
  theirs,
} from "../ui/widgets.js";
import { ban, kick, mute, PASSWORD, ROLES } from "./player-orders.js";
import { exportTable, importTable } from "./transfer.js";

const FOUND_MAX = 50;
/** A search reads the store, so it waits for a pause in the typing. */
const TYPING_MILLIS = 200;

/** @param {Visit} visit */
export function playersPage({ query, signal, isAdmin }) {
  const label = "Name, alias, id, email or address";
  const box = h("input", {
    type: "search",
    placeholder: label,
    "aria-label": label,
    autofocus: true,
    value: query.get("search"),
  });
  const load = async () => {
    const search = box.value.trim();
    const found = await read("players", { search });
    // Search results have the best match first, but the list of online players is unsorted.
    return { search, found: search ? found : found.sort((a, b) => a.name.localeCompare(b.name)) };
  };
  const results = feed(
    signal,
    load,
    ({ search, found }) => {
      const note =
        found.length >= FOUND_MAX && muted(`The first ${FOUND_MAX}. Search to find others.`);
      return card(search ? "Found" : "Online now", accountTable(found, search), note);
    },
    5000,
  );
  let timer = 0;
  box.oninput = () => {
    history.replaceState(null, "", href("players", { search: box.value }));
    clearTimeout(timer);
    timer = setTimeout(results.refresh, TYPING_MILLIS);
  };
  const tools = isAdmin && [
    button("Add account", addAccount),
    button("Import", importTable),
    button("Export", exportTable),
  ];
  return [h("div.row.search", box, tools), results];
}

/** @param {Account} account */
export function standingBadges({ online, roles, banned_until, muted_until }) {
  return h(
    "div.people",
    online ? badge("online", "good dot") : badge("offline"),
    roles.map((role) => badge(role, "info")),
    banned_until && badge(`banned ${until(banned_until)}`, "bad"),
    muted_until && badge(`muted ${until(muted_until)}`, "warn"),
  );
}

/**
 * @param {Account[]} accounts
 * @param {string} search
 */
function accountTable(accounts, search) {
  const orders = (/** @type {Account} */ one) => [
    one.online && button("Kick", () => kick(one.name), "quiet"),
    button("Mute", () => mute(one.name), "quiet"),
    button("Ban", () => ban(one.name), "quiet"),
  ];
  return table(
    accounts,
    [
      ["Id", (one) => muted(one.id), "number"],
      ["Name", ({ id, name }) => playerLink({ id, name })],
      ["Alias", (one) => theirs(one.alias)],
      ["Clan", (one) => theirs(one.clan)],
      ["State", standingBadges, "wide"],
      ["Created", (one) => moment(one.created_at)],
      ["Actions", orders, "end"],
    ],
    search ? empty("No account matches") : empty("Nobody is online", "Search to find any account."),
  );
}

function addAccount() {
  ask({
    title: "Add an account",
    fields: [
      { name: "name", label: "Name", required: true },
      PASSWORD,
      { name: "role", label: "Role", choices: [["", "None"], ...ROLES] },
    ],
    verb: "Add",
    act: async (values) => {
      await order("add-account", values);
      location.hash = href("player", { name: values.name });
      return `Added ${values.name}`;
    },
  });
}
