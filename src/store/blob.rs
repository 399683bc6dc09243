//! Contents too large for the log. Each is a file, which counts once a record in the log names it.

use bytes::Bytes;

use super::disk::{Name, Volume};
use super::format::{self, BLOB_MAGIC, Content, Record, SIGNATURE_BYTES};
use crate::error::Result;

/// A file system may make the log's sync wait for other files' data, so little is left unsynced.
const BYTES_PER_SYNC: usize = 4 << 20;

/// Moves the contents of `records` into durable files. A failure leaves no file behind.
pub async fn write(volume: &Volume, records: &mut [Record]) -> Result<()> {
    let outcome = async {
        for record in records.iter_mut() {
            if let Content::Inline(bytes) = &record.content {
                record.content = write_file(volume, Name::Blob(record.serial), bytes).await?;
            }
        }
        volume.sync_folder().await
    }
    .await;
    if outcome.is_err() {
        records.iter().for_each(|record| volume.discard(Name::Blob(record.serial)));
    }
    outcome
}

async fn write_file(volume: &Volume, name: Name, bytes: &[u8]) -> Result<Content> {
    let file = volume.create(name)?;
    file.write(0, &format::signature(BLOB_MAGIC))?;
    for (number, chunk) in bytes.chunks(BYTES_PER_SYNC).enumerate() {
        if number > 0 {
            file.sync().await?;
        }
        file.write((SIGNATURE_BYTES + number * BYTES_PER_SYNC) as u64, chunk)?;
    }
    file.sync().await?;
    Ok(Content::Blob { length: bytes.len() as u64, checksum: format::checksum(bytes) })
}

/// The length of the file that holds `length` bytes of content.
pub fn file_length(length: u64) -> u64 {
    length.saturating_add(SIGNATURE_BYTES as u64)
}

/// A record's content, wherever it is.
pub fn content(volume: &Volume, record: Record) -> Result<Bytes> {
    let (length, checksum) = match record.content {
        Content::Inline(bytes) => return Ok(bytes),
        Content::Blob { length, checksum } => (length, checksum),
    };
    let name = Name::Blob(record.serial);
    let file = volume.read(name, 0, file_length(length))?;
    let bytes = format::after_signature(BLOB_MAGIC, &file).map_err(|f| volume.flaw(name, f))?;
    if bytes.len() as u64 != length || format::checksum(bytes) != checksum {
        return Err(volume.flaw(name, format::Flaw::Damaged));
    }
    Ok(file.slice_ref(bytes))
}
