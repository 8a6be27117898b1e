//! Takes a location apart.
//!
//! A location is text, never a URL: `%20` in it names a file with those three characters, as it
//! does in Iceberg Java.

use object_store::path::Path;
use serde::Serialize;

use frazil_base::error::{Result, bail, err};

/// A kind of storage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub(super) enum Service {
    Local,
    S3,
    Gcs,
    Azure,
    Hdfs,
}

/// Stands for the empty level in a name such as `a//b`, which a [`Path`] cannot hold. Unicode keeps
/// this character for a program's own use.
pub(super) const EMPTY_LEVEL: &str = "\u{fdd0}";

const SCHEMES: [(&str, Service); 11] = [
    ("file", Service::Local),
    ("s3", Service::S3),
    ("s3a", Service::S3),
    ("s3n", Service::S3),
    ("gs", Service::Gcs),
    ("abfss", Service::Azure),
    ("abfs", Service::Azure),
    ("wasbs", Service::Azure),
    ("wasb", Service::Azure),
    ("hdfs", Service::Hdfs),
    ("viewfs", Service::Hdfs),
];

impl Service {
    /// Whether it has real folders, and not only names with slashes.
    pub(super) fn has_folders(self) -> bool {
        matches!(self, Self::Local | Self::Hdfs)
    }
}

pub(super) struct Location<'a> {
    pub(super) service: Service,
    pub(super) scheme: &'static str,
    /// The bucket, container or name service.
    pub(super) authority: &'a str,
    pub(super) path: Path,
}

/// A location under a folder.
pub fn join(folder: &str, name: &str) -> String {
    format!("{}/{name}", folder.trim_end_matches('/'))
}

/// The scheme, and what follows its colon.
pub(super) fn scheme(location: &str) -> Option<(&str, &str)> {
    let in_scheme = |c: char| c.is_ascii_alphanumeric() || "+-.".contains(c);
    let (scheme, rest) = location.split_once(':')?;
    (scheme.chars().all(in_scheme) && rest.starts_with('/')).then_some((scheme, rest))
}

impl<'a> Location<'a> {
    /// Parses an absolute location. One with no scheme is local.
    pub(super) fn parse(location: &'a str) -> Result<Self> {
        let (name, rest) = match scheme(location) {
            Some((name, rest)) => (name, rest.strip_prefix("//").ok_or(rest)),
            None if location.starts_with('/') => ("file", Err(location)),
            None => bail!(InvalidArgument, "the location '{location}' must be absolute"),
        };
        let Some(&(scheme, service)) = SCHEMES.iter().find(|(s, _)| s.eq_ignore_ascii_case(name))
        else {
            let known = SCHEMES.map(|(scheme, _)| scheme).join(", ");
            bail!(Unsupported, "storage `{name}` is not supported; these are: {known}");
        };
        let (authority, path) = match rest {
            Ok(rest) => rest.split_once('/').unwrap_or((rest, "")),
            Err(path) => ("", path),
        };
        let in_name = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
        let is_valid = match service {
            Service::Local if matches!(authority, "" | "localhost") => true,
            Service::Local => bail!(
                InvalidArgument,
                "'{location}' names a host; a local path starts with file:///"
            ),
            Service::S3 | Service::Gcs => !authority.is_empty() && authority.chars().all(in_name),
            Service::Azure => (authority.split_once('@')).is_some_and(|(container, host)| {
                container.chars().chain(host.chars()).all(in_name)
            }),
            Service::Hdfs => authority.chars().all(|c| in_name(c) || ":[]".contains(c)),
        };
        if !is_valid {
            // The message leaves the authority out, since it may hold a key and its secret.
            let wanted = match service {
                Service::Azure => "container@account.dfs.core.windows.net",
                Service::Hdfs => "a name service or a host",
                _ => "a bucket's name",
            };
            bail!(InvalidArgument, "a location needs {wanted} after {scheme}://");
        }
        let path = Path::parse(segments(service, location, path)?.join("/"))
            .map_err(|e| err!(InvalidArgument, "cannot use the location {location:?}: {e}"))?;
        Ok(Self { service, scheme, authority, path })
    }
}

fn segments<'a>(service: Service, location: &str, path: &'a str) -> Result<Vec<&'a str>> {
    let path = path.trim_end_matches('/');
    let mut segments = Vec::new();
    for segment in path.split_terminator('/') {
        match segment {
            "" if !service.has_folders() => segments.push(EMPTY_LEVEL),
            // In an object's name these are literal, but a request's URL cannot carry them.
            "." | ".." if !service.has_folders() => {
                bail!(Unsupported, "the location '{location}' has a `.` or `..` level")
            }
            "" | "." => {}
            ".." => drop(segments.pop()),
            name => segments.push(name),
        }
    }
    Ok(segments)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_path_agree() -> Result<()> {
        for location in [
            "/a b/%20#?",
            "file:/a b/%20#?",
            "file:///a b//%20#?/",
            "file://localhost/x/../a b/%20#?",
            "S3A://bucket/a b/%20#?/",
            "abfss://lake@account.dfs.core.windows.net/a b/%20#?",
            "hdfs://node:8020//a b/./%20#?",
        ] {
            assert_eq!(Location::parse(location)?.path.as_ref(), "a b/%20#?");
        }
        Ok(())
    }

    #[test]
    fn what_names_no_file_is_refused_without_quoting_a_secret() {
        for location in [
            "file://data/lake",
            "data/lake",
            "/tab\tle",
            "s3:///lake",
            "s3://bucket/../other",
            "s3://key:hunter2@bucket/lake",
            "abfss://account.dfs.core.windows.net/lake",
            "ftp://host/lake",
        ] {
            let error = Location::parse(location).err();
            assert!(error.is_some_and(|e| !e.to_string().contains("hunter2")), "{location}");
        }
    }
}
