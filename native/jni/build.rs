//! Keeps the library mapped after its class loader has gone: thread-local destructors on the JVM's
//! threads still point into it.

fn main() {
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    }
}
