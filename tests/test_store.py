import json

import numpy as np
import pytest
from safetensors.numpy import save_file

import necker
from necker import store

ARRAYS = {
    "turned": np.arange(12.0).reshape(3, 4).T,
    "strided": np.arange(10, dtype=np.int16)[::3],
    "flags": np.array([True, False]),
    "empty": np.zeros((0, 3), np.float32),
    "scalar": np.array(2.5),
}


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "thing.necker"
    store.write(path, store.Stored("Thing", {"size": np.int64(3), "names": ("é", 2)}, ARRAYS))
    return path


def test_arrays_and_details_come_back_whatever_their_layout(path):
    stored = store.read(path)
    assert (stored.kind, stored.details) == ("Thing", {"size": 3, "names": ["é", 2]})
    for name, array in ARRAYS.items():
        np.testing.assert_array_equal(stored.arrays[name], array, strict=True)
    assert store.is_model_file(path)
    assert not store.is_model_file(__file__)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda raw: b"",
        lambda raw: raw[:-5],
        lambda raw: raw[:40],
        lambda raw: raw[:-9] + bytes([raw[-9] ^ 1]) + raw[-8:],
        lambda raw: raw.replace(b'size\\": 3', b'size\\": 4'),
        lambda raw: b"a,b\n1,2\n3,4\n",
    ],
)
def test_a_damaged_file_is_refused_by_name(path, spoil):
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(ValueError, match=r"thing\.necker: .*damaged"):
        necker.load(path)


def test_newer_foreign_and_unknown_files_are_refused_by_name(path):
    with pytest.raises(ValueError, match=r"thing\.necker: this necker knows no 'Thing'"):
        necker.load(path)
    save_file({"a": np.zeros(1)}, path, {"necker": json.dumps({"format_version": 2})})
    with pytest.raises(ValueError, match=r"thing\.necker: .*format version 2.*upgrade"):
        necker.load(path)
    save_file({"a": np.zeros(1)}, path)
    with pytest.raises(ValueError, match="holds no necker model"):
        necker.load(path)


def test_a_failed_save_keeps_the_old_file(path):
    before = path.read_bytes()
    with pytest.raises(ValueError, match="cannot hold"):
        store.write(path, store.Stored("Thing", {"code": print}, {}))
    assert path.read_bytes() == before
