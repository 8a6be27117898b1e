//! The entry points of `dev.frazil.bridge.Native`, and all of Frazil's unsafe code.
//!
//! Batches cross as the structs of the Arrow C data interface, and requests and replies as JSON.
//! Every entry point runs inside `guard::guard`, so no panic reaches the JVM, and names objects by
//! `handles`, so no stale one reaches freed memory. No thread of ours ever attaches to the JVM.

/// Defines a static native method of `dev.frazil.bridge.Native`, or of the class given after `in`.
macro_rules! entry_point {
    ($name:literal $(in $class:literal)?, |$env:ident $(, $argument:ident: $ty:ty)*| -> $result:ty $body:block) => {
        const _: () = {
            #[unsafe(export_name = concat!("Java_dev_frazil_bridge_", entry_point!(@class $($class)?), "_", $name))]
            extern "system" fn entry<'a>(
                mut env: jni::EnvUnowned<'a>,
                _: jni::objects::JClass<'a>,
                $($argument: $ty),*
            ) -> $result {
                $crate::guard::guard(&mut env, |$env| $body)
            }
        };
    };
    (@class) => { "Native" };
    (@class $class:literal) => { $class };
}

mod allocation;
mod catalog;
mod columns;
mod committer;
mod deletions;
#[cfg(feature = "fail-points")]
mod fail;
#[cfg(test)]
mod fuzz;
mod guard;
mod handles;
mod host;
mod import;
mod logs;
mod maintenance;
mod memory;
mod message;
mod packer;
mod planner;
mod reader;
mod stream;
mod writer;

use jni::objects::JByteArray;

entry_point!("start", |env| -> JByteArray<'a> {
    logs::start();
    frazil_base::interrupt::set_interrupt_check(|| {
        // A waiting thread asks this often, so the records of the I/O threads leave with it.
        logs::forward();
        guard::is_interrupted()
    });
    frazil_io::jvm_callback::set_host(host::ask);
    message::bytes(env, frazil_base::VERSION.as_bytes())
});

entry_point!("close", |_env, handle: i64| -> () {
    handles::close(handle);
    Ok(())
});
