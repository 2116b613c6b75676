/* Muster's client, for C and for engines that call C. docs/client.md describes it.
 * It is generated from c.rs: UPDATE_HEADER=1 cargo test --package muster-client
 *
 * One thread may use a client at a time. Strings are UTF-8, and end in a zero byte.
 * No call blocks or keeps a pointer, and a call on a null client does nothing. */

#ifndef MUSTER_H
#define MUSTER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The other players.
#define MUSTER_TO_EVERYONE 0

// The other players of the team `target`.
#define MUSTER_TO_TEAM 1

// The player in the seat `target`.
#define MUSTER_TO_SEAT 2

// Each kind's comment says which fields of the event it sets, apart from `json`.
enum MusterKind
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // `text` is the name of the Angen message.
  MUSTER_KIND_OTHER,
  // `text` is a token for the next login.
  MUSTER_KIND_LOGGED_IN,
  // `text` is the reason. The client will try again.
  MUSTER_KIND_DISCONNECTED,
  // `text` is the reason, or empty after a clean `muster_close`. It is the last event.
  MUSTER_KIND_CLOSED,
  // `text` is the reason.
  MUSTER_KIND_REFUSED,
  // `text` is the operator's message.
  MUSTER_KIND_NOTICE,
  // `text` is the party's id.
  MUSTER_KIND_INVITED,
  // `text` is the party's id.
  MUSTER_KIND_PARTY,
  // `number` is the seconds left to answer.
  MUSTER_KIND_READY_CHECK,
  MUSTER_KIND_MATCH_CANCELLED,
  // `text` is the reason.
  MUSTER_KIND_QUEUE_LEFT,
  // `seat` and `team` are the player's, `number` counts the seats, and `text` is the map.
  MUSTER_KIND_MATCH,
  // As for a match, but `text` is the server's address. The ticket is in `json`.
  MUSTER_KIND_HOSTED_MATCH,
  // `seat`, `team`, and the name in `text`.
  MUSTER_KIND_JOINED,
  // `seat`. `number` is 1 if the player has dropped, and may return.
  MUSTER_KIND_LEFT,
  MUSTER_KIND_STARTED,
  // The sender's `seat`, `data` and `length`. `number` is 1 if it came reliably. `json` is empty.
  MUSTER_KIND_MESSAGE,
  MUSTER_KIND_ROOM_INTERRUPTED,
  // `number` is the seconds left.
  MUSTER_KIND_ROOM_STOPPING,
  MUSTER_KIND_ROOM_CLOSED,
  // `number` is 0 for refused, 1 for claimed, 2 for decided and 3 for disputed.
  MUSTER_KIND_RECEIPT,
  // `text` is the result's state.
  MUSTER_KIND_RESULT,
  // `text` is the ladder's name.
  MUSTER_KIND_LADDER,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum MusterKind MusterKind;
#else
typedef uint32_t MusterKind;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// One player's connections to Muster.
typedef struct MusterClient MusterClient;

// Zero it, and then set `servers`, and either `token` or `name` and `password`.
typedef struct MusterOptions {
  // Angen's "host:port". For a cluster, give each node's with commas between.
  const char *servers;
  const char *token;
  const char *name;
  const char *password;
  // If it is set, the account is made unless it exists.
  const char *email;
  // The only certificate to believe, in PEM or as its SHA-256. Null trusts the system's authorities.
  const char *certificate;
  const char *user_agent;
  // Leaves connections to rooms unsealed.
  bool is_plain;
  // The player has accepted the operator's terms of use, if there are any.
  bool accepts_terms;
} MusterOptions;

// Its pointers are never null, and last until the client's next `muster_poll` or `muster_free`.
typedef struct MusterEvent {
  MusterKind kind;
  uint8_t seat;
  uint8_t team;
  uint32_t number;
  const uint8_t *data;
  size_t length;
  const char *text;
  // The whole event, as a JSON object.
  const char *json;
} MusterEvent;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Begins to connect and log in. It never returns null: wrong options give a closed event.
struct MusterClient *muster_connect(const struct MusterOptions *options);

// Frees a client. To log out first, call `muster_close` and poll until the closed event.
void muster_free(struct MusterClient *client);

// Fills in the next event, or returns false. Call it until then, at least ten times a second.
bool muster_poll(struct MusterClient *client, struct MusterEvent *event);

// Sends now what would wait for the next `muster_poll`.
void muster_flush(struct MusterClient *client);

// Leaves the room and logs out. Keep polling until the closed event, or a report may be lost.
void muster_close(struct MusterClient *client);

// Starts a party, with this player as its leader.
void muster_create_party(struct MusterClient *client);

// Leaves the party.
void muster_leave_party(struct MusterClient *client);

// Stops waiting in every queue.
void muster_leave_queues(struct MusterClient *client);

// Accepts a ready check.
void muster_accept_match(struct MusterClient *client);

// Declines a ready check, which leaves every queue and may cost a penalty.
void muster_decline_match(struct MusterClient *client);

// Leaves the room, once the report and every reliable message have arrived.
void muster_leave_room(struct MusterClient *client);

// Invites the player with this name to the party.
void muster_invite(struct MusterClient *client, const char *name);

// Joins a party that has invited the player.
void muster_accept_invitation(struct MusterClient *client, const char *party_id);

// Declines an invitation.
void muster_decline_invitation(struct MusterClient *client, const char *party_id);

// Waits for a match in the queue with this name, with the party if the player leads one.
void muster_join_queue(struct MusterClient *client, const char *queue);

// Asks for `count` rows of a ladder, from the rank `start`.
void muster_get_ladder(struct MusterClient *client,
                       const char *name,
                       uint32_t start,
                       uint32_t count);

// Sends any other command of Angen, with its fields as a JSON object.
void muster_request(struct MusterClient *client, const char *name, const char *json);

// Sends a message to `MUSTER_TO_EVERYONE`, a team or a seat. It fails unless the player is in the room.
bool muster_send(struct MusterClient *client,
                 uint8_t to,
                 uint8_t target,
                 bool is_reliable,
                 const uint8_t *data,
                 size_t length);

// Reports the winning team, and then any further places in order.
void muster_report_ranking(struct MusterClient *client, const uint8_t *teams, size_t count);

// Reports a draw.
void muster_report_draw(struct MusterClient *client);

// Reports that the match should not count.
void muster_report_no_contest(struct MusterClient *client);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* MUSTER_H */
