// The clock of a scene, and its controls.

import { h, patch } from "../ui/dom.js";
import { stopwatch } from "../ui/format.js";
import { button, select } from "../ui/widgets.js";

/** @import { Scene } from "./scene.js" */

/** A live scene is shown this late, so that the next position is known and motion is smooth. */
const LIVE_LAG_MILLIS = 600;
/** The server sends a line each second. After this long with none, the clock waits. */
const SILENCE_MILLIS = 1500;
const SPEEDS = [0.5, 1, 2, 4, 8, 16, 64];

export class Playback {
  time = 0;
  #speed = 1;
  #isPlaying = true;
  #isLive;
  /** Whether the clock follows the newest moment of a live scene. */
  #isFollowing;
  #end = 0;
  #toggle = button("Pause", () => this.toggle(), "primary toggle");
  #slider = h("input", { type: "range", step: "any", "aria-label": "Position", value: 0 });
  #readout = h("span.readout");
  #live = button("Live", () => this.follow(), "live");

  /** @param {boolean} isLive */
  constructor(isLive) {
    this.#isLive = this.#isFollowing = isLive;
    this.#slider.oninput = () => this.seek(this.#slider.valueAsNumber);
    // The browser's own step would grow with the scene's length.
    this.#slider.onkeydown = (event) => {
      const step = { ArrowLeft: -5000, ArrowRight: 5000 }[event.key];
      if (!step) return;
      event.preventDefault();
      this.seek(this.time + step);
    };
    const speeds = select(
      "Speed",
      SPEEDS.map((speed) => [String(speed), `${speed}×`]),
      "1",
      (speed) => (this.#speed = Number(speed)),
    );
    this.element = h(
      "div.playback",
      this.#toggle,
      this.#slider,
      this.#readout,
      speeds,
      isLive && this.#live,
    );
  }

  toggle() {
    if (!this.#isPlaying && !this.#isLive && this.time >= this.#end) this.time = 0;
    [this.#isPlaying, this.#isFollowing] = [!this.#isPlaying, false];
  }

  /** @param {number} time */
  seek(time) {
    [this.time, this.#isFollowing] = [time, false];
  }

  follow() {
    this.#isPlaying = this.#isFollowing = true;
  }

  /**
   * @param {Scene} scene
   * @param {number} elapsed Milliseconds since the last frame.
   */
  advance(scene, elapsed) {
    const isGrowing = this.#isLive && !scene.ending;
    const ahead = Math.min(SILENCE_MILLIS, performance.now() - scene.heardAt) - LIVE_LAG_MILLIS;
    const end = (this.#end = Math.max(scene.start, scene.end + (isGrowing ? ahead : 0)));
    const wanted = this.#isFollowing
      ? end
      : this.time + (this.#isPlaying ? elapsed * this.#speed : 0);
    this.time = Math.max(scene.start, Math.min(end, wanted));
    if (this.#isPlaying && wanted >= end) {
      [this.#isFollowing, this.#isPlaying] = [isGrowing, !scene.ending];
    }

    const length = Math.max(end, scene.duration ?? 0);
    Object.assign(this.#slider, {
      min: scene.start,
      max: length,
      value: this.time,
      ariaValueText: stopwatch(this.time),
    });
    patch(this.#readout, `${stopwatch(this.time)} / ${stopwatch(length)}`);
    patch(this.#toggle, this.#isPlaying ? "Pause" : "Play");
    this.#live.ariaPressed = String(this.#isFollowing);
  }
}
