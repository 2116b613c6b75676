//! The ring of receive buffers that is registered with io_uring.

use std::alloc::{self, Layout};
use std::io;
use std::ptr::NonNull;

use io_uring::IoUring;
use io_uring::types::BufRingEntry;

/// The kernel wants the ring page-aligned, and pages are at most this large.
const PAGE_BYTES_MAX: usize = 64 * 1024;

/// Receive buffers that the kernel picks from. It must outlive every receive that names its group.
pub struct BufferRing {
    /// The ring's entries, then the buffers.
    memory: NonNull<u8>,
    layout: Layout,
    count: u16,
    buffer_bytes: usize,
    tail: u16,
}

impl BufferRing {
    /// `count` must be a power of two, which the kernel checks.
    pub fn register(
        ring: &IoUring,
        group: u16,
        count: u16,
        buffer_bytes: usize,
    ) -> io::Result<Self> {
        let size = usize::from(count.max(1)) * (size_of::<BufRingEntry>() + buffer_bytes);
        let layout = Layout::from_size_align(size, PAGE_BYTES_MAX).map_err(io::Error::other)?;
        // SAFETY: the layout's size is not zero.
        let memory = NonNull::new(unsafe { alloc::alloc_zeroed(layout) });
        let memory = memory.ok_or(io::ErrorKind::OutOfMemory)?;
        let mut buffers = Self { memory, layout, count, buffer_bytes, tail: 0 };
        // SAFETY: the memory starts with `count` zeroed entries. The kernel touches it only for
        // receives, and the driver ends them all before it drops this.
        unsafe {
            ring.submitter().register_buf_ring_with_flags(
                memory.as_ptr() as u64,
                count,
                group,
                0,
            )?;
        }
        (0..count).for_each(|id| buffers.give_back(id));
        buffers.publish();
        Ok(buffers)
    }

    /// Lends the first `length` bytes of a buffer to `read`, then queues the buffer for reuse.
    ///
    /// # Safety
    ///
    /// `id` and `length` must come from a completion in this group that has not been consumed yet.
    pub unsafe fn consume(&mut self, id: u16, length: usize, read: impl FnOnce(&mut [u8])) {
        assert!(id < self.count && length <= self.buffer_bytes);
        // SAFETY: it is in bounds, and the kernel leaves the buffer alone until it is given back.
        read(unsafe { std::slice::from_raw_parts_mut(self.buffer(id), length) });
        self.give_back(id);
    }

    /// Lets the kernel use the buffers consumed so far.
    pub fn publish(&mut self) {
        // SAFETY: the ring is registered, and `give_back` filled every entry before `tail`.
        unsafe { BufRingEntry::publish_tail(self.memory.as_ptr().cast(), self.tail) }
    }

    fn give_back(&mut self, id: u16) {
        let position = usize::from(self.tail % self.count);
        // SAFETY: it is in bounds, and the kernel reads no entry at or past the published tail.
        // The setters leave alone the field of entry 0 that doubles as that tail.
        let entry = unsafe { &mut *self.memory.as_ptr().cast::<BufRingEntry>().add(position) };
        entry.set_addr(self.buffer(id) as u64);
        entry.set_len(self.buffer_bytes as u32);
        entry.set_bid(id);
        self.tail = self.tail.wrapping_add(1);
    }

    fn buffer(&self, id: u16) -> *mut u8 {
        let entry_bytes = usize::from(self.count) * size_of::<BufRingEntry>();
        self.memory.as_ptr().wrapping_add(entry_bytes + usize::from(id) * self.buffer_bytes)
    }
}

impl Drop for BufferRing {
    fn drop(&mut self) {
        // SAFETY: `register` allocated it with this layout, and the driver has ended every receive
        // that names its group.
        unsafe { alloc::dealloc(self.memory.as_ptr(), self.layout) }
    }
}
