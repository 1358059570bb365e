"The commands, as the producer, the user and the regulator run them."

import json
import re
import shlex
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from mbfpca import FairEncoder, FairScorecard, datasets, load
from mbfpca.cli._main import STATUS, parsers
from mbfpca.cli._messages import as_flags, describe_problems, in_flags
from mbfpca.tables.columns._reader import ColumnProblem, ColumnProblems
from mbfpca.tables.reports._report import model_page

FIT = "fit people.csv --sensitive sex --label hired -o out"


@pytest.fixture
def fitted(cli, one_probe, people):
    "The representation of `people`, with the results of `FIT` on disk."
    people.to_csv("people.csv", index=False)
    status = cli(FIT)[0]
    assert status == STATUS[load("out/model.json").decide()]
    return pd.read_csv("out/representation.csv")


def test_fit_writes_one_row_for_each_and_leaves_out_what_is_protected(fitted, people):
    assert sorted(p.name for p in Path("out").iterdir()) == [
        "model.json",
        "report.html",
        "representation.csv",
    ]
    model = load("out/model.json")
    assert list(fitted) == ["mbfpca0", "mbfpca1"]
    assert not {"sex", "hired"} & set(model.encoder_.categories_)
    np.testing.assert_allclose(fitted, model.transform(people), atol=1e-12)
    assert isinstance(model, FairEncoder)
    assert f"{model.audit_.leakage:.2f}" in Path("out/report.html").read_text(encoding="utf-8")
    assert model.columns_.used.any()
    model_page(model, source="people.csv").save("again.html")
    assert Path("again.html").read_bytes() == Path("out/report.html").read_bytes()
    assert "121 rows set aside" in Path("out/report.html").read_text(encoding="utf-8")


def test_transform_matches_columns_by_name_and_explains_new_categories(cli, fitted, people):
    new = people.drop(columns=["sex", "hired"]).iloc[:3, ::-1].assign(extra="x")
    new.assign(city=["Köln", "Bonn", "Kiel"]).to_csv("new.csv", index=False)
    status, _, messages = cli("transform out/model.json new.csv -o z.csv")
    assert status == 2 and "row 4, column 'city'" in messages and "--empty average" in messages
    status, _, messages = cli("transform out/model.json new.csv --empty average -o z.csv")
    assert status == 0 and "'city': 1 of 3 rows" in messages and "not certified" in messages
    np.testing.assert_allclose(pd.read_csv("z.csv")[:2], fitted[:2], atol=1e-12)

    new.drop(columns="age").to_csv("new.csv", index=False)
    status, _, messages = cli("transform out/model.json new.csv -o other.csv")
    assert status == 2 and "no column 'age'" in messages and not Path("other.csv").exists()


@pytest.mark.slow
def test_audit_gates_on_leakage(cli, people):
    people[["pay", "sex"]].to_csv("leaky.csv", index=False)
    status, output, _ = cli("audit leaky.csv --sensitive sex --json")
    found = json.loads(output)
    assert status == 1 and found["decision"] == "fail" and found["leakage"] > 0.8
    assert cli("audit leaky.csv --sensitive sex --max-auc 0.99")[0] == 0

    people[["kids"]].to_csv("z.csv", index=False)
    people.to_csv("people.csv", index=False)
    status, output, _ = cli("audit z.csv --groups people.csv --sensitive sex --label hired --json")
    found = json.loads(output)
    assert (
        status == 0
        and found["decision"] == "pass"
        and "dp_gap" in [f["measure"] for f in found["figures"]]
    )


