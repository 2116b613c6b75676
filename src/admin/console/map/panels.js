// The panels beside the map: the players, and the log of events.

import { teamColour } from "../ui/colours.js";
import { h } from "../ui/dom.js";
import { counted, stopwatch } from "../ui/format.js";
import { empty, theirs } from "../ui/widgets.js";

/** @import { Camera } from "./camera.js" */
/** @import { Scene } from "./scene.js" */

const LOG_LINES_SHOWN = 60;
/** A click on a line of the log seeks to this long before it. */
const LEAD_MILLIS = 3000;

/**
 * @param {Scene} scene
 * @param {number} time
 * @param {Camera} camera
 */
export function roster(scene, time, camera) {
  const players = scene.lobbyAt(time)?.players ?? [];
  const vehicles = new Map(
    scene.tracksAt(time).map((track) => [scene.pilotOf(track, time), track]),
  );
  const rows = players.map((pilot) => {
    const [vehicle, seat] = [vehicles.get(pilot), scene.seats.get(pilot.seat ?? -1)];
    const isSubject = camera.subject?.id === pilot.id;
    const state = vehicle && (time >= vehicle.diedAt ? "destroyed" : vehicle.model);
    return h(
      "button",
      {
        type: "button",
        disabled: !vehicle && !isSubject,
        "aria-pressed": String(isSubject),
        onclick: () => (isSubject ? camera.fit() : (camera.subject = pilot)),
      },
      h("i.swatch", { style: { background: teamColour(pilot.team) } }),
      theirs(pilot.name),
      h("small", seat ? counted(seat.messages.at(time) ?? 0, "message") : h("bdi", state)),
    );
  });
  return rows.length ? rows : empty("No players");
}

/**
 * Newest first.
 * @param {Scene} scene
 * @param {number} time
 * @param {(time: number) => void} seek
 */
export function chronicle({ log }, time, seek) {
  const last = log.indexAt(time);
  const rows = Array.from({ length: Math.min(last + 1, LOG_LINES_SHOWN) }, (_, back) => {
    const [at, { text, isLoss }] = [log.times[last - back], log.values[last - back]];
    return h(
      "button",
      { type: "button", onclick: () => seek(at - LEAD_MILLIS) },
      h("time", stopwatch(at)),
      h(isLoss ? "bdi.down" : "bdi", text),
    );
  });
  return rows.length ? rows : empty("Nothing yet");
}
