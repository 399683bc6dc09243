//! The file of `--spikes`, which keeps its old content until there is a run to take its place.

use std::{fs::File, io, path::Path};

use crate::{
    cli::{Result, in_file},
    formats::spike_file::SpikeFile,
    proto::v1 as pb,
};

pub struct SpikeOutput<'a> {
    path: &'a Path,
    /// Shows early that the file can be written, and keeps the reader of a pipe waiting.
    _probe: File,
    file: Option<SpikeFile<File>>,
}

impl<'a> SpikeOutput<'a> {
    pub fn open(path: &'a Path) -> Result<Self> {
        let _probe = File::options().append(true).create(true).open(path).map_err(in_file(path))?;
        Ok(Self { path, _probe, file: None })
    }

    pub fn write(&mut self, groups: &[pb::Spikes]) -> Result<()> {
        Ok(self.begun().and_then(|file| file.write(groups)).map_err(in_file(self.path))?)
    }

    pub fn flush(&mut self) -> Result<()> {
        Ok(self.file.as_mut().map_or(Ok(()), SpikeFile::flush).map_err(in_file(self.path))?)
    }

    fn begun(&mut self) -> io::Result<&mut SpikeFile<File>> {
        let file = match self.file.take() {
            Some(file) => file,
            None => SpikeFile::new(File::create(self.path)?)?,
        };
        Ok(self.file.insert(file))
    }
}
