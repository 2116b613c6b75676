// The colours that scripts draw with. They match those in styles/base.css.

export const INK = { text: "#dbe1ec", muted: "#8d98ad", grid: "#1e2533", ground: "#0b0f16" };
export const HUES = {
  blue: "#5aa9ff",
  green: "#48d1a0",
  amber: "#f5b84d",
  red: "#ff7583",
  violet: "#b494ff",
};
export const FONT = "11px Inter, system-ui, sans-serif";

const SERIES = [
  HUES.blue,
  "#f78bd0",
  HUES.green,
  HUES.amber,
  HUES.violet,
  "#4fd4e8",
  "#b5d95c",
  "#ff9b63",
];
const TEAMS = [
  HUES.blue,
  HUES.red,
  HUES.green,
  HUES.violet,
  "#4fd4e8",
  "#f78bd0",
  "#b5d95c",
  "#ff9b63",
];

/** @param {number} index */
export const seriesColour = (index) => SERIES[index % SERIES.length];

/** @param {number | null | undefined} team */
export const teamColour = (team) => TEAMS[(team ?? -1) % TEAMS.length] ?? INK.muted;
