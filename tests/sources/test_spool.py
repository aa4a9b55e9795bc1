import io
import time
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa

from drift_tasks.sources.spool import Spool
from drift_tasks.sources.table import Need


class SlowToSeek(io.BytesIO):
    """Gives another thread the time to move the position between a seek and its read."""

    def seek(self, offset):
        super().seek(offset)
        time.sleep(0.01)


def test_columns_that_are_read_at_once_keep_their_own_values():
    columns = {"age": [18.0, 40.0, 65.0], "mileage": [5_000.0, 9_000.0, 12_000.0]}
    spool = Spool(SlowToSeek(), {Need(name, "numeric"): at for at, name in enumerate(columns)}, "the query", None)
    spool.append(dict(enumerate(map(pa.array, columns.values()))))
    with ThreadPoolExecutor(2) as pool:
        read = pool.map(lambda name: spool.read(name, "numeric").tolist(), columns)
    assert list(read) == list(columns.values())