@pytest.mark.slow
def test_nothing_is_overwritten_unasked(cli, fitted):
    Path("out/model.json").unlink()
    status, _, messages = cli(f"{FIT} -d 3")
    assert status == 2 and "--force" in messages and not Path("out/model.json").exists()
    pd.testing.assert_frame_equal(pd.read_csv("out/representation.csv"), fitted)
    assert cli(f"{FIT} -d 3 --force")[0] == STATUS[load("out/model.json").decide()]
    assert pd.read_csv("out/representation.csv").shape == (
        400,
        3,
    )
    assert "input file" in cli("transform out/model.json people.csv -o people.csv --force")[2]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit people.csv --sensitive SEX", "Did you mean 'sex'? The columns are: 'pay', 'hours'"),
        ("fit people.csv --sensitive sex --drop idd", "no column 'idd'"),
        ("fit nowhere.csv --sensitive sex", "nowhere.csv: No such file"),
        ("fit people.csv --sensitive pay", "--continuous"),
        ("fit people.csv --sensitive sex -d 99", "more than X has columns"),
        ("fit people.csv --sensitive sex --max-auc 0.4", "--max-auc must be"),
        ("fit people.csv --sensitive sex --tau -1", "above 0"),
        ("fit people.csv --sensitive sex --fairness eod", "--label"),
        ("fit people.csv --sensitive sex --label sex", "must differ"),
        ("fit people.csv --sensitive sex --label hired --positive maybe", "'maybe'"),
        ("fit people.csv --sensitive sex --label hired --label city", "--label names one column"),
        ("fit people.csv --sensitive sex --key sex", "cannot be a --key"),
        ("fit people.csv --sensitive sex --label hired --key hired", "cannot be a --key"),
        ("fit people.csv --sensitive sex --seed -1", "--seed must be"),
        ("fit people.csv --sensitive sex --label hired --label-weight 2", "--label-weight must be"),
        ("transform people.csv people.csv", "not valid JSON"),
    ],
)
def test_a_mistake_gets_a_sentence_and_no_output(cli, people, command, message):
    people.to_csv("people.csv", index=False)
    status, _, messages = cli(f"{command} -o out")
    assert status == 2 and message in messages and not Path("out").exists()


@pytest.mark.parametrize(
    ("name", "flags", "rows"),
    [("ricci.csv", "--sensitive Race", 118), ("student-por.csv", "--sensitive sex -d 5", 649)],
)
@pytest.mark.slow
def test_real_files(cli, one_probe, shared, name, flags, rows):
    assert (
        cli(f"fit {flags} -o out", shared / "tables" / name)[0]
        == STATUS[load("out/model.json").decide()]
    )
    assert len(pd.read_csv("out/representation.csv")) == rows
    kinds = load("out/model.json").encoder_.categories_
    assert kinds["Oral" if name == "ricci.csv" else "G1"] is None  # numbers, even when quoted


@pytest.mark.slow
def test_the_commands_in_the_readme_and_the_guides_run_as_printed(cli, pytestconfig):
    "Those in a guide's code cells are run with their notebook."
    root = pytestconfig.rootpath
    prose = [(root / "README.md").read_text("utf-8")]
    for path in [*root.glob("nbs/2_guides/*.ipynb"), *root.glob("nbs/5_tables/*.ipynb")]:
        cells = json.loads(path.read_bytes())["cells"]
        prose += ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "markdown"]
    commands = re.findall(r"(?:`|^)mbfpca ([a-z]+ [^`#\n]+)", "\n".join(prose), re.M)
    commands = [command for command in commands if ".csv" in command]
    adult = datasets.load_frame("adult").drop(columns="fnlwgt")
    adult[:3000].to_csv("people.csv", index=False)
    adult[3000:6000].to_csv("new.csv", index=False)
    assert commands
    for command in commands:
        assert cli("", *shlex.split(command))[0] in (0, 3), command
    model = load("out/model.json")
    blind = clone(model).set_params(label_weight=0)
    with warnings.catch_warnings(action="ignore"):  # 3,000 rows certify little
        blind.fit(adult[:3000].drop(columns="income"), adult.income[:3000])
    assert model.audit_.downstream["roc_auc"] > blind.audit_.downstream["roc_auc"] + 0.03


