import datetime as dt
import json
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pytest
from safetensors import safe_open
from safetensors.numpy import save_file

import necker
from necker import store
from necker.examples.drawings import drawings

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
    assert (stored.kind, stored.details) == ("Thing", {"size": 3, "names": ("é", 2)})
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
    save_file({"a": np.zeros(1)}, path, {"necker": json.dumps({"format_version": 4})})
    with pytest.raises(ValueError, match=r"thing\.necker: .*format version 4.*upgrade"):
        necker.load(path)
    save_file({"a": np.zeros(1)}, path)
    with pytest.raises(ValueError, match="holds no necker model"):
        necker.load(path)


def test_a_failed_save_keeps_the_old_file(path):
    before = path.read_bytes()
    with pytest.raises(ValueError, match="cannot hold"):
        store.write(path, store.Stored("Thing", {"code": print}, {}))
    assert path.read_bytes() == before


PAIRS = {
    "tuples": [("a", 1), ("b", (2, None))],
    "bytes": [b"\xff", b"b"],
    "dates": [dt.date(2020, 1, 1), dt.date(2021, 5, 6)],
    "times": [dt.time(9), dt.time(17, 30)],
    "moments": [dt.datetime(2020, 1, 1, 3), dt.datetime(2020, 1, 1, 4, 0, 0, 5)],
    "spans": [dt.timedelta(1), dt.timedelta(microseconds=-1)],
    "decimals": [Decimal("1.10"), Decimal("2")],
    "identifiers": [UUID(int=1), UUID(int=2)],
    "numpy days": list(np.array(["2020-01-01", "2021-01-01"], "M8[D]")),
    "zoned": list(pd.date_range("2020-03-28 00:00:00.000000001", periods=2, tz="Europe/Paris")),
    "offset": [pd.Timestamp("2020-01-01T00:00+02:00"), pd.Timestamp("2020-01-02T00:00+02:00")],
    "pandas spans": [pd.Timedelta(1), pd.Timedelta(days=2)],
    "months": list(pd.period_range("2020-01", periods=2, freq="M")),
    "bins": list(pd.cut([1, 9], [0, 5, np.inf])),
}


def test_details_keep_their_types_in_strict_json(path):
    details = PAIRS | {"odd": [{"$": "tuple", "is": []}, {1: -np.inf}, frozenset("a")]}
    store.write(path, store.Stored("Thing", details, {}))
    assert repr(store.read(path).details) == repr(details).replace("np.float64(inf)", "inf")
    with safe_open(path, "numpy") as file:
        json.loads(file.metadata()["necker"], parse_constant=pytest.fail)


@pytest.mark.parametrize("dtype", [object, "category"])
def test_an_imputer_keeps_labels_and_column_names_of_every_ordinary_kind(path, dtype):
    columns = {("of", name): pd.Series(pair * 20, dtype=dtype) for name, pair in PAIRS.items()}
    table = pd.DataFrame(columns).mask(np.eye(40, len(PAIRS), dtype=bool))
    imputer = necker.BoltzmannImputer(list(range(len(PAIRS))), steps=10, random_state=0).fit(table)
    imputer.save(path)
    filled = necker.load(path).transform(table)
    pd.testing.assert_frame_equal(filled, imputer.transform(table))
    assert filled.notna().all(axis=None)


@pytest.mark.parametrize(
    "classes",
    [
        np.uint8([3, 200]),
        np.float32([1, 2]),
        np.array([True, False]),
        np.array(PAIRS["numpy days"]),
    ],
)
def test_a_classifier_keeps_its_classes_and_their_type(path, classes):
    images, names = drawings(2, rng=0)
    labels = classes[(names == names[0]).astype(int)]
    model = necker.PyramidClassifier(max_transforms=22, mirror=False, random_state=0, threads=1)
    model.fit(images, labels).save(path)
    answers = necker.load(path).predict(images)
    np.testing.assert_array_equal(answers, model.predict(images), strict=True)
