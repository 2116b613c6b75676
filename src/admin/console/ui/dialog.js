// Dialogs that confirm an action, and report its result.

import { explain } from "../api.js";
import { h } from "./dom.js";
import { button } from "./widgets.js";

const TOAST_MILLIS = 8000;
const TOASTS_MAX = 3;

export const toasts = h("div.toasts", { role: "status" });

/**
 * With `choices` it is a list. Any other key is an attribute of its input.
 * @typedef {{name: string, label: string, choices?: [value: string, text: string][]} & Record<string, unknown>} Field
 */

/**
 * @typedef {object} Question
 * @property {string} title
 * @property {Child} [text]
 * @property {Field[]} [fields] A field for the audit log's reason is always added.
 * @property {string} verb
 * @property {boolean} [isHarsh]
 * @property {(values: Record<string, string>) => Promise<string>} act Returns the message to show.
 */

/** @param {Field} field */
export function input({ label, choices, ...attributes }) {
  const options = choices?.map(([value, text]) => h("option", { value }, text));
  const control = options
    ? h("select", attributes, options)
    : h("input", { autocomplete: "off" }, attributes);
  return h("label.field", h("span", label), control);
}

/**
 * A form that shows why it failed, and cannot be sent twice at once.
 * @param {Child} contents
 * @param {Child} buttons
 * @param {(values: Record<string, string>) => Promise<void>} send
 */
export function form(contents, buttons, send) {
  const problem = h("p.problem", { role: "alert" });
  const element = h("form", contents, problem, h("div.buttons", buttons));
  element.onsubmit = async (event) => {
    event.preventDefault();
    if (element.ariaBusy) return;
    [element.ariaBusy, problem.textContent] = ["true", ""];
    const values = [...new FormData(element)].map(([name, value]) => [name, String(value)]);
    await send(Object.fromEntries(values)).catch((error) => (problem.textContent = explain(error)));
    element.ariaBusy = null;
  };
  return element;
}

/** @param {string} title */
function addDialog(title) {
  const dialog = h("dialog", { "aria-label": title, onclose: () => dialog.remove() });
  return document.body.appendChild(dialog);
}

/**
 * Shows what must stay until it has been read.
 * @param {string} title
 * @param {Child} contents
 */
export function tell(title, contents) {
  const dialog = addDialog(title);
  dialog.append(
    form([h("h2", title), contents], h("button.primary", "Done"), async () => dialog.close()),
  );
  dialog.showModal();
}

/** @param {Question} question */
export function ask({ title, text, fields = [], verb, isHarsh, act }) {
  const reason = { name: "reason", label: "Reason, for the audit log", maxlength: 500 };
  const dialog = addDialog(title);
  dialog.append(
    form(
      [h("h2", title), text && h("p.muted", text), [...fields, reason].map(input)],
      [
        button("Cancel", () => dialog.close()),
        h(isHarsh ? "button.harsh" : "button.primary", verb),
      ],
      async (values) => {
        const toast = h("div.toast", await act(values));
        dialog.close();
        toasts.append(toast);
        if (toasts.children.length > TOASTS_MAX) toasts.firstChild?.remove();
        setTimeout(() => toast.remove(), TOAST_MILLIS);
      },
    ),
  );
  dialog.showModal();
}