@pytest.mark.slow
def test_check_and_the_gates(cli, one_probe, people):
    people.to_csv("people.csv", index=False)
    status, output, messages = cli(f"{FIT} --tau 0.05 --max-gap 0.01")
    assert status == 3 and "Inconclusive." in output and Path("out/report.html").exists()
    assert "`" not in output + messages  # no setting is offered in Python's spelling
    assert cli(f"{FIT} --tau 0.05 --max-gap 0.4 --force")[0] == 0
    copies = pd.concat([people] * 3, ignore_index=True)
    rng = np.random.default_rng(0)
    many = copies.copy()
    for name in people.columns.drop("sex"):  # independent given the group, as in the fixture
        many[name] = copies.groupby("sex")[name].transform(lambda v: rng.permutation(v.to_numpy()))
    for table, status in [(many, 0), (copies, 3), (many.drop(columns="sex"), 3), (many[:12], 3)]:
        table.to_csv("new.csv", index=False)
        assert cli("check out/model.json new.csv")[0] == status
    many.assign(hours=52 * many.hours).to_csv("new.csv", index=False)
    assert json.loads(cli("check out/model.json new.csv --json --report c.html")[1])["moved"] == [
        "hours"
    ]
    many.assign(z=1 * (many.pay > 1.5))[["z", "sex"]].to_csv("z.csv", index=False)
    assert [
        cli(f"audit z.csv --sensitive sex --max-auc 1 --max-gap {gap}")[0] for gap in (0.3, 0.9)
    ] == [1, 0]


def test_the_guide_documents_every_flag_and_no_other(pytestconfig):
    guide = json.loads((pytestconfig.rootpath / "nbs/5_tables/06_command_line.ipynb").read_bytes())
    text = "".join(line for cell in guide["cells"] for line in cell["source"])
    section = text.split("## Flags\n")[1].split("\n## ")[0]
    entries = [line.split("|")[1] for line in section.splitlines() if line.startswith("|")]
    documented = set(re.findall(r"`(--?[a-z][a-z-]*)", " ".join(entries)))
    actions = [action for command in parsers()[1].values() for action in command._actions]
    flags = {flag for action in actions for flag in action.option_strings}
    assert documented == flags - {"-h", "--help"}


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("intersect", False),
        ("unknown", "ignore"),
        ("label_weight", 0.8),
        ("pos_label", "it's $HOME"),
        ("pos_label", "no, or `tau`. Pass `critic`."),
        ("ids", ["a b"]),
        ("missing", ["-", "--force", "", "?", "a\nb"]),
    ],
)
def test_pasted_advice_gives_its_setting(setting, value):
    fit = parsers()[1]["fit"]
    advice = in_flags(f"Pass `critic=True`, or `{setting}={value!r}`.", fit)
    pasted = shlex.split(advice.removeprefix("Pass ").removesuffix("."))
    assert getattr(fit.parse_args(["f.csv", "-o", "out", *pasted]), setting) == value


def test_pasted_cut_offs_replace_those_that_were_refused():
    scorecard = parsers()[1]["scorecard"]
    pasted = shlex.split(in_flags("`cut_offs=[0.25, 0.5]`", scorecard))
    assert scorecard.parse_args(["f.csv", "-o", "out", "--cut-offs", "0.3", *pasted]).cut_offs == [
        0.25,
        0.5,
    ]


def test_advice_without_a_flag_is_left_out_and_the_cause_is_kept():
    commands = parsers()[1]
    cause = "The groups' file has no column \"it's `pos_label`\", nor 'Pass `critic`.'."
    error = f"{cause} Pass `critic=True` as 1, or more, or `pos_label`."
    assert in_flags(error, commands["fit"]) == f"{cause} Pass --positive."
    assert in_flags(error, commands["check"]) == cause
    assert as_flags("intersect", True, commands["fit"]) is None


def test_a_line_to_paste_says_when_it_is_not_enough():
    problems = [ColumnProblem("An amount or an id?"), ColumnProblem("A mark.", {"missing": ["x"]})]
    last = describe_problems(ColumnProblems(problems), parsers()[1]["fit"]).splitlines()[-1]
    assert last == "Make the choices or corrections above. Then add: --missing x"


def test_flags_are_stored_under_the_names_of_settings():
    settings = set(FairEncoder("sex").get_params())
    stored = {action.dest for action in parsers()[1]["fit"]._actions}
    own = {
        "help",
        "file",
        "output",
        "force",
        "key",
        "sheet",
        "sensitive",
        "keep",
        "y",
        "sample_weight",
    }
    assert stored - settings == own | {"encoding", "skip_rows", "separator", "columns"}


