//! A classic BPF program that makes the kernel deliver each datagram to the shard that owns its
//! connection.

use libc::{BPF_A, BPF_ABS, BPF_ALU, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_MOD, BPF_RET, BPF_W};

/// A datagram's key is its first big-endian word, and its shard is the key modulo the number of
/// shards. If that word is zero and the second is `tag`, the key is the word at `tagged_offset`.
/// With no key, the kernel picks a shard by the sender's address. One too short to tell goes to shard 0.
#[derive(Clone, Copy, Debug)]
pub struct Steering {
    pub tag: [u8; 4],
    pub tagged_offset: u32,
}

impl Steering {
    pub(super) fn program(self, shard_count: usize) -> [libc::sock_filter; 8] {
        let step = |code: u32, k, jt, jf| libc::sock_filter { code: code as u16, jt, jf, k };
        let load = |offset| step(BPF_LD | BPF_W | BPF_ABS, offset, 0, 0);
        let skip_unless = |value, count| step(BPF_JMP | BPF_JEQ | BPF_K, value, 0, count);
        [
            load(0),
            skip_unless(0, 3),
            load(4),
            skip_unless(u32::from_be_bytes(self.tag), 3),
            load(self.tagged_offset),
            step(BPF_ALU | BPF_MOD | BPF_K, shard_count as u32, 0, 0),
            step(BPF_RET | BPF_A, 0, 0, 0),
            // An index outside the group selects the kernel's own hash.
            step(BPF_RET | BPF_K, u32::MAX, 0, 0),
        ]
    }
}
