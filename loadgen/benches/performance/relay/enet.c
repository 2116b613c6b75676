// The relay on ENet. A client gives its player number as it connects, and that decides its room.
// The arguments are the address, the milliseconds between flushes (0 for at once) and the players.

#include <enet/enet.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { PLAYERS_MAX = 1000, ROOM_SIZE = 8, IDLE_MILLIS = 10, BUFFER_BYTES = 4 << 20 };
// The most that one call of enet_host_service reads.
enum { DATAGRAMS_PER_SERVICE = 256 };

static ENetPeer *players[PLAYERS_MAX];

// The receivers share one packet.
static void relay(const ENetEvent *event) {
    ENetPeer **room = event->peer->data;
    for (int seat = 0; seat < ROOM_SIZE; seat++) {
        if (room[seat] && room[seat] != event->peer) {
            enet_peer_send(room[seat], 0, event->packet);
        }
    }
    if (event->packet->referenceCount == 0) {
        enet_packet_destroy(event->packet);
    }
}

static void handle_events(ENetHost *host) {
    ENetEvent event;
    while (enet_host_check_events(host, &event) > 0) {
        if (event.type == ENET_EVENT_TYPE_CONNECT && event.data < PLAYERS_MAX) {
            players[event.data] = event.peer;
            event.peer->data = &players[event.data / ROOM_SIZE * ROOM_SIZE];
        } else if (event.type == ENET_EVENT_TYPE_RECEIVE && event.peer->data) {
            relay(&event);
        }
    }
}

// enet_host_service sends the acks of all that it has read. Relaying between its datagrams lets the
// relayed messages leave with those acks.
static int before_datagram(ENetHost *host, ENetEvent *event) {
    (void)event;
    handle_events(host);
    return 0;
}

static void serve(ENetHost *host) {
    enet_uint32 before;
    do {
        before = host->totalReceivedPackets;
        enet_host_service(host, NULL, 0);
    } while (host->totalReceivedPackets - before >= DATAGRAMS_PER_SERVICE);
    handle_events(host);
    enet_host_flush(host);
}

static void await_flush(const ENetHost *host, long interval_nanos) {
    if (interval_nanos == 0) {
        struct pollfd socket = {.fd = host->socket, .events = POLLIN};
        poll(&socket, 1, IDLE_MILLIS);
        return;
    }
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    const struct timespec rest = {0, interval_nanos - now.tv_nsec % interval_nanos};
    nanosleep(&rest, NULL);
}

int main(int count, char *arguments[]) {
    ENetAddress address = {0};
    if (count != 4 || enet_initialize() != 0 || enet_address_set_host_ip(&address, arguments[1]) != 0) {
        return 1;
    }
    ENetHost *host = enet_host_create(&address, (size_t)atol(arguments[3]), 1, 0, 0);
    FILE *ready = host ? fopen("ready", "w") : NULL;
    if (!ready) {
        return 1;
    }
    host->intercept = before_datagram;
    enet_socket_set_option(host->socket, ENET_SOCKOPT_RCVBUF, BUFFER_BYTES);
    enet_socket_set_option(host->socket, ENET_SOCKOPT_SNDBUF, BUFFER_BYTES);
    fprintf(ready, "%s:%d", arguments[1], host->address.port);
    fclose(ready);
    const long interval_nanos = atol(arguments[2]) * 1000000;
    for (;;) {
        await_flush(host, interval_nanos);
        serve(host);
    }
}
