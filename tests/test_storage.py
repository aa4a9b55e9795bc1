import errno
import os
import re
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from drift_tasks.errors import InputError, TransientError
from drift_tasks.storage import location, path_part, storage_errors, write_whole

AWKWARD = ["motor", "Motor", "MOTOR", "a/b", "a\\b", "a b", "a-b", "..", ".", "con", "index.html", "é", "e\u0301", "*"]


@given(st.text(st.characters(codec="utf-8"), min_size=1, max_size=300) | st.sampled_from(AWKWARD))
def test_any_name_gives_one_short_harmless_path_part(name):
    assert re.fullmatch(r"\w[\w~-]*", path_part(name))
    assert len(path_part(name).encode()) < 200


def test_names_stay_distinct_on_a_disk_that_ignores_case():
    assert len({path_part(name).casefold() for name in AWKWARD}) == len(AWKWARD)


def test_names_stay_readable():
    assert path_part("motor_frequency") == "motor_frequency"
    assert path_part("Kfz Häufigkeit / 自動車").startswith("Kfz-Häufigkeit-自動車~")


def test_a_full_disk_keeps_the_old_file_and_is_worth_a_retry(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    root = location(tmp_path)
    write_whole(root / "page", b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(TransientError, match="No space left"), storage_errors(root):
        write_whole(root / "page", b"new")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"page": b"old"}


def test_a_file_in_place_of_the_output_folder_is_bad_input(tmp_path):
    (tmp_path / "runs").touch()
    root = location(tmp_path / "runs")
    with pytest.raises(InputError, match="a folder which this user may read and write"), storage_errors(root):
        write_whole(root / "model" / "page", b"")


def test_a_file_url_is_a_local_folder(tmp_path):
    assert str(location(tmp_path.as_uri())) == str(tmp_path)


@pytest.mark.slow
def test_a_missing_driver_is_named_before_any_work():
    code = """
import sys
sys.modules.update(s3fs=None, gcsfs=None, adlfs=None)  # as if they were not installed
from drift_tasks.errors import InputError
from drift_tasks.storage import location
for scheme in ("s3", "gs", "az"):
    try:
        location(f"{scheme}://bucket/runs")
    except InputError as error:
        print(error)
"""
    told = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    assert [line.partition("Install ")[2] for line in told] == ["this package's s3 extra.", "gcsfs.", "adlfs."]


def test_unknown_storage_is_refused():
    with pytest.raises(InputError, match="No driver is installed for tape://"):
        location("tape://runs")
