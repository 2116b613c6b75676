// A made-up air battle, for a producer to stream.

const TICK_MILLIS = 100;
const ZERO = { x: 0, y: 0, z: 0 };
const GROUND_UNITS = 5;

export class Sortie {
  #timer;
  #ticks = 0;
  #dead = new Set();

  /** It is listed at once, but no producer is inside yet. */
  constructor(producer, id, name, pilots) {
    Object.assign(this, { producer, id, name, pilots });
    producer.send(null, "Application.CreateLobby", null, [id]);
    producer.send(null, "VTOLLobby.UpdateMissionInfo", id, [
      "Island Strike",
      "m",
      "c",
      "built-in",
      "akutan",
      true,
    ]);
    this.#describe(false);
  }

  enter() {
    this.#describe(true);
    this.pilots.forEach((_, index) =>
      this.#create(index + 1, index % 2 ? "Vehicles/FA-26B" : "Vehicles/F-45A", ZERO),
    );
    for (let index = 0; index < GROUND_UNITS; index++) {
      this.#create(100 + index, "Units/SAM", {
        x: index * 2300 - 5000,
        y: 0,
        z: ((index * 7) % 5) * 900 - 6000,
      });
      this.#send("AIGroundUnit.Spawn", 100 + index, []);
    }
    this.#fly();
    this.#timer = setInterval(() => this.#fly(), TICK_MILLIS).unref();
  }

  log(text) {
    this.#send("VTOLLobby.LogMessage", this.id, [text]);
  }

  shootDown(pilot) {
    const entity = this.pilots.indexOf(pilot) + 1;
    this.#dead.add(entity);
    this.#send("PlayerVehicle.Die", entity, []);
  }

  close() {
    clearInterval(this.#timer);
    this.producer.send(null, "VTOLLobby.CloseLobby", this.id, []);
  }

  #send(name, id, args) {
    this.producer.send(this.id, name, String(id), args);
  }

  #create(entity, path, position) {
    this.#send("MessageHandler.NetInstantiate", this.id, [
      entity,
      `pilot${entity}`,
      path,
      position,
      ZERO,
      true,
    ]);
  }

  #describe(isConnected) {
    const players = this.pilots.map((pilotName, slot) => ({
      steamId: `pilot${slot + 1}`,
      pilotName,
      slot,
      team: slot % 2,
      entityId: slot + 1,
    }));
    const args = [this.name, "Island Strike", players.length, 16, false, isConnected, players];
    this.producer.send(null, "VTOLLobby.UpdateLobbyInfo", this.id, args);
  }

  /** Each flies a circle of its own. */
  #fly() {
    this.#ticks++;
    this.pilots.forEach((_, index) => {
      if (this.#dead.has(index + 1)) return;
      const [turn, radius] = [index % 2 ? -1 : 1, 2500 + 600 * index];
      const angle = index * 2.1 + (turn * this.#ticks * 90) / radius;
      const position = {
        x: turn * 3500 + radius * Math.sin(angle),
        y: 2000 + 350 * index,
        z: radius * Math.cos(angle),
      };
      const rotation = { ...ZERO, y: (angle * 180) / Math.PI + turn * 90 };
      this.#send("PlayerVehicle.UpdateData", index + 1, [position, ZERO, ZERO, rotation, 1]);
    });
  }
}
