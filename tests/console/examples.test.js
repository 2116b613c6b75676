// The examples, run as their pages say, against a real server.

import assert from "node:assert/strict";
import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import net from "node:net";
import path from "node:path";
import test from "node:test";
import WebSocket from "ws";

import { Browser } from "./support/browser.js";
import { openDoorway } from "./support/doorway.js";
import { BINARIES, ROOT, Server, until } from "./support/server.js";

const EXAMPLES = path.join(ROOT, "docs/examples");
const [SERVICE_TOKEN, READ_TOKEN] = ["the service's long token", "the reader's long token"].map(
  (text) => text.replaceAll(/\W/g, "-"),
);
const HOSTED = `
limits.exempt_addresses = ["127.0.0.1"]
admin = { service_token = "${SERVICE_TOKEN}", read_token = "${READ_TOKEN}" }
accounts.registration = "closed"
[[queues]]
id = 1
name = "duel"
host = "service"
ready_seconds = 0
pairing = { policy = "first_come", avoid_rematch_seconds = 0 }
`;

async function start(t, config) {
  const server = new Server(config);
  t.after(() => server.discard());
  await server.start();
  return server;
}

/** Resolves to what the program printed, once it has ended well. */
async function finish(child) {
  await until("the game ends", () => child.exitCode !== null || child.signalCode);
  assert.equal(child.exitCode, 0, child.output);
  return child.output;
}

function playNatively(server, name, hand) {
  const address = `127.0.0.1:${server.port("angen")}`;
  const words = [address, "muster-data/certificate.pem", name, "correct horse", hand];
  return server.spawn(path.join(BINARIES, "examples/rock_paper_scissors"), words);
}

async function record(server, name) {
  const [{ wins, losses, rating }] = await server.admin("ratings", name);
  return { wins, losses, rating: Math.round(rating) };
}

test("a native player and one in a browser finish a rated match", async (t) => {
  const server = await start(t, "");
  const site = http.createServer(({ url }, response) => {
    const [name, type] = url === "/" ? ["index.html", "html"] : ["game.js", "javascript"];
    response.setHeader("content-type", `text/${type}`);
    response.end(fs.readFileSync(path.join(EXAMPLES, "web", name)));
  });
  await once(site.listen(0, "127.0.0.1").unref(), "listening");
  const ui = await Browser.open(`http://127.0.0.1:${site.address().port}`);
  t.after(() => ui.browser.close());

  await ui.page.getByLabel("Server").fill(`ws://127.0.0.1:${server.port("angen_http")}`);
  await ui.page.getByLabel("Name").fill("bob");
  await ui.page.getByLabel("Password").fill("battery staple");
  await ui.press("Paper");
  const output = await finish(playNatively(server, "ada", "rock"));

  const [ada, bob] = [await record(server, "ada"), await record(server, "bob")];
  assert.deepEqual([ada.wins, ada.losses, bob.wins, bob.losses], [0, 1, 1, 0]);
  assert.ok(bob.rating > ada.rating && output.includes(`ada: ${ada.rating}`), output);
  await ui.sees(`bob: ${bob.rating}`);
  await ui.check();
});

test("a player in C finishes a rated match", async (t) => {
  const server = await start(t, "");
  const [client, game] = [path.join(ROOT, "src/client"), server.file("game")];
  await finish(
    server.spawn("cc", [
      ...["-std=c11", "-Wall", "-Wextra", "-Werror", `-I${client}/include`, "-o", game],
      `${client}/examples/rock_paper_scissors.c`,
      ...[`-L${BINARIES}`, `-Wl,-rpath,${BINARIES}`, "-lmuster_client"],
    ]),
  );
  const { token } = await server.admin("issue-token", "42", "--name", "cat");
  const pem = fs.readFileSync(server.file("muster-data/certificate.pem"));
  const words = [`127.0.0.1:${server.port("angen")}`, new X509Certificate(pem).fingerprint256];
  const players = [
    server.spawn(game, [...words, token, "0"]),
    playNatively(server, "dan", "scissors"),
  ];
  await Promise.all(players.map(finish));
  assert.deepEqual(
    [(await record(server, "cat")).wins, (await record(server, "dan")).losses],
    [1, 1],
  );
});

