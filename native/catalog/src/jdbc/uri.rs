//! Turns a `jdbc:` URI and the `jdbc.*` properties into a driver's options.
//!
//! A URI may hold a password, so no message quotes one.

use std::time::Duration;

use percent_encoding::percent_decode_str;
use sqlx::mysql::{MySqlConnectOptions, MySqlSslMode};
use sqlx::postgres::PgConnectOptions;
use sqlx::sqlite::SqliteConnectOptions;

use frazil_base::error::{Result, bail, err};
use frazil_base::properties::Properties;

const DRIVERS: [&str; 4] = ["sqlite", "postgresql", "mysql", "mariadb"];

/// Parameters that secure the connection or choose its schema, and that only Java drivers support.
const JAVA_ONLY: [&str; 15] = [
    "authenticationpluginclassname",
    "channelbinding",
    "clientcertificatekeystoreurl",
    "enabledtlsprotocols",
    "gssencmode",
    "keystore",
    "options",
    "requireauth",
    "socketfactory",
    "sslfactory",
    "sslhostnameverifier",
    "sslpassword",
    "tlsversions",
    "trustcertificatekeystoreurl",
    "truststore",
];

pub(super) enum Address {
    Sqlite(SqliteConnectOptions),
    Postgres(PgConnectOptions),
    MySql(MySqlConnectOptions),
}

pub(super) struct Uri<'a> {
    pub(super) driver: &'a str,
    /// What follows the driver, up to the parameters.
    target: &'a str,
    /// The URI's parameters, which override the `jdbc.*` properties. Names are in lower case.
    parameters: Properties,
}

impl<'a> Uri<'a> {
    /// None if only a Java driver can serve it, as with several hosts.
    pub(super) fn parse(uri: &'a str, properties: &Properties) -> Option<Self> {
        let (driver, rest) = uri.strip_prefix("jdbc:")?.split_once(':')?;
        let (target, query) = rest.split_once('?').unwrap_or((rest, ""));
        let given = properties.under("jdbc.").map(|(key, value)| (key.into(), value.into()));
        let parameters: Properties = (given.chain(form_urlencoded::parse(query.as_bytes())))
            .map(|(key, value)| (key.to_lowercase(), value))
            .collect();
        let is_plain =
            driver == "sqlite" || (target.starts_with("//") && !target.contains([',', '(']));
        (DRIVERS.contains(&driver)
            && is_plain
            && JAVA_ONLY.iter().all(|key| parameters.get(key).is_none()))
        .then_some(Self { driver, target, parameters })
    }

    pub(super) fn address(&self) -> Result<Address> {
        match self.driver {
            "sqlite" => self.sqlite().map(Address::Sqlite),
            "postgresql" => self.postgres().map(Address::Postgres),
            _ => self.mysql().map(Address::MySql),
        }
    }

    fn sqlite(&self) -> Result<SqliteConnectOptions> {
        let path = match self.target.strip_prefix("file:") {
            Some(url) => decode(url.strip_prefix("//").unwrap_or(url)),
            None => self.target.to_owned(),
        };
        if path.is_empty() || path == ":memory:" || self.parameters.get("mode") == Some("memory") {
            bail!(Unsupported, "`uri` names a database in memory, which tasks cannot share");
        }
        let patience = self.parameters.number("busy_timeout")?.unwrap_or(10_000);
        Ok(SqliteConnectOptions::new()
            .filename(path)
            .create_if_missing(true)
            .busy_timeout(Duration::from_millis(patience)))
    }

    fn server(&self, default_port: u16) -> Result<Server> {
        let url = url::Url::parse(&format!("jdbc:{}", self.target))
            .map_err(|e| err!(InvalidArgument, "cannot read `uri`: {e}"))?;
        let get = |key| self.parameters.get(key).map(str::to_owned);
        Ok(Server {
            host: url.host_str().unwrap_or("localhost").trim_matches(['[', ']']).to_owned(),
            port: url.port().unwrap_or(default_port),
            database: Some(decode(url.path().trim_start_matches('/'))).filter(|db| !db.is_empty()),
            user: get("user").or(Some(decode(url.username())).filter(|user| !user.is_empty())),
            password: get("password").or(url.password().map(decode)),
        })
    }

