// Imports and exports tables as CSV.

import { download, order } from "../api.js";
import { ask } from "../ui/dialog.js";
import { count, counted } from "../ui/format.js";

/** @type {[string, string][]} */
const TABLES = [
  ["accounts", "Accounts"],
  ["relationships", "Friends and ignores"],
  ["ratings", "Ratings"],
];

export function importTable() {
  /** @type {File | undefined} */
  let file;
  const onchange = (/** @type {Event} */ { target }) =>
    (file = /** @type {HTMLInputElement} */ (target).files?.[0]);
  ask({
    title: "Import",
    text: "It takes every row or none. Hashing many passwords can take minutes.",
    fields: [
      {
        name: "table",
        label: "Table",
        choices: [...TABLES, ["bans", "Bans of addresses and machines"]],
      },
      { name: "file", label: "CSV file", type: "file", required: true, onchange },
      { name: "encoding", label: "Encoding, unless it is UTF-8" },
      {
        name: "keep_lookalikes",
        label: "Accounts whose names look alike",
        choices: [
          ["", "Refuse them"],
          ["true", "Keep them"],
        ],
      },
      {
        name: "dry_run",
        label: "What to do",
        choices: [
          ["true", "Only check the file"],
          ["", "Import it"],
        ],
      },
    ],
    verb: "Go ahead",
    act: async ({ table, encoding, keep_lookalikes, dry_run, reason }) => {
      const more = table === "accounts" ? { keep_lookalikes } : {};
      return describe(await order(`import-${table}`, { encoding, dry_run, reason, ...more }, file));
    },
  });
}

/** @param {ImportAnswer} answer */
function describe({ count: rowCount, dry_run, summary = {}, unused_columns = [] }) {
  const rows = counted(rowCount, "row");
  const details = Object.entries(summary).map(
    ([key, value]) => `${key.replaceAll("_", " ")}: ${count(value)}`,
  );
  if (unused_columns.length) details.push(`columns not used: ${unused_columns.join(", ")}`);
  const outcome = dry_run ? `${rows} would be imported` : `Imported ${rows}`;
  return details.length ? `${outcome} (${details.join("; ")})` : outcome;
}

export function exportTable() {
  ask({
    title: "Export",
    fields: [
      {
        name: "table",
        label: "Table",
        choices: [...TABLES, ["hashes", "Accounts, with their passwords' hashes"]],
      },
    ],
    verb: "Export",
    act: async ({ table, reason }) => {
      const [name, hashes] = table === "hashes" ? ["accounts", true] : [table, null];
      await download(`export-${name}`, { hashes, reason }, `${name}.csv`);
      return `Exported ${name}.csv`;
    },
  });
}
