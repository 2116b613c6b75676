// Plays a recording, or follows a live stream, on a map.

import { ApiError, explain, readScene } from "../api.js";
import { Camera } from "../map/camera.js";
import { chronicle, roster } from "../map/panels.js";
import { Playback } from "../map/playback.js";
import { drawRoom } from "../map/room.js";
import { Scene } from "../map/scene.js";
import { drawWorld } from "../map/world.js";
import { prepare } from "../ui/canvas.js";
import { h, patch } from "../ui/dom.js";
import { counted, duration } from "../ui/format.js";
import { badge, button, card, muted, theirs } from "../ui/widgets.js";

const RETRY_MILLIS = 2000;
const PANEL_MILLIS = 200;
/** A longer pause between frames means that the tab was hidden. */
const FRAME_MILLIS_MAX = 500;

/** @type {Record<Ending, string>} */
const ENDINGS = {
  finished: "",
  damaged: "The rest is damaged, and cannot be shown.",
  full: "The rest is too large to be shown.",
  dropped: "The stream was interrupted. Trying again…",
  forbidden: "You may no longer watch.",
};

/** Reads a scene from the server, and starts again after an outage. */
class Source {
  scene = new Scene();
  problem = "";
  #reading = new AbortController();
  #id;
  #isLive;

  /**
   * @param {string} id
   * @param {boolean} isLive
   */
  constructor(id, isLive) {
    this.#id = id;
    this.#isLive = isLive;
  }

  stop() {
    this.#reading.abort();
  }

  /** @param {boolean} [join] Ask the producers to enter the lobby. */
  async read(join) {
    this.stop();
    const { signal } = (this.#reading = new AbortController());
    const scene = new Scene();
    let isPassing;
    try {
      await readScene(this.#isLive ? "watch" : "scene", { id: this.#id, join }, signal, (line) => {
        scene.take(line);
        [this.scene, this.problem] = [scene, ""];
      });
      const ending = scene.ending ?? "dropped";
      this.problem =
        this.#isLive && ending === "finished" ? "The stream has ended." : ENDINGS[ending];
      isPassing = ending === "dropped";
    } catch (error) {
      if (signal.aborted) return;
      const status = error instanceof ApiError ? error.status : NaN;
      // After a restart, a stream is missing until its producer is back.
      const isAwaited = status === 404 && this.#isLive && this.scene.heardAt > 0;
      isPassing = status === 0 || status >= 500 || isAwaited;
      this.problem = `${explain(error)}.${isPassing ? " Trying again…" : ""}`;
    }
    this.scene.ending ??= "dropped";
    if (isPassing) setTimeout(() => signal.aborted || this.read(), RETRY_MILLIS);
  }
}

/** @param {Visit} visit */
export function viewerPage({ query, signal }) {
  const isLive = query.has("stream");
  const source = new Source(query.get("stream") ?? query.get("recording") ?? "", isLive);
  const label = "Map. Arrow keys move it, plus and minus zoom, and the space bar plays or pauses.";
  const canvas = h("canvas", { tabindex: 0, role: "img", "aria-label": label });
  const [camera, playback] = [new Camera(canvas), new Playback(isLive)];
  const [title, census, notice] = [
    h("span.row"),
    h("span.muted.census"),
    h("div.map-notice", { role: "status" }),
  ];
  const [players, log] = [h("div.roster"), h("div.chronicle")];
  const tools = h(
    "div.map-tools",
    h("button", { "aria-label": "Zoom in", onclick: () => camera.zoom(0.7) }, "+"),
    h("button", { "aria-label": "Zoom out", onclick: () => camera.zoom(1.4) }, "−"),
    button("Fit", () => camera.fit()),
  );
  canvas.addEventListener("keydown", (event) => {
    if (event.key !== " ") return;
    event.preventDefault();
    playback.toggle();
  });

  function showPanels() {
    const [{ scene, problem }, { time }] = [source, playback];
    const lobby = scene.lobbyAt(time);
    const living = scene.tracksAt(time).filter((track) => time < track.diedAt);
    tools.hidden = scene.seats.size > 0;
    patch(title, [
      theirs(lobby?.name),
      lobby?.mission && muted(theirs(lobby.mission)),
      lobby?.private && badge("private", "warn"),
      scene.delay > 0 && badge(`delayed by ${duration(scene.delay / 1000)}`, "info"),
    ]);
    patch(
      census,
      tools.hidden ? "A relay room has no positions" : counted(living.length, "entity", "entities"),
    );
    patch(players, roster(scene, time, camera));
    patch(
      log,
      chronicle(scene, time, (to) => playback.seek(to)),
    );
    if (problem || !scene.heardAt) patch(notice, problem || "Loading…");
    else if (!isLive || scene.lobbyAt(Infinity)?.connected !== false) {
      const isAwaited = scene.delay > 0 && !scene.tracks.length && !scene.seats.size;
      patch(notice, isAwaited && "Nothing has come through the delay yet.");
    } else
      patch(notice, [
        "No producer is in this game.",
        button("Ask one to join", () => source.read(true)),
      ]);
  }

  let [drawnAt, panelsAt, drawn] = [performance.now(), 0, source.scene];
  /** @param {number} now */
  function frame(now) {
    if (signal.aborted) return;
    const [{ scene }, elapsed] = [source, Math.max(0, Math.min(FRAME_MILLIS_MAX, now - drawnAt))];
    if (isLive && scene !== drawn) playback.follow();
    [drawnAt, drawn] = [now, scene];
    playback.advance(scene, elapsed);
    if (scene.seats.size) drawRoom(prepare(canvas), scene, playback.time);
    else drawWorld(prepare(canvas), scene, playback.time, camera, elapsed);
    if (now >= panelsAt) {
      panelsAt = now + PANEL_MILLIS;
      showPanels();
    }
    requestAnimationFrame(frame);
  }

  source.read();
  signal.addEventListener("abort", () => source.stop());
  requestAnimationFrame(frame);
  return h(
    "div.viewer",
    card(title, [h("div.map", canvas, tools, notice), playback.element], census),
    h("div.stack", card("Players", players), card("Log", log)),
  );
}
