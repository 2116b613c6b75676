// Which part of the world the map shows. It keeps the action in view until the operator moves it.

const METRES_PER_PIXEL = { least: 0.2, most: 20_000 };
/** The closest automatic zoom, which a lone aircraft gets. */
const SPAN_METRES_MIN = 4000;
const EASING_MILLIS = 400;
const KEY_PIXELS = 60;

export class Camera {
  east = 0;
  north = 0;
  metresPerPixel = 50;
  isAutomatic = true;
  /** @type {Pilot | undefined} The pilot that the camera follows. */
  subject;
  #isPlaced = false;
  #canvas;

  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    this.#canvas = canvas;
    canvas.onpointerdown = (event) => canvas.setPointerCapture(event.pointerId);
    canvas.onpointermove = (event) => {
      if (canvas.hasPointerCapture(event.pointerId)) this.#pan(-event.movementX, event.movementY);
    };
    canvas.onwheel = (event) => {
      event.preventDefault();
      const [right, up] = [
        event.offsetX - canvas.clientWidth / 2,
        canvas.clientHeight / 2 - event.offsetY,
      ];
      // Zooming keeps the point under the pointer in place.
      if (!this.subject) this.#pan(right, up);
      this.zoom(1.2 ** Math.sign(event.deltaY));
      if (!this.subject) this.#pan(-right, -up);
    };
    canvas.onkeydown = (event) => {
      const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] }[
        event.key
      ];
      const factor = { "+": 0.7, "=": 0.7, "-": 1.4 }[event.key];
      if (event.ctrlKey || event.metaKey || event.altKey || !(step || factor)) return;
      event.preventDefault();
      if (step) this.#pan(step[0] * KEY_PIXELS, step[1] * KEY_PIXELS);
      if (factor) this.zoom(factor);
    };
  }

  /** @param {number} factor Above 1 shows more. */
  zoom(factor) {
    const { least, most } = METRES_PER_PIXEL;
    this.metresPerPixel = Math.min(most, Math.max(least, this.metresPerPixel * factor));
    this.isAutomatic = false;
  }

  fit() {
    [this.isAutomatic, this.subject] = [true, undefined];
  }

  /**
   * @param {Place[]} places What should be in view.
   * @param {Place | undefined} middle Where the subject is.
   * @param {number} elapsed Milliseconds since the last frame.
   */
  update(places, middle, elapsed) {
    const share = this.#isPlaced ? 1 - Math.exp(-elapsed / EASING_MILLIS) : 1;
    const { clientWidth, clientHeight } = this.#canvas;
    if (middle) [this.east, this.north] = middle;
    if (!this.isAutomatic || this.subject || !places.length || !clientWidth || !clientHeight)
      return;
    const [[west, east], [south, north]] = [0, 1].map((axis) => {
      const values = places.map((place) => place[axis]);
      return [Math.min(...values), Math.max(...values)];
    });
    const scale = Math.max(
      (east - west) / clientWidth,
      Math.max(north - south, SPAN_METRES_MIN) / clientHeight,
    );
    this.east += ((west + east) / 2 - this.east) * share;
    this.north += ((south + north) / 2 - this.north) * share;
    this.metresPerPixel += (scale * 1.4 - this.metresPerPixel) * share;
    this.#isPlaced = true;
  }

  /**
   * Converts a place to pixels from the middle of the map.
   * @param {number[]} place
   */
  project([east, north]) {
    return [(east - this.east) / this.metresPerPixel, (this.north - north) / this.metresPerPixel];
  }

  /**
   * @param {number} right
   * @param {number} up
   */
  #pan(right, up) {
    this.east += right * this.metresPerPixel;
    this.north += up * this.metresPerPixel;
    [this.isAutomatic, this.subject] = [false, undefined];
  }
}
