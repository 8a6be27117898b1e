//! The statement that a write is for, and the options that hold for it.

use serde::{Deserialize, Serialize};

use super::WriteRequest;
use frazil_base::error::{Result, bail};
use frazil_base::options::write::WriteSettings;

/// The statement that a write is for. All but an append take rows away, and go by no key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "SQL defines them")]
pub enum Purpose {
    #[default]
    Append,
    Overwrite,
    Delete,
    Update,
    Merge,
}

impl Purpose {
    /// As table properties spell it.
    pub(crate) fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// Finds a write's purpose, and turns off what a table asks only of its appends.
pub(super) fn fit(settings: &mut WriteSettings, request: &WriteRequest) -> Result<Purpose> {
    let options = settings.options()?;
    let purpose = if options.overwrites { Purpose::Overwrite } else { request.purpose };
    if purpose == Purpose::Append {
        return Ok(purpose);
    }
    if request.has_option("upsert-enabled") && options.upsert {
        bail!(InvalidArgument, "an overwrite cannot have `upsert-enabled`");
    }
    settings.unset(&["write.upsert.", "frazil.upsert-", "frazil.change-type-column"]);
    if purpose != Purpose::Overwrite {
        settings.unset(&["frazil.dirty.", "frazil.schema-sync"]);
    }
    Ok(purpose)
}
