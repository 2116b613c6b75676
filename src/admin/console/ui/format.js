// Formats numbers and times.

export const NONE = "–";

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const BRIEF = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

/** @typedef {number | null | undefined} Maybe */

/**
 * @param {(value: number) => string} format
 * @returns {(value: Maybe) => string}
 */
const orNone = (format) => (value) =>
  value === null || value === undefined ? NONE : format(value);

/** @param {number} value */
const two = (value) => String(Math.floor(value)).padStart(2, "0");

export const count = orNone((value) => WHOLE.format(value));
export const percent = orNone((share) => `${WHOLE.format(share * 100)}%`);
export const millis = orNone((value) =>
  value < 1000 ? `${BRIEF.format(Number(value.toFixed(3)))} ms` : `${BRIEF.format(value / 1000)} s`,
);

/** Elo ratings are in the thousands and OpenSkill's about 25, so the decimals vary. */
export const rating = orNone((value) => value.toFixed(Math.abs(value) < 200 ? 2 : 0));

export const byteRate = orNone((value) => {
  const power = Math.min(3, Math.floor(Math.log10(Math.max(1, value)) / 3));
  return `${BRIEF.format(value / 1000 ** power)} ${["B", "kB", "MB", "GB"][power]}/s`;
});

export const duration = orNone((seconds) => {
  if (seconds < 10) return `${Number(seconds.toFixed(seconds < 1 ? 2 : 1))} s`;
  if (seconds < 60) return `${Math.floor(seconds)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${two(seconds % 60)} s`;
  if (seconds < 86400) return `${Math.floor(seconds / 3600)} h ${two((seconds / 60) % 60)} min`;
  return `${Math.floor(seconds / 86400)} d ${Math.floor(seconds / 3600) % 24} h`;
});

/**
 * A position in a recording.
 * @param {number} milliseconds
 */
export function stopwatch(milliseconds) {
  const seconds = Math.max(0, milliseconds) / 1000;
  const hours = seconds >= 3600 ? `${Math.floor(seconds / 3600)}:` : "";
  return `${hours}${two((seconds / 60) % 60)}:${two(seconds % 60)}`;
}

/**
 * Formats a time of day in the browser's time zone.
 * @param {number | string} time
 */
export function timeOfDay(time) {
  const date = new Date(time);
  return [date.getHours(), date.getMinutes(), date.getSeconds()].map(two).join(":");
}

/** @param {string} time */
export function dateAndTime(time) {
  const date = new Date(time);
  if (Number.isNaN(date.getTime())) return time;
  const day = `${date.getFullYear()}-${two(date.getMonth() + 1)}-${two(date.getDate())}`;
  return `${day} ${timeOfDay(time).slice(0, 5)}`;
}

/**
 * How long a ban or a mute lasts.
 * @param {string} end
 */
export const until = (end) => (end === "forever" ? "for good" : `until ${dateAndTime(end)}`);

/**
 * @param {number} amount
 * @param {string} one
 */
export const counted = (amount, one, many = `${one}s`) =>
  `${count(amount)} ${amount === 1 ? one : many}`;

/** @param {{team_size: number, team_count: number}} queue */
export function shape({ team_size, team_count }) {
  if (team_count === 2) return `${team_size}v${team_size}`;
  return team_size === 1 ? `${team_count}-way` : `${team_count} × ${team_size}`;
}
