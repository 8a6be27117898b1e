//! The `ALTER TABLE` statements that Iceberg adds to Spark's SQL.

use sqlparser::dialect::DatabricksDialect;
use sqlparser::tokenizer::{Token, Tokenizer};

use super::{Change, ReferenceChange, ReferenceKind};
use frazil_base::definition::PartitionField;
use frazil_base::error::{Error, Result, err};
use frazil_format::metadata::Retention;

/// The keywords that follow the table's name in these statements, and in none of Spark's own.
const OPENINGS: [&str; 13] = [
    "ADD PARTITION FIELD",
    "DROP PARTITION FIELD",
    "REPLACE PARTITION FIELD",
    "WRITE",
    "SET IDENTIFIER FIELDS",
    "DROP IDENTIFIER FIELDS",
    "CREATE BRANCH",
    "CREATE TAG",
    "CREATE OR REPLACE",
    "REPLACE BRANCH",
    "REPLACE TAG",
    "DROP BRANCH",
    "DROP TAG",
];

/// The table that an extension statement names, or none if `text` is not such a statement.
pub fn table_of_statement(text: &str) -> Option<Vec<String>> {
    let mut tokens = Tokens::of(text).ok()?;
    let table = tokens.table().ok()?;
    OPENINGS.iter().any(|opening| tokens.takes(opening)).then_some(table)
}

pub(super) fn changes(text: &str) -> Result<Vec<Change>> {
    let mut tokens = Tokens::of(text)?;
    tokens.table()?;
    let changes = tokens.changes()?;
    tokens.end().map(|()| changes)
}

/// The remaining tokens in reverse order, so that the next one is last.
struct Tokens(Vec<Token>);

impl Tokens {
    fn of(text: &str) -> Result<Self> {
        let tokens = Tokenizer::new(&DatabricksDialect {}, text).with_unescape(false).tokenize();
        let tokens = tokens.map_err(|error| err!(InvalidArgument, "{error}"))?.into_iter().rev();
        let tokens = tokens.filter(|token| !matches!(token, Token::Whitespace(_)));
        Ok(Self(tokens.skip_while(|token| *token == Token::SemiColon).collect()))
    }

    fn expected(&self, what: &str) -> Error {
        let found = self.0.last().map_or("the end".into(), |token| format!("`{token}`"));
        err!(InvalidArgument, "expected {what}, and found {found}")
    }

    fn end(&self) -> Result<()> {
        if self.0.is_empty() { Ok(()) } else { Err(self.expected("the end")) }
    }

    /// Takes the keywords, if they all come next.
    fn takes(&mut self, keywords: &str) -> bool {
        let mut next = self.0.iter().rev();
        let are_next = keywords.split(' ').all(|keyword| {
            matches!(next.next(), Some(Token::Word(word))
                if word.quote_style.is_none() && word.value.eq_ignore_ascii_case(keyword))
        });
        if are_next {
            self.0.truncate(next.len());
        }
        are_next
    }

    fn expect(&mut self, keywords: &str) -> Result<()> {
        if self.takes(keywords) { Ok(()) } else { Err(self.expected(keywords)) }
    }

    fn sign(&mut self, sign: &Token) -> bool {
        self.0.pop_if(|token| token == sign).is_some()
    }

    fn name(&mut self) -> Result<String> {
        match self.0.pop_if(|token| matches!(token, Token::Word(_))) {
            Some(Token::Word(word)) => Ok(word.value.replace("``", "`")),
            _ => Err(self.expected("a name")),
        }
    }

    fn path(&mut self) -> Result<Vec<String>> {
        let mut path = vec![self.name()?];
        while self.sign(&Token::Period) {
            path.push(self.name()?);
        }
        Ok(path)
    }

    fn positive(&mut self) -> Result<i64> {
        let number = match self.0.last() {
            Some(Token::Number(digits, _)) => digits.parse().ok().filter(|number| *number > 0),
            _ => None,
        };
        let number = number.ok_or_else(|| self.expected("a whole number above zero"))?;
        self.0.pop();
        Ok(number)
    }

