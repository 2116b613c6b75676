// Charts predicted against actual wins. With accurate ratings, every dot is on the diagonal.

import { svg } from "../ui/dom.js";
import { counted, percent } from "../ui/format.js";

const BOX = { left: 52, right: 384, top: 12, bottom: 262 };

/** @param {number} chance The favourite's chance of winning, so at least a half. */
const x = (chance) => BOX.left + (chance - 0.5) * 2 * (BOX.right - BOX.left);
/** @param {number} share */
const y = (share) => BOX.bottom - share * (BOX.bottom - BOX.top);

/**
 * Wilson's 95% interval, which stays sensible for a handful of matches.
 * @param {number} share
 * @param {number} matches
 */
function interval(share, matches) {
  const slack = 1.96 ** 2 / matches;
  const reach = Math.sqrt(slack * share * (1 - share) + slack ** 2 / 4);
  return [-reach, reach].map((side) => (share + slack / 2 + side) / (1 + slack));
}

/** @param {Calibration["bins"]} bins */
export function calibrationChart(bins) {
  const most = Math.max(...bins.map((bin) => bin.matches));
  const dots = bins.map(({ matches, predicted, actual }) => {
    const [low, high] = interval(actual, matches);
    const text = `${counted(matches, "match", "matches")}: predicted ${percent(predicted)}, won ${percent(actual)}`;
    return svg(
      "g",
      svg("title", text),
      svg("line.whisker", { x1: x(predicted), x2: x(predicted), y1: y(low), y2: y(high) }),
      svg("circle", { cx: x(predicted), cy: y(actual), r: 3 + 5 * Math.sqrt(matches / most) }),
    );
  });
  return svg(
    "svg.calibration",
    { viewBox: "0 0 404 304", role: "group", "aria-label": "Predicted against actual wins" },
    [0, 0.25, 0.5, 0.75, 1].map((share) => [
      svg("line", { x1: BOX.left, x2: BOX.right, y1: y(share), y2: y(share) }),
      svg("text", { x: BOX.left - 8, y: y(share) + 4, "text-anchor": "end" }, percent(share)),
    ]),
    [0.5, 0.6, 0.7, 0.8, 0.9, 1].map((chance) =>
      svg("text", { x: x(chance), y: BOX.bottom + 17, "text-anchor": "middle" }, percent(chance)),
    ),
    svg(
      "text",
      { x: x(0.75), y: 299, "text-anchor": "middle" },
      "The favourite's predicted chance",
    ),
    svg(
      "text",
      { transform: `translate(10 ${y(0.5)}) rotate(-90)`, "text-anchor": "middle" },
      "Actual wins",
    ),
    svg("line.ideal", { x1: x(0.5), y1: y(0.5), x2: x(1), y2: y(1) }),
    dots,
  );
}
