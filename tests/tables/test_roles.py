"""What each column is taken for: settled by the file, doubted, or refused."""

import numpy as np
import pytest

import graphprep
from tests.cli.helpers import document, run
from tests.tables.helpers import assert_valid, by_id, convert, edges_of, originals, recipe, write
from tests.tables.remedies import doubts_of, follow, refusal, summary_of

PAIRS = [("30", "10"), ("10", "20"), ("30", "20"), ("20", "40"), ("40", "30")]


def after(firsts, header=""):
    """PAIRS, with a column before them."""
    return header + "".join(f"{x},{a},{b}\n" for x, (a, b) in zip(firsts, PAIRS, strict=False))


def lines(*columns):
    return "".join(",".join(map(str, row)) + "\n" for row in zip(*columns, strict=True))


def sizes(dataset):
    return {type.name: type.count for type in dataset.manifest.node_types}


def drafted(folder, out):
    run("init", folder, "-o", folder.parent / "drafted.toml")
    return convert(folder.parent / "drafted.toml", out, strict=True)


@pytest.mark.parametrize(
    "text",
    [
        after([f"2024-01-0{day}" for day in range(1, 6)], "when,caller,callee\n"),
        after([5, 5, 6, 8, 9], "t,i,j\n"),
        after([5, 1, 5, 8, 2], "weight,mentor,member\n"),
        after(range(5), "edge_id,mentor,member\n"),
        after(range(1, 6), "No,user1,user2\n"),
        after(range(5), "id,node1,node2\n"),
        after(range(5), "id,sender,recipient\n"),
        after("vwxyz", "hash,from_address,to_address\n"),
        "".join(f"{a} -> {b}\n" for a, b in PAIRS),
        "mentor,timestamp,member\n" + "".join(f"{a},7,{b}\n" for a, b in PAIRS),
        "from,to,source,target\n" + "".join(f"2020-01-01,2021-01-01,{a},{b}\n" for a, b in PAIRS),
    ],
)
def test_the_ends_need_not_come_first(tmp_path, out, text):
    assert edges_of(convert(write(tmp_path, e_csv=text), out, strict=True)) == sorted(PAIRS)


@pytest.mark.parametrize(
    ("firsts", "header"),
    [
        (range(1, 6), ""),
        ([100, 100, 120, 140, 140], ""),
        ([0.5, 0.1, 0.7, 1, 2], ""),
        (range(1_600_000_000, 1_700_000_000, 20), ""),
        (range(1_600_000_000, 1_700_000_000, 20), "npi,hospital,visits\n"),
        (range(5), "index,parent,depth\n"),
        ("xyxyx", "label,artist,albums\n"),
        ("xyxyx", "shop,item1,item2\n"),
    ],
)
def test_a_column_that_may_lead_is_a_doubt(tmp_path, out, firsts, header):
    path = write(tmp_path, e_csv=after(firsts, header))
    (message,) = doubts_of(path, out)
    assert edges_of(follow(message, path, out, "--src 1 --dst 2")) == sorted(PAIRS)
    as_before = follow(message, path, out, "--src 0 --dst 1")
    assert sorted(edge[1] for edge in edges_of(as_before)) == sorted(a for a, _ in PAIRS)