/** Queues again and again, and plays every match that it is told of. */
class Regular {
  isQueueing = true;
  matches = new Set();
  greetings = 0;
  #lobby;

  constructor(server, token) {
    Object.assign(this, { server, token });
    this.#connect();
  }

  leave() {
    this.isQueueing = false;
    this.#send("matchmaking/leave_queue");
  }

  #send(name, command = {}) {
    if (this.#lobby.readyState === WebSocket.OPEN)
      this.#lobby.send(JSON.stringify({ name, command }));
  }

  #queue() {
    if (this.isQueueing) this.#send("matchmaking/join_queue", { queue_id: "duel" });
  }

  #connect() {
    this.#lobby = new WebSocket(`ws://127.0.0.1:${this.server.port("angen_http")}/ws`)
      .on("error", () => {})
      .on("close", () => setTimeout(() => this.#connect(), 100).unref())
      .on("open", () => this.#send("auth/login", { token: this.token, user_agent: "test" }))
      .on("message", (text) => {
        const { name, message } = JSON.parse(text);
        if (name === "auth/logged_in") this.#queue();
        if (name === "matchmaking/match_server") this.#play(message);
      });
  }

  async #play({ match_id, address, ticket }) {
    if (this.matches.has(match_id)) return this.#queue();
    this.matches.add(match_id);
    const socket = net.connect(Number(address.split(":")[1]), "127.0.0.1");
    socket.write(`${ticket}\n`);
    const [greeting] = await once(socket, "data");
    if (`${greeting}`.startsWith("Hello")) this.greetings += 1;
    this.#queue();
  }
}

test("an allocator and a feed reader lose and double nothing through kill -9", async (t) => {
  const server = await start(t, HOSTED);
  const MUSTER_URL = await openDoorway(server);
  const run = (name, MUSTER_TOKEN, ...words) =>
    server.spawn(process.execPath, [path.join(EXAMPLES, name), ...words], {
      MUSTER_URL,
      MUSTER_TOKEN,
    });
  const allocator = run("allocator.js", SERVICE_TOKEN);
  fs.writeFileSync(server.file("feed"), "");
  const startReader = () => run("feed-reader.js", READ_TOKEN, "feed");
  const feed = () =>
    fs
      .readFileSync(server.file("feed"), "utf8")
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line));

  const results = () => feed().filter(({ kind }) => kind === "result");

  const players = [];
  for (let id = 0; id < 12; id++)
    players.push(new Regular(server, (await server.admin("issue-token", `${id}`)).token));
  for (let [round, reader] = [0, startReader()]; round < 10; round++) {
    const count = results().length;
    await until("more matches end", () => results().length > count + 5);
    await server.stop("SIGKILL");
    reader.kill("SIGKILL");
    await once(reader, "exit");
    reader = startReader();
    await server.start();
  }
  const count = results().length;
  await until("matches go on", () => results().length > count + 5);
  players.forEach((player) => player.leave());

  const told = () => players.flatMap((player) => [...player.matches]).sort();
  const ended = () =>
    [...allocator.output.matchAll(/(\S+) ended (\S+)/g)].map(
      ([, id, outcome]) => `${id} ${outcome}`,
    );
  await until("every match has ended", async () => {
    const [{ players: waiting }] = await server.admin("queues");
    return (
      waiting === 0 && told().length === 2 * ended().length && results().length === ended().length
    );
  });
  const [all, events] = [feed(), results()];
  t.diagnostic(`${events.length} matches, and ${all.length - events.length} called off`);
  assert.deepEqual(
    all.map(({ number }) => number),
    all.map((_, index) => index + 1),
  );
  assert.deepEqual(events.map((one) => `${one.match_id} ${one.outcome}`).sort(), ended().sort());
  assert.deepEqual(told(), events.flatMap(({ match_id }) => [match_id, match_id]).sort());
  for (const [id, player] of players.entries()) {
    const { name } = await server.admin("issue-token", `${id}`);
    const { wins, losses } = await record(server, name);
    assert.deepEqual([wins + losses, player.greetings], [player.matches.size, player.matches.size]);
  }
});