@pytest.mark.parametrize(("command", "kind"), [("fit", FairEncoder), ("scorecard", FairScorecard)])
def test_the_defaults_are_the_estimators_own(command, kind):
    defaults = kind("sex").get_params()
    for action in parsers()[1][command]._actions:
        if action.dest in defaults:
            assert action.default in (None, [])
            for stated in re.findall(r"\(default (.+)\)", action.help):
                assert stated == str(defaults[action.dest])


def test_the_status_of_a_card_is_its_verdict(cli, one_probe, people):
    people.to_csv("people.csv", index=False)
    status, output, _ = cli(
        "scorecard people.csv --sensitive sex --label hired --max-gap 0.01 -o card"
    )
    assert status == 3 and load("card/model.json").certificate_.missed
    assert "Inconclusive." in output and "`" not in output
    card = load("card/model.json")
    assert f"AUC {card.auc_:.3f}, against {card.unconstrained_auc_:.3f} unconstrained" in output
    people[card._used()].to_csv("new.csv", index=False)
    status, _, messages = cli("transform card/model.json new.csv -o z.csv")
    assert status == 0 and "not certified: the verdict of its fit was 'inconclusive'" in messages
    people[[*card._used(), "sex"]].rename(columns=str.upper).to_csv("new.csv", index=False)
    assert json.loads(cli("check card/model.json new.csv --json")[1])["certificate"]["gap"] > 0


@pytest.mark.parametrize(
    ("classes", "limits"),
    [(["bad", "good"], "--max-gap 0.9"), (["0", "1"], "--max-gap none --min-ratio 0.1")],
)
def test_the_line_to_paste_is_all_that_the_next_run_needs(cli, one_probe, people, classes, limits):
    label = pd.Series(np.where(people.hired == "no", *classes)).mask(people.index == 5, "?")
    messy = people.assign(hired=label, name=[f"P{k}" for k in people.index], w=1.5)
    messy.to_csv("people.csv", index=False, sep=";", decimal=",")
    line = f"scorecard people.csv --sensitive sex --label hired --weight w {limits} -o card"
    status, _, messages = cli(line)
    choices = messages.split("To go on, add one of these:\n")[1].splitlines()
    assert status == 2 and [choice.split()[-1] for choice in choices] == classes
    assert cli(line, *shlex.split(choices[1]))[0] == 0
    assert str(load("card/model.json").pos_label_) == classes[1]
    assert "not certified" not in cli("transform card/model.json people.csv -o z.csv")[2]


@pytest.mark.parametrize("flags", ["--drop person", "--key person", "--keep pay --keep age"])
def test_a_column_that_is_left_out_still_shows_repeated_people(cli, one_probe, people, flags):
    months = pd.concat([people.assign(person=people.index)[:100]] * 12, ignore_index=True)
    numbers = months.select_dtypes(float).columns
    months[numbers] += np.random.default_rng(0).normal(size=(1200, len(numbers))).round(2)
    months.assign(person=np.random.default_rng(0).permutation(100)[months.person]).to_csv(
        "p.csv", index=False
    )
    line = f"scorecard p.csv --sensitive sex --label hired --max-gap 0.9 {flags} -o card"
    status, output, _ = cli(line)
    assert status == 3 and "'person'" in output and "--id" in output


@pytest.mark.slow
def test_a_fit_that_must_leak_writes_nothing_until_its_limit_is_raised(cli):
    rng = np.random.default_rng(0)
    sex = rng.integers(2, size=1200)
    table = pd.DataFrame(rng.normal(size=(1200, 2)) * (1 + 5 * sex[:, None]), columns=["a", "b"])
    table.assign(sex=sex).to_csv("people.csv", index=False)
    line = "fit people.csv --sensitive sex --stand-ins keep -d 1 --force -o out"
    status, _, messages = cli(line)
    assert status == 2 and "Pass --max-auc 0." in messages and not Path("out").exists()

    assert cli(line, "--max-auc", "1")[0] in (0, 3)
    assert json.loads(cli("check out/model.json people.csv --json")[1])["audit"]["max_auc"] == 1

    assert cli(line, "--tau", "0.5")[0] == 1
    status, output, _ = cli("check out/model.json people.csv --json")
    assert status == 1 and json.loads(output)["audit"]["leakage"] > 0.7


