import datetime
import struct

import numpy as np
import pyarrow as pa
import pytest
from judge import arrow, rows, run

import casita
from support import details, sales

CARS = pa.table({"Make": ["Audi", "BMW", "Audi"], "List Price": [30.0, 45.0, None], "Größe": [1, 2, 3]})


DOUBLING = "with t0 as (select 1 x), {} select * from t12".format(
    ", ".join(f"t{i + 1} as (select * from t{i} union all select * from t{i})" for i in range(12))
)


@pytest.fixture
def cars(cas):
    cas.upload(CARS, casOut="cars")
    return cas


def names(session):
    return set(session.tableInfo(quiet=True).TableInfo["Name"])


def test_the_sofa_example_runs_as_written(mpp, data_dir):
    mpp.addCaslib(name="caspath", path=data_dir)
    mpp.loadTable(path="prdsale.sas7bdat", casOut="prdsale")
    made = run(
        mpp,
        "create table caspath.prdsale2 {options replace=true replication=0} as "
        "select * from caspath.prdsale where product='SOFA'",
    )
    assert "NOTE: Table PRDSALE2 was created in caslib caspath with 288 rows returned." in made.messages
    assert details(made.casTable)["Blocks"] == details(made.casTable)["Active"]
    assert made.casTable.columnInfo().ColumnInfo.equals(mpp.columnInfo(table="prdsale").ColumnInfo)


def test_names_ignore_case_and_keep_their_spelling(cars):
    found = arrow(
        cars, 'SELECT c.MAKE, "list price", "GRÖßE" AS Size FROM CasUser."Cars" C WHERE C.make ^= \'BMW\';'
    )
    assert found.to_pydict() == {"Make": ["Audi", "Audi"], "List Price": [30.0, None], "Size": [1, 3]}


def test_expressions_and_duplicates_get_names(cars):
    assert arrow(cars, "select count(*), MAX(Make) from cars").column_names == ["count(*)", "MAX(Make)"]
    assert arrow(cars, "select make, make, 1 x, 2 x from cars").column_names == ["Make", "Make_2", "x", "x_2"]
    assert arrow(cars, "select make, * from cars").column_names == ["Make", "Make_2", "List Price", "Größe"]
    assert arrow(cars, "select a.make, b.make from cars a, cars b").column_names == ["Make", "Make_2"]


def test_values_without_a_table(any_cas):
    query = "select 7 / 2, 0.1 + 0.2, year(date '2024-03-01'), upcase('a'), null, date '1960-01-01' + 31"
    assert rows(any_cas, query) == [(3.5, 0.3, 2024, "A", None, datetime.date(1960, 2, 1))]


def test_create_replace_and_drop(cars):
    run(cars, "create table audi as select * from cars where make = 'Audi'")
    with pytest.raises(casita.ConflictError, match="replace"):
        run(cars, "create table AUDI as select 1 as x")
    run(cars, "create table audi {OPTIONS REPLACE=TRUE label='Two cars'} as select make from audi")
    assert cars.tableInfo(name="audi").TableInfo[["Rows", "Columns", "Label"]].values.tolist() == [
        [2, 1, "Two cars"]
    ]
    run(cars, "drop table casuser.audi")
    assert names(cars) == {"CARS"}
    with pytest.raises(casita.NotFoundError, match="audi"):
        run(cars, "drop table audi")
    run(cars, "drop table audi force")
    run(cars, "drop table if exists audi")


def test_options_and_cas_out_choose_the_layout(mpp):
    mpp.upload(sales(900), casOut="sales")
    repeated = run(mpp, "select * from sales", casOut={"name": "r", "repeat": True}).casTable
    assert list(details(repeated, "node")["Rows"]) == [900] * 3
    split = run(
        mpp, "create table p {options partition=(region) orderBy=(id)} as select * from sales"
    ).casTable
    homes = {
        (region, block.node) for block in split.blocks() for region in block.to_arrow()["region"].to_pylist()
    }
    assert (len(homes), len(split)) == (5, 900)


def test_rows_keep_their_order_on_one_worker(make_cas):
    cas = make_cas(maxTableMem=1 << 20)
    cas.upload(sales(200_000), casOut="sales")
    assert rows(cas, "select id from sales limit 3 offset 150000") == [(150_000,), (150_001,), (150_002,)]
    made = run(cas, "create table t as select id from sales where id % 3 = 0").casTable
    assert np.array_equal(made.to_numpy("id"), np.arange(0, 200_000, 3))


