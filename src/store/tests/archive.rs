use super::super::archive::{self, CHUNK_BYTES, Reader};
use super::super::format;
use super::*;

fn sample() -> Checkpoint {
    with_pieces(data(0, 30), &[(7, data(1, 50)), (0, Bytes::new()), (9, data(2, 20))])
}

fn file(checkpoint: &Checkpoint) -> Vec<u8> {
    archive::write(checkpoint.body.clone(), checkpoint.new_pieces.clone()).flatten().collect()
}

fn read(file: &[u8], chunk_bytes: usize) -> Result<Checkpoint> {
    let mut reader = Reader::new(1 << 30);
    file.chunks(chunk_bytes).try_for_each(|chunk| reader.push(chunk))?;
    reader.finish()
}

#[test]
fn a_file_reads_back_however_it_is_cut_into_chunks() {
    for checkpoint in [sample(), Checkpoint::default()] {
        let file = file(&checkpoint);
        for chunk_bytes in 1..=file.len() {
            assert_eq!(read(&file, chunk_bytes).as_ref(), Ok(&checkpoint));
        }
    }
}

#[test]
fn large_parts_travel_in_bounded_chunks() {
    let checkpoint = with_pieces(data(0, CHUNK_BYTES), &[(1, data(1, 2 * CHUNK_BYTES + 1))]);
    let mut reader = Reader::new(u64::MAX);
    for chunk in archive::write(checkpoint.body.clone(), checkpoint.new_pieces.clone()) {
        assert!((1..=CHUNK_BYTES).contains(&chunk.len()));
        reader.push(&chunk).unwrap();
    }
    assert!(reader.finish() == Ok(checkpoint));
}

#[test]
fn every_flipped_bit_cut_gap_and_addition_is_refused() {
    let file = file(&sample());
    let assert_refused = |bytes: &[u8]| assert_eq!(kind(read(bytes, 64)), Some(Kind::Invalid));
    for at in 0..file.len() {
        for bit in 0..8 {
            let mut flipped = file.clone();
            flipped[at] ^= 1 << bit;
            assert_refused(&flipped);
        }
        for end in at + 1..=file.len() {
            assert_refused(&[&file[..at], &file[end..]].concat());
        }
        assert_refused(&[&file[..], &file[at..]].concat());
    }
}

#[test]
fn a_piece_may_come_only_once() {
    let twice = with_pieces(Bytes::new(), &[(7, data(1, 5)), (7, data(2, 5))]);
    assert_eq!(kind(read(&file(&twice), 64)), Some(Kind::Invalid));
}

#[test]
fn a_file_over_the_limit_is_refused_before_its_bytes_arrive() {
    let file = file(&plain(data(0, 1000)));
    let mut reader = Reader::new(file.len() as u64 - 1);
    assert_eq!(kind(reader.push(&file[..60])), Some(Kind::Exhausted));
    assert_eq!(kind(reader.push(&file[60..])), Some(Kind::Exhausted));
    assert_eq!(kind(reader.finish()), Some(Kind::Exhausted));
    assert_eq!(Reader::new(file.len() as u64).push(&file), Ok(()));
}

#[test]
fn another_kind_of_file_and_a_newer_format_say_what_to_do() {
    let error = read(b"name: xor\nsteps:\n  - spawn: {}\n", 64).unwrap_err();
    assert!(error.message.contains("not a saved network"), "{error}");
    let mut newer = [&b"NRNDSAVE"[..], &2u32.to_le_bytes()].concat();
    format::seal(&mut newer, 0);
    let error = read(&newer, 64).unwrap_err();
    assert!(error.kind == Kind::Precondition && error.message.contains("a later one"), "{error}");
}
