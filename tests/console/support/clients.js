// Players and a producer, written from the protocols' pages in docs/.

import assert from "node:assert/strict";
import { once } from "node:events";
import net from "node:net";
import readline from "node:readline";
import WebSocket from "ws";

import { PRODUCER_PASSWORD, until } from "./server.js";

export class SpringPlayer {
  lines = [];
  isClosed = false;

  /** Logs in, with an account that it makes if there is none. */
  static async register(server, name, origin) {
    const player = SpringPlayer.knock(server, name, origin);
    await player.take("LOGININFOEND");
    return player;
  }

  /** The same, without waiting for the answer. */
  static knock(server, name, { localAddress, machine = 0 } = {}) {
    const player = Object.assign(new SpringPlayer(), { name });
    const port = server.port("spring");
    player.socket = net.connect({ port, host: "127.0.0.1", localAddress, noDelay: true });
    player.socket.on("close", () => (player.isClosed = true));
    // A reset is one more way for the server to close it.
    readline
      .createInterface(player.socket)
      .on("line", (line) => player.lines.push(line))
      .on("error", () => {});
    player.send(`REGISTER ${name} secret\nLOGIN ${name} secret 0 * test\t${machine}`);
    return player;
  }

  send(line) {
    this.socket.write(`${line}\n`);
  }

  /** Waits for a line that starts so, and forgets it and those before it. */
  async take(start) {
    const find = () => this.lines.findIndex((line) => line.startsWith(start)) + 1;
    return this.lines.splice(0, await until(`${this.name} gets ${start}`, find)).pop();
  }

  /** Gives the match's number and this player's team. */
  async play(queue) {
    this.send(`c.matchmaking.join_queue ${queue}`);
    const fields = (await this.take("s.matchmaking.match_room")).split("\t");
    return { number: Number(fields[3]), team: Number(fields[6]) };
  }

  async report(match, outcome) {
    this.send(`c.rating.report ${match} ${outcome}`);
    await this.take("OK cmd=c.rating.report");
  }
}

export class RlinkPlayer {
  static async logIn(server, steamId, alias) {
    const player = Object.assign(new RlinkPlayer(), { server, name: `/steam/${steamId}` });
    const form = {
      accountType: "STEAM",
      platformUserID: steamId,
      alias,
      clientLibVersion: 194,
      macAddress: "02-00",
    };
    const welcome = await player.call("login/platformlogin", form);
    return Object.assign(player, { session: welcome[1], id: welcome[5][0][1] });
  }

  async call(route, form) {
    const body = new URLSearchParams({ ...form, sessionID: this.session ?? "" });
    const address = `http://127.0.0.1:${this.server.port("rlink_plain")}/game/${route}`;
    const answer = await (await fetch(address, { method: "POST", body })).json();
    assert.equal(answer[0], 0, route);
    return answer;
  }

  hostParty() {
    const version = { appbinarychecksum: 1, datachecksum: 1, versionFlags: 0 };
    return this.call("advertisement/host", { ...version, matchtype: 1, maxplayers: 4, visible: 0 });
  }

  report(other, comment) {
    return this.call("playerreport/reportUser", {
      reportee_profile_id: other.id,
      reportReason: 2,
      comment,
    });
  }
}

export class Producer {
  commands = [];

  static async connect(server) {
    const producer = new Producer();
    producer.socket = new WebSocket(`ws://127.0.0.1:${server.port("liveview")}/`);
    producer.socket.on("message", (data, isBinary) => {
      const message = isBinary ? {} : JSON.parse(data);
      if (message.type) producer.commands.push(message);
      if (message.method === "ping") producer.send(null, "Client.pong", message.id, message.args);
    });
    await once(producer.socket, "open");
    producer.socket.send(PRODUCER_PASSWORD);
    return producer;
  }

  /** With no `gameId`, it is for the lobby list. */
  send(gameId, name, id, args) {
    const [className, method] = name.split(".");
    this.socket.send(JSON.stringify({ className, method, id, args, gameId, type: "rpcPacket" }));
  }
}
