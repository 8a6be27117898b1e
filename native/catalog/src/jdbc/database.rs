//! One connection to a database, made again when it is lost. Every value is a string.

use std::time::Duration;

use sqlx::{AssertSqlSafe, ConnectOptions, Connection as _, Row};
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::uri::Address;
use frazil_base::error::{Error, err};
use frazil_io::secrets::describe;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(60);

enum Connection {
    Sqlite(sqlx::SqliteConnection),
    Postgres(sqlx::PgConnection),
    MySql(sqlx::MySqlConnection),
}

/// Evaluates the same code for whichever connection it is.
macro_rules! on {
    ($any:expr, |$connection:ident| $body:expr) => {
        match $any {
            Connection::Sqlite($connection) => $body,
            Connection::Postgres($connection) => $body,
            Connection::MySql($connection) => $body,
        }
    };
}

pub(super) struct Database {
    address: Address,
    /// The connection is taken out while in use, so a cancelled statement drops it.
    idle: Mutex<Option<Connection>>,
}

pub(super) enum Failure {
    /// The statement was not sent.
    Unreachable(sqlx::Error),
    Failed(sqlx::Error),
}

/// Why a transaction was rolled back.
pub(super) enum Undone {
    /// The statement with this number changed no row.
    Unchanged(usize),
    Failed(Failure),
}

impl Failure {
    fn database(&self) -> Option<&dyn sqlx::error::DatabaseError> {
        let (Self::Unreachable(error) | Self::Failed(error)) = self;
        error.as_database_error()
    }

    pub(super) fn is_duplicate(&self) -> bool {
        self.database().is_some_and(|error| error.is_unique_violation())
    }

    /// Whether the statement named a table or a column that is not there.
    pub(super) fn names_nothing(&self) -> bool {
        self.database().is_some_and(|error| {
            let states = ["42P01", "42703", "42S02", "42S22"];
            error.code().is_some_and(|state| states.contains(&&*state))
                || error.message().starts_with("no such ")
        })
    }

    /// Whether the statement is sure to have changed nothing. A server that is shutting down may
    /// report an error for a change that it keeps, so only errors of data, syntax and permissions
    /// count.
    pub(super) fn changed_nothing(&self) -> bool {
        let state = self.database().and_then(|error| error.code()).unwrap_or_default();
        matches!(self, Self::Unreachable(_))
            || self.is_duplicate()
            || (state.len() == 5 && ["22", "42"].contains(&&state[..2]))
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        let is_sqlite = failure
            .database()
            .is_some_and(|error| error.try_downcast_ref::<sqlx::sqlite::SqliteError>().is_some());
        match failure {
            Failure::Unreachable(error) if is_sqlite => err!(
                Storage,
                "cannot connect to the JDBC catalog: {}; check that the folder in `uri` exists and may be written",
                describe(&error)
            ),
            Failure::Unreachable(error) => err!(
                Storage,
                "cannot connect to the JDBC catalog: {}; check `uri`, `jdbc.user` and `jdbc.password`",
                describe(&error)
            ),
            Failure::Failed(error) => {
                err!(Storage, "the JDBC catalog failed: {}", describe(&error))
            }
        }
    }
}

async fn within<T>(
    limit: Duration,
    work: impl Future<Output = sqlx::Result<T>>,
) -> sqlx::Result<T> {
    timeout(limit, work).await.map_err(|elapsed| sqlx::Error::Io(elapsed.into()))?
}

impl Database {
    pub(super) fn new(address: Address) -> Self {
        Self { address, idle: Mutex::new(None) }
    }

    async fn connection(&self, idle: Option<Connection>) -> Result<Connection, Failure> {
        if let Some(mut idle) = idle
            && on!(&mut idle, |idle| within(CONNECT_TIMEOUT, idle.ping()).await.is_ok())
        {
            return Ok(idle);
        }
        let connect = async {
            match &self.address {
                Address::Sqlite(options) => options.connect().await.map(Connection::Sqlite),
                Address::Postgres(options) => options.connect().await.map(Connection::Postgres),
                Address::MySql(options) => {
                    let mut connection = options.connect().await?;
                    // If the server has autocommit off, a swap would be rolled back when the
                    // connection ends.
                    sqlx::raw_sql("SET autocommit = 1").execute(&mut connection).await?;
                    Ok(Connection::MySql(connection))
                }
            }
        };
        within(CONNECT_TIMEOUT, connect).await.map_err(Failure::Unreachable)
    }

