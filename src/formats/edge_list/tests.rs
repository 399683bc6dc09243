use prost::Message;

use super::*;
use crate::formats::table::Separator;

fn parse(text: &str, options: &Options, nodes: Option<NodeTable>) -> Result<EdgeList> {
    read_text(Stream::new(text.as_bytes(), MAX_TEXT_BYTES), options, nodes)
}

/// The edges as `source>target weight delay`, leaving out what the file lacks.
fn edges(text: &str, options: &Options) -> Result<String> {
    let list = parse(text, options, None)?;
    let (ids, chunk) = (&list.nodes.ids, &list.chunks[0]);
    let edge = |(row, (source, target)): (usize, (&u32, &u32))| {
        let numbers = chunk.weights.get(row).into_iter().chain(chunk.delays_ms.get(row));
        let numbers: String = numbers.map(|number| format!(" {number}")).collect();
        format!("{}>{}{numbers}", ids[*source as usize], ids[*target as usize])
    };
    let pairs = chunk.pairs.sources.iter().zip(&chunk.pairs.targets);
    Ok(pairs.enumerate().map(edge).collect::<Vec<_>>().join("|"))
}

#[test]
fn the_same_edges_saved_in_other_ways() {
    for text in [
        "source,target,weight\na,b,1.5\nb,c,-2\n",
        "Source , Target , WEIGHT\r\n a , b ,1.5\r\n\r\nb,c,-2",
        "from;to;strength\ra;b;1,5\r;;\rb;c;\u{2212}2\r",
        "pre_pt_root_id\tpost_pt_root_id\tsyn_count\tneuropil\na\tb\t1.5\tx y\nb\tc\t-2e0\t\n",
        "weight (nS),bodyId_post,bodyId_pre\n1.5,b,a\n-2,c,b\n",
        ",Neuron 1,Neuron 2,Nbr,note,\n0,a,b,\"1,5\",\"two\nlines\",\n1,b, \"c\",-2,,\n",
        "Links from source to target\nExported,today\n\nsource,target,weight\na,b,1.5\nb,c,-2\n",
        "sep=;\nu;v;w\na;b;1.5\n# a remark\nb;c;-2\n",
        "# A graph\n# ToNodeId\tFromNodeId\tweight\nb\ta\t1.5\nc\tb\t-2\n",
        "% asym weighted\n  a   b \t1.5\n   \nb c -2\n",
        "a,b,1.5\nb,c,-2\n",
        "#\tsource\ttarget\tweight\n1\ta\tb\t1.5\n2\tb\tc\t-2\n",
        "source,target,weight\n#padded,,\na,b,1.5\nb,c,-2\n",
        "# columns = ['j', 'i', 'weight']\nb a 1.5\nc b -2\n",
        "source target weight\n\"a\" b 1,5\nb c -2\n",
    ] {
        assert_eq!(edges(text, &Options::default()), Ok("a>b 1.5|b>c -2".into()), "{text:?}");
    }
}

#[test]
fn ids_weights_and_delays_are_taken_as_given() {
    for (text, expected) in [
        ("007,7\n7.0,720575940621039145123\n", "007>7|7.0>720575940621039145123"),
        ("cell a,cell b\ncell b,cell b\n", "cell a>cell b|cell b>cell b"),
        ("node1,node2\nnode2,node3\n", "node1>node2|node2>node3"),
        ("pre,post,3\n", "pre>post 3"),
        ("a,b,1,2\na,b,3,0\n", "a>b 1 2|a>b 3 0"),
        ("Delay (ms),source,target,count,weight\n2,a,b,9,1\n", "a>b 1 2"),
        ("Source,Target,Type,Id\n\"#a\",b,Directed,0\n", "#a>b"),
        ("a;b;0,125\nb;a;1,125\n", "a>b 0.125|b>a 1.125"),
    ] {
        assert_eq!(edges(text, &Options::default()), Ok(expected.into()), "{text:?}");
    }
}

#[test]
fn doubts_and_mistakes_are_named_at_their_line() {
    for (text, line, cause) in [
        ("left,right,n\na,b,1\n", 1, "--source-column"),
        ("left,right\n1,2\n", 1, "--source-column"),
        ("source,traget\na,b\n", 1, "--target-column"),
        ("source,pre,post\nx,a,b\n", 1, "--source-column 1 or 2"),
        ("source,target,wieght\na,b,1\n", 1, "--weight-column 3"),
        ("source,target,weight,delay (s)\na,b,1,1\n", 1, "--delay-column 4"),
        ("a,b,1,2,3\n", 1, "--weight-column 3"),
        ("a,b,chemical\nb,c,gap\n", 1, "--weight-column"),
        ("a b 1,5\nb c 2,5\n", 1, "--separator"),
        ("1 2 0.5,x\n2 3 1,y\n", 1, "--separator"),
        ("a b {'weight': 1, 'kind': 2}\n", 1, "--separator"),
        ("My graph\na,b\nb,c\n", 1, "--skip-lines 1"),
        ("a,b\npre,post\n", 1, "--header no"),
        ("%%MatrixMarket matrix\n3 3 1\n1 2 1\n", 1, "Matrix Market"),
        ("source,target\n", 1, "no rows"),
        ("source;target;weight\na;b;1,234\n", 2, "--decimal-comma"),
        ("a;b;1,5\n\nb;c;1.234\n", 3, "line 1 makes `,` the decimal mark"),
        ("source,target,weight\r\n\r\na,b,1,5\r\n", 3, "decimal comma"),
        ("source,target,weight\ra,b,1\rb,c,n/a\r", 3, "`n/a` in `weight` is not a number"),
        ("a,b,1\nb,c,NaN\n", 2, "finite"),
        ("a,b,1\nb,c\n", 2, "empty"),
        ("a,b,1,-1\n", 1, "negative"),
        ("a,b,1\nTotal,,1\n", 2, "no target"),
        ("a,b\n#b,c\n", 2, "comment or a row"),
        ("source,target\na,b\nsource,target\n", 3, "repeated"),
        ("source,target,note\na,b,\"open\nb,c,x\n", 2, "never closes"),
        ("1,2\n7.20576E+17,2\n", 2, "rounded"),
        ("7.205759406210391040e+17 7.205759406210391040e+17 3\n", 1, "rounded"),
        ("source,target,weight,note\n#a,b,3,\nb,a,1,x\n", 2, "comment or a row"),
        ("a,b\nb,\u{1b}[2J\n", 2, "control character"),
    ] {
        let error = edges(text, &Options::default()).unwrap_err();
        assert!(error.line == Some(line) && error.message.contains(cause), "{text:?}: {error}");
    }
    assert!(edges(" \n,,\n", &Options::default()).unwrap_err().message.contains("no rows"));
}

