//! The memory behind a Java `ArrowBatch`.
//!
//! Java is a producer of the Arrow C data interface: it lays out the buffers and the structs itself.
//! It only needs from here what Java 17 lacks, which is memory outside the heap, the addresses of
//! that, and release callbacks. Nothing here knows a type.

use std::sync::Arc;

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use jni::objects::JByteBuffer;

use crate::allocation::Allocation;
use crate::guard::Failure;
use crate::handles;

/// Numbered buffers. Each exported array holds a share of all of them until it is released.
type Buffers = Vec<Option<Arc<Allocation>>>;

#[derive(Default)]
struct BatchMemory(Arc<Buffers>);

/// # Safety
///
/// The array's `private_data` must be one of the shares that `memoryLend` gave.
unsafe extern "C" fn release_array(array: *mut FFI_ArrowArray) {
    // SAFETY: the consumer passes a live struct. Its children lie in the buffers, which its own share
    // keeps until the last line.
    unsafe {
        for at in 0..(*array).n_children as usize {
            let child = *(*array).children.add(at);
            if let Some(release) = (*child).release {
                release(child);
            }
        }
        (*array).release = None;
        Arc::decrement_strong_count((*array).private_data.cast::<Buffers>());
    }
}

/// A batch's schema owns nothing: its consumer may read it only during the export.
unsafe extern "C" fn release_schema(schema: *mut FFI_ArrowSchema) {
    // SAFETY: the consumer passes a live struct.
    unsafe { (*schema).release = None };
}

entry_point!("releaseCallback", |_env, of_schema: bool| -> i64 {
    let callback = if of_schema { release_schema as *const () } else { release_array as *const () };
    Ok(callback as i64)
});

entry_point!("memoryOpen", |_env| -> i64 { Ok(handles::open(BatchMemory::default())) });

entry_point!("memoryGrow", |env, memory: i64, number: i32, size: i32| -> JByteBuffer<'a> {
    let [number, size] = [number, size].map(|it| usize::try_from(it).map_err(Failure::internal));
    let (number, size) = (number?, size?);
    handles::with(memory, |BatchMemory(buffers): &mut BatchMemory| {
        let buffers = Arc::make_mut(buffers);
        buffers.resize(buffers.len().max(number + 1), None);
        let grown = Arc::new(Allocation::new(size, buffers[number].as_deref())?);
        // SAFETY: the memory stays until this buffer grows again, or the batch's memory is reset or
        // closed. `BatchMemory` replaces or drops its view in each of those cases.
        let view = unsafe { env.new_direct_byte_buffer(grown.address(), size) }?;
        // Only now that nothing can fail does the old view become invalid.
        buffers[number] = Some(grown);
        Ok(view)
    })
});

entry_point!("memoryReset", |_env, memory: i64| -> () {
    handles::with(memory, |memory: &mut BatchMemory| {
        *memory = BatchMemory::default();
        Ok(())
    })
});

// Returns the `private_data` of as many arrays.
entry_point!("memoryLend", |_env, memory: i64, arrays: i32| -> i64 {
    handles::with(memory, |BatchMemory(buffers): &mut BatchMemory| {
        (0..arrays).for_each(|_| std::mem::forget(buffers.clone()));
        Ok(Arc::as_ptr(buffers) as i64)
    })
});

entry_point!("memoryIsLent", |_env, memory: i64| -> bool {
    handles::with(memory, |BatchMemory(buffers): &mut BatchMemory| {
        Ok(Arc::strong_count(buffers) > 1)
    })
});

entry_point!("releaseArray", |_env, array: i64| -> () {
    if array != 0 {
        // SAFETY: the caller passes a producer's struct, which is left marked as released.
        drop(unsafe { FFI_ArrowArray::from_raw(array as *mut _) });
    }
    Ok(())
});

entry_point!("address", |env, buffer: JByteBuffer<'a>| -> i64 {
    Ok(env.get_direct_buffer_address(&buffer)? as i64)
});

entry_point!("view", |env, address: i64, size: i32| -> JByteBuffer<'a> {
    let size = usize::try_from(size).map_err(Failure::internal)?;
    // SAFETY: `ArrowStruct` takes both from an exported array, and only reads the view, before it
    // releases that array.
    Ok(unsafe { env.new_direct_byte_buffer(address as *mut u8, size) }?)
});