    /// Adapts the placeholders to the database. `sql` must hold no user input, only a `?` per
    /// value.
    fn statement(&self, sql: &str) -> AssertSqlSafe<String> {
        let numbered = |(at, part): (usize, &str)| match (at, &self.address) {
            (0, _) => part.to_owned(),
            (at, Address::Postgres(_)) => format!("${at}{part}"),
            _ => format!("?{part}"),
        };
        AssertSqlSafe(sql.split('?').enumerate().map(numbered).collect())
    }

    /// The rows of a query. A null is an empty string.
    pub(super) async fn query(
        &self,
        sql: &str,
        values: &[&str],
    ) -> Result<Vec<Vec<String>>, Failure> {
        let mut idle = self.idle.lock().await;
        let mut connection = self.connection(idle.take()).await?;
        let rows = on!(&mut connection, |connection| {
            let query = values.iter().fold(sqlx::query(self.statement(sql)), |q, v| q.bind(*v));
            let rows = within(STATEMENT_TIMEOUT, query.fetch_all(connection)).await;
            rows.and_then(|rows| {
                let cells = |row| (0..Row::len(row)).map(move |at| Row::try_get_unchecked(row, at));
                let cell = |cell: sqlx::Result<Option<String>>| cell.map(Option::unwrap_or_default);
                rows.iter().map(|row| cells(row).map(cell).collect()).collect()
            })
        });
        *idle = rows.is_ok().then_some(connection);
        rows.map_err(Failure::Failed)
    }

    /// Runs a statement with each list of values, in one transaction. That is committed only if each
    /// run changes a row. Otherwise this returns why not.
    pub(super) async fn update_all(
        &self,
        sql: &str,
        lists: &[Vec<&str>],
    ) -> Result<Result<(), Undone>, Failure> {
        let mut idle = self.idle.lock().await;
        let mut connection = self.connection(idle.take()).await?;
        // After any error the connection is dropped, which rolls the transaction back.
        let result = on!(&mut connection, |connection| {
            let mut unchanged = None;
            let updates = async {
                sqlx::raw_sql("BEGIN").execute(&mut *connection).await?;
                for (at, values) in lists.iter().enumerate() {
                    frazil_base::fail::step();
                    let query = sqlx::query(self.statement(sql));
                    let query = values.iter().fold(query, |query, value| query.bind(*value));
                    if query.execute(&mut *connection).await?.rows_affected() == 0 {
                        unchanged = Some(at);
                        sqlx::raw_sql("ROLLBACK").execute(&mut *connection).await?;
                        break;
                    }
                }
                Ok(())
            };
            if let Err(error) = within(STATEMENT_TIMEOUT, updates).await {
                return Ok(Err(Undone::Failed(Failure::Failed(error))));
            }
            if unchanged.is_none() {
                let commit = sqlx::raw_sql("COMMIT").execute(&mut *connection);
                within(STATEMENT_TIMEOUT, commit).await.map_err(Failure::Failed)?;
            }
            unchanged.map_or(Ok(()), |at| Err(Undone::Unchanged(at)))
        });
        *idle = Some(connection);
        Ok(result)
    }

    /// Returns how many rows the statement changed.
    pub(super) async fn update(&self, sql: &str, values: &[&str]) -> Result<u64, Failure> {
        let mut idle = self.idle.lock().await;
        let mut connection = self.connection(idle.take()).await?;
        let count = on!(&mut connection, |connection| {
            let query = values.iter().fold(sqlx::query(self.statement(sql)), |q, v| q.bind(*v));
            let done = within(STATEMENT_TIMEOUT, query.execute(connection)).await;
            done.map(|done| done.rows_affected())
        });
        *idle = count.is_ok().then_some(connection);
        count.map_err(Failure::Failed)
    }
}
