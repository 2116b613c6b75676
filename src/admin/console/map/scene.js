// A scene's lines, kept so that any moment of it can be shown.

import { Timeline } from "./timeline.js";

/** A live scene keeps only this much of its past, so that it can be left open. */
const LIVE_MILLIS_KEPT = 10 * 60_000;
const LIVE_LOG_LINES_KEPT = 1000;
/** A longer gap between positions means that the entity stood still, unless all gaps are that long. */
const GLIDE_MILLIS_MAX = 2000;

/** One entity, from its spawn until it is gone. */
export class Track {
  /** @type {Timeline<Place>} */
  places = new Timeline();
  diedAt = Infinity;
  goneAt = Infinity;

  /** @param {SceneLine & {event: "spawn"}} line */
  constructor({ t, id, kind, name, owner, at }) {
    this.id = id;
    this.kind = kind;
    this.model = name.slice(name.lastIndexOf("/") + 1);
    this.owner = owner;
    this.bornAt = t;
    this.places.add(t, at);
  }

  /**
   * @param {number} time
   * @param {Place} place
   * @param {number} stillUntil The entity stayed at its last place until this time.
   */
  move(time, place, stillUntil) {
    const last = this.places.times.length - 1;
    if (this.places.times[last] < stillUntil) this.places.add(stillUntil, this.places.values[last]);
    this.places.add(time, place);
  }

  /**
   * @param {number} time
   * @returns {Place}
   */
  placeAt(time) {
    const { times, values } = this.places;
    const index = Math.max(0, this.places.indexAt(time));
    const [from, to] = [values[index], values[index + 1]];
    if (!to || time <= times[index]) return from;
    const share = (time - times[index]) / (times[index + 1] - times[index]);
    const between = (/** @type {number} */ axis) => from[axis] + (to[axis] - from[axis]) * share;
    const turn = ((to[3] - from[3] + 540) % 360) - 180;
    return [between(0), between(1), between(2), from[3] + turn * share];
  }
}

export class Scene {
  /** @type {Track[]} */
  tracks = [];
  /** @type {Timeline<LobbyInfo>} */
  lobby = new Timeline();
  /** @type {Timeline<{text: string, isLoss?: boolean}>} */
  log = new Timeline();
  /** @type {Map<number, {presence: Timeline<boolean>, messages: Timeline<number>}>} A room's; the counts are totals. */
  seats = new Map();
  /** @type {number | null} A live scene has none. */
  duration = null;
  /** @type {Ending | undefined} */
  ending;
  /** How many milliseconds a live scene runs behind the game. */
  delay = 0;
  start = 0;
  /** The time of the last line. */
  end = 0;
  /** When the last line arrived, by `performance.now()`. */
  heardAt = 0;
  /** @type {Map<number, Track>} */
  #current = new Map();
  #movedAt = 0;

  /** @param {SceneLine} line */
  take(line) {
    const { t } = line;
    [this.end, this.heardAt] = [t, performance.now()];
    const stillUntil = Math.min(this.#movedAt, t - GLIDE_MILLIS_MAX);
    switch (line.event) {
      case "start":
        this.duration = line.duration;
        break;
      case "live":
        // The past has no movements, so it cannot be played.
        [this.start, this.delay] = [t, line.delay];
        break;
      case "lobby":
        this.lobby.add(t, line);
        break;
      case "spawn":
        this.#spawn(new Track(line));
        break;
      case "move":
        line.to.forEach(([id, place]) => this.#current.get(id)?.move(t, place, stillUntil));
        this.#movedAt = t;
        break;
      case "die":
      case "gone":
        this.#current.get(line.id)?.move(t, line.at, stillUntil);
        if (line.event === "die") this.#kill(line.id, t);
        else this.#remove(line.id, t);
        break;
      case "log":
        this.log.add(t, { text: line.text });
        break;
      case "join":
      case "leave": {
        const name = this.lobby.at(t)?.players.find((one) => one.seat === line.seat)?.name;
        const verb = line.event === "join" ? "joined" : line.dropped ? "was dropped" : "left";
        this.#seat(line.seat).presence.add(t, line.event === "join");
        this.log.add(t, { text: `${name ?? `Seat ${line.seat}`} ${verb}`, isLoss: line.dropped });
        break;
      }
      case "messages":
        for (const [seat, count] of line.counts) {
          const { messages } = this.#seat(seat);
          messages.add(t, (messages.at(t) ?? 0) + count);
        }
        break;
      case "beat":
        this.#forgetBefore(t - LIVE_MILLIS_KEPT);
        break;
      case "end":
        this.ending = line.why;
    }
  }

  /** @param {number} time */
  tracksAt(time) {
    return this.tracks.filter((track) => track.bornAt <= time && time < track.goneAt);
  }

  /**
   * The lobby's state at that time. Before the first known state, it returns that one.
   * @param {number} time
   */
  lobbyAt(time) {
    return this.lobby.at(time) ?? this.lobby.values.at(0);
  }

  /**
   * The host owns every unit that nobody flies, so only a player's vehicle is named after its owner.
   * @param {Track} track
   * @param {number} time
   */
  pilotOf(track, time) {
    if (track.kind !== "player") return undefined;
    const players = this.lobbyAt(time)?.players ?? [];
    return (
      players.find((one) => one.entity === track.id) ??
      players.find((one) => one.id === track.owner)
    );
  }

  /** @param {Track} track */
  #spawn(track) {
    this.#remove(track.id, track.bornAt);
    this.#current.set(track.id, track);
    this.tracks.push(track);
  }

  /**
   * @param {number} id
   * @param {number} time
   */
  #kill(id, time) {
    const track = this.#current.get(id);
    if (!track) return;
    track.diedAt = time;
    const name = this.pilotOf(track, time)?.name ?? track.model;
    if (track.kind !== "missile")
      this.log.add(time, { text: `${name} was destroyed`, isLoss: true });
  }

  /**
   * @param {number} id
   * @param {number} time
   */
  #remove(id, time) {
    const track = this.#current.get(id);
    if (track) track.goneAt = time;
    this.#current.delete(id);
  }

  /** @param {number} number */
  #seat(number) {
    const seat = this.seats.get(number) ?? { presence: new Timeline(), messages: new Timeline() };
    this.seats.set(number, seat);
    return seat;
  }

  /** @param {number} time */
  #forgetBefore(time) {
    this.log.forgetBefore(this.log.times.at(-LIVE_LOG_LINES_KEPT) ?? -1);
    if (time <= this.start) return;
    this.start = time;
    this.tracks = this.tracks.filter((track) => track.goneAt > time);
    const seats = [...this.seats.values()].flatMap((seat) => [seat.presence, seat.messages]);
    const places = this.tracks.map((track) => track.places);
    [this.lobby, ...seats, ...places].forEach((timeline) => timeline.forgetBefore(time));
  }
}
