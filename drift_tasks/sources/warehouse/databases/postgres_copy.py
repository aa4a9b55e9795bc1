"""PostgreSQL's fast path: COPY into Arrow's CSV reader, with no Python object for each value."""

import selectors
from collections.abc import Iterator
from typing import cast

import psycopg
import pyarrow as pa
from psycopg import sql
from psycopg.pq import DiagnosticField, ExecStatus
from psycopg.pq.abc import PGresult
from pyarrow import csv
from sqlalchemy import Connection, TextClause

_BATCH_BYTES = 8 * 2**20
_GRACE_SECONDS = 30  # after the server's own timeout, silence means that the network has gone
_TYPES = {
    **dict.fromkeys(("int2", "int4", "int8"), pa.int64()),
    **dict.fromkeys(("float4", "float8"), pa.float64()),
    "bool": pa.bool_(),
}


class Copy:
    def __init__(self, connection: Connection, statement: TextClause, timeout: int) -> None:
        self._driver = cast(psycopg.Connection, connection.connection.driver_connection)
        self._patience = timeout + _GRACE_SECONDS
        # COPY takes no server-side parameters, so the driver quotes their values into the query.
        compiled = statement.compile(dialect=connection.dialect)
        with psycopg.ClientCursor(self._driver) as cursor:
            self._query = cursor.mogrify(str(compiled), compiled.params)
            cursor.execute(f"SELECT * FROM ({self._query}) AS q LIMIT 0")
            described = cursor.description or []
        self.names = [column.name for column in described]
        self._types = [getattr(psycopg.postgres.types.get(column.type_code), "name", "") for column in described]

    def batches(self, positions: list[int], limit: int | None) -> Iterator[dict[int, pa.Array]]:
        aliases = ", ".join(f"c{position}" for position in range(len(self.names)))
        chosen = ", ".join(map(self._selected, positions))
        rows = sql.Literal(limit).as_string(self._driver)
        command = f"COPY (SELECT {chosen} FROM ({self._query}) AS q({aliases}) LIMIT {rows}) TO STDOUT (FORMAT csv)"
        # Types are declared, or the postcode 00042 would become 42.
        types = {str(position): _TYPES.get(self._types[position], pa.string()) for position in positions}
        options = {
            "read_options": csv.ReadOptions(column_names=list(types), use_threads=False, block_size=4 * _BATCH_BYTES),
            "parse_options": csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
            "convert_options": csv.ConvertOptions(
                column_types=types, null_values=[""], true_values=["t"], false_values=["f"]
            ),
        }
        for block in self._blocks(command):
            columns = csv.read_csv(pa.BufferReader(block), **options).columns
            yield dict(zip(positions, columns, strict=True))

    def _selected(self, position: int) -> str:
        is_decimal = self._types[position] in ("numeric", "money")
        return f"trim_scale(c{position}::numeric)" if is_decimal else f"c{position}"

    def _blocks(self, command: str) -> Iterator[pa.Buffer]:
        """Yields blocks of whole CSV rows. It uses psycopg's `pq` layer, as `cursor.copy` doubles the CPU time."""
        link = self._driver.pgconn
        link.send_query(command.encode())
        with selectors.DefaultSelector() as selector:
            selector.register(link.socket, selectors.EVENT_WRITE)
            while link.flush():
                selector.select(self._patience)
            selector.modify(link.socket, selectors.EVENT_READ)

            def receive() -> None:
                if not selector.select(self._patience):
                    raise TimeoutError("the server stopped answering")
                link.consume_input()

            def expect(status: ExecStatus | None) -> None:
                while link.is_busy():
                    receive()
                result = link.get_result()
                if result is not None and result.status != status:
                    raise _error(result)

            expect(ExecStatus.COPY_OUT)
            block, next_row = bytearray(), link.get_copy_data
            while True:
                size, row = next_row(1)
                if size > 0:
                    block += row
                elif size < 0:
                    break
                elif len(block) >= _BATCH_BYTES:
                    yield pa.py_buffer(block)
                    block = bytearray()
                else:
                    receive()
            # Only the final status confirms that all the rows were sent.
            expect(ExecStatus.COMMAND_OK)
            expect(None)
        if block:
            yield pa.py_buffer(block)


def _error(result: PGresult) -> psycopg.Error:
    """A result with no SQLSTATE is libpq's own word that the connection has gone."""
    state = (result.error_field(DiagnosticField.SQLSTATE) or b"08006").decode()
    message = result.error_field(DiagnosticField.MESSAGE_PRIMARY) or result.error_message
    error = psycopg.DatabaseError(message.decode(errors="replace"))
    error.sqlstate = state
    return error
