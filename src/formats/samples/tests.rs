use super::*;

fn options(targets: &str) -> Options {
    Options {
        layout: Layout::default(),
        decimal_comma: false,
        inputs: Vec::new(),
        targets: targets.split_terminator(',').map(|name| name.parse().unwrap()).collect(),
        ignore: Vec::new(),
        task: None,
        sequence_length: 1,
    }
}

fn read(text: &str, options: &Options) -> Result<Samples> {
    Reader::of_training(text, options).map(Reader::finish)
}

#[test]
fn files_as_people_save_them_give_the_same_samples() {
    let clean = read("a,b,kind\n1.5,2,pear\n-3,4,apple\n", &options("kind")).unwrap();
    assert_eq!((&clean.values, &clean.targets), (&vec![1.5, 2.0, -3.0, 4.0], &vec![1.0, 0.0]));
    assert_eq!(clean.classes, ["apple", "pear"]);
    for text in [
        "a;b;kind\r\n1,5;2;pear\r\n;;\r\n-3;4;apple",
        "Fruit of 2024,,\n\na,b,kind\n\"1.5\", 2 ,\"pear\"\n-3,4, apple \n\n",
        "kind\ta\tb\npear\t1.5\t2\napple\t\u{2212}3\t4\n",
        ",Id,a,b,kind\n0,7,1.5,2,pear\n1,8,-3,4,apple\n",
    ] {
        assert_eq!(read(text, &options("KIND")).as_ref(), Ok(&clean), "{text:?}");
    }
    let bare = read("1.5,2,pear\n-3,4,apple\n", &options("3")).unwrap();
    assert_eq!((bare.values, bare.targets), (clean.values, clean.targets));
}

#[test]
fn doubtful_samples_are_refused_at_their_line() {
    for (text, line, cause) in [
        ("a,b\n1,2", 1, "--target"),
        ("y\n1", 1, "--input"),
        ("a,y\n", 1, "no rows"),
        ("a,y\n1,p\n,q", 3, "is empty"),
        ("a,y\n1,p\n2,", 3, "has no class"),
        ("a,y\nred,p", 2, "--ignore-column"),
        ("a,y\n1,p\n2,q\n3,NA", 4, "missing class"),
        ("a,y\n1,pear\n2,Pear", 3, "`pear` on line 2"),
        ("a,y\n1,pear\n2,pear.", 3, "full stop"),
        ("a,y\n1,0.5\n2,0.7\n3,none", 4, "--task classify"),
        ("a;y\n1,234;p", 2, "--decimal-comma"),
    ] {
        let error = read(text, &options("")).unwrap_err();
        assert!(error.line == Some(line) && error.message.contains(cause), "{text:?}: {error}");
    }
}

#[test]
fn a_class_with_a_single_row_is_pointed_out() {
    let (text, options) = (format!("a,y\n{}1,paer", "1,pear\n2,fig\n".repeat(3)), options(""));
    let notes = Reader::of_training(&text, &options).unwrap().notes;
    assert_eq!(notes, ["a single row has the class `paer`; check its spelling"]);
}

#[test]
fn numbers_become_classes_by_value() {
    let mut samples = read("a,y\n1,10\n2,2.0\n3,2\n4,-0\n5,0", &options("")).unwrap();
    samples.classify().unwrap();
    assert_eq!(samples.classes, ["0", "2", "10"]);
    assert_eq!(samples.targets, [2.0, 1.0, 1.0, 0.0, 0.0]);
    let literal = Options { task: Some(Task::Classify), ..options("") };
    let samples = read("a,y\n1,a\n2,A\n3,10\n4,9\n5,NA", &literal).unwrap();
    assert_eq!(samples.classes, ["9", "10", "A", "NA", "a"]);
}

#[test]
fn test_samples_are_matched_by_column_name_and_class() {
    let options = options("");
    let training = || Reader::of_training("a,b,y\n1,2,q\n3,4,p", &options).unwrap();
    let mut reader = training();
    assert_eq!(reader.add_tests("Y;B;A\nq;6;5"), Ok(2));
    let samples = reader.finish();
    assert_eq!((samples.values_of(2), samples.targets_of(2)), (&[5.0, 6.0][..], &[1.0][..]));
    for (text, line, cause) in [("a,y\n1,p", 1, "have `b`"), ("a,b,y\n1,2,r", 2, "`q`, `p`")] {
        let error = training().add_tests(text).unwrap_err();
        assert!(error.line == Some(line) && error.message.contains(cause), "{text:?}: {error}");
    }
}

#[test]
fn a_sequence_has_targets_on_every_row_or_on_its_last() {
    let options = Options { sequence_length: 2, ..options("") };
    for (text, third) in [("a,y\n1,\n2,5\n3,\n4,6", &[][..]), ("a,y\n1,3\n2,5\n3,4\n4,6", &[4.0])] {
        let samples = read(text, &options).unwrap();
        assert_eq!(samples.count(), 2);
        assert_eq!((samples.targets_of(2), samples.targets_of(3)), (third, &[6.0][..]));
    }
    for text in ["a,y\n1,\n2,5\n3,6\n4,7", "a,y\n1,4\n2,5\n3,6"] {
        let error = read(text, &options).unwrap_err();
        assert!(error.line == Some(4) && error.message.contains("--sequence-length"), "{error}");
    }
}
