//! Memory that is shared with the kernel: a mapping, and an AF_XDP ring inside one.

use std::marker::PhantomData;
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicU32, Ordering};

use rustix::io::Result;
use rustix::mm::{MapFlags, ProtFlags, mmap, mmap_anonymous, munmap};
use rustix::net::xdp::XdpRingOffset;

/// The entries in each ring. It is a power of two.
pub const RING_ENTRIES: u32 = 1024;
const READ_WRITE: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);

pub struct Mapping {
    pub start: *mut u8,
    bytes: usize,
}

// SAFETY: it owns its memory, which is tied to no thread.
unsafe impl Send for Mapping {}

impl Mapping {
    pub fn anonymous(bytes: usize) -> Result<Self> {
        // SAFETY: the kernel chooses the address, so no memory in use is replaced.
        let start =
            unsafe { mmap_anonymous(std::ptr::null_mut(), bytes, READ_WRITE, MapFlags::PRIVATE) }?;
        Ok(Self { start: start.cast(), bytes })
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: nothing borrows from it now. The kernel keeps its own hold on pages that it uses.
        let _ = unsafe { munmap(self.start.cast(), self.bytes) };
    }
}

/// A queue with one producer and one consumer, one of which is the kernel. Positions wrap.
pub struct Ring<T> {
    mapping: Mapping,
    offsets: XdpRingOffset,
    /// Our own position. As producer, it runs ahead of the shared one until `publish`.
    position: u32,
    entries: PhantomData<T>,
}

impl<T: Copy> Ring<T> {
    /// # Safety
    ///
    /// `page` and `offsets` must be the kernel's for one of the socket's rings, which must have
    /// `RING_ENTRIES` entries of type `T`.
    pub unsafe fn map(socket: impl AsFd, page: u64, offsets: XdpRingOffset) -> Result<Self> {
        let bytes = offsets.desc as usize + RING_ENTRIES as usize * size_of::<T>();
        let flags = MapFlags::SHARED | MapFlags::POPULATE;
        // SAFETY: the kernel chooses the address, so no memory in use is replaced.
        let start = unsafe { mmap(std::ptr::null_mut(), bytes, READ_WRITE, flags, socket, page) }?;
        let mapping = Mapping { start: start.cast(), bytes };
        Ok(Self { mapping, offsets, position: 0, entries: PhantomData })
    }

    fn shared_position(&self, offset: u64) -> &AtomicU32 {
        // SAFETY: the kernel keeps an aligned `u32` at this offset, and accesses it atomically.
        unsafe { AtomicU32::from_ptr(self.mapping.start.add(offset as usize).cast()) }
    }

    /// Returns the entry at our position, and moves past it.
    fn advance(&mut self) -> *mut T {
        let index = (self.position % RING_ENTRIES) as usize;
        self.position = self.position.wrapping_add(1);
        self.mapping.start.wrapping_add(self.offsets.desc as usize).cast::<T>().wrapping_add(index)
    }

    /// # Safety
    ///
    /// We must be the producer, and `backlog` must be below `RING_ENTRIES`.
    pub unsafe fn push(&mut self, entry: T) {
        // SAFETY: the entry is inside the mapping, and the kernel is done with it.
        unsafe { self.advance().write(entry) };
    }

    /// Lets the kernel see what was pushed.
    pub fn publish(&self) {
        self.shared_position(self.offsets.producer).store(self.position, Ordering::Release);
    }

    /// How many pushed entries the kernel has yet to take.
    pub fn backlog(&self) -> u32 {
        let consumer = self.shared_position(self.offsets.consumer).load(Ordering::Acquire);
        self.position.wrapping_sub(consumer)
    }

    /// Takes all that the kernel has produced.
    pub fn drain(&mut self, mut take: impl FnMut(T)) {
        let end = self.shared_position(self.offsets.producer).load(Ordering::Acquire);
        while self.position != end {
            // SAFETY: the entry is inside the mapping. The kernel has written it, and leaves it
            // alone until the store below.
            take(unsafe { self.advance().read() });
        }
        self.shared_position(self.offsets.consumer).store(end, Ordering::Release);
    }
}
