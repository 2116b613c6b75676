/* One rated round of rock, paper, scissors, from C. docs/client.md says how to build it. */

#include <stdio.h>
#include <stdlib.h>
#include <threads.h>

#include "muster.h"

static void report(MusterClient *client, uint8_t team, uint8_t mine, uint8_t theirs) {
    uint8_t winner = theirs == (mine + 1) % 3 ? 1 - team : team;
    if (theirs == mine) {
        muster_report_draw(client);
    } else {
        muster_report_ranking(client, &winner, 1);
    }
}

int main(int argc, char **argv) {
    if (argc != 5) {
        fprintf(stderr, "usage: %s HOST:PORT FINGERPRINT TOKEN 0|1|2\n", argv[0]);
        return 2;
    }
    const MusterOptions options = {.servers = argv[1], .certificate = argv[2], .token = argv[3]};
    const uint8_t mine = (uint8_t)atoi(argv[4]);
    MusterClient *client = muster_connect(&options);
    muster_join_queue(client, "duel");

    uint8_t team = 0;
    for (;;) {
        MusterEvent event;
        while (muster_poll(client, &event)) {
            switch (event.kind) {
            case MUSTER_KIND_READY_CHECK:
                muster_accept_match(client);
                break;
            case MUSTER_KIND_MATCH:
                team = event.team;
                break;
            case MUSTER_KIND_JOINED:
                muster_send(client, MUSTER_TO_EVERYONE, 0, true, &mine, 1);
                break;
            case MUSTER_KIND_MESSAGE:
                if (event.length == 1) report(client, team, mine, event.data[0]);
                break;
            case MUSTER_KIND_RECEIPT:
                muster_close(client);
                break;
            case MUSTER_KIND_REFUSED:
            case MUSTER_KIND_DISCONNECTED:
                fprintf(stderr, "%s\n", event.text);
                break;
            case MUSTER_KIND_CLOSED: {
                const bool has_failed = event.text[0] != '\0';
                if (has_failed) fprintf(stderr, "%s\n", event.text);
                muster_free(client);
                return has_failed;
            }
            default:
                break;
            }
        }
        /* A real game draws a frame here. */
        thrd_sleep(&(struct timespec){.tv_nsec = 16000000}, NULL);
    }
}
