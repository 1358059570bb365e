"Saved models come back whole. `tests/saved` holds files of every format version; never rewrite them."

import copy
import json
import os
import pickle
import re
import subprocess
import sys
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline

from mbfpca import FairEncoder, FairQuantizer, FairScorecard, MbFPCA, MomentFairPCA, load
from mbfpca._format import VERSION, SaveMixin, checksum, checksum_of, to_document, to_json
from mbfpca._load import ESTIMATORS, migrate, read_document

# The saved rows have an unseen category and an empty value.
pytestmark = pytest.mark.filterwarnings("ignore:.*'(city|savings)':UserWarning")
SAVED = Path(__file__).with_name("saved")
OLD_FILES = [
    *(f"v{v}/{name}.json" for v in (1, 2, 3) for name in ("mbfpca", "fpca", "moments", "table")),
    "v2/encoder.json",
    "v3/encoder.json",
    "v3/scorecard.json",
]
NAMES_SINCE_VERSION_4 = [
    "mbfpca",
    "fpca",
    "moments",
    "eraser",
    "quantizer",
    "table",
    "encoder",
    "scorecard",
    "ratio",
]
FILES = [*OLD_FILES, *(f"v{v}/{name}.json" for v in (4, 5) for name in NAMES_SINCE_VERSION_4)]
PIPELINES = ["v1/table.json", "v2/table.json"]
REPLACED_FIELDS = ("certified_gap", "certified_gap_", "expected_leakage_")  # each has its own test
ESTIMATOR_FILES = [name for name in FILES if name not in PIPELINES]


def saved_classes():
    "Every class that a file can hold, by its name there."
    classes = {}
    waiting = [resolve_name(path) for path in ESTIMATORS.values()]
    while waiting:
        kind = waiting.pop()
        classes[kind.saved_as] = kind
        waiting += [part for part in kind.saved_fields.values() if hasattr(part, "saved_as")]
    return classes


def document_of(name):
    return json.loads((SAVED / name).read_bytes())


def load_document(document, folder):
    (folder / "model.json").write_text(json.dumps(document))
    return load(folder / "model.json")


def signed(document):
    return document | {"checksum": checksum(document)}


def assert_gives_its_output(model, name):
    rows = pd.read_csv((SAVED / name).with_name("rows.csv"))
    if not isinstance(model, Pipeline | FairEncoder | FairScorecard):
        rows = rows[model.feature_names_in_]
    expected = np.loadtxt((SAVED / name).with_suffix(".csv"), delimiter=",", ndmin=2)
    np.testing.assert_allclose(model.transform(rows), expected, rtol=1e-12)


def assert_holds(value, written):
    "A loaded value has everything that its file wrote for it."
    if isinstance(written, dict) and list(written) == ["float"]:
        return np.testing.assert_equal(value, float(written["float"]))
    if isinstance(written, dict) and list(written) == ["dtype", "values"]:
        assert value.dtype == written["dtype"]
        written = written["values"]
    if isinstance(value, BaseEstimator):
        fields = written["settings"] | written["fitted"]
        if isinstance(value, FairScorecard) and fields["pos_label_"] is None:
            fields["pos_label_"] = 1  # what that release took for granted, of classes 0 and 1
        assert_holds({"feature_names_in_": None} | vars(value), fields)
    elif hasattr(value, "saved_as"):
        assert_holds(vars(value), written.get("fields") or written[value.saved_as])
    elif isinstance(value, pd.DataFrame):
        names = [name for name, _ in written["table"]]
        assert list(value)[: len(names)] == names
        assert value.drop(columns=names).isna().all(axis=None)  # a migration makes up no figure
        assert_holds(value.to_dict("list"), written["table"])
    elif isinstance(value, dict):
        for key, item in dict(written).items():
            if key not in REPLACED_FIELDS:
                assert_holds(value[key], item)
    elif isinstance(value, list | np.ndarray):
        for own, item in zip(value, written, strict=True):
            assert_holds(own, item)
    elif written is None:
        assert pd.isna(value)
    else:
        assert value == written


def assert_same(loaded, original):
    "Equal, down to each array's dtype, each dict's order, and NaN against None."
    if hasattr(original, "saved_as"):
        assert type(loaded) is type(original)
        for name in original.saved_fields:
            assert hasattr(loaded, name) == hasattr(original, name), name
            assert_same(getattr(loaded, name, None), getattr(original, name, None))
    elif isinstance(original, pd.DataFrame):
        assert_same(loaded.to_dict("list"), original.to_dict("list"))
    elif isinstance(original, np.ndarray):
        np.testing.assert_array_equal(loaded, original, strict=True)
    else:
        np.testing.assert_equal(loaded, original)
        assert not isinstance(original, dict) or list(loaded) == list(original)


