//! Requests and replies as Java byte arrays.

use jni::Env;
use jni::objects::{JByteArray, JObjectArray};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::guard::{Failure, Result};

pub(crate) fn request<T: DeserializeOwned>(env: &Env, json: &JByteArray) -> Result<T> {
    serde_json::from_slice(&env.convert_byte_array(json)?)
        .map_err(|e| Failure::invalid(format!("a bad request: {e}")))
}

pub(crate) fn reply<'a>(env: &mut Env<'a>, value: impl Serialize) -> Result<JByteArray<'a>> {
    bytes(env, &serde_json::to_vec(&value).map_err(Failure::internal)?)
}

/// A reply, and after it the byte strings that it describes.
pub(crate) fn reply_with_parts<'a>(
    env: &mut Env<'a>,
    value: impl Serialize,
    parts: Vec<Vec<u8>>,
) -> Result<JObjectArray<'a, JByteArray<'a>>> {
    let first = reply(env, value)?;
    let arrays = JObjectArray::<JByteArray>::new(env, parts.len() + 1, &first)?;
    for (at, part) in (1..).zip(parts) {
        let part = bytes(env, &part)?;
        arrays.set_element(env, at, &part)?;
        env.delete_local_ref(part);
    }
    Ok(arrays)
}

pub(crate) fn bytes<'a>(env: &mut Env<'a>, bytes: &[u8]) -> Result<JByteArray<'a>> {
    Ok(env.byte_array_from_slice(bytes)?)
}

pub(crate) fn byte_arrays<'a>(
    env: &mut Env<'a>,
    arrays: &JObjectArray<'a, JByteArray<'a>>,
) -> Result<Vec<Vec<u8>>> {
    let count = arrays.len(env)?;
    let copy = |at| {
        let array = arrays.get_element(env, at)?;
        let bytes = env.convert_byte_array(&array)?;
        env.delete_local_ref(array);
        Ok(bytes)
    };
    (0..count).map(copy).collect()
}
