// The parts that pages are made of.

import { queryOf } from "../api.js";
import { h } from "./dom.js";
import { dateAndTime, NONE } from "./format.js";

/**
 * @param {string} page
 * @param {Arguments} [parameters]
 */
export function href(page, parameters = {}) {
  const query = String(queryOf(parameters));
  return `#/${page}${query && "?"}${query}`;
}

/**
 * @param {Child} title
 * @param {Child} body
 * @param {Child} [aside] Beside the title.
 */
export const card = (title, body, aside) =>
  h("section.card", h("div.card-head", h("h2", title), h("div.aside", aside)), body);

/** @param {Child} text */
export const badge = (text, tone = "") => h(`span.badge.${tone}`, text);

/** @param {Child} text */
export const muted = (text) => h("span.muted", text);

/**
 * Shows a player's text, cut to its column and isolated so that it cannot reverse the text around it.
 * @param {string | null | undefined} text
 */
export const theirs = (text) => (text ? h("bdi.theirs", { title: text }, text) : muted(NONE));

/** @param {string} time */
export const moment = (time) => h("time.muted", { datetime: time, title: time }, dateAndTime(time));

/**
 * @param {Child} label
 * @param {() => unknown} onclick
 */
export const button = (label, onclick, tone = "") =>
  h(`button.${tone}`, { type: "button", onclick }, label);

/**
 * @param {string} title
 * @param {Child} [hint]
 */
export const empty = (title, hint) => h("div.empty", h("strong", title), hint && h("p", hint));

/**
 * Anyone can choose any alias, so the account's name is in the tooltip.
 * @param {Person} person
 */
export const playerLink = ({ name, alias }) =>
  h("a.player", { href: href("player", { name }), title: name }, h("bdi", alias || name));

/**
 * @param {string} label
 * @param {Child} value
 * @param {Child} [note]
 */
export const tile = (label, value, note) =>
  h("div.tile", h("span", label), h("strong", value), h("small", note));

/** @param {[string, Child][]} pairs */
export const facts = (pairs) =>
  h(
    "dl.facts",
    pairs.map(([name, value]) => [h("dt", name), h("dd", value)]),
  );

/**
 * A figure beside a bar.
 * @param {string} text
 * @param {number} share From 0 to 1.
 * @param {string} colour
 */
export function meter(text, share, colour) {
  const style = { width: `${Math.min(1, share || 0) * 100}%`, background: colour };
  return h("div.meter", h("span", text), h("div", h("i", { style })));
}

/**
 * @param {string} label
 * @param {[text: string, address: string, isCurrent: boolean][]} choices
 */
export function tabs(label, choices) {
  const links = choices.map(([text, href, isCurrent]) =>
    h("a", { href, "aria-current": isCurrent && "true" }, text),
  );
  return h("div.tabs", { role: "group", "aria-label": label }, links);
}

/**
 * @param {string} label
 * @param {[value: string, text: string][]} choices
 * @param {string} current
 * @param {(value: string) => void} choose
 */
export function select(label, choices, current, choose) {
  const options = choices.map(([value, text]) =>
    h("option", { value, selected: value === current }, text),
  );
  const element = h("select", { "aria-label": label }, options);
  element.onchange = () => choose(element.value);
  return element;
}

/**
 * A form whose fields become the page's address.
 * @param {string} page
 * @param {URLSearchParams} query
 * @param {Record<string, string>} labels By the parameter's name.
 */
export function filters(page, query, labels) {
  const inputs = Object.entries(labels).map(([name, label]) =>
    h("input", {
      name,
      type: "search",
      placeholder: label,
      "aria-label": label,
      value: query.get(name),
    }),
  );
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    location.hash = href(
      page,
      Object.fromEntries(inputs.map((one) => [one.name, one.value.trim()])),
    );
  };
  return h("form.row", { role: "search", onsubmit }, inputs, h("button", "Filter"));
}

/**
 * @template Row
 * @typedef {[title: string, cell: (row: Row, index: number) => Child, kind?: "number" | "wide" | "bar" | "end"]} Column
 */

/**
 * @template Row
 * @param {Row[]} rows
 * @param {Column<Row>[]} columns
 * @param {Child} [otherwise] Shown if there are no rows.
 * @returns {Child}
 */
export function table(rows, columns, otherwise) {
  if (!rows.length) return otherwise;
  const head = columns.map(([title, , kind = ""]) => h(`th.${kind}`, { scope: "col" }, title));
  const body = rows.map((row, index) =>
    h(
      "tr",
      columns.map(([title, cell, kind = ""]) =>
        h(`td.${kind}`, { "data-title": title }, cell(row, index)),
      ),
    ),
  );
  return h("div.scroll", h("table", h("thead", h("tr", head)), h("tbody", body)));
}

/**
 * Links to other pages of a list. One with no address is left out.
 * @param {Record<string, string | false | undefined>} addresses By their text.
 */
export function pager(addresses) {
  const links = Object.entries(addresses).filter(([, href]) => href);
  return (
    links.length > 0 &&
    h(
      "div.pager",
      links.map(([text, href]) => h("a.button", { href }, text)),
    )
  );
}

/**
 * Links to the pages before and after, in a list that is read with `skip`.
 * @param {string} page
 * @param {Arguments} parameters
 * @param {number} skip
 * @param {number} perPage
 * @param {boolean} hasMore
 */
export const offsetPager = (page, parameters, skip, perPage, hasMore) =>
  pager({
    Previous: skip > 0 && href(page, { ...parameters, skip: Math.max(0, skip - perPage) }),
    Next: hasMore && href(page, { ...parameters, skip: skip + perPage }),
  });
