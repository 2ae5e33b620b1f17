//! Buffers for large reviews, whose memory goes back to the system as soon as the review is answered.
//!
//! glibc gives a large block a mapping of its own, and unmaps it when it is freed. But each time it does so, it raises
//! the size that counts as large, and keeps later blocks of that size in a pool for each thread. A burst of large
//! reviews would then leave megabytes with every thread. `MALLOC_MMAP_THRESHOLD_` stops that too, but only for someone
//! who sets it before the process starts.

/// glibc never raises its threshold past 32 MiB (`DEFAULT_MMAP_THRESHOLD_MAX` in mallopt(3)).
const ALWAYS_MAPPED: usize = 33 << 20;

/// An empty buffer with room for at least `size` bytes. Spare room costs only address space, because a page becomes
/// resident when it is first written to.
pub fn with_room_for(size: usize) -> String {
    String::with_capacity(size.max(ALWAYS_MAPPED))
}
