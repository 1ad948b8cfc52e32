"""A tracking store's address, and keeping its secrets out of messages."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qsl, quote, quote_plus, unquote, urlsplit, urlunsplit

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from stegmeter.tracking.errors import TrackingError

_DIALECTS = ("sqlite", "postgresql", "mysql", "mssql")
_SECRET_KEY = re.compile("pass|pwd|secret|token|key|connect", re.IGNORECASE)
# What SQLAlchemy takes for the password of //host:5432/db?password=a@b.
_PORT_AND_QUERY = re.compile(r"\d+/.*\?\w+=")
_USER_INFO = re.compile(r"//\S*@")


@dataclass(frozen=True)
class Address:
    """A URI, which prints without its user, password and query.

    >>> print(Address.parse("postgresql://me:a/b@host/db?sslpassword=c"))
    postgresql://host/db
    """

    uri: str = field(repr=False)
    public: str
    secrets: tuple[str, ...] = field(default=(), repr=False)

    @classmethod
    def parse(cls, uri: str) -> Address:
        """Read a user's URI as the library that will open it does."""
        try:
            return cls._of_database(uri) if uri.startswith(_DIALECTS) else cls._of_server(uri)
        except ArgumentError, ValueError:
            # Where the parts are unclear, any of them may be the password.
            raise TrackingError(
                "MLFLOW_TRACKING_URI is not a valid address; in a password, write @ as %40, / as %2F, ? as %3F "
                "and # as %23"
            ) from None

    @classmethod
    def of_file(cls, database: Path) -> Address:
        """Return the address of an SQLite file."""
        return cls(URL.create("sqlite", database=database.as_posix()).render_as_string(), str(database))

    @classmethod
    def _of_database(cls, uri: str) -> Address:
        url = make_url(uri)
        password = url.password or ""
        after_password = uri.partition("://")[2].partition(":")[2].partition("@")[2]
        if password and ("@" in after_password or _PORT_AND_QUERY.match(password)):
            raise ValueError
        secrets = [value for key, values in url.normalized_query.items() if _SECRET_KEY.search(key) for value in values]
        public = URL.create(url.drivername, host=url.host, port=url.port, database=url.database)
        return cls(uri, public.render_as_string(), (password, *secrets))

    @classmethod
    def _of_server(cls, uri: str) -> Address:
        parts = urlsplit(uri)
        if not parts.netloc and "@" not in uri:
            return cls(uri, uri)
        if "@" in parts.path + parts.query + parts.fragment or parts.port == 0:
            raise ValueError
        secrets = [value for key, value in parse_qsl(parts.query) if _SECRET_KEY.search(key)]
        public = urlunsplit((parts.scheme, parts.netloc.rpartition("@")[2], parts.path, "", ""))
        return cls(uri, public, (unquote(parts.password or ""), *secrets))

    def __str__(self) -> str:
        return self.public

    @property
    def is_server(self) -> bool:
        """Whether it names an MLflow server, which has a dashboard of its own."""
        return self.uri.lower().startswith(("http:", "https:"))

    @property
    def is_database(self) -> bool:
        """Whether it names an SQL database."""
        return self.uri.startswith(_DIALECTS)

    def redact(self, text: str) -> str:
        """Return a library's message without this address's secrets."""
        text = _USER_INFO.sub("//", text.replace(self.uri, self.public))
        for secret in filter(None, self.secrets):
            for spelling in secret, quote(secret, safe=""), quote_plus(secret):
                text = re.sub(rf"(?<![^\W_]){re.escape(spelling)}(?![^\W_])", "***", text)
        return text