@pytest.mark.slow
def test_keys_weights_and_missing_codes_of_a_card(cli, one_probe, people):
    table = people.assign(case=[f"{k:04}" for k in range(400)], w=np.resize([1, 2], 400))
    table.to_csv("people.csv", index=False)
    flags = "--sensitive sex --label hired --weight w --key case --missing -9 --max-gap 0.9"
    assert cli(f"scorecard people.csv {flags} -o card")[0] == 0
    assert pd.read_csv("card/bands.csv", dtype=str).case.tolist() == table.case.tolist()
    assert "case" not in load("card/model.json").reader_.numbers_

    status, _, messages = cli("check card/model.json people.csv")
    assert status == 2 and "--weight" in messages
    assert cli("check card/model.json people.csv --weight w")[0] == 0

    table.loc[:2, "age"] = [-9, -8, np.nan]
    table.loc[:2, ["pay", "hours", "debt", "rent", "kids"]] = 0
    table.loc[:2, "city"] = "Ulm"
    table.to_csv("new.csv", index=False)
    flags = "--missing -8 --empty average --reasons 6"
    assert cli(f"transform card/model.json new.csv {flags} -o z.parquet")[0] == 0
    assert len(pd.read_parquet("z.parquet")[:3].filter(regex="band|points").drop_duplicates()) == 1
    assert "cannot be a --key" in cli("transform card/model.json new.csv --key sex -o z.csv")[2]


@pytest.fixture
def audited(cli, monkeypatch):
    "Runs `audit` as far as the library, and returns the rows that it got, or the refusal."

    def run(flags):
        given = []

        def record(Z, sensitive_features, **settings):
            given.append(Z.reset_index(drop=True).assign(sex=np.ravel(sensitive_features)))
            raise KeyboardInterrupt

        monkeypatch.setattr("mbfpca.cli._commands.audit", record)
        messages = cli(f"audit {flags} --sensitive sex")[2]
        return given[0] if given else messages

    return run


@pytest.mark.parametrize("flag", ["--id", "--key"])
@pytest.mark.parametrize("copies", [1, 3])
def test_audit_matches_rows_by_what_both_files_hold(audited, flag, copies):
    people = pd.DataFrame({"id": range(30), "sex": np.resize(["f", "m"], 30)})
    people.to_csv("g.csv", index=False)
    rows = pd.concat([people] * copies).sample(frac=1, random_state=0)
    rows.assign(z=1 * (rows.sex == "m"))[["id", "z"]].to_parquet("z.parquet", index=False)
    found = audited(f"z.parquet --groups g.csv {flag} id")
    assert list(found) == ["z", "sex"] and len(found) == 30 * copies
    assert (found.z == (found.sex == "m")).all()


@pytest.mark.parametrize(
    ("ours", "theirs", "flags", "message"),
    [
        ([1, 2, 3, 4], [1, 2, 3, 5], "--id id", "in only one of the two files"),
        ([1, 2, 1, 2], [1, 1, 2, 2], "--id id", "tells them apart"),
        ([1, 2, 3, 4], [4, 3, 2, 1], "--drop id", "different orders"),
        ([1, 2, 3, 4], [4, 3, 2, 1], "--keep z", "different orders"),
        ([1, 2, 3], [1, 2, 3, 4], "--drop id", "must match"),
    ],
)
def test_audit_refuses_rows_that_it_cannot_pair(audited, ours, theirs, flags, message):
    pd.DataFrame({"id": ours, "z": 0.5}).to_csv("z.csv", index=False)
    pd.DataFrame({"id": theirs, "sex": list("fmfm")}).to_csv("g.csv", index=False)
    assert message in audited(f"z.csv --groups g.csv {flags}")


def test_a_fit_with_no_positive_class_says_why_it_has_no_auc(cli, one_probe, people):
    people[:120].replace({"hired": {"yes": "in", "no": "out"}}).to_csv("people.csv", index=False)
    assert "no AUC, since the label has no positive class" in cli(f"{FIT} --tau 0.05")[1]


