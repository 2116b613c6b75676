// One rated round of rock, paper, scissors. docs/first-game.md explains it.

/** @typedef {{ websocket_url: string, ticket: string, team: number }} Seat */

// The first bytes of a room's messages, from docs/rooms.md.
const [RELIABLE, EVERYONE, REPORT, JOINED, RECEIPT] = [2, 0x00, 0x03, 0x80, 0x83];
const [RANKING, DRAW, RETRY] = [0, 1, 4];

/** @param {string} text */
const say = (text) => document.querySelector("pre")?.append(`${text}\n`);

document.addEventListener("submit", (event) => {
  event.preventDefault();
  const form = new FormData(document.forms[0], event.submitter);
  const [server, name, password] = ["server", "name", "password"].map((key) => `${form.get(key)}`);
  queue(server, name, password, Number(form.get("hand")));
});

/**
 * @param {string} server
 * @param {string} name
 * @param {string} password
 * @param {number} hand
 */
function queue(server, name, password, hand) {
  const lobby = new WebSocket(new URL("/ws", server));
  /** @type {(name: string, command?: object) => void} */
  const send = (name, command = {}) => lobby.send(JSON.stringify({ name, command }));
  const user_agent = "rock-paper-scissors";
  let matchId = "";
  lobby.onerror = () => say("The server is out of reach.");
  lobby.onopen = () => {
    send("account/register", { name, password, email: `${name}@example.org` });
    send("auth/get_token", { name, password, user_agent });
  };
  lobby.onmessage = ({ data }) => {
    const { name: kind, message } = JSON.parse(data);
    switch (kind) {
      case "auth/token":
        return send("auth/login", { token: message.token.identifier_code, user_agent });
      case "auth/logged_in":
        // A page that was reloaded in a match goes back to it. Otherwise this fails, and it queues.
        return send("matchmaking/rejoin");
      case "matchmaking/match_found":
        return send("matchmaking/accept");
      case "lobby/joined":
        matchId = message.lobby.match_id;
        return play(server, message.lobby.host_data.room, hand);
      case "rating/result":
        if (message.result.match_id !== matchId || message.result.state !== "settled") return;
        for (const { user, rating_after } of message.result.players)
          say(`${user.name}: ${Math.round(rating_after)}`);
        return send("connections/disconnect");
      case "system/failure":
        if (message.command !== "matchmaking/rejoin") return say(message.reason);
        say("Waiting for an opponent.");
        return send("matchmaking/join_queue", { queue_id: "duel" });
      case "system/error":
        return say(message.reason);
    }
  };
}

/**
 * @param {string} server
 * @param {Seat} seat
 * @param {number} mine
 */
function play(server, { websocket_url, ticket, team }, mine) {
  const room = new WebSocket(new URL(websocket_url, server));
  /** @param {number[]} bytes */
  const send = (...bytes) => room.send(Uint8Array.of(RELIABLE, ...bytes));
  let report = [DRAW];
  room.binaryType = "arraybuffer";
  room.onopen = () => room.send(ticket);
  room.onmessage = ({ data }) => {
    const [, kind, second, theirs] = new Uint8Array(data);
    if (kind === JOINED) {
      // It is sent at each arrival, so that a player who returns has it too.
      send(EVERYONE, 0, mine);
    } else if (kind === EVERYONE) {
      if (theirs !== mine) report = [RANKING, theirs === (mine + 1) % 3 ? 1 - team : team];
      send(REPORT, ...report);
    } else if (kind === RECEIPT && second === RETRY) {
      setTimeout(send, 500, REPORT, ...report);
    } else if (kind === RECEIPT) {
      room.close();
    }
  };
}