def assert_declared(saved):
    "Every fitted attribute is a field of its declared type, or is private, and so in each part."
    attributes = {name for name in vars(saved) if not name.startswith("_")}
    if isinstance(saved, BaseEstimator):
        attributes -= set(saved.get_params(deep=False))
    assert attributes <= set(saved.saved_fields), f"{saved.saved_as} would lose an attribute"
    for name in attributes:
        value = getattr(saved, name)
        if isinstance(value, np.generic):
            value = value.item()
        kind = saved.saved_fields[name]
        allowed = np.ndarray | float if kind is np.ndarray else kind
        assert value is None or isinstance(value, allowed), name
        if hasattr(value, "saved_as"):
            assert_declared(value)


@pytest.mark.parametrize("name", FILES)
def test_files_of_every_version_open_whole(name):
    loaded = load(SAVED / name)
    document = document_of(name)
    assert_gives_its_output(loaded, name)
    assert isinstance(loaded, Pipeline) == (name in PIPELINES)
    model = loaded[-1] if name in PIPELINES else loaded
    assert type(model).__name__ == document["estimator"]
    assert_holds(model, document)
    assert_declared(model)
    assert not isinstance(model, MbFPCA) or model.dropped_features_ is not None


@pytest.mark.parametrize("name", FILES)
def test_migrations_leave_their_input(name):
    document = read_document(SAVED / name)
    migrate(document)
    assert document == read_document(SAVED / name)


def test_the_table_of_names_lists_every_estimator():
    listed = {name: resolve_name(path) for name, path in ESTIMATORS.items()}
    assert listed == {n: kind for n, kind in saved_classes().items() if issubclass(kind, SaveMixin)}


@pytest.mark.parametrize(
    "change", [{"estimator": "sklearn.decomposition:PCA"}, {"estimator": "audit"}, {"version": 0}]
)
def test_an_unknown_name_or_version_is_refused(change, tmp_path):
    with pytest.raises(ValueError, match="damaged"):
        load_document(signed(document_of("v4/moments.json") | change), tmp_path)


@pytest.mark.slow
def test_a_projection_of_any_version_loads_no_table_model():
    code = "import sys, mbfpca; [mbfpca.load(p) for p in sys.argv[1:]]; print(*sys.modules)"
    command = [sys.executable, "-c", code, *SAVED.glob("*/mbfpca.json")]
    loaded = subprocess.check_output(command, text=True)
    assert "mbfpca.estimators._mbfpca" in loaded and "mbfpca.tables" not in loaded


def test_an_old_model_that_was_saved_again_gets_its_fields_filled(tmp_path):
    document = document_of("v4/encoder.json")
    fitted = document["fitted"]
    fitted |= {"bins_": None, "cost_": None, "notes_": None}
    fitted["certificate_"]["fields"]["conditions"] = [
        "nobody weighs more than the heaviest row of their group"
    ]
    loaded = load_document(signed(document), tmp_path)
    assert_gives_its_output(loaded, "v4/encoder.json")
    assert loaded.weight_name_ == "sample_weight"
    assert loaded.notes_ == []
    assert loaded.cost_.empty
    assert list(loaded.cost_) == list(load(SAVED / "v4/scorecard.json").cost_)


@pytest.mark.filterwarnings("ignore:Empty values")
def test_an_encoder_of_version_2_has_no_report_and_no_measure_of_drift():
    loaded = load(SAVED / "v2/encoder.json")
    with pytest.raises(ValueError, match="audit alone"):
        loaded.report_page()
    rows = pd.read_csv(SAVED / "v2/rows.csv").assign(pay=np.nan)
    with pytest.warns(UserWarning, match="drift cannot be measured"):
        found = loaded.check(rows)
    assert found.drift.empty
    assert found.moved == ["pay"]


@pytest.mark.parametrize("name", ESTIMATOR_FILES)
def test_a_file_can_be_saved_again(name, tmp_path):
    old = load(SAVED / name)
    old.save(tmp_path / "model.json")
    new = load(tmp_path / "model.json")
    assert_same(new, old)
    assert_gives_its_output(new, name)