def test_audit_says_how_to_treat_text(audited, people):
    table = people[["pay", "hired", "sex"]].assign(name=[f"P{k}" for k in people.index])
    table.assign(sex=table.sex.mask(table.index == 0)).to_csv("z.csv", index=False)
    pasted = audited("z.csv").split("To go on, add: ")[1].strip()
    assert pasted == "--categorical hired --drop name --unknown ignore"
    assert audited(f"z.csv {pasted}")["hired=yes"].tolist() == (people.hired == "yes").tolist()


def test_a_quantity_gets_its_measure_of_usefulness(cli, one_probe, people):
    people.assign(spent=10 * people.age + people.kids).to_csv("people.csv", index=False)
    output = cli("scorecard people.csv --sensitive sex --label spent --max-gap 0.9 -o card")[1]
    explained = f"explains {load('card/model.json').audit_.downstream['r2']:.0%} of its variance"
    assert explained in output and explained in Path("card/report.html").read_text("utf-8")


def test_advice_to_give_groups_as_text_names_its_flag(cli, people):
    people.to_csv("people.csv", index=False)
    assert "or --categorical if" in cli("fit people.csv --sensitive pay -o out")[2]


def test_a_sheet_is_chosen_by_name(audited, people):
    with pd.ExcelWriter("w.xlsx") as book:
        for name in ("pay", "age"):
            people[[name, "sex"]][:20].to_excel(book, sheet_name=name, index=False)
    assert "--sheet" in audited("w.xlsx")
    assert list(audited("w.xlsx --sheet age")) == ["age", "sex"]


@pytest.fixture
def applicants(cli):
    "Writes 3,000 people whose columns predict a grade of three values, and say nothing of their sex."
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(3000, 3)).round(3), columns=["pay", "age", "savings"])
    merit = table @ [1, 0.6, 0.5] + rng.normal(size=3000)
    table["grade"] = pd.qcut(merit, 3, labels=["low", "mid", "top"])
    table["sex"] = rng.choice(["f", "m"], 3000)
    table.to_csv("people.csv", index=False)
    return table


GRADED = "scorecard people.csv --sensitive sex --label grade -o card"


@pytest.mark.slow
def test_positive_tells_one_of_three_labels_from_the_rest(cli, one_probe, applicants):
    status, _, messages = cli(f"{GRADED} --max-gap 0.2")
    assert status == 2 and "--positive" in messages
    assert cli(f"{GRADED} --max-gap 0.2 --positive low")[0] == 0
    assert set(load("card/model.json").classes_) == {"low", "not low"}
    assert pd.read_csv("card/bands.csv").band.corr(applicants.pay) < -0.5


@pytest.mark.slow
def test_a_ratio_is_certified_saved_and_checked(cli, one_probe, applicants):
    rule = f"{GRADED} --positive top --min-ratio 0.8 --cut-offs 0.4,0.7"
    status, output, _ = cli(f"{rule} --max-gap none")
    assert status == 0 and "at least 0.8 times as often" in output
    card = load("card/model.json")
    assert (card.max_gap, card.cut_offs, card.certificate_.ratio) == (None, [0.4, 0.7], 0.8)
    assert str(card.certificate_) in output
    assert card.certificate_.ratios.cut_off.tolist() == [2, 3]
    assert "The ratio at each cut-off" in Path("card/report.html").read_text(encoding="utf-8")

    band = pd.read_csv("card/bands.csv").band
    men_on_top = applicants.sex.mask((band == 3) & (applicants.index % 2 == 0), "m")
    applicants.assign(sex=men_on_top).to_csv("new.csv", index=False)
    assert cli("check card/model.json people.csv")[0] == 0
    status, output, _ = cli("check card/model.json new.csv --json")
    certificate = json.loads(output)["certificate"]
    assert status == 1 and certificate["ratio"] < certificate["most_ratio"] < 0.8
    assert certificate["ratios"][-1]["group"] == "f"

    cli(f"{rule} --force")
    assert load("card/model.json").certificate_.max_gap == FairScorecard("sex").max_gap


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("--min-ratio 80", "--min-ratio"),
        ("--cut-offs 0,8", "--cut-offs"),
        ("--max-gap none", "--m"),
    ],
)
def test_a_limit_that_means_nothing_is_refused_by_its_flag(cli, applicants, flags, named):
    status, _, messages = cli(f"{GRADED} --positive top {flags}")
    assert status == 2 and named in messages and not Path("card").exists()
