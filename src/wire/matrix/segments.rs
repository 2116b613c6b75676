//! Undoes segmentation offload. With GSO or GRO, a capture shows a run of datagrams as one.

use super::datagram::Datagram;
use super::packet::{DATAGRAM_BYTES_MAX, ID_BYTES};

/// Splits a captured UDP payload into its datagrams. Usually it is just one.
///
/// A capture does not record the segment size. But all datagrams of a run except the last have that
/// size, and each starts with the socket ID and holds whole packets.
pub fn split_segments(payload: &[u8]) -> impl Iterator<Item = &[u8]> {
    let id = payload.get(..ID_BYTES).unwrap_or_default();
    let is_datagram = |bytes: &[u8]| {
        bytes.starts_with(id)
            && match Datagram::parse(bytes) {
                Ok(Datagram::Game { mut packets, .. }) => packets.all(|packet| packet.is_ok()),
                _ => false,
            }
    };
    let fits =
        |&size: &usize| payload[size..].starts_with(id) && payload.chunks(size).all(is_datagram);
    let size = (ID_BYTES..payload.len().min(DATAGRAM_BYTES_MAX + 1)).find(fits);
    payload.chunks(size.unwrap_or(usize::MAX))
}
