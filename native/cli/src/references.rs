//! `rollback`, `tag` and `branch`: the commands that move a table's references.

use std::io::Write;

use frazil_base::display::instant;
use frazil_catalog::TableHandle;
use frazil_format::metadata::{Retention, Snapshot, Table};
use frazil_table::ddl::{Change, Moved, ReferenceChange, ReferenceKind, alter};
use serde_json::json;

use crate::arguments::changing::{Branch, Reference, Rollback};
use crate::connection::Connection;
use crate::exit::{Result, misuse};
use crate::snapshot::{self, MAIN};
use crate::text::{self, columns, counted, json_line};
use crate::time::{seconds_since, span};

/// The retention of the references that have none of their own.
const USUAL_RETENTION: &str = "history.expire.max-ref-age-ms";

/// A change of one reference.
struct Move<'a> {
    command: &'static str,
    table: &'a TableHandle,
    name: &'a str,
    /// The head that the user was asked about. Commits made while the question stood are not agreed to.
    asked_about: Option<i64>,
}

impl Move<'_> {
    /// Commits the change, and says what it did.
    fn make(&self, change: ReferenceChange, json: bool, out: &mut impl Write) -> Result<()> {
        let Self { command, table, name, asked_about } = self;
        let retained = match &change {
            ReferenceChange::Set { retention, .. } => retention.max_ref_age_ms,
            _ => None,
        };
        let retained = retained.map(|age| format!(", retained {}", retention_in_words(age)));
        let changes = asked_about.map(ReferenceChange::Expect).into_iter().chain([change]);
        let changes = Vec::from_iter(changes.map(|it| Change::Reference(name.to_string(), it)));
        let Moved { before, after } = alter(table, &changes)?;
        let noun = if *command == "tag" { "tag" } else { "branch" };
        let outcome = match (before, after) {
            (Some(before), Some(after)) if before == after => {
                format!("the {noun} {name} stays at snapshot {after}")
            }
            (Some(before), Some(after)) => {
                format!("moved the {noun} {name} from snapshot {before} to {after}")
            }
            (None, Some(after)) => format!("created the {noun} {name} at snapshot {after}"),
            (before, None) => format!(
                "dropped the {noun} {name}, which was at snapshot {}",
                before.unwrap_or_default()
            ),
        };
        let object = json!({"table": table.to_string(), "command": command, "name": name,
            "previous_snapshot_id": before, "current_snapshot_id": after});
        Ok(text::result(
            out,
            json,
            &object,
            &format!("{table}: {outcome}{}", retained.unwrap_or_default()),
        )?)
    }
}

fn retention_in_words(millis: i64) -> String {
    if millis == i64::MAX {
        "forever".into()
    } else {
        format!("for {}", span(millis as u64 / 1000))
    }
}

/// Fails if the next expiry would drop the reference `name`, once that is at `snapshot`. Without a
/// `given` retention it keeps its own, or else has the table's.
fn require_retained(
    table: &Table,
    name: &str,
    snapshot: &Snapshot,
    given: Option<i64>,
    remedy: &str,
) -> Result<()> {
    let own = table.metadata.reference(name).and_then(|it| Retention::of(it).max_ref_age_ms);
    let retention = given.or(own).or(table.properties().number(USUAL_RETENTION)?);
    let age = seconds_since(snapshot.timestamp_ms());
    match retention.filter(|millis| name != MAIN && millis / 1000 <= age as i64) {
        Some(millis) => Err(misuse(format!(
            "'{name}' would expire at once: it is retained {} from the time of its snapshot, which is {} old already; {remedy}",
            retention_in_words(millis),
            span(age)
        )).into()),
        None => Ok(()),
    }
}

/// It goes to any snapshot, so that it can also undo an earlier rollback.
pub(crate) fn rollback(
    connection: &Connection,
    arguments: &Rollback,
    json: bool,
    out: &mut impl Write,
) -> Result<()> {
    let (table, name) = (&connection.table(&arguments.table)?, &arguments.branch);
    let loaded = table.load()?;
    let target = snapshot::find(&loaded, "--to", &arguments.to, name)?;
    let (id, time) = (target.snapshot_id(), instant(target.timestamp_ms()));
    let branch = loaded.metadata.reference(name).filter(|it| it.is_branch());
    let Some(head) = branch.and(loaded.metadata.snapshot_for_ref(name)) else {
        return Err(
            misuse(format!("--branch: {table} has no branch '{name}' with a snapshot")).into()
        );
    };
    if head.snapshot_id() != id {
        let remedy = "move it with `frazil branch --replace`, and a longer --retain";
        require_retained(&loaded, name, target, None, remedy)?;
    }
    match loaded.since(head, id).map(|undone| undone.len() as u64) {
        Some(0) => {}
        Some(count) => arguments.consent.require(&format!(
            "undo {} in the branch {name} of {table}, back to snapshot {id} of {time}",
            counted(count, "commit")
        ))?,
        None => arguments.consent.require(&format!(
            "replace the rows in the branch {name} of {table} by those of snapshot {id} of {time}"
        ))?,
    }
    let asked_about = (!arguments.consent.yes).then(|| head.snapshot_id());
    Move { command: "rollback", table, name, asked_about }.make(
        ReferenceChange::Reset(id),
        json,
        out,
    )
}

