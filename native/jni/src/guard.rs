//! Turns errors and panics into Java exceptions.

use std::any::Any;

use frazil_base::error::{Error, ErrorKind};
use jni::errors::ErrorPolicy;
use jni::strings::JNIString;
use jni::{Env, EnvUnowned, JavaVM, jni_sig, jni_str};

/// An error of the core, or of a call into the JVM.
pub(crate) struct Failure(Error);

pub(crate) type Result<T> = std::result::Result<T, Failure>;

impl Failure {
    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self(Error::new(ErrorKind::InvalidArgument, message))
    }

    pub(crate) fn internal(message: impl std::fmt::Display) -> Self {
        Self(Error::new(ErrorKind::Internal, format!("a defect in Frazil: {message}")))
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.0.fmt(out)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl From<jni::errors::Error> for Failure {
    fn from(error: jni::errors::Error) -> Self {
        Self::internal(error)
    }
}

impl From<arrow_schema::ArrowError> for Failure {
    fn from(error: arrow_schema::ArrowError) -> Self {
        Self(Error::new(ErrorKind::InvalidData, format!("a batch is not valid Arrow: {error}")))
    }
}

/// Runs an entry point. If it fails or panics, an exception is pending and the result is a dummy.
pub(crate) fn guard<'a, T: Default + 'a>(
    env: &mut EnvUnowned<'a>,
    body: impl FnOnce(&mut Env<'a>) -> Result<T>,
) -> T {
    let logged = |env: &mut Env<'a>| {
        let result = body(env);
        crate::logs::forward();
        result
    };
    env.with_env(logged).resolve::<Throw>()
}

struct Throw;

impl<T: Default> ErrorPolicy<T, Failure> for Throw {
    type Captures<'env: 'method, 'method> = ();

    fn on_error<'env: 'method, 'method>(
        env: &mut Env<'env>,
        _: &mut (),
        failure: Failure,
    ) -> jni::errors::Result<T> {
        throw(env, &failure.0);
        Ok(T::default())
    }

    fn on_panic<'env: 'method, 'method>(
        env: &mut Env<'env>,
        _: &mut (),
        panic: Box<dyn Any + Send>,
    ) -> jni::errors::Result<T> {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied());
        throw(env, &Failure::internal(text.unwrap_or("a panic")).0);
        Ok(T::default())
    }
}

fn throw(env: &mut Env, error: &Error) {
    // The JVM's own exception, such as running out of memory, says more.
    if env.exception_check() {
        return;
    }
    let class = match error.kind() {
        ErrorKind::Internal => "dev/frazil/bridge/FrazilException".to_owned(),
        kind => format!("dev/frazil/bridge/FrazilException${kind:?}"),
    };
    // Throwing reports the exception that it made as an error.
    drop(env.throw_new(JNIString::from(class), JNIString::from(error.to_string())));
}

/// Whether the calling thread is a Java thread that has been interrupted. The flag stays set.
pub(crate) fn is_interrupted() -> bool {
    let ask = |env: &mut Env| {
        let signature = jni_sig!("()Ljava/lang/Thread;");
        let thread = env.call_static_method(
            jni_str!("java/lang/Thread"),
            jni_str!("currentThread"),
            signature,
            &[],
        )?;
        env.call_method(thread.l()?, jni_str!("isInterrupted"), jni_sig!("()Z"), &[])?.z()
    };
    (JavaVM::singleton().and_then(|vm| vm.with_local_frame(4, ask))).unwrap_or(false)
}