@pytest.mark.parametrize("name", [f"v{v}/encoder.json" for v in (2, 3, 4)] + ["v4/scorecard.json"])
def test_an_old_table_model_scores_blanks_and_other_cases_as_it_did(name):
    model = load(SAVED / name)
    rows = pd.read_csv((SAVED / name).with_name("rows.csv"))
    assert model.empty == "average"
    with pytest.warns(UserWarning, match="'pay'.*'city'"):
        shouted = model.transform(rows.assign(pay=np.nan, city="ULM"))
        unknown = model.transform(rows.assign(pay=np.nan, city="Atlantis"))
    np.testing.assert_array_equal(shouted, unknown)
    with pytest.raises(ValueError, match=r"'pay'.*is blank"):
        model.set_params(empty="error").transform(rows.assign(pay=np.nan))


def test_the_bounds_of_version_2_become_certificates():
    loaded = load(SAVED / "v2/encoder.json")
    fitted = document_of("v2/encoder.json")["fitted"]
    assert loaded.certified_gap_ == fitted["certified_gap_"]
    assert loaded.audit_.certified_gap == fitted["audit_"]["audit"]["certified_gap"]
    assert loaded.certificate_.max_gap == loaded.max_gap == 0.15
    assert loaded.certificate_.decide() == "inconclusive"
    assert np.isnan(loaded.bins_.shares_).all()
    assert_same(loaded.reader_, loaded.encoder_.reader_)


@pytest.mark.parametrize(
    ("name", "figures", "leaks"),
    [
        ("mbfpca", {"leakage_": None, "expected_leakage_": None}, None),
        ("mbfpca", {"leakage_": 0.55, "expected_leakage_": None}, False),
        ("mbfpca", {"leakage_": 0.65, "expected_leakage_": 0.52}, True),
        ("mbfpca", {"leakage_": 0.5, "expected_leakage_": 0.66}, True),
        ("eraser", {"leakage_": 0.5}, False),
        ("eraser", {"leakage_": 0.7}, True),
    ],
)
def test_a_model_of_version_4_leaks_if_its_fit_said_so(name, figures, leaks, tmp_path):
    document = document_of(f"v4/{name}.json")
    document["fitted"] |= figures
    loaded = load_document(signed(document), tmp_path)
    assert loaded.leaks_ is leaks
    assert loaded.leakage_ == figures["leakage_"]
    assert loaded.max_auc == 0.6


def test_a_null_of_version_3_is_nan_among_figures_and_none_elsewhere():
    loaded = load(SAVED / "v3/table.json")
    assert np.isnan(loaded.audit_.intersection_leakage)
    assert loaded.certificate_.max_gap is None
    assert loaded.audit_.certificate.max_gap is None
    assert loaded.alike_gap_ is None
    assert loaded.audit_.leakage == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("name", ["v3/encoder.json", "v3/scorecard.json", "v3/table.json"])
def test_the_pipeline_flag_of_version_3_changes_nothing(name, tmp_path):
    document = document_of(name)
    document["pipeline"] = not document["pipeline"]
    loaded = load_document(document, tmp_path)
    assert_same(loaded, load(SAVED / name))
    assert_gives_its_output(loaded, name)


def test_the_present_version_has_a_file_of_every_class():
    "So no name that it writes can be changed or removed without a migration."
    text = "".join(
        (SAVED / name).read_text("utf-8") for name in FILES if name.startswith(f"v{VERSION}")
    )
    assert set(re.findall(r'"(?:estimator|record)": "(\w+)"', text)) == set(saved_classes())


def test_a_saved_ratio_is_still_stated_and_checked():
    card = load(SAVED / "v4/ratio.json")
    assert card.decide() == "pass"
    assert "at least 0.7 times as often" in card.verdict
    rows = pd.read_csv(SAVED / "v4/rows.csv").assign(sex=["f", "m"] * 4)
    with pytest.warns(UserWarning, match="'city'"):
        found = card.check(rows)
    assert found.certificate.min_ratio == 0.7
    assert found.decide() == "inconclusive"


def test_the_layout_of_a_document():
    document = to_document(load(SAVED / "v3/scorecard.json"))
    keys = ["format", "version", "estimator", "settings", "fitted", "output", "checksum"]
    assert list(document) == keys
    fitted = document["fitted"]
    assert fitted["card_"]["estimator"] == "card"
    assert fitted["classes_"] == {"dtype": "bool", "values": [False, True]}
    assert fitted["n_rows_"] == [["training", 750], ["aside", 750]]
    assert fitted["bands_"]["table"][0][0] == "band"
    assert fitted["audit_"]["record"] == "audit"
    assert fitted["audit_"]["fields"]["intersection_leakage"] == {"float": "nan"}


