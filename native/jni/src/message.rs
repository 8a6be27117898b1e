//! Requests and replies as Java byte arrays.

use jni::Env;
use jni::objects::{JByteArray, JObjectArray};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::guard::{Failure, Result};

/// Java's `byte[][]`.
pub(crate) type Parts<'a> = JObjectArray<'a, JByteArray<'a>>;

/// A key that `T` lacks is an error, so that one which Java misspells is not taken for absent.
pub(crate) fn request<T: DeserializeOwned>(env: &Env, json: &JByteArray) -> Result<T> {
    parse(&env.convert_byte_array(json)?)
        .map_err(|e| Failure::invalid(format!("a bad request: {e}")))
}

fn parse<T: DeserializeOwned>(json: &[u8]) -> serde_json::Result<T> {
    let (mut json, mut unknown) = (serde_json::Deserializer::from_slice(json), None);
    let request = serde_ignored::deserialize(&mut json, |key| unknown = Some(key.to_string()))?;
    match unknown {
        Some(key) => Err(serde::de::Error::custom(format_args!("`{key}` is unknown"))),
        None => Ok(request),
    }
}

pub(crate) fn reply<'a>(env: &mut Env<'a>, value: impl Serialize) -> Result<JByteArray<'a>> {
    bytes(env, &serde_json::to_vec(&value).map_err(Failure::internal)?)
}

/// A reply, and after it the byte strings that it describes.
pub(crate) fn reply_with_parts<'a>(
    env: &mut Env<'a>,
    value: impl Serialize,
    parts: Vec<Vec<u8>>,
) -> Result<Parts<'a>> {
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

pub(crate) fn byte_arrays<'a>(env: &mut Env<'a>, arrays: &Parts<'a>) -> Result<Vec<Vec<u8>>> {
    let count = arrays.len(env)?;
    let copy = |at| {
        let array = arrays.get_element(env, at)?;
        let bytes = env.convert_byte_array(&array)?;
        env.delete_local_ref(array);
        Ok(bytes)
    };
    (0..count).map(copy).collect()
}

#[cfg(test)]
mod tests {
    use frazil_table::write::WriterSettings;

    #[test]
    fn a_misspelt_optional_key_is_an_error() {
        let json = br#"{"task":0,"attempt":0,"spill-directory":"","writer":2}"#;
        let error = super::parse::<WriterSettings>(json).unwrap_err();
        assert_eq!(error.to_string(), "`writer` is unknown");
    }
}
