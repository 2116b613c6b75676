// Draws a scene from above, with north at the top.

import { roundStep, trace } from "../ui/canvas.js";
import { FONT, HUES, INK, teamColour } from "../ui/colours.js";
import { count } from "../ui/format.js";

/** @import { Surface } from "../ui/canvas.js" */
/** @import { Camera } from "./camera.js" */
/** @import { Scene, Track } from "./scene.js" */

const TRAIL_MILLIS = 15_000;
const TRAIL_PIECES = 5;
const BLAST_MILLIS = 1500;
/** With more entities, only players have trails. */
const CROWD = 300;
/** With more entities, only players have labels. */
const LABELS_MAX = 30;

/** @type {Record<Kind, number[][]>} Each points up. */
const OUTLINES = {
  player: [
    [0, -10],
    [7, 8],
    [0, 4],
    [-7, 8],
  ],
  air: [
    [0, -7],
    [5, 6],
    [0, 3],
    [-5, 6],
  ],
  ground: [
    [-4, -4],
    [4, -4],
    [4, 4],
    [-4, 4],
  ],
  missile: [
    [0, -6],
    [2, 4],
    [-2, 4],
  ],
};

/**
 * @param {Surface} surface
 * @param {Scene} scene
 * @param {number} time
 * @param {Camera} camera
 * @param {number} elapsed Milliseconds since the last frame.
 */
export function drawWorld(surface, scene, time, camera, elapsed) {
  const { pen, width, height } = surface;
  const shown = scene
    .tracksAt(time)
    .map((track) => ({ track, place: track.placeAt(time), pilot: scene.pilotOf(track, time) }));
  const subject = camera.subject && shown.findLast(({ pilot }) => pilot?.id === camera.subject?.id);
  const lasting = shown.filter(({ track }) => track.kind !== "missile");
  camera.update(
    lasting.map(({ place }) => place),
    subject?.place,
    elapsed,
  );

  pen.font = FONT;
  pen.translate(width / 2, height / 2);
  drawGrid(surface, camera);
  for (const { track, place, pilot } of shown) {
    const colour = track.kind === "missile" ? HUES.amber : teamColour(pilot?.team);
    const [x, y] = camera.project(place);
    const isDead = time >= track.diedAt;
    if (track.kind === "player" || shown.length <= CROWD)
      drawTrail(pen, track, time, camera, colour);
    pen.save();
    pen.translate(x, y);
    if (track.kind !== "missile" && (pilot || shown.length <= LABELS_MAX)) {
      pen.fillStyle = pilot && !isDead ? INK.text : INK.muted;
      pen.fillText(pilot?.name ?? track.model, 14, pilot && !isDead ? -1 : 4, 160);
      pen.fillStyle = INK.muted;
      if (pilot && !isDead) pen.fillText(`${count(place[2])} m`, 14, 12);
    }
    if (!isDead) {
      pen.rotate((place[3] * Math.PI) / 180);
      trace(pen, OUTLINES[track.kind]);
      Object.assign(pen, { fillStyle: colour }).fill();
    } else if (track.kind !== "missile") {
      trace(pen, [
        [-4, -4],
        [4, 4],
        [0, 0],
        [4, -4],
        [-4, 4],
      ]);
      Object.assign(pen, { strokeStyle: colour, lineWidth: 1.5 }).stroke();
    }
    pen.restore();
  }
  // An explosion stays visible after its entity is gone.
  for (const track of scene.tracks) {
    const age = (time - track.diedAt) / BLAST_MILLIS;
    if (age < 0 || age >= 1) continue;
    const [x, y] = camera.project(track.placeAt(track.diedAt));
    pen.beginPath();
    pen.arc(x, y, 5 + 24 * Math.sqrt(age), 0, 2 * Math.PI);
    Object.assign(pen, { strokeStyle: HUES.amber, lineWidth: 2, globalAlpha: 1 - age }).stroke();
  }
}

/**
 * @param {Surface} surface
 * @param {Camera} camera
 */
function drawGrid({ pen, width, height }, camera) {
  const metres = roundStep(camera.metresPerPixel * 70);
  const pixels = metres / camera.metresPerPixel;
  const [originX, originY] = camera.project([0, 0]);
  const first = (/** @type {number} */ origin, /** @type {number} */ size) =>
    ((origin + size / 2) % pixels) - size / 2;
  pen.fillStyle = INK.grid;
  for (let x = first(originX, width); x < width / 2; x += pixels)
    pen.fillRect(x, -height / 2, 1, height);
  for (let y = first(originY, height); y < height / 2; y += pixels)
    pen.fillRect(-width / 2, y, width, 1);

  const [left, bottom] = [16 - width / 2, height / 2 - 16];
  trace(pen, [
    [left, bottom - 5],
    [left, bottom],
    [left + pixels, bottom],
    [left + pixels, bottom - 5],
  ]);
  Object.assign(pen, { strokeStyle: INK.muted, fillStyle: INK.muted }).stroke();
  pen.fillText(metres < 1000 ? `${metres} m` : `${count(metres / 1000)} km`, left + 6, bottom - 6);
}

/**
 * Draws a trail in segments, each fainter than the one before.
 * @param {CanvasRenderingContext2D} pen
 * @param {Track} track
 * @param {number} time
 * @param {Camera} camera
 * @param {string} colour
 */
function drawTrail(pen, track, time, camera, colour) {
  const length = TRAIL_MILLIS / TRAIL_PIECES;
  Object.assign(pen, { strokeStyle: colour, lineWidth: track.kind === "player" ? 1.8 : 1 });
  for (let piece = 0; piece < TRAIL_PIECES; piece++) {
    const [from, to] = [time - (piece + 1) * length, time - piece * length];
    const between = track.places.values.slice(
      track.places.indexAt(from) + 1,
      track.places.indexAt(to) + 1,
    );
    trace(
      pen,
      [track.placeAt(from), ...between, track.placeAt(to)].map((place) => camera.project(place)),
    );
    pen.globalAlpha = 0.6 * (1 - piece / TRAIL_PIECES);
    pen.stroke();
  }
  pen.globalAlpha = 1;
}
