"""Databases and mail. Secrets stay as ${ENV_VAR} here, and are looked up only to connect."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, PrivateAttr, SecretStr, ValidationInfo, field_serializer, model_validator

from drift_tasks.config.fields import Address, FilePath, Text, config_folder, short_for
from drift_tasks.frozen import Frozen


class Database(Frozen):
    url: str | None = Field(None, repr=False)
    connection: Text | None = None
    _folder: Path | None = PrivateAttr(None)

    @property
    def folder(self) -> Path:
        """The configuration's folder, against which a relative file path in the URL is resolved."""
        return self._folder or Path.cwd()

    @model_validator(mode="after")
    def _url_or_connection(self, info: ValidationInfo) -> Self:
        if (self.url is None) == (self.connection is None):
            raise ValueError("give either url, or connection (an Airflow connection id)")
        self._folder = self._folder or config_folder(info)
        return self

    @field_serializer("url")
    def _dialect_only(self, url: str | None) -> str | None:
        # A secret may sit anywhere in a URL, so none of it is stored but the kind of database.
        return url and (f"{url.partition('://')[0]}://***" if "://" in url else "***")


class OAuth2(Frozen):
    """How to get the token that takes the place of a mail password."""

    tenant_id: Text | None = None  # a Microsoft 365 tenant; with it, token_url and scope are not needed
    token_url: Text | None = None
    client_id: Text | None = None
    client_secret: SecretStr | None = None
    scope: Text | None = None
    refresh_token: SecretStr | None = None
    access_token: SecretStr | None = None  # a ready-made token, which another program must keep fresh

    @model_validator(mode="after")
    def _gives_a_token(self) -> Self:
        if self.access_token:
            if self.client_secret or self.refresh_token:
                raise ValueError("give either access_token, or the client's secret with which one is fetched")
        elif not (self.client_id and self.client_secret):
            raise ValueError("give client_id and client_secret")
        elif not (self.tenant_id or self.token_url):
            raise ValueError("give tenant_id for Microsoft 365, or token_url for another service")
        return self


class Smtp(Frozen):
    host: Text | None = None
    port: int | None = Field(None, ge=1, le=65535)
    security: Literal["starttls", "tls", "none"] = "starttls"
    username: Text | None = None
    password: SecretStr | None = None
    oauth2: OAuth2 | None = None
    ca_file: FilePath | None = None
    timeout_seconds: int = Field(60, ge=1)
    connection: Text | None = None
    _output: str | None = PrivateAttr(None)

    @property
    def output(self) -> str | None:
        """The project's `output` folder, in which a renewed OAuth2 refresh token is stored for all workers to use."""
        return self._output

    def keep_tokens_in(self, output: str) -> None:
        self._output = output

    @model_validator(mode="after")
    def _host_or_connection(self) -> Self:
        if (self.host is None) == (self.connection is None):
            raise ValueError("give either host, or connection (an Airflow connection id)")
        if self.oauth2 and self.password:
            raise ValueError("give either password or oauth2")
        if self.oauth2 and self.host and not self.username:
            raise ValueError("oauth2 needs a username: the address of the mailbox that sends")
        return self


class Email(Frozen):
    sender: Address = Field(alias="from")
    to: list[Address] = Field(min_length=1)
    escalate_to: list[Address] = []
    smtp: Annotated[Smtp, short_for("connection")]
