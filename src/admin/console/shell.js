// The frame around every page: the menu, the server's state, and the actions that need no page.

import { explain, order, read, signOut } from "./api.js";
import { currentAddress, ROUTES } from "./routes.js";
import { ask, toasts } from "./ui/dialog.js";
import { h, patch, svg } from "./ui/dom.js";
import { poll } from "./ui/feed.js";
import { duration } from "./ui/format.js";
import { badge, button, empty, href } from "./ui/widgets.js";

const STATUS_MILLIS = 2000;
/** After this long without an answer, the server is no longer shown as healthy. */
const SILENCE_MILLIS = 3000;

/** @param {AbortSignal} signal Aborted at the sign-out. */
export function shell(signal) {
  const [title, state, tools] = [h("h1", { tabindex: -1 }), h("div.state"), h("div.tools")];
  const [menu, account] = [h("nav", { "aria-label": "Pages" }), h("div.account")];
  const [banner, main] = [h("div.banner", { role: "alert" }), h("main", empty("Loading…"))];
  /** @type {boolean | undefined} */
  let isAdmin;
  let visit = new AbortController();

  function showPage() {
    if (isAdmin === undefined) return;
    const { name, query } = currentAddress();
    const route = ROUTES.get(name);
    visit.abort();
    visit = new AbortController();
    title.textContent = route?.title ?? "Not found";
    document.title = `${title.textContent} · Muster`;
    patch(menu, menuEntries(route?.under ?? name));
    const page = route?.page({ query, isAdmin, signal: visit.signal });
    main.replaceChildren(h("div.page", page ?? empty("No such page", "Choose one from the menu.")));
    main.scrollTo(0, 0);
    if (!menu.contains(document.activeElement)) title.focus();
    main.querySelector(/** @type {"input"} */ ("[autofocus]"))?.focus();
  }

  async function refresh() {
    const silence = setTimeout(
      () => patch(state, badge("No answer yet", "warn dot")),
      SILENCE_MILLIS,
    );
    try {
      const [status, staff] = await Promise.all([read("status"), read("whoami")]);
      if (signal.aborted) return;
      patch(banner, status.problems.join(". "));
      patch(state, describe(status));
      patch(account, [
        h("div", h("bdi", staff.name ?? "Operator"), h("small", staff.roles.join(", "))),
        button("Sign out", signOut, "quiet"),
      ]);
      if (isAdmin !== staff.roles.includes("admin")) {
        isAdmin = staff.roles.includes("admin");
        patch(tools, [button("Announce", announce), isAdmin && button("Reload config", reload)]);
        showPage();
      }
    } catch (error) {
      patch(banner, `${explain(error)}. What is shown may be out of date. Trying again…`);
      patch(state, badge("Unreachable", "bad dot"));
    } finally {
      clearTimeout(silence);
    }
  }

  poll(signal, STATUS_MILLIS, refresh);
  addEventListener("hashchange", showPage, { signal });
  addEventListener("keydown", jumpToSearch, { signal });
  signal.addEventListener("abort", () => visit.abort());
  return h(
    "div.shell",
    button("Skip to the page", () => title.focus(), "skip"),
    h("aside", h("div.brand", h("img", { src: "icon.svg", alt: "" }), "Muster"), menu, account),
    h("div.stage", h("header", title, state, tools), banner, main),
    toasts,
  );
}

/** @param {string} current */
function menuEntries(current) {
  return [...ROUTES].map(
    ([name, { title, icon }]) =>
      icon &&
      h(
        "a",
        { href: href(name), "aria-current": name === current && "page" },
        svg("svg", { viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d: icon })),
        title,
      ),
  );
}

/** @param {Status} status */
function describe({ problems, version, io, uptime_seconds }) {
  return [
    problems.length ? badge("Not ready", "warn dot") : badge("Healthy", "good dot"),
    h("span.muted", `v${version} · ${io} · up ${duration(uptime_seconds)}`),
  ];
}

/** @param {KeyboardEvent} event */
function jumpToSearch(event) {
  const isTyping = event.target instanceof Element && event.target.closest("input, select, dialog");
  if (event.key !== "/" || isTyping || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  location.hash = href("players");
  document.querySelector(/** @type {"input"} */ ("[autofocus]"))?.focus();
}

function announce() {
  ask({
    title: "Announce",
    text: "Every Spring and Angen player who is online is told at once.",
    fields: [{ name: "text", label: "Message", required: true, maxlength: 500 }],
    verb: "Announce",
    act: (values) => order("announce", values).then(() => "Announced"),
  });
}

function reload() {
  ask({
    title: "Reload the configuration",
    text: "Nobody is disconnected. A file with any mistake changes nothing.",
    verb: "Reload",
    act: async (values) => {
      const { needs_restart: held, has_file } = await order("reload", values);
      if (!has_file)
        return "The server has no configuration file. Only certificates and secrets were read.";
      return held.length ? `Reloaded, but these need a restart: ${held.join(", ")}` : "Reloaded";
    },
  });
}
