//! Debezium's placeholder for an unchanged large (TOAST) value, which PostgreSQL does not log.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};
use md5::{Digest, Md5};

use crate::records::{Json, Members, hexadecimal, scalar};
use frazil_base::error::{Result, bail};

const DEFAULT: &str = "__debezium_unavailable_value";

/// The forms that the placeholder takes in columns of each type.
pub(crate) struct Placeholder {
    bytes: Vec<u8>,
    /// As a string, a UUID, an hstore in JSON, and a binary in each `binary.handling.mode`.
    texts: Vec<String>,
}

impl Placeholder {
    /// `setting` is the value of Debezium's `unavailable.value.placeholder`, if that is set.
    pub(crate) fn new(setting: Option<&str>) -> Result<Self> {
        let setting = setting.unwrap_or(DEFAULT);
        let bytes = match setting.strip_prefix("hex:") {
            Some(digits) => hexadecimal(digits.as_bytes()).unwrap_or_default(),
            None => setting.into(),
        };
        if bytes.is_empty() {
            bail!(
                InvalidArgument,
                "the placeholder for unchanged values must be a text, or `hex:` and pairs of hexadecimal digits; not '{setting}'"
            );
        }
        let text = String::from_utf8_lossy(&bytes).into_owned();
        let texts = vec![
            uuid::Builder::from_md5_bytes(Md5::digest(&bytes).into()).into_uuid().to_string(),
            serde_json::json!({ &text: &text }).to_string(),
            STANDARD.encode(&bytes),
            URL_SAFE.encode(&bytes),
            bytes.iter().map(|byte| format!("{byte:02x}")).collect(),
            text,
        ];
        Ok(Self { bytes, texts })
    }

    /// Takes the columns that hold the placeholder out of a row, and returns their names.
    pub(crate) fn take_from<'a>(&self, row: &mut Members<'a>) -> Vec<Cow<'a, str>> {
        row.0.extract_if(.., |(_, value)| self.stands_in(*value)).map(|(name, _)| name).collect()
    }

    fn stands_in(&self, value: Json) -> bool {
        // No form of the placeholder is longer than this, so large values need no parsing.
        if value.raw().len() > 64 * self.bytes.len() + 128 {
            return false;
        }
        match value.raw().as_bytes()[0] {
            b'"' => self.is_text(value),
            // An hstore as a map, or a geometry.
            b'{' => value.object().is_ok_and(|it| it.0.iter().any(|(_, part)| self.is_text(*part))),
            b'[' => value.array().is_ok_and(|elements| {
                let is_byte = |(element, byte): (&Json, &u8)| is_number(*element, *byte as i8);
                matches!(elements[..], [only] if self.is_text(only))
                    || (elements.len() == self.bytes.len()
                        && elements.iter().zip(&self.bytes).all(is_byte))
            }),
            _ => false,
        }
    }

    fn is_text(&self, value: Json) -> bool {
        let is_known = |text: &str| self.texts.iter().any(|known| known == text);
        value.is_string() && value.string().is_ok_and(|text| is_known(&text))
    }
}

/// Whether a list's element encodes this byte of the placeholder. In a list of numbers, times or
/// decimals, each byte becomes one element. The scale of a Base64 decimal is only in the schema
/// part, so every scale is tried.
fn is_number(element: Json, byte: i8) -> bool {
    let element = element.object().ok().and_then(|parts| parts.get("value")).unwrap_or(element);
    let is_scaled = |digits| (0..36).any(|scale| i128::from(byte) * 10_i128.pow(scale) == digits);
    scalar::float(element).is_ok_and(|number: f64| number == f64::from(byte))
        || (element.is_string() && scalar::unscaled(element).is_ok_and(is_scaled))
}