@pytest.mark.parametrize("name", ["v3/encoder.json", "v3/scorecard.json"])
def test_renaming_a_class_changes_no_file(name):
    text = to_json(load(SAVED / name))
    names = {kind: kind.__name__ for kind in saved_classes().values()}
    try:
        for kind in names:
            kind.__name__ = "Renamed"
        assert to_json(load(SAVED / name)) == text
    finally:
        for kind, own in names.items():
            kind.__name__ = own


def test_a_subclass_is_saved_as_the_class_that_it_extends(data, tmp_path):
    class Mine(MomentFairPCA):
        def __init__(self, colour="red"):
            super().__init__(3)
            self.colour = colour

    Mine().fit(data[0], sensitive_features=data[1]).save(tmp_path / "model.json")
    loaded = load(tmp_path / "model.json")
    assert type(loaded) is MomentFairPCA
    assert loaded.n_components == 3


def test_a_new_field_is_one_line_and_is_none_in_older_files(tmp_path, monkeypatch):
    older = to_document(load(SAVED / "v3/scorecard.json"))
    monkeypatch.setitem(FairScorecard.saved_fields, "shares_", np.ndarray)
    model = load_document(older, tmp_path)
    assert model.shares_ is None
    assert checksum_of(model) == older["checksum"]

    model.shares_ = np.float32([0.1, np.nan, -np.inf])
    newer = to_document(model)
    assert_same(load_document(newer, tmp_path), model)
    monkeypatch.undo()
    with pytest.raises(ValueError, match=r"later mbfpca.*shares_"):
        load_document(newer, tmp_path)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "model",
    [
        FairEncoder("sex", tau=0.05, max_gap=0.5),
        FairEncoder("sex", tau=0.05, missing=[np.nan, "?"]),
        FairScorecard("sex", max_gap=0.5, monotonic={"age": 1}),
    ],
    ids=["levels", "projection", "scorecard"],
)
def test_a_table_model_loses_nothing(model, people, one_probe, tmp_path):
    # Columns may be named like the format's own keys.
    X = people.drop(columns="hired").rename(columns={"pay": "table", "debt": "float"})
    model = copy.deepcopy(model).fit(X, people.hired)
    assert_declared(model)
    model.save(tmp_path / "model.json")
    loaded = load(tmp_path / "model.json")
    assert_same(loaded, model)
    np.testing.assert_equal(loaded.get_params(), model.get_params())
    np.testing.assert_array_equal(loaded.transform(X), model.transform(X), strict=True)


def test_an_eraser_that_removes_nothing_keeps_its_shapes(tmp_path):
    eraser = load(SAVED / "v4/eraser.json")
    eraser.readers_ = eraser.readers_[:0]
    eraser.directions_ = eraser.directions_[:0]
    assert_same(load_document(to_document(eraser), tmp_path), eraser)


def test_a_quantizer_loses_nothing(data, tmp_path):
    Z = data[0][:, :2]
    model = FairQuantizer(3).fit(Z, sensitive_features=data[1])
    assert_declared(model)
    assert_same(load_document(to_document(model), tmp_path), model)


@pytest.mark.parametrize("key", ["estimator", "settings", "fitted", "output", "pipeline", "steps"])
def test_the_checksum_covers_every_key(key, tmp_path):
    document = to_document(load(SAVED / "v3/encoder.json"))
    with pytest.raises(ValueError, match="checksum"):
        load_document(document | {key: True}, tmp_path)


def test_a_file_cannot_pass_for_an_older_version(tmp_path):
    document = to_document(load(SAVED / "v3/encoder.json"))
    with pytest.raises(ValueError, match="checksum"):
        load_document(document | {"version": 3}, tmp_path)


@pytest.mark.parametrize("name", ESTIMATOR_FILES)
def test_a_loaded_model_has_its_files_checksum_until_it_changes(name):
    model = load(SAVED / name)
    in_file = document_of(name)["checksum"]
    assert_gives_its_output(model, name)
    assert checksum_of(model) == checksum_of(pickle.loads(pickle.dumps(model))) == in_file
    model.n_features_in_ += 1
    assert checksum_of(model) == to_document(model)["checksum"] != in_file


