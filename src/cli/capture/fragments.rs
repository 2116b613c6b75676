//! Puts IP fragments together, and remembers the datagrams that stay incomplete.

use std::collections::HashMap;
use std::net::IpAddr;

use etherparse::defrag::IpDefragBuf;
use etherparse::{IpFragOffset, IpNumber};

use super::Interface;

#[derive(Clone, Copy)]
pub struct Fragment {
    pub id: u32,
    pub offset: IpFragOffset,
    pub has_more: bool,
}

type Flow = (Interface, [IpAddr; 2]);

#[derive(Default)]
pub struct Reassembly {
    /// Each datagram, with the frame number of its first fragment. Complete ones are kept, so that
    /// a fragment captured twice does not start a new datagram.
    datagrams: HashMap<(Flow, u32), (u64, IpDefragBuf)>,
}

impl Reassembly {
    /// Adds a fragment, and returns the datagram if it is now complete.
    pub fn add(
        &mut self,
        frame: u64,
        flow: Flow,
        fragment: Fragment,
        bytes: &[u8],
    ) -> Option<&[u8]> {
        let empty = || (frame, IpDefragBuf::new(IpNumber::UDP, Vec::new(), Vec::new()));
        let entry = self.datagrams.entry((flow, fragment.id)).or_insert_with(empty);
        if entry.1.is_complete() {
            let known = entry.1.data().get(fragment.offset.byte_offset().into()..);
            if known.is_some_and(|known| known.starts_with(bytes)) {
                return None;
            }
            *entry = empty();
        }
        entry.1.add(fragment.offset, fragment.has_more, bytes).ok()?;
        entry.1.is_complete().then(|| &entry.1.data()[..])
    }

    /// The first frame number and the hosts of each incomplete datagram, in the capture's order.
    pub fn unfinished(self) -> Vec<(u64, [IpAddr; 2])> {
        let open = self.datagrams.into_iter().filter(|(_, (_, buffer))| !buffer.is_complete());
        let mut open = Vec::from_iter(open.map(|(((_, hosts), _), (frame, _))| (frame, hosts)));
        open.sort_unstable();
        open
    }
}