@pytest.mark.parametrize("seed", range(8))
def test_ordinary_weighted_edges_raise_no_doubt(tmp_path, out, seed):
    random = np.random.default_rng(seed)
    ends = random.integers(0, [30, 300, 30_000][seed % 3], (400, 2))
    ends = ends[np.argsort(ends[:, seed % 2])] if seed < 6 else ends
    weights = random.integers(1, [6, 100][seed // 2 % 2], 400)
    dataset = convert(write(tmp_path, e_csv=lines(*ends.T, weights)), out, strict=True)
    expected = zip(*ends.T.astype(str).tolist(), weights.tolist(), strict=True)
    assert edges_of(dataset, "weight") == sorted(expected)


@pytest.mark.parametrize(
    ("header", "flags", "other"),
    [
        ("artist,label,albums,sales", (), "--dst 2"),
        ("artist,label,albums,sales", ("--src", "artist"), "--dst 2"),
        ("user,year,count,rank", (), "--dst 2"),
        ("shipper,carrier,from_city,to_city", (), "--src 2 --dst 3"),
    ],
)
def test_names_alone_do_not_move_the_ends(tmp_path, out, header, flags, other):
    path = write(tmp_path, e_csv=f"{header}\n1,7,1,2\n2,7,2,1\n1,8,2,1\n")
    (message,) = doubts_of(path, out, *flags)
    assert edges_of(graphprep.load(out)) == [("1", "7"), ("1", "8"), ("2", "7")]
    assert sizes(follow(message, path, out, other)) == {"node": 2}


def test_events_are_nodes(tmp_path, out):
    path = write(tmp_path, e_csv="user,event,invited,timestamp\nu,e,0,5\nv,e,1,6\n")
    assert edges_of(convert(path, out, strict=True)) == [("u", "e"), ("v", "e")]


@pytest.mark.parametrize(("start", "step"), [(0, 20), (1_600_000_000, 1)])
def test_contacts_follow_their_times(tmp_path, out, start, step):
    pairs = np.random.default_rng(0).integers(1001, 1009, (120, 2))
    ends = pairs[pairs[:, 0] != pairs[:, 1]][:90].T.astype(str).tolist()
    path = write(tmp_path, e_csv=lines(start + np.arange(90) // 3 * step, *ends))
    expected = sorted(zip(*ends, (start + np.arange(90) // 3 * step).tolist(), strict=True))
    assert edges_of(convert(path, out, strict=True), "time") == expected


def test_sorted_users_with_items_and_counts_are_a_doubt(tmp_path, out):
    ends = np.random.default_rng(0).integers(1001, 1009, (2, 90)).astype(str).tolist()
    path = write(tmp_path, e_csv=lines(np.arange(90) // 3 * 20, *ends))
    (message,) = doubts_of(path, out)
    assert edges_of(follow(message, path, out, "--dst 2")) == sorted(zip(*ends, strict=True))


def test_ids_that_fill_two_ranges_are_a_doubt(tmp_path, out):
    path = write(tmp_path, e_csv=lines(np.arange(99) % 25, np.arange(99) % 40))
    (message,) = doubts_of(path, out)
    assert sizes(follow(message, path, out, "left")) == {"left": 25, "right": 40}


def test_gephi_states_direction_and_shows_labels(tmp_path, out):
    nodes = "Id,Label\n" + lines(range(30), [f"name {n}" for n in range(30)])
    edges = write(tmp_path, e_csv="Source,Target,Type\n0,1,Undirected\n", n_csv=nodes)
    dataset = convert(edges, out, nodes=tmp_path / "n.csv", strict=True)
    assert (edges_of(dataset), dataset.manifest.task) == ([("0", "1"), ("1", "0")], None)
    write(tmp_path, e_csv="Source,Target,Type\n0,1,Undirected\n1,2,Directed\n")
    (message,) = doubts_of(edges, out)
    assert follow(message, edges, out).graph.num_edges == 2
    assert follow(message, edges, out, "--reverse-edges").graph.num_edges == 4


def test_undirected_edges_that_are_listed_both_ways_are_not_doubled(tmp_path, out):
    ends = [*range(1200)], [*range(1, 1201)]
    rows = lines(ends[0] + ends[1], ends[1] + ends[0], ["Undirected"] * 2400)
    path = write(tmp_path, e_csv=f"Source,Target,Type\n{rows}")
    (message,) = doubts_of(path, out)
    assert graphprep.load(out).graph.num_edges == 2400
    assert follow(message, path, out).graph.num_edges == 2400


def test_the_ids_of_nodes_are_those_that_edges_use(tmp_path, out):
    nodes = "id,new_id\n" + lines(range(900, 930), range(30))
    edges = write(tmp_path, e_csv="from,to\n" + lines(range(29), range(1, 30)), n_csv=nodes)
    dataset = convert(edges, out, nodes=tmp_path / "n.csv", strict=True)
    assert by_id(dataset, "id") == {str(n): 900 + n for n in range(30)}


def test_a_weight_that_looks_like_times_is_a_doubt(tmp_path, out):
    path = write(tmp_path, e_txt="1 2 1500000009\n2 3 1500000001\n")
    expected = [("1", "2", 1500000009), ("2", "3", 1500000001)]
    (message,) = doubts_of(path, out)
    assert edges_of(graphprep.load(out), "weight") == expected
    assert edges_of(follow(message, path, out, "--src"), "weight") == expected
    assert follow(message, path, out, "--ignore").edge_data == {"node:to:node": {}}


FACTS = [("a", "b", "node:r:node"), ("a", "d", "node:s:node"), ("b", "c", "node:r:node")]


@pytest.mark.parametrize("end", ["", " .", " 2014"])
def test_bare_triples_have_relations(tmp_path, out, end):
    path = write(tmp_path, e_txt=f"a r b{end}\nb r c{end}\na s d{end}\n")
    assert edges_of(convert(path, out, strict=True)) == FACTS


@pytest.mark.parametrize("header", ["head,tail,relation\n", "~from,~to,~label\n", ""])
def test_a_column_that_may_hold_relations_is_a_doubt(tmp_path, out, header):
    path = write(tmp_path, e_csv=f"{header}a,b,r\nb,c,r\na,d,s\n")
    stated = () if header else ("--no-header",)
    (message,) = doubts_of(path, out, *stated)
    assert edges_of(follow(message, path, out, "--relation 2", also=stated)) == FACTS
    as_one = follow(message, path, out, "--relation none", also=stated)
    assert edges_of(as_one) == [fact[:2] for fact in FACTS]


def test_one_relation_throughout_is_no_doubt(tmp_path, out):
    rows = "src,dst,relation\n" + "1,2,r\n" * 1500
    assert not doubts_of(write(tmp_path, e_csv=rows), out)
    assert "--relation 2" in doubts_of(write(tmp_path, e_csv=f"{rows}1,2,s\n"), out)[0]


def test_openke_has_its_relations_last(tmp_path, out):
    dataset = convert(write(tmp_path, train2id_txt="3\n0 1 0\n1 2 1\n2 3 0\n"), out, strict=True)
    assert [edge[2] for edge in edges_of(dataset)] == ["node:0:node", "node:1:node", "node:0:node"]


@pytest.mark.parametrize(
    ("header", "types"),
    [("student_id,course_id,grade,time\n", ("student", "course")), ("", ("user", "item"))],
)
def test_two_kinds_of_node_are_a_doubt(tmp_path, out, header, types):
    path = write(tmp_path, e_csv=f"{header}1,1,5,978300760\n2,1,3,978300761\n3,2,4,978300762\n")
    (message,) = doubts_of(path, out)
    assert sizes(follow(message, path, out, types[0])) == dict(zip(types, (3, 2), strict=True))
    assert sizes(follow(message, path, out, "--src-type node")) == {"node": 3}


@pytest.mark.parametrize("text", ["user_id,item_id\nu1,i1\n", "user_id,friend_id\n1,2\n"])
def test_ids_that_cannot_clash_are_no_doubt(tmp_path, out, text):
    assert sizes(convert(write(tmp_path, e_csv=text), out, strict=True)) == {"node": 2}


@pytest.mark.parametrize(
    "text",
    [
        "from_id,from_type,to_id,to_type\n1,Cat,1,Dog\n2,Cat,1,Dog\n",
        "srcType,src,dstType,dst\nCat,1,Dog,1\nCat,2,Dog,1\n",
        ":START_ID(Cat),:END_ID(Dog)\n1,1\n2,1\n",
        "Cat.id|Dog.id\n1|1\n2|1\n",
    ],
)
def test_stated_kinds_of_node_are_followed(tmp_path, out, text):
    dataset = convert(path := write(tmp_path, e_csv=text), out, strict=True)
    assert (sizes(dataset), edges_of(dataset)) == ({"Cat": 2, "Dog": 1}, [("1", "1"), ("2", "1")])
    assert_valid(dataset, path)


@pytest.mark.parametrize(
    "nodes", ["id:ID(Dog),age:int\n1,7\n2,9\n", "dog_id,age\n1,7\n2,9\n"], ids=["space", "name"]
)
def test_a_node_table_says_which_type_it_is_for(tmp_path, out, nodes):
    edges = write(tmp_path, e_csv=":START_ID(Cat),:END_ID(Dog)\n5,1\n", n_csv=nodes)
    dataset = convert(edges, out, nodes=tmp_path / "n.csv", strict=True)
    assert by_id(dataset, "age", "Dog") == {"1": 7, "2": 9}
    assert originals(dataset, "Cat") == ["5"]


@pytest.mark.parametrize(("last", "banks"), [("2,1,shop,bank", 1), ("2,1,bank,bank", 2)])
def test_types_that_may_only_describe_the_ends_are_a_doubt(tmp_path, out, last, banks):
    path = write(tmp_path / "data", e_csv=f"src,dst,src_type,dst_type\n1,2,bank,shop\n{last}\n")
    (message,) = doubts_of(path, out)
    assert sizes(graphprep.load(out)) == sizes(follow(message, path, out)) == {"node": 2}
    assert sizes(drafted(path.parent, out)) == {"bank": banks, "shop": 1}


def test_types_of_ends_need_types_of_nodes(tmp_path, out):
    edges = write(tmp_path, e_csv="src,src_type,dst,dst_type\n1,Cat,2,Dog\n", n_csv="id\n1\n2\n")
    nodes = ("--nodes", tmp_path / "n.csv")
    (message,) = doubts_of(edges, out, *nodes)
    assert sizes(follow(message, edges, out, also=nodes)) == {"node": 2}
    write(tmp_path, n_csv="id,node_type\n1,Cat\n2,Cat\n2,Dog\n")
    assert sizes(convert(edges, out, nodes=nodes[1], strict=True)) == {"Cat": 2, "Dog": 1}


def test_neo4j_labels_and_types(tmp_path, out):
    edges = write(
        tmp_path / "data",
        e_csv=":TYPE,:END_ID,x:IGNORE,:START_ID,since:int\nOWNS,c,?,a,3\nKNOWS,b,?,a,4\n",
        n_csv="id,key:ID,:LABEL\n9,a,Person\n8,c,Car\n7,b,Person\n",
    )
    flags = ("--nodes", edges.with_name("n.csv"))
    assert "not used: 'x:IGNORE'" in summary_of(edges, out, *flags)
    expected = [("a", "b", "Person:KNOWS:Person", 4), ("a", "c", "Person:OWNS:Car", 3)]
    assert edges_of(graphprep.load(out), "since") == expected
    assert by_id(graphprep.load(out), "id", "Person") == {"a": 9, "b": 7}
    assert edges_of(drafted(edges.parent, out), "since") == expected


def test_init_follows_neo4j_s_spaces_of_ids(tmp_path, out):
    edges = write(
        tmp_path / "data",
        roles_csv=":START_ID(Actor),:END_ID(Film),:TYPE\n1,1,IN\n2,1,IN\n",
        people_csv="id:ID(Actor),age:int,:LABEL\n1,30,Person;Star\n2,40,Person\n",
        movies_csv="id:ID(Film),year:int,:LABEL\n1,1999,Movie\n",
        meta_yaml="made_by: someone\nwhen: today\n",
    )
    assert "meta.yaml is left out" in document("init", edges.parent)["warnings"][0]
    dataset = drafted(edges.parent, out)
    assert dataset.edge_types == ["Actor:IN:Film"]
    assert by_id(dataset, "age", "Actor") == {"1": 30, "2": 40}


def test_stated_nodes_without_an_edge_are_kept(tmp_path, out):
    path = write(tmp_path, e_txt="% sym unweighted\n% 3 5 5\n1 2\n2 4\n4 5\n")
    dataset = convert(path, out, strict=True)
    assert originals(dataset) == list("12345")
    assert list(map("".join, edges_of(dataset))) == ["12", "21", "24", "42", "45", "54"]
    assert_valid(dataset, path)


@pytest.mark.parametrize(
    ("header", "marks"),
    [
        ("split", ("train", "val", "test")),
        ("subset", ("Training", "Validation", "Testing")),
        ("train,valid,test", ("1,0,0", "0,1,0", "0,0,1")),
        (
            "train_mask,val_mask,test_mask",
            ("True,False,False", "False,True,False", "False,False,True"),
        ),
        ("val_mask,test_mask", ("0,0", "1,", "0,1")),
    ],
)
def test_held_out_edges_leave_the_graph(tmp_path, out, header, marks):
    train, valid, test = marks
    text = f"src,dst,{header}\n0,1,{train}\n2,3,{valid}\n1,2,{train}\n3,0,{test}\n"
    dataset = convert(path := write(tmp_path, e_csv=text), out, strict=True)
    assert edges_of(dataset) == [("0", "1"), ("1", "2")]
    held = {name: split["node:to:node"]["edge"].tolist() for name, split in dataset.splits.items()}
    assert held == {"train": [[0, 1], [1, 2]], "valid": [[2, 3]], "test": [[3, 0]]}
    assert_valid(dataset, path)
    assert convert(path, out, ignore=header.split(","), strict=True).graph.num_edges == 4


@pytest.mark.parametrize(("name", "word"), [("split", "held-out"), ("graph_id", "set of graphs")])
def test_a_column_that_may_divide_the_edges_is_a_doubt(tmp_path, out, name, word):
    path = write(tmp_path, e_csv=f"{name},src,dst\n0,0,1\n1,1,0\n")
    (message,) = doubts_of(path, out)
    assert word in message
    assert edges_of(follow(message, path, out, "--ignore")) == [("0", "1"), ("1", "0")]


@pytest.mark.parametrize(
    ("header", "first", "second"),
    [
        ("env", "train", "dev"),
        ("set", "train", "bus"),
        ("train,valid", "1,1", "0,1"),
        ("train,valid", "0,0", "0,1"),
    ],
)
def test_edges_stay_unless_their_splits_are_sure(tmp_path, out, header, first, second):
    path = write(tmp_path, e_csv=f"src,dst,{header}\n0,1,{first}\n1,2,{second}\n")
    (message,) = doubts_of(path, out)
    expected = [("0", "1"), ("1", "2")]
    assert edges_of(graphprep.load(out)) == edges_of(follow(message, path, out)) == expected


def test_splits_that_leak_are_a_doubt(tmp_path, out):
    path = write(tmp_path, e_csv="src,dst,split\n0,1,train\n1,0,test\n")
    assert "splits leak" in refusal(path, out, "--strict")
    (message,) = doubts_of(path, out)
    assert graphprep.load(out).manifest.doubts == (message,)


def test_an_unusual_split_is_named_and_held_out(tmp_path, out):
    path = write(tmp_path, e_csv="src,dst,split\n0,1,train\n1,2,later\n")
    assert "splits of their own: 'later'" in doubts_of(path, out)[0]
    assert edges_of(graphprep.load(out)) == [("0", "1")]


def test_graphs_that_share_ids_are_refused(tmp_path, out):
    edges = write(tmp_path, e_csv="src,dst\n0,1\n", n_csv="graph_id,node_id\n0,0\n0,1\n1,0\n")
    assert "a set of graphs" in refusal(edges, out, "--nodes", tmp_path / "n.csv")


def test_folders_named_after_splits_are_a_doubt(tmp_path, out):
    write(tmp_path / "e" / "train", a_csv="src,dst\n0,1\n")
    write(tmp_path / "e" / "test", a_csv="src,dst\n1,2\n")
    assert "no edge is held out" in refusal(tmp_path / "e", out, "--strict")
    assert edges_of(drafted(tmp_path / "e", out)) == [("0", "1")]


def test_a_folder_of_edges_and_nodes_names_its_command(tmp_path, out, monkeypatch):
    write(tmp_path / "data", edges_csv="src,dst\n0,1\n", nodes_csv="id,age\n0,5\n1,6\n")
    command = refusal(tmp_path / "data", out, "--strict").split("`")[1]
    monkeypatch.chdir(tmp_path / "data")
    run(*command.split()[1:], "-o", out, "--strict")
    assert by_id(graphprep.load(out), "age") == {"0": 5, "1": 6}


def test_seeds_in_two_splits_are_a_doubt(tmp_path, out):
    masks = {"train_mask": [True, True, False], "test_mask": [False, True, True]}
    np.savez(tmp_path / "g.npz", edge_index=[[0, 1, 2], [1, 2, 0]], y=[0, 1, 0], **masks)
    assert "train and test share 1 seed" in refusal(tmp_path / "g.npz", out, "--strict")


def test_masks_of_nodes_are_splits(tmp_path, out):
    nodes = "id,label,train_mask,val_mask,test_mask\n3,0,0,0,1\n1,1,1,0,0\n0,0,1,0,0\n2,1,0,0,0\n"
    edges = write(tmp_path, e_csv="src,dst\n0,1\n", n_csv=nodes)
    dataset = convert(edges, out, nodes=tmp_path / "n.csv", strict=True)
    seeds = {name: split["node"]["seeds"].tolist() for name, split in dataset.splits.items()}
    assert seeds == {"train": [0, 1], "test": [3]}
    assert dataset.node_data["node"]["train_mask"].tolist() == [1, 1, 0, 0]
    assert_valid(dataset, edges)


def test_masks_must_not_overlap(tmp_path, out):
    edges = write(tmp_path, e_csv="src,dst\n0,1\n", n_csv="id,val_mask,test_mask\n0,0,0\n1,1,1\n")
    nodes = ("--nodes", tmp_path / "n.csv")
    message = refusal(edges, out, *nodes)
    assert "row 2\nit is marked in both 'val_mask' and 'test_mask'" in message
    assert follow(message, edges, out, also=nodes).splits["valid"]["node"]["seeds"].tolist() == [1]
    text = '[[edge_tables]]\nfiles = "m.csv"\nsplit_masks.test = "m"\n'
    assert "'m' holds 2" in refusal(recipe(tmp_path, text, m_csv="src,dst,m\n0,1,2\n"), out)


def test_a_matrix_is_not_read_as_edges(tmp_path, out):
    path = write(tmp_path, m_csv="0,3,0,0,0,0,0,0,0\n0,0,0,0,0,0,0,0,2\n")
    message = refusal(path, out)
    expected = [("0", "1", 3), ("1", "8", 2)]
    assert edges_of(follow(message, path, out, "--format dense"), "weight") == expected
    assert edges_of(follow(message, path, out, "--src")) == [("0", "0"), ("0", "3")]


def test_fractions_as_one_of_two_columns_are_a_doubt(tmp_path, out):
    path = write(tmp_path, e_csv="target,weight\nbob,0.5\ncy,2\n")
    (message,) = doubts_of(path, out)
    assert "may lack one end" in message
    assert edges_of(follow(message, path, out)) == [("bob", "0.5"), ("cy", "2")]
