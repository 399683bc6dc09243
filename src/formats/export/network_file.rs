//! Network files, with one step a line. The two syntaxes differ only in their frame and their keys.

use std::io::{Error, Result, Write};
use std::sync::LazyLock;

use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage, Value};

use super::groups::Groups;
use super::{Writer, Written, push_number, unexpected};
use crate::formats::network_file::MAX_BYTES;
use crate::formats::text::excerpt;
use crate::plan::limits::{MAX_MESSAGE_BYTES, MAX_NAME_BYTES};
use crate::proto::DESCRIPTOR;
use crate::proto::v1::{self as pb, command::Kind};

/// Leaves room for the name of the network, which `run` adds.
const MAX_STEP_BYTES: usize = MAX_MESSAGE_BYTES - 2 * MAX_NAME_BYTES;

static SCHEMA: LazyLock<DescriptorPool> = LazyLock::new(|| {
    DescriptorPool::decode(DESCRIPTOR).expect("the build wrote a valid descriptor")
});

pub struct NetworkFile {
    settings: pb::CreateNetworkRequest,
    is_json: bool,
    groups: Groups,
    /// What is not written yet.
    text: Vec<u8>,
    written: u64,
}

impl NetworkFile {
    pub fn new(settings: pb::CreateNetworkRequest, is_json: bool) -> Self {
        Self { settings, is_json, groups: Groups::default(), text: Vec::new(), written: 0 }
    }

    fn push(&mut self, yaml: &str, json: &str) {
        self.text.extend(if self.is_json { json } else { yaml }.as_bytes());
    }

    fn push_key(&mut self, key: &str) {
        self.push("", "\"");
        self.text.extend(key.as_bytes());
        self.push(": ", "\": ");
    }

    fn push_opening(&mut self) -> Result<()> {
        self.push("", "{\n");
        let mut settings = dynamic("neurond.v1.CreateNetworkRequest", &self.settings)?;
        let placement = self.settings.placement().as_str_name();
        settings.clear_field_by_name("placement");
        let placement = ("placement".to_owned(), Value::String(placement.into()));
        for (key, value) in fields(settings).into_iter().chain([placement]) {
            self.push("", "  ");
            self.push_key(&key);
            self.push_value(value)?;
            self.push("\n", ",\n");
        }
        self.push("commands:\n", "  \"commands\": [\n");
        Ok(())
    }

    fn push_entries(&mut self, entries: Vec<(String, Value)>) -> Result<()> {
        for (at, (key, value)) in entries.into_iter().enumerate() {
            self.text.extend(if at > 0 { ", " } else { "" }.as_bytes());
            self.push_key(&key);
            self.push_value(value)?;
        }
        Ok(())
    }

    fn push_map(&mut self, entries: Vec<(String, Value)>) -> Result<()> {
        self.text.push(b'{');
        self.push_entries(entries)?;
        self.text.push(b'}');
        Ok(())
    }

    fn push_value(&mut self, value: Value) -> Result<()> {
        match value {
            Value::Bool(flag) => write!(self.text, "{flag}")?,
            Value::U32(number) => push_number(&mut self.text, number),
            Value::U64(number) => push_number(&mut self.text, number),
            Value::F32(number) => {
                // A reader rounds to `f64` first, which for a rare few digits gives another `f32`.
                match number.to_string().parse().is_ok_and(|read: f64| read as f32 == number) {
                    true => push_number(&mut self.text, number),
                    false => push_number(&mut self.text, f64::from(number)),
                }
            }
            Value::F64(number) => push_number(&mut self.text, number),
            Value::String(text) => self.push_text(&text)?,
            Value::Message(message) => self.push_map(fields(message))?,
            Value::Map(map) => {
                let named =
                    map.into_iter().filter_map(|(key, it)| Some((key.as_str()?.into(), it)));
                let mut entries: Vec<(String, Value)> = named.collect();
                entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
                self.push_map(entries)?;
            }
            Value::List(values) => {
                self.text.push(b'[');
                for (at, value) in values.into_iter().enumerate() {
                    self.text.extend(if at > 0 { ", " } else { "" }.as_bytes());
                    self.push_value(value)?;
                }
                self.text.push(b']');
            }
            _ => return Err(unexpected()),
        }
        Ok(())
    }

    /// Always in quotes, so that no reader takes a name for a number, a flag or syntax.
    fn push_text(&mut self, text: &str) -> Result<()> {
        self.text.push(b'"');
        for c in text.chars() {
            match c {
                '"' | '\\' => write!(self.text, "\\{c}")?,
                // YAML forbids these, or takes them for the end of a line.
                '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
                    write!(self.text, "\\u{:04x}", u32::from(c))?;
                }
                _ => self.text.extend(c.encode_utf8(&mut [0; 4]).as_bytes()),
            }
        }
        self.text.push(b'"');
        Ok(())
    }

    fn flush(&mut self, out: &mut dyn Write) -> Result<()> {
        self.written += self.text.len() as u64;
        if self.written > MAX_BYTES {
            return Err(Error::other(format!(
                "the network needs more than the {} MiB that a network file may have; keep it \
                 with `neurond save`, or export its synapses as .csv",
                MAX_BYTES >> 20
            )));
        }
        out.write_all(&self.text).map(|()| self.text.clear())
    }
}

impl Writer for NetworkFile {
    fn take(&mut self, command: Kind, out: &mut dyn Write) -> Result<()> {
        if command.encoded_len() > MAX_STEP_BYTES {
            return Err(too_large(&command));
        }
        match self.written {
            0 => self.push_opening()?,
            _ => self.push("\n", ",\n"),
        }
        let step = pb::Command { kind: Some(command) };
        self.push("  - ", "    {");
        self.push_entries(fields(dynamic("neurond.v1.Command", &step)?))?;
        self.push("", "}");
        step.kind.into_iter().try_for_each(|command| self.groups.apply(command))?;
        self.flush(out)
    }

    fn finish(&mut self, out: &mut dyn Write) -> Result<Written> {
        self.push("\n", "\n  ]\n}\n");
        self.flush(out)?;
        Ok(Written { neurons: self.groups.neurons(), synapses: None, notes: Vec::new() })
    }
}

fn dynamic(name: &str, message: &impl Message) -> Result<DynamicMessage> {
    let descriptor = SCHEMA.get_message_by_name(name).expect("the API defines it");
    DynamicMessage::decode(descriptor, &message.encode_to_vec()[..]).map_err(Error::other)
}

/// Those that are set, in the order of their numbers.
fn fields(mut message: DynamicMessage) -> Vec<(String, Value)> {
    message.take_fields().map(|(field, value)| (field.name().to_owned(), value)).collect()
}

fn too_large(command: &Kind) -> Error {
    let selector = match command {
        Kind::Spawn(spawn) => &spawn.name,
        Kind::Connect(connect) => &connect.target,
        Kind::Disconnect(disconnect) => &disconnect.target,
        Kind::Update(update) => update.neurons.first().unwrap_or(&update.target),
        _ => return unexpected(),
    };
    Error::other(format!(
        "{} needs a step of more than the {} MiB that a network file allows; keep the network \
         with `neurond save`",
        excerpt(selector),
        MAX_MESSAGE_BYTES >> 20
    ))
}
