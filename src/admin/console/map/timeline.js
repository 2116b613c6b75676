/**
 * Values in the order of their times, for looking up the value at any moment.
 * @template Value
 */
export class Timeline {
  /** @type {number[]} */
  times = [];
  /** @type {Value[]} */
  values = [];

  /**
   * @param {number} time No earlier than the last.
   * @param {Value} value
   */
  add(time, value) {
    this.times.push(time);
    this.values.push(value);
  }

  /**
   * The index of the last value at or before `time`, or -1.
   * @param {number} time
   */
  indexAt(time) {
    let [low, high] = [0, this.times.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.times[middle] <= time) low = middle + 1;
      else high = middle;
    }
    return low - 1;
  }

  /**
   * @param {number} time
   * @returns {Value | undefined}
   */
  at(time) {
    return this.values[this.indexAt(time)];
  }

  /**
   * Keeps the value that holds at `time`, and those after it.
   * @param {number} time
   */
  forgetBefore(time) {
    const count = Math.max(0, this.indexAt(time));
    this.times.splice(0, count);
    this.values.splice(0, count);
  }
}
