//! An AF_XDP socket that only sends: its frames, its rings and its queue.

use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::net::xdp::{
    SocketAddrXdp, SocketAddrXdpFlags, XDP_PGOFF_TX_RING, XDP_UMEM_PGOFF_COMPLETION_RING,
    XDP_UMEM_PGOFF_FILL_RING, XdpOptionsFlags, XdpUmemReg, XdpUmemRegFlags,
};
use rustix::net::{AddressFamily, SendFlags, SocketFlags, SocketType, sockopt};

use super::error::XdpError;
use super::frame::FRAME_BYTES;
use super::ring::{Mapping, RING_ENTRIES, Ring};
use crate::sockets::UDP_BUFFER_BYTES;

/// As many frames as a ring has entries, so that no ring can overflow.
const RING_BYTES: usize = RING_ENTRIES as usize * FRAME_BYTES;
/// The first half is for sending, and the second is for the fill ring.
const MEMORY_BYTES: usize = 2 * RING_BYTES;
/// The locked memory that one shard's socket needs.
pub const XDP_LOCKED_KIB_PER_SHARD: usize = MEMORY_BYTES / 1024;
/// The kernel frees a closed socket's queue and memory in the background, which a restart must
/// wait for.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(2);

pub fn create() -> Result<OwnedFd, XdpError> {
    rustix::net::socket_with(AddressFamily::XDP, SocketType::RAW, SocketFlags::CLOEXEC, None)
        .map_err(|error| match error {
            Errno::PERM | Errno::ACCESS => XdpError::NotPermitted(error.into()),
            _ => XdpError::Unsupported(error.into()),
        })
}

pub struct UnboundSocket(XdpSocket);

impl UnboundSocket {
    pub fn new() -> Result<Self, XdpError> {
        let socket = create()?;
        let memory = Mapping::anonymous(MEMORY_BYTES);
        let memory = memory.map_err(|error| XdpError::LockedMemory(error.into()))?;
        Self::with_memory(socket, memory).map_err(|error| match error {
            Errno::NOBUFS | Errno::NOMEM => XdpError::LockedMemory(error.into()),
            _ => XdpError::Unsupported(error.into()),
        })
    }

    fn with_memory(socket: OwnedFd, memory: Mapping) -> Result<Self, Errno> {
        let registration = XdpUmemReg {
            addr: memory.start as u64,
            len: MEMORY_BYTES as u64,
            chunk_size: FRAME_BYTES as u32,
            headroom: 0,
            flags: XdpUmemRegFlags::empty(),
            tx_metadata_len: 0,
        };
        sockopt::set_xdp_umem_reg(&socket, registration)?;
        sockopt::set_xdp_umem_fill_ring_size(&socket, RING_ENTRIES)?;
        sockopt::set_xdp_umem_completion_ring_size(&socket, RING_ENTRIES)?;
        sockopt::set_xdp_tx_ring_size(&socket, RING_ENTRIES)?;
        // In copy mode, the copies count against this until the device has sent them.
        sockopt::set_socket_send_buffer_size(&socket, UDP_BUFFER_BYTES)?;
        let offsets = sockopt::xdp_mmap_offsets(&socket)?;
        // SAFETY: each page goes with its own offsets, and the types are the kernel's.
        let (mut fill, completions, transmit) = unsafe {
            (
                Ring::<u64>::map(&socket, XDP_UMEM_PGOFF_FILL_RING, offsets.fr)?,
                Ring::map(&socket, XDP_UMEM_PGOFF_COMPLETION_RING, offsets.cr)?,
                Ring::map(&socket, XDP_PGOFF_TX_RING, offsets.tx)?,
            )
        };
        // A zero-copy driver also receives into this memory on that queue, and would drop all that
        // arrives if it had no frames. It copies each packet to the kernel and reuses the frame.
        for offset in (RING_BYTES..MEMORY_BYTES).step_by(FRAME_BYTES) {
            // SAFETY: we produce for this ring, and push as many entries as it has.
            unsafe { fill.push(offset as u64) };
        }
        fill.publish();
        let free_frames = (0..RING_BYTES as u64).step_by(FRAME_BYTES).collect();
        let is_zero_copy = false;
        Ok(Self(XdpSocket { socket, memory, transmit, completions, free_frames, is_zero_copy }))
    }

