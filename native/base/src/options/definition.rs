//! The declaration of an option.

use super::Engine;
use crate::error::{Result, bail};
use crate::properties::{closest, suggestion};

/// Which table property holds an option's value for all jobs. The option overrides the property.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    /// No table keeps it.
    None,
    /// In the property `frazil.<option>`.
    Own,
    /// In Iceberg's own properties. The option overrides all of them, and is read from the first.
    Official(&'static [&'static str]),
}

/// What giving an option does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// It is honoured.
    Honoured,
    /// It is honoured, but only Frazil's own jobs set it, so no list shows it.
    Internal,
    /// It tunes something that Frazil does not have, and cannot change a row.
    None,
    /// Only `false` is supported.
    OffOnly,
    /// It would change the result, and is not supported.
    Refused,
}

/// One option.
#[derive(Clone, Copy)]
pub struct Definition {
    /// Its name. Reads and writes take it in any case.
    pub name: &'static str,
    /// The only engine that has it, if not both do.
    pub engine: Option<Engine>,
    /// Where a table keeps it.
    pub storage: Storage,
    /// What giving it does.
    pub effect: Effect,
    /// The value that it has if none is given.
    pub default: Option<&'static str>,
    /// The default in words, for the manual, if it is not a fixed value.
    pub usually: &'static str,
    /// What the command's help calls its value. It is empty for a flag that takes none.
    pub value_name: &'static str,
    /// What it means, in Markdown.
    pub help: &'static str,
    /// Checks a value. It takes the key, which an error names, and the value.
    pub check: fn(&str, &str) -> Result<()>,
}

/// Starts the definition of an option that both engines honour.
pub const fn option(name: &'static str) -> Definition {
    Definition {
        name,
        engine: None,
        storage: Storage::None,
        effect: Effect::Honoured,
        default: None,
        usually: "",
        value_name: "",
        help: "",
        check: |_, _| Ok(()),
    }
}

#[expect(missing_docs, reason = "each sets the member that it is named after")]
impl Definition {
    pub const fn flink(self) -> Self {
        Self { engine: Some(Engine::Flink), ..self }
    }

    pub const fn spark(self) -> Self {
        Self { engine: Some(Engine::Spark), ..self }
    }

    pub const fn own(self) -> Self {
        Self { storage: Storage::Own, ..self }
    }

    pub const fn overrides(self, properties: &'static [&'static str]) -> Self {
        Self { storage: Storage::Official(properties), ..self }
    }

    pub const fn effect(self, effect: Effect) -> Self {
        Self { effect, ..self }
    }

    pub const fn default(self, value: &'static str) -> Self {
        Self { default: Some(value), ..self }
    }

    pub const fn usually(self, usually: &'static str) -> Self {
        Self { usually, ..self }
    }

    pub const fn value_name(self, value_name: &'static str) -> Self {
        Self { value_name, ..self }
    }

    pub const fn help(self, help: &'static str) -> Self {
        Self { help, ..self }
    }

    pub const fn checked_as<T: super::OptionValue>(self) -> Self {
        Self { check: |key, text| T::parse(key, text).map(drop), ..self }
    }
}

impl Definition {
    /// Whether an engine has it.
    pub fn is_for(&self, engine: Engine) -> bool {
        self.engine.is_none_or(|only| only == engine)
    }

    /// Whether users are told of it.
    pub fn is_public(&self) -> bool {
        self.effect != Effect::Internal
    }

    /// The table properties that it overrides.
    pub fn properties(&self) -> Vec<String> {
        match self.storage {
            Storage::None => Vec::new(),
            Storage::Own => vec![format!("frazil.{}", self.name)],
            Storage::Official(names) => names.iter().map(|name| (*name).into()).collect(),
        }
    }