    fn postgres(&self) -> Result<PgConnectOptions> {
        let Server { host, port, database, user, password } = self.server(5432)?;
        let get = |key| self.parameters.get(key);
        let ssl = get("ssl")
            .filter(|on| on.is_empty() || on.eq_ignore_ascii_case("true"))
            .map(|_| "verify-full");
        let mode = get("sslmode").or(ssl).unwrap_or("prefer").parse();
        let mode = mode.map_err(|_| err!(InvalidArgument, "`sslmode` is none of PostgreSQL's"))?;
        let options = PgConnectOptions::new().host(&host).port(port).ssl_mode(mode);
        let options = options.application_name(get("applicationname").unwrap_or("frazil"));
        let options = database.iter().fold(options, |o, name| o.database(name));
        let options = user.iter().fold(options, |o, name| o.username(name));
        let options = password.iter().fold(options, |o, secret| o.password(secret));
        let options = get("sslrootcert").iter().fold(options, |o, file| o.ssl_root_cert(file));
        let options = get("sslcert").iter().fold(options, |o, file| o.ssl_client_cert(file));
        let options = get("sslkey").iter().fold(options, |o, file| o.ssl_client_key(file));
        Ok(options.options(get("currentschema").map(|schema| ("search_path", schema))))
    }

    fn mysql(&self) -> Result<MySqlConnectOptions> {
        use MySqlSslMode::{Disabled, Preferred, Required, VerifyCa, VerifyIdentity};
        let Server { host, port, database, user, password } = self.server(3306)?;
        let parameters = &self.parameters;
        // The mode names of both the MySQL and the MariaDB driver.
        let modes = [
            ("disabled", Disabled),
            ("disable", Disabled),
            ("preferred", Preferred),
            ("required", Required),
            ("trust", Required),
            ("verify_ca", VerifyCa),
            ("verify-ca", VerifyCa),
            ("verify_identity", VerifyIdentity),
            ("verify-full", VerifyIdentity),
        ];
        let mode = match parameters.choice("sslmode", &modes)? {
            Some(mode) => mode,
            None if !parameters.flag("usessl", true)? => Disabled,
            None if parameters.flag("verifyservercertificate", false)? => VerifyCa,
            None if parameters.flag("requiressl", false)? => Required,
            None if self.driver == "mariadb" && parameters.flag("usessl", false)? => VerifyIdentity,
            None => Preferred,
        };
        let options = MySqlConnectOptions::new().host(&host).port(port).ssl_mode(mode);
        let options = database.iter().fold(options, |o, name| o.database(name));
        let options = user.iter().fold(options, |o, name| o.username(name));
        let options = password.iter().fold(options, |o, secret| o.password(secret));
        Ok(parameters.get("serversslcert").iter().fold(options, |o, file| o.ssl_ca(file)))
    }
}

struct Server {
    host: String,
    port: u16,
    database: Option<String>,
    user: Option<String>,
    password: Option<String>,
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address(uri: &str) -> Option<Address> {
        Uri::parse(uri, &Properties::from_iter([("jdbc.user", "given")]))?.address().ok()
    }

    #[test]
    fn uris_are_read_as_their_drivers_read_them() {
        let uri = "jdbc:postgresql://[::1]/my%20lake?user=own&currentSchema=ice&ssl=true";
        assert!(matches!(address(uri), Some(Address::Postgres(o))
            if (o.get_host(), o.get_port(), o.get_database(), o.get_username())
                == ("::1", 5432, Some("my lake"), "own")
                && o.get_options().is_some_and(|text| text.contains("search_path=ice"))
                && matches!(o.get_ssl_mode(), sqlx::postgres::PgSslMode::VerifyFull)));
        assert!(
            matches!(address("jdbc:mariadb://db:3307/lake?useSSL=false"), Some(Address::MySql(o))
            if (o.get_host(), o.get_port(), o.get_username()) == ("db", 3307, "given")
                && matches!(o.get_ssl_mode(), MySqlSslMode::Disabled))
        );
        for uri in ["jdbc:sqlite:/a b/c.db", "jdbc:sqlite:file:///a%20b/c.db?cache=shared"] {
            assert!(matches!(address(uri), Some(Address::Sqlite(o))
                if o.get_filename().as_os_str() == "/a b/c.db"));
        }
    }

    #[test]
    fn what_needs_a_java_driver_is_left_to_it() {
        for uri in [
            "jdbc:oracle:thin:@db:1521/lake",
            "jdbc:postgresql://one,two/lake",
            "jdbc:mysql:loadbalance://one/lake",
            "jdbc:postgresql:///lake?socketFactory=com.example.Sockets",
        ] {
            assert!(Uri::parse(uri, &Properties::default()).is_none(), "{uri}");
        }
    }
}
