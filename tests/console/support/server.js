// A throwaway `muster serve`, and the programs that talk to it.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

export const ROOT = fileURLToPath(new URL("../../..", import.meta.url));
export const PRODUCER_PASSWORD = "a producer's password";
/** Only a failing test waits this long. */
export const PATIENCE_MILLIS = 60_000;

export const BINARIES = path.resolve(ROOT, process.env.CARGO_TARGET_DIR ?? "target", "debug");

const CONFIG = `
[ports]
rlink_plain = 8081
[stop]
drain_seconds = 0
[spring]
commands_per_minute = 100000
silence_seconds = 3600
[limits]
exempt_addresses = ["127.0.0.1"]
[[liveview.producers]]
password = "${PRODUCER_PASSWORD}"
[[queues]]
id = 1
name = "duel"
maps = ["Black Forest", "Delta Siege", "Red Comet"]
ready_seconds = 0
pairing = { avoid_rematch_seconds = 0, good_enough_points = 2000.0 }
[[queues]]
id = 2
name = "doubles"
team_size = 2
record = true
spectate = true
[[queues]]
id = 3
name = "squads"
team_size = 4
[[ladders]]
name = "duel"
system = "elo"
placement_games = 1
`;

/** Gives the first truthy value of `look`. */
export async function until(what, look) {
  const deadline = Date.now() + PATIENCE_MILLIS;
  for (;;) {
    const found = await look();
    if (found) return found;
    if (Date.now() > deadline) throw new Error(`it did not happen: ${what}`);
    await pause(50);
  }
}

export class Server {
  directory = fs.mkdtempSync(path.join(os.tmpdir(), "muster-console-"));
  #children = new Set();
  #process;
  #ports;

  constructor(config = CONFIG) {
    fs.writeFileSync(this.file("muster.toml"), config);
    process.on("exit", () => this.discard());
  }

  file(name) {
    return path.join(this.directory, name);
  }

  port(name) {
    return this.#ports[name];
  }

  get origin() {
    return `http://127.0.0.1:${this.port("admin")}`;
  }

  async start() {
    const options = [
      "--ephemeral-ports",
      "--cores=2",
      "--config=muster.toml",
      "--ready-file=ready.json",
    ];
    fs.rmSync(this.file("ready.json"), { force: true });
    const child = (this.#process = this.spawn(path.join(BINARIES, "muster"), [
      "serve",
      ...options,
    ]));
    await until("the server starts", () => {
      if (child.exitCode !== null) throw new Error(child.output);
      return fs.existsSync(this.file("ready.json"));
    });
    const { listeners } = JSON.parse(fs.readFileSync(this.file("ready.json")));
    const ports = Object.entries(listeners).map(([name, address]) => [
      name,
      Number(address.split(":")[1]),
    ]);
    this.#ports = Object.fromEntries(ports);
  }

  signal(name) {
    this.#process.kill(name);
  }

  async stop(signal = "SIGTERM") {
    this.signal(signal);
    await once(this.#process, "exit");
  }

  /** Runs `muster admin`, and gives what it printed. */
  async run(words, input = "") {
    const running = promisify(execFile)(path.join(BINARIES, "muster"), ["admin", ...words], {
      cwd: this.directory,
    });
    // Most subcommands end without reading it.
    running.child.stdin.on("error", () => {}).end(input);
    return (await running).stdout;
  }

  async admin(...words) {
    return JSON.parse(await this.run([...words, "--json"]));
  }

  /** Resolves when the load has ended well. */
  async load(...words) {
    const child = this.spawn(path.join(BINARIES, "muster-loadgen"), [
      ...words,
      "--ready-file=ready.json",
    ]);
    const [code] = await once(child, "exit");
    if (code) throw new Error(child.output);
  }

  discard() {
    this.#children.forEach((child) => child.kill("SIGKILL"));
    fs.rmSync(this.directory, { recursive: true, force: true, maxRetries: 5 });
  }

  /** The program is killed with the server. What it prints gathers in its `output`. */
  spawn(program, words, env = {}) {
    const child = spawn(program, words, { cwd: this.directory, env: { ...process.env, ...env } });
    child.output = "";
    [child.stdout, child.stderr].forEach((stream) =>
      stream.on("data", (text) => (child.output += text)),
    );
    this.#children.add(child);
    child.on("exit", () => this.#children.delete(child));
    return child;
  }
}