    /// Checks a value that a user gives it.
    pub fn accept(&self, value: &str) -> Result<()> {
        let is_off = || super::OptionValue::parse(self.name, value).map(|on: bool| !on);
        if self.effect == Effect::Refused || (self.effect == Effect::OffOnly && !is_off()?) {
            bail!(Unsupported, "the option `{}` is not supported", self.name);
        }
        (self.check)(self.name, value)
    }

    /// Its description for a terminal, with its default and without Markdown's links.
    pub fn plain_help(&self) -> String {
        let (mut text, mut rest) = (String::new(), self.help.trim());
        while let Some((before, link)) = rest.split_once('[')
            && let Some((words, link)) = link.split_once("](")
            && let Some((_, after)) = link.split_once(')')
        {
            text.extend([before, words]);
            rest = after;
        }
        text.push_str(rest);
        match self.default.unwrap_or(self.usually) {
            "" => text,
            default => format!("{text} [default: {default}]"),
        }
    }
}

/// Fails at the first key that is none of the options, and suggests one that it is close to.
pub fn check_names<'a>(
    mut keys: impl Iterator<Item = &'a str>,
    known: impl Iterator<Item = &'static Definition> + Clone,
) -> Result<()> {
    let names = known.filter(|option| option.is_public()).map(|option| option.name);
    match keys.find(|key| names.clone().all(|name| name != *key)) {
        Some(key) => bail!(InvalidArgument, "unknown option `{key}`{}", suggestion(key, names)),
        None => Ok(()),
    }
}

/// The prefixes of families of options that only Frazil has.
const FAMILIES: [&str; 5] = ["dirty.", "internal.", "maintenance.", "rate-limit.", "upsert-"];

/// Lets a key that is none of an engine's options pass, as the official connectors do, unless it
/// looks like one of `all`. Jobs carry options that are meant for other formats and other tools.
pub(super) fn pass_over(key: &str, engine: Engine, all: &'static [Definition]) -> Result<()> {
    let public = all.iter().filter(|option| option.is_public());
    let names = public.clone().filter(|option| option.is_for(engine)).map(|option| option.name);
    let is_a_write_option = || super::write::names(engine).any(|name| name == key);
    if closest(key, names.clone()).is_some()
        || public.clone().any(|option| option.name.eq_ignore_ascii_case(key))
        || (FAMILIES.iter().any(|family| key.starts_with(family)) && !is_a_write_option())
    {
        bail!(InvalidArgument, "unknown option `{key}`{}", suggestion(key, names));
    }
    Ok(())
}

/// Declares a struct with a field for each option, whose comment is the option's description.
///
/// The struct gets `ALL`, the definitions, and `read`, which parses each value that a function
/// finds. The options after `also` have no field: they work through the table properties that they
/// override, or are the engine's to act on, or have no effect.
#[macro_export]
macro_rules! declare_options {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident {
            $($(#[doc = $help:literal])+ $field:ident: $ty:ty = $definition:expr,)*
        }
        also [$($other:expr,)*]
    ) => {
        $(#[$attribute])*
        $visibility struct $name {
            $($(#[doc = $help])+ $visibility $field: $ty,)*
        }

        impl $name {
            /// Every option.
            $visibility const ALL: &[$crate::options::Definition] =
                &[$($definition.help(concat!($($help),+)).checked_as::<$ty>(),)* $($other,)*];

            /// `find` gives the key under which an option's value was found, and that value.
            $visibility fn read<'a>(
                find: impl Fn(&$crate::options::Definition) -> Option<(String, &'a str)>,
            ) -> $crate::error::Result<Self> {
                Ok(Self {
                    $($field: {
                        let definition: $crate::options::Definition = $definition;
                        let default = definition.default.map(|text| (definition.name.into(), text));
                        match find(&definition).or(default) {
                            Some((key, text)) => $crate::options::OptionValue::parse(&key, text)?,
                            None => Default::default(),
                        }
                    },)*
                })
            }
        }
    };
}

pub use declare_options as options;