#[test]
fn flags_settle_the_doubt() {
    let column = |text: &str| Some(text.parse().unwrap());
    let laid_out = |layout| Options { layout, ..Options::default() };
    let ends = |source, target| Options { source, target, ..Options::default() };
    for (text, options, expected) in [
        ("left,right\na,b\n", ends(column("Right"), column("left")), "b>a"),
        ("a,b,3\n", ends(column("2"), column("1")), "b>a 3"),
        ("a,b,gap\n", Options { weight: column("none"), ..Options::default() }, "a>b"),
        ("a,b,x,y,5\n", Options { weight: column("5"), ..Options::default() }, "a>b 5"),
        ("a;b;1,234\n", Options { decimal_comma: true, ..Options::default() }, "a>b 1.234"),
        ("pre,post\n", laid_out(Layout { header: Some(false), ..Layout::default() }), "pre>post"),
        ("My graph\na b\n", laid_out(Layout { skip_lines: 1, ..Layout::default() }), "a>b"),
        (
            "a b 1,5\n",
            laid_out(Layout { separator: Some(Separator::Spaces), ..Layout::default() }),
            "a>b 1.5",
        ),
    ] {
        assert_eq!(edges(text, &options), Ok(expected.into()), "{text:?}");
    }
}

#[test]
fn a_node_table_fixes_the_ids_and_their_order() {
    let with = |ids: &[&str], text| {
        let ids = ids.iter().map(|id| id.to_string()).collect();
        parse(text, &Options::default(), Some(NodeTable { ids, ..NodeTable::default() }))
    };
    let list = with(&["c", "b", "a"], "a,b,1\n").unwrap();
    assert_eq!(list.chunks[0].pairs, pb::Pairs { sources: vec![2], targets: vec![1] });
    assert!(list.notes.contains(&"no edge names `c`".to_owned()));
    assert!(with(&["a"], "a,b\n").unwrap_err().message.contains("`b` is not in the node table"));
    assert!(with(&["a", "Total"], "a,a\n").unwrap_err().message.contains("looks like a total"));
}

#[test]
fn long_lists_go_in_chunks_under_4_mib() {
    let text = "a,b,0.1,0.3\n".repeat(CHUNK_ROWS + 1);
    let (_, mut steps) =
        parse(&text, &Options::default(), None).unwrap().into_steps("g", "tanh", &[]);
    assert_eq!(steps[1].origin.blame("odd"), format!("line {}: odd", CHUNK_ROWS + 1));
    let Kind::Connect(connect) = &mut steps[0].command else { panic!("not a connect") };
    let widest = vec![u32::MAX; CHUNK_ROWS];
    connect.rule = Some(Rule::Pairs(pb::Pairs { sources: widest.clone(), targets: widest }));
    assert!(connect.encoded_len() < 4 << 20);
}

#[test]
fn numbers_that_may_be_a_header_or_half_a_weight_are_not_guessed() {
    for (text, cure) in
        [("0,1,2\n10,11,1.5\n", "--skip-lines 1"), ("a,b,0,5\nb,c,1,5\n", "--delay-column 4")]
    {
        let error = edges(text, &Options::default()).unwrap_err().to_string();
        assert!(error.contains(cure), "{error}");
    }
    for (text, expected) in [("0,1,2\n1,2,3\n", "0>1 2|1>2 3"), ("a,b,2,5\n", "a>b 2 5")] {
        assert_eq!(edges(text, &Options::default()), Ok(expected.into()));
    }
}

#[test]
fn rows_and_their_lines_survive_any_cut_between_blocks() {
    let row = "\u{e9},b,1,\"x\r\ny\"\r\n\r\n";
    let rows = (2 << 20) / row.len() + 2;
    // Each length of title moves the cuts by one byte.
    for title in 0..row.len() {
        let mut text = format!("#{}\nsource,target,weight,note\n", " ".repeat(title));
        text += &row.repeat(rows);
        let list = parse(&text, &Options::default(), None).unwrap();
        assert_eq!(list.nodes.ids, ["\u{e9}", "b"]);
        assert_eq!(list.chunks.iter().map(|chunk| chunk.weights.len()).sum::<usize>(), rows);
        let error = parse(&(text + "a,b,x\n"), &Options::default(), None).unwrap_err();
        assert_eq!(error.line, Some(3 + 3 * rows));
    }
}
