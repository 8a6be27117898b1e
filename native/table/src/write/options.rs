//! The statement that a write is for, and the options that hold for it.

use serde::{Deserialize, Serialize};

use super::WriteRequest;
use frazil_base::error::{Result, bail};
use frazil_base::options::write::WriteSettings;

/// The statement that a write is for. All except an append remove rows, and use no upsert key.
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
    /// The name in table properties such as `write.delete.mode`.
    pub(crate) fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// Determines a write's purpose, and unsets the table's settings that apply only to appends.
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