pub(crate) fn tag(
    connection: &Connection,
    tag: &Reference,
    json: bool,
    out: &mut impl Write,
) -> Result<()> {
    change(&connection.table(&tag.table)?, ReferenceKind::Tag, tag, json, out)
}

pub(crate) fn branch(
    connection: &Connection,
    branch: &Branch,
    json: bool,
    out: &mut impl Write,
) -> Result<()> {
    let table = &connection.table(&branch.reference.table)?;
    match (&branch.reference.name, branch.fast_forward.clone()) {
        (Some(name), Some(to)) => Move { command: "branch", table, name, asked_about: None }.make(
            ReferenceChange::FastForward(to),
            json,
            out,
        ),
        _ => change(table, ReferenceKind::Branch, &branch.reference, json, out),
    }
}

fn change(
    table: &TableHandle,
    kind: ReferenceKind,
    arguments: &Reference,
    json: bool,
    out: &mut impl Write,
) -> Result<()> {
    let (loaded, is_branch) = (table.load()?, kind == ReferenceKind::Branch);
    let command = if is_branch { "branch" } else { "tag" };
    let Some(name) = &arguments.name else {
        return list(&loaded, is_branch, json, out);
    };
    if name.is_empty() || (name == MAIN && (arguments.drop || arguments.retain.is_some())) {
        let rule = if name.is_empty() {
            "the name is empty"
        } else {
            "main is never dropped, and never expires"
        };
        return Err(misuse(rule.into()).into());
    }
    let at = arguments
        .at
        .as_ref()
        .map(|text| snapshot::find(&loaded, "--at", text, MAIN))
        .transpose()?;
    let at = at.or(loaded.metadata.current_snapshot());
    let snapshot = at.map(|it| it.snapshot_id());
    let max_ref_age_ms = arguments.retain.map(|age| age.as_millis().try_into().unwrap_or(i64::MAX));
    let old = loaded.metadata.reference(name).filter(|old| old.is_branch() == is_branch);
    if old.is_some() && !arguments.replace && !arguments.drop {
        return Err(misuse(format!(
            "{table} has the {command} '{name}' already; --replace moves it"
        ))
        .into());
    }
    if max_ref_age_ms == Some(0) {
        return Err(misuse("--retain is zero; give a longer age".into()).into());
    }
    if let Some(at) = at.filter(|_| !arguments.drop) {
        require_retained(&loaded, name, at, max_ref_age_ms, "give a longer age with --retain")?;
    }
    if old.is_some_and(|old| arguments.drop || Some(old.snapshot_id) != snapshot) {
        let verb = if arguments.drop { "drop" } else { "move" };
        let action = format!(
            "{verb} the {command} {name} of {table}, and let the snapshots expire that only it keeps"
        );
        arguments.consent.require(&action)?;
    }
    let change = match arguments.drop {
        true => ReferenceChange::Drop(kind, false),
        false => ReferenceChange::Set {
            kind,
            create: true,
            // One that another client creates meanwhile must not be moved unasked.
            replace: old.is_some(),
            if_not_exists: false,
            snapshot,
            retention: Retention { max_ref_age_ms, ..Retention::default() },
        },
    };
    let asked_about = old.filter(|_| !arguments.consent.yes).map(|old| old.snapshot_id);
    Move { command, table, name, asked_about }.make(change, json, out)
}

fn list(table: &Table, is_branch: bool, json: bool, out: &mut impl Write) -> Result<()> {
    let mut references =
        Vec::from_iter(table.metadata.refs().filter(|(_, it)| it.is_branch() == is_branch));
    let usual_age = table.properties().number(USUAL_RETENTION)?;
    references.sort_by_key(|(name, _)| *name);
    let mut rows = vec![["name", "snapshot", "committed", "retained"].map(String::from).to_vec()];
    for (name, reference) in references {
        let (id, age) = (reference.snapshot_id, Retention::of(reference).max_ref_age_ms);
        let age = age.or(usual_age).filter(|_| name != MAIN);
        let time = table.metadata.snapshot_by_id(id).map(|snapshot| snapshot.timestamp_ms());
        if json {
            json_line(
                out,
                &json!({"name": name, "snapshot_id": id, "timestamp_ms": time, "max_ref_age_ms": age}),
            )?;
        }
        let age = retention_in_words(age.unwrap_or(i64::MAX));
        rows.push(vec![name.clone(), id.to_string(), time.map(instant).unwrap_or_default(), age]);
    }
    Ok(if json { Ok(()) } else { columns(out, "", &rows, |_| false) }?)
}