def test_a_refitted_model_has_the_checksum_of_its_new_file(data, tmp_path):
    model = load(SAVED / "v3/moments.json").fit(data[0], sensitive_features=data[1])
    model.save(tmp_path / "model.json")
    assert checksum_of(model) == json.loads((tmp_path / "model.json").read_bytes())["checksum"]


@pytest.mark.parametrize("kind", ["array", "float32", "frame"])
def test_a_round_trip_changes_nothing(method, data, tmp_path, kind):
    X, group = data
    model = method(3)
    if kind == "frame":
        X = pd.DataFrame(X, columns=["größe", "<b>", "=1+1", "a b", "1", ""])
        model.set_output(transform="pandas")
    X = X.astype(np.float32 if kind == "float32" else float)
    model.fit(X, sensitive_features=group).save(tmp_path / "model.json")
    loaded = load(str(tmp_path / "model.json"))
    assert_declared(model)
    assert_same(loaded, model)
    assert loaded.get_params() == model.get_params()
    assert type(loaded.transform(X)) is type(model.transform(X))
    np.testing.assert_array_equal(loaded.transform(X), model.transform(X), strict=True)


@pytest.mark.parametrize("matrix", [np.asarray, sparse.csr_array])
def test_the_output_does_not_depend_on_the_layout_of_the_loadings(matrix):
    X = np.random.default_rng(0).normal(1, size=(50, 37))
    model = MomentFairPCA(3).fit(X, sensitive_features=np.arange(50) % 2)
    outputs = []
    for order in "CF":
        model.components_ = np.asarray(model.components_, order=order)
        outputs.append(model.transform(matrix(X)))
    np.testing.assert_array_equal(*outputs)


def test_the_file_does_not_grow_with_the_rows(data, tmp_path):
    for copies in (1, 50):
        X, group = (np.concatenate([part] * copies) for part in data)
        MomentFairPCA().fit(X, sensitive_features=group).save(tmp_path / f"{copies}.json")
    assert (tmp_path / "50.json").stat().st_size < 1.05 * (tmp_path / "1.json").stat().st_size


def test_a_failed_write_leaves_the_old_file(data, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    path = tmp_path / "model.json"
    path.write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*model\.json"):
        MomentFairPCA().fit(data[0], sensitive_features=data[1]).save(path)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


def test_a_new_file_has_ordinary_permissions(tmp_path):
    (tmp_path / "plain.txt").write_text("")
    load(SAVED / "v3/moments.json").save(tmp_path / "model.json")
    assert (tmp_path / "model.json").stat().st_mode == (tmp_path / "plain.txt").stat().st_mode


def test_an_unfitted_model_is_not_saved(tmp_path):
    with pytest.raises(NotFittedError):
        MbFPCA().save(tmp_path / "model.json")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: b"", "not valid JSON"),
        (lambda text: text[: len(text) // 2], "not valid JSON"),
        (lambda text: b"\x80\x04\x95", "not valid JSON"),
        (lambda text: b"[1, 2]", "not a saved mbfpca model"),
        (lambda text: text.replace(b"mean_", b"mode_"), "checksum"),
        (lambda text: text.replace(b"0.", b"1.", 1), "checksum"),
        (lambda text: text.replace(b'"version": 1', b'"version": 99'), "Upgrade"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(tmp_path, damage, message):
    path = tmp_path / "model.json"
    path.write_bytes(damage((SAVED / "v1/mbfpca.json").read_bytes()))
    with pytest.raises(ValueError, match=message):
        load(path)


def test_a_reformatted_file_still_opens(tmp_path):
    model = load(SAVED / "v3/scorecard.json")
    path = tmp_path / "model.json"
    for document in (document_of("v3/scorecard.json"), to_document(model)):
        text = json.dumps(document, indent=4, sort_keys=True).replace(".0,", ",")
        path.write_text(text, encoding="utf-8-sig", newline="\r\n")
        assert_gives_its_output(load(path), "v3/scorecard.json")
        assert checksum_of(load(path)) == document["checksum"]


@pytest.mark.parametrize(
    "name", ["v3/encoder.json", "v3/scorecard.json", "v4/encoder.json", "v4/ratio.json"]
)
def test_a_report_quotes_the_checksum_of_the_file_that_was_read(name, tmp_path):
    loaded = load(SAVED / name)
    loaded.save_report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert document_of(name)["checksum"] in page
