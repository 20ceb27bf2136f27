"""Cutting the small graphs that users bring: their IDs, their conditions and their arguments."""

import numpy as np
import pytest

import graphprep
from graphprep import GraphprepWarning, InputError
from graphprep.subgraphs.criteria import Criteria
from tests.sampling.datasets import write_dataset
from tests.subgraphs.test_commands import run
from tests.subgraphs.test_selectors import chosen
from tests.tables.helpers import convert, originals, recipe, write
from tests.validation.helpers import Victim, skip_sampling

AIRPORTS = """id,code,region,label,feat
a,AUS,US,0,0.1
b,LHR,UK,1,0.7
c,JFK,US,-1,0.1
"d,e","A, B and C",UT,2,-3.3
f,O'Hare,US,1,5.0
"""
TABLES = """[[node_tables]]
files = "nodes.csv"
id = "id"
columns.code = { from = "code", kind = "text" }
columns.region = { from = "region", kind = "category" }
columns.label = "label"
columns.feat = "feat"
[[edge_tables]]
files = "edges.csv"
"""


def convert_airports(folder, nodes=AIRPORTS, more="", **options):
    source = recipe(folder, TABLES + more, nodes_csv=nodes, edges_csv="src,dst\na,b\nb,c\nc,f\n")
    return convert(source, folder / "parent", **options)


@pytest.fixture(scope="module")
def airports(tmp_path_factory):
    return convert_airports(tmp_path_factory.mktemp("airports"))


@pytest.fixture(scope="module")
def chain(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chain")
    return convert(write(folder, edges_csv="0,1\n1,2\n2,3\n3,4\n"), folder / "parent")


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    relations = ("user:buy:item", "user:buy:gift", "user:view:item")
    return write_dataset(
        tmp_path_factory.mktemp("shop") / "parent",
        {"gift": 1, "item": 2, "user": 2},
        dict.fromkeys(relations, ([0, 1], [0, 0])),
        node_data={(type, "age"): np.array([1, 2]) * n for type, n in (("item", 1), ("user", 20))},
    )


def test_ids_from_zero_survive_two_cuts(chain, tmp_path, out):
    first = graphprep.subset(chain, out, seeds=[4], hops=2)
    assert first.original_ids().tolist() == [2, 3, 4]
    second = graphprep.subset(first, tmp_path / "second", seeds=[4], original_ids=True)
    assert second.original_ids().tolist() == [3, 4]
    assert second.node_data["node"]["_parent_id"].tolist() == [1, 2]


def test_seeds_may_be_original_ids(airports, out):
    options = ("subset", airports.path, "-o", out, "--original-ids", "--seeds")
    assert "are not in node: 'x'" in run(*options, "x").stderr
    assert run(*options, 'b, "d,e"').exit_code == 0
    assert originals(graphprep.load(out)) == ["a", "b", "d,e"]


@pytest.mark.parametrize(
    ("condition", "nodes"),
    [
        ("code in (AUS,LHR,JFK)", [0, 1, 2]),
        ("code in [AUS, LHR]", [0, 1]),
        ("code in ['AUS','LHR']", [0, 1]),
        ('code in("JFK",)', [2]),
        ("code in {'A, B and C', O'Hare}", [3, 4]),
        ('code=="A, B and C"', [3]),
        ("region in (UK, UT)", [1, 3]),
        ("region>US", [3]),
        ("label in (0, 2)", [0, 3]),
        ("label<1", [0]),
        ("label!=1", [0, 3]),
        ("label!=-1", [0, 1, 3, 4]),
        ("label==-1", [2]),
        ("label in -1,2", [2, 3]),
    ],
)
def test_conditions_mean_what_they_say(airports, condition, nodes):
    assert chosen(airports, where=(condition,)) == nodes


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("code!=AUS and code!=LHR", "holds `and`\nGive one condition to each --where"),
        ("region>US AND region<UT", "holds `and`"),
        ("code==AUS or code==LHR", "holds `or`\n.*use `in`"),
        ("code==AUS,LHR", "holds a comma\n.*use `in`.*quote it"),
        ("code!=AUS & code!=LHR", "holds an operator"),
        ('code=="AUS', "unclosed quote"),
        ("code in 'AUS, LHR", "unclosed quote"),
        ("code in (AUS, LHR", "unmatched bracket"),
        ("code in ()", "not a condition"),
        ("region>=3", "holds words, and has no '3'\nIt has: UK, US, UT"),
    ],
)
def test_a_condition_that_could_be_misread_is_refused(airports, condition, message):
    with pytest.raises(InputError, match=message):
        chosen(airports, where=(condition,))