    fn list<T>(&mut self, item: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.sign(&Token::Comma) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn table(&mut self) -> Result<Vec<String>> {
        self.expect("ALTER TABLE")?;
        self.path()
    }

    fn transform(&mut self) -> Result<PartitionField> {
        let before = self.0.clone();
        self.path()?;
        if self.sign(&Token::LParen) {
            while !self.sign(&Token::RParen) {
                self.0.pop().ok_or_else(|| self.expected("`)`"))?;
            }
        }
        let taken = before[self.0.len()..].iter().rev().map(Token::to_string);
        Vec::from_iter(taken).join(" ").parse()
    }

    fn added_field(&mut self) -> Result<Change> {
        let field = self.transform()?;
        Ok(Change::AddPartitionField(field, self.takes("AS").then(|| self.name()).transpose()?))
    }

    fn changes(&mut self) -> Result<Vec<Change>> {
        Ok(if self.takes("ADD PARTITION FIELD") {
            vec![self.added_field()?]
        } else if self.takes("DROP PARTITION FIELD") {
            vec![Change::DropPartitionField(self.transform()?)]
        } else if self.takes("REPLACE PARTITION FIELD") {
            let old = Change::DropPartitionField(self.transform()?);
            self.expect("WITH")?;
            vec![old, self.added_field()?]
        } else if self.takes("SET IDENTIFIER FIELDS") {
            vec![Change::SetKeys(self.list(Self::path)?)]
        } else if self.takes("DROP IDENTIFIER FIELDS") {
            vec![Change::DropKeys(self.list(Self::path)?)]
        } else if self.takes("WRITE") {
            self.write()?
        } else {
            vec![self.reference()?]
        })
    }

    fn write(&mut self) -> Result<Vec<Change>> {
        const BY_PARTITION: &str = "DISTRIBUTED BY PARTITION";
        let is_clustered = self.takes(BY_PARTITION);
        let (mode, order) = if self.takes("LOCALLY ORDERED BY") {
            (None, Some(self.order()))
        } else if self.takes("ORDERED BY") {
            (Some("range"), Some(self.order()))
        } else if self.takes("UNORDERED") || is_clustered {
            (Some("none"), None)
        } else {
            return Err(self.expected("ORDERED BY, UNORDERED or DISTRIBUTED BY PARTITION"));
        };
        let mode = if is_clustered || self.takes(BY_PARTITION) { Some("hash") } else { mode };
        let mode =
            mode.map(|mode| Change::Property("write.distribution-mode".into(), Some(mode.into())));
        Ok(mode.into_iter().chain([Change::SetOrder(order)]).collect())
    }

    /// The text of a sort order, less any brackets around it.
    fn order(&mut self) -> String {
        let rest: Vec<_> = self.0.iter().take(3).rev().map(Token::to_string).collect();
        let is_followed = rest.join(" ").eq_ignore_ascii_case("DISTRIBUTED BY PARTITION");
        let order: Vec<_> = self.0.drain(if is_followed { 3 } else { 0 }..).rev().collect();
        let order = match &order[..] {
            [Token::LParen, inside @ .., Token::RParen] => inside,
            all => all,
        };
        order.iter().map(Token::to_string).collect::<Vec<_>>().join(" ")
    }

    fn reference(&mut self) -> Result<Change> {
        let (is_dropped, create) = (self.takes("DROP"), self.takes("CREATE"));
        let replace = self.takes(if create { "OR REPLACE" } else { "REPLACE" });
        let kind = match self.takes("TAG") {
            true => ReferenceKind::Tag,
            false => self.expect("BRANCH").map(|()| ReferenceKind::Branch)?,
        };
        if is_dropped {
            let change = ReferenceChange::Drop(kind, self.takes("IF EXISTS"));
            return Ok(Change::Reference(self.name()?, change));
        }
        let (if_not_exists, name) = (!replace && self.takes("IF NOT EXISTS"), self.name()?);
        let snapshot = self.takes("AS OF VERSION").then(|| self.positive()).transpose()?;
        let mut retention = Retention::default();
        if self.takes("RETAIN") {
            let count = self.positive()?;
            retention.max_ref_age_ms = Some(self.millis(count)?);
        }
        if kind == ReferenceKind::Branch && self.takes("WITH SNAPSHOT RETENTION") {
            let mut count = Some(self.positive()?);
            if self.takes("SNAPSHOTS") {
                retention.min_snapshots_to_keep = count.map(|n| n.try_into().unwrap_or(i32::MAX));
                count = (!self.0.is_empty()).then(|| self.positive()).transpose()?;
            }
            retention.max_snapshot_age_ms = count.map(|count| self.millis(count)).transpose()?;
        }
        let set =
            ReferenceChange::Set { kind, create, replace, if_not_exists, snapshot, retention };
        Ok(Change::Reference(name, set))
    }

    fn millis(&mut self, count: i64) -> Result<i64> {
        let units = [("DAYS", 86_400_000), ("HOURS", 3_600_000), ("MINUTES", 60_000)];
        let unit = units.into_iter().find(|(unit, _)| self.takes(unit));
        let (_, millis) = unit.ok_or_else(|| self.expected("DAYS, HOURS or MINUTES"))?;
        Ok(count.saturating_mul(millis))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_extensions_own_statements_are_claimed() {
        let text = "/* a */ alter table c.`d``b`.t -- b\n Drop Tag x;";
        assert_eq!(table_of_statement(text), Some(vec!["c".into(), "d`b".into(), "t".into()]));
        for other in [
            "ALTER TABLE t DROP COLUMN tag",
            "ALTER TABLE t ADD PARTITION (field = 1)",
            "ALTER TABLE t SET TBLPROPERTIES ('a' = 'create branch')",
            "SELECT 'ALTER TABLE t DROP TAG x'",
            "ALTER TABLE t '",
        ] {
            assert_eq!(table_of_statement(other), None, "{other}");
        }
    }

    #[test]
    fn each_statement_becomes_its_changes() {
        use Change::{AddPartitionField, DropKeys, DropPartitionField, SetKeys, SetOrder};
        let field = |text: &str| text.parse::<PartitionField>().unwrap();
        let mode =
            |mode: &str| Change::Property("write.distribution-mode".into(), Some(mode.into()));
        let order = |text: &str| SetOrder(Some(text.into()));
        let drop =
            |kind, if_exists| Change::Reference("x".into(), ReferenceChange::Drop(kind, if_exists));
        for (rest, expected) in [
            (
                "ADD PARTITION FIELD bucket(8, a.b)",
                vec![AddPartitionField(field("bucket(8, a.b)"), None)],
            ),
            ("DROP PARTITION FIELD days(at);", vec![DropPartitionField(field("day(at)"))]),
            (
                "REPLACE PARTITION FIELD d WITH hour(at) AS `h r`",
                vec![
                    DropPartitionField(field("d")),
                    AddPartitionField(field("hour(at)"), Some("h r".into())),
                ],
            ),
            (
                "SET IDENTIFIER FIELDS a, b.c",
                vec![SetKeys(vec![vec!["a".into()], vec!["b".into(), "c".into()]])],
            ),
            ("DROP IDENTIFIER FIELDS `a.b`", vec![DropKeys(vec![vec!["a.b".into()]])]),
            ("WRITE ORDERED BY (a DESC, b)", vec![mode("range"), order("a DESC , b")]),
            ("WRITE LOCALLY ORDERED BY a", vec![order("a")]),
            ("WRITE UNORDERED", vec![mode("none"), SetOrder(None)]),
            ("WRITE DISTRIBUTED BY PARTITION", vec![mode("hash"), SetOrder(None)]),
            ("WRITE DISTRIBUTED BY PARTITION LOCALLY ORDERED BY a", vec![mode("hash"), order("a")]),
            ("write ordered by a distributed by partition", vec![mode("hash"), order("a")]),
            ("DROP BRANCH x", vec![drop(ReferenceKind::Branch, false)]),
            ("DROP TAG IF EXISTS x", vec![drop(ReferenceKind::Tag, true)]),
        ] {
            assert_eq!(changes(&format!("ALTER TABLE t {rest}")).unwrap(), expected, "{rest}");
        }
    }

    #[test]
    fn a_reference_takes_a_snapshot_and_a_retention() {
        use ReferenceKind::{Branch, Tag};
        let keep = |max_ref_age_ms, min_snapshots_to_keep, max_snapshot_age_ms| Retention {
            max_ref_age_ms,
            min_snapshots_to_keep,
            max_snapshot_age_ms,
        };
        let (usual, new) = (Retention::default(), [true, false, false]);
        #[rustfmt::skip]
        let cases = [
            ("CREATE TAG x", Tag, new, None, usual),
            ("CREATE BRANCH IF NOT EXISTS x", Branch, [true, false, true], None, usual),
            ("CREATE OR REPLACE TAG x AS OF VERSION 7", Tag, [true, true, false], Some(7), usual),
            ("REPLACE BRANCH x RETAIN 2 DAYS", Branch, [false, true, false], None,
                keep(Some(172_800_000), None, None)),
            ("CREATE BRANCH x WITH SNAPSHOT RETENTION 3 SNAPSHOTS", Branch, new, None,
                keep(None, Some(3), None)),
            ("CREATE BRANCH x WITH SNAPSHOT RETENTION 1 HOURS", Branch, new, None,
                keep(None, None, Some(3_600_000))),
            ("CREATE BRANCH x WITH SNAPSHOT RETENTION 3 SNAPSHOTS 2 MINUTES", Branch, new, None,
                keep(None, Some(3), Some(120_000))),
        ];
        for (rest, kind, [create, replace, if_not_exists], snapshot, retention) in cases {
            let set =
                ReferenceChange::Set { kind, create, replace, if_not_exists, snapshot, retention };
            let found = changes(&format!("ALTER TABLE t {rest}")).unwrap();
            assert_eq!(found, [Change::Reference("x".into(), set)], "{rest}");
        }
    }

    #[test]
    fn a_malformed_statement_says_what_is_missing() {
        for (rest, message) in [
            ("ADD PARTITION FIELD bucket(id)", "`bucket` takes a width and a column"),
            ("ADD PARTITION FIELD day(3, at)", "`day` takes one column"),
            ("ADD PARTITION FIELD week(at)", "Iceberg has no partition transform `week`"),
            ("ADD PARTITION FIELD day(at", "expected `)`, and found the end"),
            ("CREATE TAG x RETAIN 2 WEEKS", "expected DAYS, HOURS or MINUTES, and found `WEEKS`"),
            ("CREATE TAG x RETAIN 0 DAYS", "expected a whole number above zero, and found `0`"),
            ("DROP BRANCH a b", "expected the end, and found `b`"),
        ] {
            let error = changes(&format!("ALTER TABLE t {rest}")).err().map(|e| e.to_string());
            assert_eq!(error.as_deref(), Some(message));
        }
    }
}
