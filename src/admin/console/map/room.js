// Draws a Matrix room. The server does not know what its messages mean, so there are no positions:
// the seats circle the relay, each joined to it by a line that shows how much it is sending.

import { trace } from "../ui/canvas.js";
import { FONT, INK, teamColour } from "../ui/colours.js";
import { count } from "../ui/format.js";

const RATE_MILLIS = 2000;

/**
 * @param {import("../ui/canvas.js").Surface} surface
 * @param {import("./scene.js").Scene} scene
 * @param {number} time
 */
export function drawRoom({ pen, width, height }, scene, time) {
  const players = (scene.lobbyAt(time)?.players ?? []).toSorted(
    (a, b) => (a.team ?? 0) - (b.team ?? 0),
  );
  const radius = Math.min(width, height) * 0.34;
  const size = Math.min(20, (radius * 2.5) / players.length);
  /**
   * @param {number} x
   * @param {number} y
   * @param {string} outline
   * @param {string} inside
   */
  const disc = (x, y, outline, inside, reach = size) => {
    pen.beginPath();
    pen.arc(x, y, reach, 0, 2 * Math.PI);
    Object.assign(pen, { fillStyle: inside, strokeStyle: outline, lineWidth: 2 }).fill();
    pen.stroke();
  };
  Object.assign(pen, { font: FONT, textAlign: "center" }).translate(width / 2, height / 2);
  players.forEach(({ name, seat, team }, index) => {
    const angle = ((index + 0.5) / players.length) * 2 * Math.PI;
    const [x, y] = [-Math.sin(angle) * radius, -Math.cos(angle) * radius];
    const { presence, messages } = scene.seats.get(seat ?? -1) ?? {};
    const sent = (messages?.at(time) ?? 0) - (messages?.at(time - RATE_MILLIS) ?? 0);
    const [rate, isPresent] = [(sent * 1000) / RATE_MILLIS, presence?.at(time)];

    pen.save();
    pen.setLineDash(rate ? [6, 8] : []);
    trace(pen, [
      [x, y],
      [0, 0],
    ]);
    const strokeStyle = rate ? teamColour(team) : INK.grid;
    Object.assign(pen, {
      strokeStyle,
      lineWidth: 1 + Math.log10(1 + rate) * 1.5,
      lineDashOffset: -time / 25,
    }).stroke();
    pen.restore();
    disc(x, y, teamColour(team), isPresent ? teamColour(team) : INK.ground);
    // The label goes on the side away from the relay, clear of the line.
    const top = y < -1 ? y - size - 22 : y + size + 16;
    Object.assign(pen, { fillStyle: INK.text }).fillText(name, x, top, 140);
    pen.fillStyle = INK.muted;
    pen.fillText(isPresent ? `${count(rate)} messages/s` : "not in the room", x, top + 14);
  });
  disc(0, 0, INK.muted, INK.ground, 28);
  Object.assign(pen, { fillStyle: INK.text }).fillText("relay", 0, 4);
}