def test_every_stand_in_is_no_class_but_a_regression_has_none(tmp_path):
    nodes, task = AIRPORTS.replace("UK,1", "UK,"), '[task]\nlevel = "node"\nkind = "{}"\n'
    classes = convert_airports(tmp_path / "a", nodes, task.format("multiclass"))
    assert chosen(classes, where=("label<2",)) == [0, 4]
    assert chosen(classes, where=("label==-1",)) == [1, 2]
    numbers = convert_airports(tmp_path / "b", more=task.format("regression"))
    assert chosen(numbers, where=("label<1",)) == [0, 2]


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "int8"])
def test_a_value_is_rounded_as_its_column_was(tmp_path, dtype):
    dataset = convert_airports(tmp_path, feature_dtype=dtype)
    expected = {"==0.1": [0, 2], ">0.1": [1, 4], "<=-3.3": [3], "<6": [0, 1, 2, 3, 4]}
    assert {rest: chosen(dataset, where=(f"feat{rest}",)) for rest in expected} == expected


def test_emptying_a_type_is_warned_of(shop, out):
    with pytest.warns(GraphprepWarning, match="'age>10' leaves no node of the type item") as caught:
        piece = graphprep.subset(shop, out, where=["age>10", "age>30"])
    assert len(caught) == 1 and [t.count for t in piece.manifest.node_types] == [1, 0, 1]


def test_a_relation_names_all_its_edge_types(shop, out):
    options = ("--edge-types", " buy", "--node-types", "user, item, gift")
    assert run("subset", shop.path, "-o", out, *options).exit_code == 0
    assert set(graphprep.load(out).manifest.parent.edge_types) == {"user:buy:item", "user:buy:gift"}


def test_few_of_many_edge_types_are_listed(out):
    many = write_dataset(out, {"n": 1}, {f"n:r{i:02}:n": ([0], [0]) for i in range(23)})
    with pytest.raises(InputError, match=r"n:r19:n and 3 more$"):
        Criteria(edge_types=("r",)).kept_types(many)


class Even:
    def starts(self, nodes):
        return nodes % 2 == 0


@pytest.mark.parametrize(
    ("options", "nodes"),
    [
        ({"seeds": [4], "fanouts": 5, "hops": np.int64(2)}, [2, 3, 4]),
        ({"seeds": 4, "fanouts": None, "where": None, "edge_types": None}, [3, 4]),
        ({"selector": Even()}, [0, 2, 4]),
    ],
)
def test_python_arguments_take_their_natural_forms(chain, out, options, nodes):
    assert graphprep.subset(chain, out, **options).original_ids().tolist() == nodes


@pytest.mark.parametrize(
    ("command", "options", "message"),
    [
        ("subset", {"seeds": [4], "hops": 1.9}, "hops must be a whole number, not 1.9"),
        ("subset", {"seeds": [4], "fanouts": [2.5]}, "fanouts must be a whole number, not 2.5"),
        ("subset", {"fraction": "half"}, "fraction must be a number"),
        ("subset", {"where": len}, "where must be a string"),
        ("subset", {"selector": 3}, "no method `starts`"),
        ("partition", {"parts": 2, "halo": 1.9}, "halo must be a whole number"),
    ],
)
def test_other_python_arguments_are_refused_by_name(chain, out, command, options, message):
    with pytest.raises(InputError, match=message):
        getattr(graphprep, command)(chain, out, **options)


def test_plug_in_authors_have_their_types():
    for name in ("Selector", "SelectorEdges", "PartitionRequest"):
        assert name in graphprep.__all__ and getattr(graphprep, name).__name__ == name


def test_a_link_task_is_told_of_its_halo_and_shown_no_training_nodes(tmp_path, out):
    text = '[[edge_tables]]\nfiles = "edges.csv"\nsplit = "train"\n'
    links = convert(recipe(tmp_path, text, edges_csv="0,1\n1,2\n2,3\n"), tmp_path / "parent")
    options = {"parts": 2, "method": "random", "force": True}
    with pytest.warns(GraphprepWarning, match=r"layers \+ 1: with 1, .*--balance-edges"):
        graphprep.partition(links, out, **options)
    graphprep.partition(links, out, halo=2, **options)
    shown = run("info", out).stdout
    assert "owned edges" in shown and "training" not in shown
    with pytest.raises(InputError, match="a partition's folder") as refusal:
        graphprep.load(out)
    assert str(out / "part-0") in refusal.value.remedy


def test_an_inherited_subgraph_column_is_checked(chain, tmp_path, out, monkeypatch):
    skip_sampling(monkeypatch)
    labelled = graphprep.subset(chain, tmp_path / "labelled", fraction=1, label=True)
    piece = graphprep.subset(labelled, out, seeds=[4])
    assert labelled.manifest.parent.labelled and not piece.manifest.parent.labelled
    assert graphprep.validate(out, parent=labelled.path, device="cpu").ok
    victim = Victim(out)
    victim["nodes/node/_subgraph.npy"][1] += 1
    victim.save(rehash=True)
    (failure,) = graphprep.validate(out, parent=labelled.path, device="cpu").failures
    assert "_subgraph.npy: row 1 is not the parent's row 4" in failure.detail