    fn bind(self, address: &SocketAddrXdp) -> Result<XdpSocket, XdpError> {
        let Self(mut bound) = self;
        let refusal = |error| match error {
            Errno::BUSY => XdpError::QueueTaken(address.queue_id()),
            _ => XdpError::Bind(address.queue_id(), error.into()),
        };
        rustix::net::bind(&bound.socket, address).map_err(refusal)?;
        let options = sockopt::xdp_options(&bound.socket).map_err(refusal)?;
        bound.is_zero_copy = options.contains(XdpOptionsFlags::XDP_OPTIONS_ZEROCOPY);
        Ok(bound)
    }
}

pub struct XdpSocket {
    socket: OwnedFd,
    memory: Mapping,
    transmit: Ring<libc::xdp_desc>,
    completions: Ring<u64>,
    /// Offsets into `memory`. The last one freed is used first, since it is still in the cache.
    free_frames: Vec<u64>,
    pub is_zero_copy: bool,
}

impl XdpSocket {
    /// Uses zero-copy mode if the driver can send in it, and otherwise copy mode.
    pub fn open(interface: u32, queue: u32) -> Result<Self, XdpError> {
        let open = |mode| {
            let flags = SocketAddrXdpFlags::XDP_USE_NEED_WAKEUP | mode;
            Self::open_when_released(&SocketAddrXdp::new(flags, interface, queue))
        };
        let socket = open(SocketAddrXdpFlags::empty())?;
        // Some drivers bind in zero-copy mode, but refuse to send without an XDP program.
        if socket.is_zero_copy && socket.wake().is_err() {
            drop(socket);
            return open(SocketAddrXdpFlags::XDP_COPY);
        }
        Ok(socket)
    }

    fn open_when_released(address: &SocketAddrXdp) -> Result<Self, XdpError> {
        let deadline = Instant::now() + RELEASE_TIMEOUT;
        loop {
            match UnboundSocket::new().and_then(|socket| socket.bind(address)) {
                Err(XdpError::QueueTaken(_) | XdpError::LockedMemory(_))
                    if Instant::now() < deadline =>
                {
                    std::thread::sleep(Duration::from_millis(50));
                }
                outcome => return outcome,
            }
        }
    }

    /// Takes back the frames that the kernel has sent.
    pub fn reclaim(&mut self) {
        self.completions.drain(|frame| self.free_frames.push(frame));
    }

    /// Queues the frame that `write` fills and measures. Returns false if no frame is free.
    pub fn push(&mut self, write: impl FnOnce(&mut [u8; FRAME_BYTES]) -> usize) -> bool {
        if self.backlog() == RING_ENTRIES {
            return false;
        }
        let Some(addr) = self.free_frames.pop() else { return false };
        // SAFETY: a free frame lies inside `memory`, and the kernel is not using it.
        let len = write(unsafe { &mut *self.memory.start.add(addr as usize).cast() }) as u32;
        // SAFETY: we produce for this ring, and it has room.
        unsafe { self.transmit.push(libc::xdp_desc { addr, len, options: 0 }) };
        true
    }

    /// How many queued frames the kernel has yet to take.
    pub fn backlog(&self) -> u32 {
        self.transmit.backlog()
    }

    /// Tells the kernel to send. In copy mode it sends a few dozen frames before this returns.
    pub fn wake(&self) -> Result<(), Errno> {
        self.transmit.publish();
        rustix::net::send(&self.socket, &[], SendFlags::DONTWAIT).map(drop)
    }
}