def test_views_and_empty_tables(any_cas):
    any_cas.upload(sales(100), casOut={"name": "sales", "partition": ["region"]})
    any_cas.view(name="few", tables=[{"name": "sales", "where": "id < 10", "vars": ["qty", "id"]}])
    assert rows(any_cas, "select count(*), max(id) from few where id > 4") == [(5, 9)]
    run(any_cas, "create table nothing as select * from sales where id < 0")
    assert rows(any_cas, "select count(*), count(n.id) from sales s left join nothing n on s.id = n.id") == [
        (100, 0)
    ]


def test_validate_only_runs_nothing(cars):
    checked = run(cars, "create table t as select (select max(make) from cars) from cars", validateOnly=True)
    assert (checked.performance.blocks_read, names(cars)) == (0, {"CARS"})
    with pytest.raises(casita.NotFoundError):
        run(cars, "select model from cars", validateOnly=True)


def test_special_missing_values_pass_through_and_are_never_invented(any_cas):
    def special(letter):
        return struct.unpack("d", struct.pack("Q", 0x7FF8_5A50_0000_0000 | ord(letter)))[0]

    def letters(query):
        made = run(any_cas, f"create table t {{options replace=true}} as {query}").casTable
        bits = made.to_numpy("x").view(np.uint64)
        return "".join(chr(b & 0xFF) if b >> 8 == 0x7FF8_5A50_0000_00 else "." for b in bits.tolist())

    any_cas.upload({"id": np.arange(4), "x": np.array([special("A"), 1, np.nan, special("Z")])}, casOut="m")
    assert letters("select * from m order by id desc") == "Z..A"
    assert letters("select x + 1 as x from m") == "...."
    assert letters("select b.x from m a left join m b on a.id + 2 = b.id order by a.id") == ".Z.."
    assert (
        letters("select id, x from m union all select 9, null union all select id + 4, x from m order by id")
        == "A..ZA..Z."
    )


@pytest.mark.parametrize(
    ("query", "error", "words"),
    [
        ("", casita.ParameterError, "found nothing"),
        ("select * form cars", casita.ParameterError, "Line: 1, Column: 10"),
        ("select * from carz", casita.NotFoundError, "Did you mean 'CARS'"),
        ("select * from nowhere.cars", casita.NotFoundError, "nowhere"),
        ("select Maek from cars", casita.NotFoundError, "'Maek' does not exist. Did you mean 'Make'"),
        ('select * from cars where make = "Audi"', casita.NotFoundError, "single quotes"),
        ("select make from cars a, cars b", casita.ParameterError, "ambiguous"),
        ("select make, count(*) from cars", casita.ParameterError, "GROUP BY"),
        ("select nosuch(make) from cars", casita.ParameterError, "nosuch"),
        ("select (select make from cars)", casita.DataError, "more than one row"),
        ("select 1; select 2", casita.ParameterError, "one at a time"),
        ("create table t {options replce=true} as select 1", casita.ParameterError, "Did you mean 'replace'"),
        ("create table t {options replace=true as select 1", casita.ParameterError, "Syntax error"),
        ("alter table cars drop column make", casita.ParameterError, "table.alterTable"),
        ("with recursive t as (select 1) select * from t", casita.ParameterError, "RECURSIVE"),
        ("select " + "1 + " * 20_000 + "1", casita.ParameterError, "operators deep"),
        ("select 1 except all select 1", casita.ParameterError, "EXCEPT ALL"),
        ("select 1 intersect all select 1", casita.ParameterError, "INTERSECT ALL"),
        ("select distinct on (make) * from cars", casita.ParameterError, "DISTINCT ON"),
        ("select * from cars tablesample (10 percent)", casita.ParameterError, "TABLESAMPLE"),
        (DOUBLING, casita.ParameterError, "500 times"),
        ("select " + "(1 + " * 600 + "1" + ")" * 600, casita.ParameterError, "over 500 operators deep"),
        ("select " + "(" * 5000 + "1" + ")" * 5000, casita.ParameterError, "nested too deeply"),
        ("select 1 in (" + "1, " * 60_000 + "1)", casita.ParameterError, "too long"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_mistakes_are_explained(cars, query, error, words):
    with pytest.raises(error, match=words):
        run(cars, query)
    assert names(cars) == {"CARS"}


@pytest.mark.parametrize(
    "query",
    [
        "select * from '{file}'",
        'select * from "{file}"',
        "select * from read_csv('{file}')",
        "create external table t stored as csv location '{file}'",
        "copy cars to '{file}'",
    ],
)
def test_files_outside_caslibs_are_out_of_reach(cars, tmp_path, query):
    file = tmp_path / "outside.csv"
    file.write_text("a\n1\n")
    with pytest.raises((casita.ParameterError, casita.NotFoundError)):
        run(cars, query.format(file=file))
    assert (file.read_text(), names(cars)) == ("a\n1\n", {"CARS"})
