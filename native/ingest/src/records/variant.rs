//! Encodes JSON as a variant. A number keeps its digits wherever a variant has a type for them.

use parquet_variant::{
    ObjectFieldBuilder, Variant, VariantBuilder, VariantBuilderExt, VariantDecimal4,
    VariantDecimal8, VariantDecimal16,
};

use super::json::Json;
use super::scalar;
use super::scanner::Scanner;
use frazil_base::error::{Result, err};

/// The variant's metadata and value.
pub(super) fn encode(value: Json) -> Result<(Vec<u8>, Vec<u8>)> {
    let mut builder = VariantBuilder::new().with_validate_unique_fields(true);
    append(&mut Scanner::new(value.raw()), &mut builder)?;
    Ok(builder.finish())
}

fn append(scanner: &mut Scanner, builder: &mut impl VariantBuilderExt) -> Result<()> {
    let invalid = |error| err!(InvalidData, "the value is no variant: {error}");
    match scanner.peek() {
        b'{' => {
            let mut object = builder.try_new_object().map_err(invalid)?;
            let mut names = foldhash::HashSet::default();
            scanner.each(|scanner| {
                let name = scanner.name()?;
                if !names.insert(name.clone()) {
                    return Err(err!(InvalidData, "an object has the member `{name}` twice"));
                }
                append(scanner, &mut ObjectFieldBuilder::new(&name, &mut object))
            })?;
            object.finish();
        }
        b'[' => {
            let mut list = builder.try_new_list().map_err(invalid)?;
            scanner.each(|scanner| append(scanner, &mut list))?;
            list.finish();
        }
        first => {
            let value = scanner.value()?;
            match first {
                b'"' => builder.append_value(&*value.string()?),
                b'n' => builder.append_value(Variant::Null),
                b't' | b'f' => builder.append_value(first == b't'),
                _ => match exact(value.raw()) {
                    Some(number) => builder.append_value(number),
                    None => builder.append_value(scalar::float::<f64>(value)?),
                },
            }
        }
    }
    Ok(())
}

/// The narrowest integer or decimal for a number with no exponent, as Spark's `parse_json` picks it.
fn exact(text: &str) -> Option<Variant<'static, 'static>> {
    if let Ok(long) = text.parse::<i64>() {
        let narrow = i8::try_from(long).map(Variant::from);
        let narrow = narrow.or(i16::try_from(long).map(Variant::from));
        return Some(narrow.or(i32::try_from(long).map(Variant::from)).unwrap_or(long.into()));
    }
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let digits: i128 = [whole, fraction].concat().parse().ok()?;
    let scale = u8::try_from(fraction.len()).ok()?;
    let four = || VariantDecimal4::try_new(digits.try_into().ok()?, scale).ok().map(Variant::from);
    let eight = || VariantDecimal8::try_new(digits.try_into().ok()?, scale).ok().map(Variant::from);
    four().or_else(eight).or_else(|| VariantDecimal16::try_new(digits, scale).ok().map(Into::into))
}
