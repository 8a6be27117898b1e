//! Memory that Java fills through a direct `ByteBuffer`, and Arrow then reads.

use std::alloc::{self, Layout};
use std::ptr::NonNull;

use crate::guard::{Failure, Result};

const ALIGNMENT: usize = 64;

/// Zeroed bytes at a fixed address. Rust never holds a reference to them while Java writes:
/// `ArrowBatch` writes only between exports, and drops its views if a consumer keeps an array.
pub(crate) struct Allocation {
    start: NonNull<u8>,
    layout: Layout,
}

// SAFETY: the allocation is plain bytes that this value owns, tied to no thread.
unsafe impl Send for Allocation {}
// SAFETY: through a shared reference Rust only reads the bytes.
unsafe impl Sync for Allocation {}

impl Allocation {
    /// Allocates `size` bytes that start with the content of `old`.
    pub(crate) fn new(size: usize, old: Option<&Self>) -> Result<Self> {
        let layout = Layout::from_size_align(size.max(1), ALIGNMENT).map_err(Failure::internal)?;
        // SAFETY: the size is not zero.
        let start = NonNull::new(unsafe { alloc::alloc_zeroed(layout) });
        let start = start
            .ok_or_else(|| Failure::invalid(format!("cannot allocate {size} bytes for a batch")))?;
        if let Some(old) = old {
            // SAFETY: both allocations are live, distinct, and at least as long as the count.
            unsafe { start.copy_from_nonoverlapping(old.start, old.size().min(size)) };
        }
        Ok(Self { start, layout })
    }

    pub(crate) fn address(&self) -> *mut u8 {
        self.start.as_ptr()
    }

    pub(crate) fn size(&self) -> usize {
        self.layout.size()
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: `new` allocated this pointer with this layout.
        unsafe { alloc::dealloc(self.start.as_ptr(), self.layout) };
    }
}
