//! Hadoop's settings, gathered without Hadoop.

use std::path::{Path, PathBuf};

use serde_json::json;

use crate::jvm_callback;
use frazil_base::error::{Result, bail, err};
use frazil_base::properties::Properties;

const FILES: [&str; 2] = ["core-site.xml", "hdfs-site.xml"];
/// Hadoop gives up on `${...}` at the same depth.
const MAX_EXPANSIONS: usize = 20;
const MAX_INCLUDES: usize = 8;

/// Gathers the settings. Later sources win: the site files on the classpath, those under
/// `HADOOP_HOME`, `HADOOP_CONF_DIR` and `hadoop-conf-dir`, and then the properties `hadoop.<key>`,
/// `fs.*` and `dfs.*`.
pub(super) fn settings(properties: &Properties) -> Result<Properties> {
    let mut settings = Properties::default();
    for name in FILES {
        if let Some(Some(xml)) =
            jvm_callback::ask::<Option<String>>(&json!({"op": "resource", "name": name}))?
        {
            add(&mut settings, Path::new(name), &xml, 0)?;
        }
    }
    let folders = [
        std::env::var_os("HADOOP_HOME").map(|home| PathBuf::from(home).join("etc/hadoop")),
        std::env::var_os("HADOOP_CONF_DIR").map(PathBuf::from),
        properties.get("hadoop-conf-dir").map(PathBuf::from),
    ];
    for file in folders.iter().flatten().flat_map(|folder| FILES.map(|name| folder.join(name))) {
        add_file(&mut settings, &file, 0)?;
    }
    let mut expanded: Properties =
        settings.iter().map(|(key, value)| (key, expand(value, &settings))).collect();
    let plain = properties.iter().filter(|(k, _)| k.starts_with("fs.") || k.starts_with("dfs."));
    properties.under("hadoop.").chain(plain).for_each(|(key, value)| expanded.set(key, value));
    Ok(expanded)
}

/// A file that is missing adds nothing.
fn add_file(settings: &mut Properties, file: &Path, depth: usize) -> Result<()> {
    match std::fs::read(file) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
        Err(error) => bail!(InvalidArgument, "cannot read {}: {error}", file.display()),
        Ok(xml) => add(settings, file, &String::from_utf8_lossy(&xml), depth),
    }
}

/// `depth` counts the files that include this one.
fn add(settings: &mut Properties, file: &Path, xml: &str, depth: usize) -> Result<()> {
    let (name, options) =
        (file.display(), roxmltree::ParsingOptions { allow_dtd: true, ..Default::default() });
    if depth > MAX_INCLUDES {
        bail!(InvalidArgument, "Hadoop's {name} includes itself");
    }
    let document = roxmltree::Document::parse_with_options(xml, options)
        .map_err(|e| err!(InvalidArgument, "cannot read Hadoop's {name}: {e}"))?;
    for property in document.descendants() {
        if let Some(href) = property.attribute("href").filter(|_| property.has_tag_name("include"))
        {
            let on_classpath = json!({"op": "resource", "name": href});
            let included = file.with_file_name("").join(href.trim_start_matches("file:"));
            match jvm_callback::ask::<Option<String>>(&on_classpath)?.flatten() {
                Some(xml) => add(settings, Path::new(href), &xml, depth + 1)?,
                None => add_file(settings, &included, depth + 1)?,
            }
        }
        if !property.has_tag_name("property") {
            continue;
        }
        let part = |tag: &str| {
            let child = property.children().find(|child| child.has_tag_name(tag));
            child.and_then(|child| child.text()).or(property.attribute(tag)).map(str::trim)
        };
        if let (Some(key), Some(value)) = (part("name"), part("value")) {
            settings.set(key, value);
        }
    }
    Ok(())
}

/// Fills in `${key}`, `${env.NAME}` and `${env.NAME:-default}`, up to the first that is unknown.
fn expand(value: &str, settings: &Properties) -> String {
    let step = |text: &String| {
        let (before, rest) = text.split_once("${")?;
        let (name, after) = rest.split_once('}')?;
        let filled = match name.strip_prefix("env.").map(|name| name.split_once(":-").ok_or(name)) {
            Some(Ok((name, default))) => std::env::var(name).unwrap_or_else(|_| default.into()),
            Some(Err(name)) => std::env::var(name).ok()?,
            None => settings.get(name)?.to_owned(),
        };
        Some(format!("{before}{filled}{after}"))
    };
    let steps = std::iter::successors(Some(value.to_owned()), step);
    steps.take(MAX_EXPANSIONS).last().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn properties_override_site_files_whose_variables_are_filled_in() -> Result<()> {
        let folder = tempfile::tempdir().map_err(|e| err!(Internal, "{e}"))?;
        let xml = "\u{feff}<?xml version='1.0'?><!DOCTYPE configuration><configuration>
            <property><name> host </name><value>${env.FRAZIL_UNSET:-node}</value></property>
            <property name='fs.defaultFS' value='hdfs://${host}:8020'/>
            <property><name>fs.s3a.endpoint</name><value>old</value></property>
            <xi:include xmlns:xi='http://www.w3.org/2001/XInclude' href='keys.xml'/>
            <property><name>loop</name><value>${loop}</value></property></configuration>";
        std::fs::write(folder.path().join("core-site.xml"), xml)
            .map_err(|e| err!(Internal, "{e}"))?;
        let included = "<configuration><property name='key' value='included'/></configuration>";
        std::fs::write(folder.path().join("keys.xml"), included)
            .map_err(|e| err!(Internal, "{e}"))?;
        let settings = settings(&Properties::from_iter([
            ("hadoop-conf-dir", &*folder.path().to_string_lossy()),
            ("hadoop.fs.s3a.endpoint", "new"),
        ]))?;
        assert_eq!(settings.get("fs.defaultFS"), Some("hdfs://node:8020"));
        assert_eq!(settings.get("fs.s3a.endpoint"), Some("new"));
        assert_eq!(settings.get("loop"), Some("${loop}"));
        assert_eq!(settings.get("key"), Some("included"));
        Ok(())
    }
}
